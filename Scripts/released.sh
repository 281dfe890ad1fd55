# shellcheck shell=bash
# Sourced by the scripts that compare today's vaultctl with a released one.

# Prints the path of a release's vaultctl, which is built if need be. $1 is the checkout, and $2 a commit, by default the last release.
released_binary() {
    local commit tree
    commit=$(git -C "$1" rev-parse --verify --end-of-options "${2:-b9fa869}^{commit}") || return
    tree=$(realpath "$1")/.build/released/$commit
    if [[ ! -x $tree/.build/release/vaultctl ]]; then
        mkdir -p "$tree"
        git -C "$1" archive "$commit" | tar -x -C "$tree" && "$tree/Scripts/build.sh" >&2 || return
    fi
    echo "$tree/.build/release/vaultctl"
}
