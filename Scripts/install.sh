#!/usr/bin/env bash
# Builds vaultctl and installs it with its manual pages, completions and systemd units, or removes them.
set -euo pipefail
# shellcheck source=Scripts/release.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/release.sh"

usage="usage: Scripts/install.sh [--prefix DIR] [--binary PATH | --uninstall]

  --prefix DIR   where to install (default: ~/.local, or /usr/local for root)
  --binary PATH  install this vaultctl, and build nothing
  --uninstall    remove what was installed; no vault is touched"

prefix='' binary='' uninstall=''
while (($#)); do
    case $1 in
        --prefix=* | --binary=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
        --prefix) prefix=$(path_option "$@") && shift || exit ;;
        --binary) binary=$(path_option "$@") && shift || exit ;;
        --uninstall) uninstall=1 ;;
        -h | --help) echo "$usage" && exit ;;
        *) fail "$usage" 2 ;;
    esac
    shift
done
[[ -z $binary || -z $uninstall ]] || fail "$usage" 2
if [[ -z $prefix ]]; then
    if (($(id -u) == 0)); then prefix=/usr/local; else prefix=$HOME/.local; fi
fi

# Every file that any version has installed under the prefix. Manual pages come and go with commands.
installed() {
    local file
    for file in "$prefix"/bin/{vaultctl,docker-credential-vaultctl} "$prefix"/share/man/man1/vaultctl{,-*}.1 \
        "$prefix"/share/{bash-completion/completions/vaultctl,zsh/site-functions/_vaultctl} \
        "$prefix"/share/fish/vendor_completions.d/vaultctl.fish \
        "$prefix"/share/systemd/user/vaultctl-{{sync,backup}.{service,timer},keychain.service} \
        "$prefix"/share/vaultctl{,-units}/{vaultctl-relay,org.freedesktop.secrets}.service; do
        if [[ -f $file || -L $file ]]; then printf '%s\0' "$file"; fi
    done
}

if [[ $uninstall ]]; then
    mapfile -d '' files < <(installed)
    ((${#files[@]})) || fail "vaultctl is not installed under $prefix. Name the right place with --prefix."
    rm -f -- "${files[@]}"
    echo "Removed vaultctl from $prefix. Vaults and the device secret are untouched."
    exit
fi

# Before the build, which takes minutes.
for directory in "$prefix"/{bin,share}; do
    while [[ ! -e $directory ]]; do directory=$(dirname "$directory"); done
    [[ -d $directory && -w $directory ]] || fail "Cannot write to $directory. Choose another --prefix, or use sudo."
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[[ $binary ]] || build_release
lay_out "$scratch"

while IFS= read -r -d '' file; do
    mkdir -p "$prefix/$(dirname "$file")"
    # A rename replaces a program that is running, and never leaves half of one.
    cp -P --remove-destination "$scratch/$file" "$prefix/$file.new"
    mv -fT "$prefix/$file.new" "$prefix/$file"
done < <(find "$scratch" ! -type d -printf '%P\0')
while IFS= read -r -d '' file; do
    [[ -e $scratch/${file#"$prefix"/} ]] || rm -f -- "$file"
done < <(installed)

echo "Installed vaultctl $(version_of "$binary") under $prefix"
if [[ :$PATH: != *:"$prefix/bin":* ]]; then echo "Add it to your PATH: export PATH=$(printf %q "$prefix/bin"):\$PATH"; fi
