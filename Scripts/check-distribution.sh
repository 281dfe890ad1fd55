#!/usr/bin/env bash
# Checks the last commit as others get it, through a git URL. Each check is a build from nothing, so CI runs neither.
#
#   Scripts/check-distribution.sh [library] [install]      by default both
#
# library: another package depends on the URL, and runs the program in docs/library.md.
# install: a clone installs itself, and an unprivileged user runs the example in docs/install.md.
set -euo pipefail
# shellcheck source=Scripts/release.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/release.sh"

(($#)) || set -- library install
for check; do
    [[ $check == library || $check == install ]] || fail "usage: Scripts/check-distribution.sh [library] [install]" 2
done
install_packages git libsodium-dev libsqlite3-dev

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
url=file://$scratch/vaultctl.git
git init --quiet --bare --initial-branch main "$scratch/vaultctl.git"
git -C "$scratch/vaultctl.git" fetch --quiet --update-shallow "$project" HEAD:main

# Prints the fenced blocks that stand under the heading $2 of the page $1, and are in the language $3.
blocks() {
    git -C "$scratch/vaultctl.git" show "main:$1" | awk -v heading="## $2" -v fence='```'"$3" '
        /^```/ { isOpen = isHere && $0 == fence; next }
        /^## / && !isOpen { isHere = $0 == heading }
        isOpen'
}

# Runs a command in a home of its own, as another user than root, with nothing of the caller's environment.
as_new_user() {
    local home become=()
    home=$(mktemp -d -p "$scratch")
    if (($(id -u) == 0)); then
        chown 65534:65534 "$home"
        become=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    fi
    "${become[@]}" env -i -C "$home" HOME="$home" XDG_RUNTIME_DIR="$home" PATH="$scratch/prefix/bin:/usr/bin:/bin" \
        VAULTCTL_PASSCODE="only for this check" "$@"
}

check_library() {
    mkdir -p "$scratch/client/Sources/Client"
    blocks docs/library.md "Add it to a package" swift | sed "s|REPOSITORY_URL|$url|" >"$scratch/client/Package.swift"
    blocks docs/library.md "Save and load" swift >"$scratch/client/Sources/Client/main.swift"
    swift build --package-path "$scratch/client"
    as_new_user sh -c "printenv VAULTCTL_PASSCODE >passcode && $scratch/client/.build/debug/Client" |
        diff - <(blocks docs/library.md "Save and load" text)
}

check_install() {
    install_packages man-db
    git clone --quiet "$url" "$scratch/clone"
    "$scratch/clone/Scripts/install.sh" --prefix "$scratch/prefix"
    mv "$scratch/clone" "$scratch/moved"
    as_new_user bash -euo pipefail -c "$(blocks docs/install.md "Check it" sh)" |
        diff - <(blocks docs/install.md "Check it" text)
    as_new_user man vaultctl | grep 'COMMANDS' >/dev/null
    "$scratch/moved/Scripts/install.sh" --prefix "$scratch/prefix" --uninstall
    [[ -z $(find "$scratch/prefix" ! -type d) ]] || fail "The uninstall left files behind"
}

for check; do
    "check_$check"
    echo "$check: passed"
done
