# shellcheck shell=bash
# Sourced by install.sh, package.sh and bench.sh, which share how a release is built and laid out.

project=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/..
# shellcheck source=Scripts/packages.sh
source "$project/Scripts/packages.sh"

# What is installed is for every user to read, whatever the caller's own habit.
umask 022

fail() {
    echo "$1" >&2
    exit "${2:-1}"
}

# Prints the value of the option in $1 as an absolute path. No shell expands the tilde in --prefix=~/x.
path_option() {
    [[ -n ${2-} && $2 != --* ]] || fail "$1 needs a path" 2
    [[ $2 != \~ ]] || set -- "$1" "${HOME-}"
    realpath --canonicalize-missing --no-symlinks -- "${2/#\~\//"${HOME-}"/}"
}

version_of() { "$1" --version | cut -d ' ' -f 2; }

# Builds a vaultctl that needs no Swift toolchain, with build.sh's options, and leaves its path in `binary`.
# shellcheck disable=SC2120 # Not every caller has options.
build_release() {
    "$project/Scripts/build.sh" "$@"
    binary=$project/.build/release/vaultctl
}

# Fills the directory $1 with `binary` and all that goes with it, as they lie under a prefix.
lay_out() {
    [[ -f $binary && $("$binary" --version) == "vaultctl "* ]] || fail "$binary is not a vaultctl that runs here"
    mkdir -p "$1"/{bin,share/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}}
    install -m 755 "$binary" "$1/bin/vaultctl"
    ln -s vaultctl "$1/bin/docker-credential-vaultctl"
    "$binary" help --write-man "$1/share/man/man1"
    chmod 644 "$1"/share/man/man1/*
    "$binary" completions bash >"$1/share/bash-completion/completions/vaultctl"
    "$binary" completions zsh >"$1/share/zsh/site-functions/_vaultctl"
    "$binary" completions fish >"$1/share/fish/vendor_completions.d/vaultctl.fish"
    install -D -m 644 -t "$1/share/systemd/user" "$project"/Scripts/systemd/vaultctl-{sync,backup,keychain}.*
    # In share/dbus-1/services the activation file would be turned on, and could take another keychain's place.
    # Nothing may go in share/vaultctl: under ~/.local, that is the user's vault.
    install -D -m 644 -t "$1/share/vaultctl-units" "$project"/Scripts/systemd/{vaultctl-relay,org.freedesktop.secrets}.service
}
