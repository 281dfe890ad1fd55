#!/usr/bin/env bash
# Installs what the tests need, lints, and tests the release binary. Under CI=true a skipped test is a failure.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source Scripts/packages.sh

packages=(
    libcurl4-openssl-dev
    libmicrohttpd-dev
    libsodium-dev
    libsqlite3-dev
    libtss2-dev
    age
    binutils
    curl
    direnv
    e2fsprogs
    faketime
    fido2-tools
    fish
    fzf
    git
    gnupg
    jq
    keepassxc
    man-db
    mandoc
    mount
    nano
    oathtool
    openssh-client
    openssl
    pass
    python3
    python3-cbor2
    python3-cryptography
    shellcheck
    sqlite3
    strace
    sway
    swtpm
    systemd
    time
    tmux
    tpm2-tools
    util-linux
    vim
    wl-clipboard
    xclip
    xsel
    xvfb
    zsh
)

stage() { printf '\n== %s\n' "$1"; }

fail() {
    echo "$1" >&2
    exit 1
}

# Prints every file that is named as a shell script or starts as one, each ending in a NUL.
shell_scripts() {
    local file
    while IFS= read -r -d '' file; do
        if [[ $file == *.sh || $(head -c 64 "$file" | tr -d '\0' | sed -n 1p) =~ ^#!.*[/\ ](ba)?sh( |$) ]]; then
            printf '%s\0' "$file"
        fi
    done < <(find . \( -name .build -o -name .git \) -prune -o -type f ! -name '*.swift' -print0)
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

install_packages "${packages[@]}"
# The next stages leave a core idle for most of their time, which is enough to build the fuzzer.
nice Scripts/fuzz.sh 1 json >"$scratch/fuzzer" 2>&1 &
fuzzer=$!
Scripts/test-servers.sh

stage "Lint"
find . -name .build -prune -o -name '*.swift' -print0 | xargs -0 swift format lint --strict --parallel
shell_scripts | xargs -0 shellcheck --external-sources
.build/servers/venv/bin/ruff check --no-cache --extend-exclude .build
.build/servers/venv/bin/ruff format --no-cache --check Tests/SignInTests/Servers Tests/Tools Scripts/serve-moto.py
mandoc -Tlint man/*.1

stage "Release build"
# The tests drive the program that the packages hold, if it can be made here.
if command -v micromamba >/dev/null; then Scripts/build.sh --portable; else Scripts/build.sh; fi
export VAULTCTL_TEST_BINARY=$PWD/.build/release/vaultctl

stage "Manual pages"
mkdir "$scratch/man"
"$VAULTCTL_TEST_BINARY" help --write-man "$scratch/man"
diff -ru man "$scratch/man" || fail "The pages in man/ are stale: run Scripts/man.sh"

stage "Fuzzer build"
wait "$fuzzer" || fail "$(cat "$scratch/fuzzer")"

stage "Tests"
swift test 2>&1 | tee "$scratch/log"
if [[ ${CI:-} == true ]] && grep -aE '(Test|Suite) .* (skipped|was cancelled)(\.?$|:| after )' "$scratch/log"; then
    fail "The tests above did not run, which CI does not allow"
fi

stage "Fuzzing"
Scripts/fuzz.sh 4

stage "Everything passed"
