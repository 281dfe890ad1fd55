#!/usr/bin/env bash
# Makes a .deb and a tarball that need nothing but glibc. It needs Debian or Ubuntu, and micromamba.
set -euo pipefail
# shellcheck source=Scripts/release.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/release.sh"
# shellcheck source=Scripts/portable.sh
source "$project/Scripts/portable.sh"

usage="usage: Scripts/package.sh [--output DIR] [--binary PATH]

  --output DIR   where to put the packages (default: .build/packages)
  --binary PATH  package this vaultctl, and build nothing"

output=$(realpath -m "$project/.build/packages") binary=''
while (($#)); do
    case $1 in
        --output=* | --binary=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
        --output) output=$(path_option "$@") && shift || exit ;;
        --binary) binary=$(path_option "$@") && shift || exit ;;
        -h | --help) echo "$usage" && exit ;;
        *) fail "$usage" 2 ;;
    esac
    shift
done

command -v dpkg-deb >/dev/null || fail "Packages are made on Debian or Ubuntu. Elsewhere, use Scripts/install.sh."
install_packages binutils
[[ $binary ]] || build_release --portable
excess=$(beyond_the_floor "$binary" | xargs)
[[ -z $excess ]] || fail "$binary needs more than glibc $glibc_floor: $excess. Build it with Scripts/build.sh --portable."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/root
lay_out "$root/usr"
# The compiler's hashes of its modules depend on where the sources are.
strip --strip-unneeded --remove-section=.comment --remove-section=.swift_modhash "$root/usr/bin/vaultctl"
# libsodium's licence asks for its notice to go with every copy.
install -D -m 644 /usr/share/doc/libsodium-dev/copyright "$root/usr/share/doc/vaultctl/libsodium-copyright"
if [[ -f $project/README.md ]]; then install -D -m 644 "$project/README.md" "$root/usr/share/doc/vaultctl/README.md"; fi
install -D -m 644 -t "$root/usr/share/doc/vaultctl/docs" "$project"/docs/*.md

version=$(version_of "$binary")
architecture=$(dpkg --print-architecture)
tarball=vaultctl-$version-linux-$(uname -m)
deb=vaultctl_${version}_$architecture.deb
# With a fixed time, the same program gives the same packages.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$project" log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

# It lists no directory, so unpacking it over ~/.local changes the permissions of none.
find "$root/usr" ! -type d -printf '%P\0' | LC_ALL=C sort -z |
    tar --create --directory "$root/usr" --owner 0 --group 0 --numeric-owner --mtime "@$SOURCE_DATE_EPOCH" \
        --transform "flags=r;s|^|$tarball/|" --null --files-from - | gzip -n >"$scratch/$tarball.tar.gz"

cd "$scratch"
# Debian's zsh looks here, and not in site-functions.
mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
gzip -9n "$root"/usr/share/man/man1/*
mkdir "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<END
Package: vaultctl
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-the vaultctl project}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f 1)
Depends: libc6 (>= $glibc_floor)
Recommends: ca-certificates, libcurl4, libexpat1, libfido2-1, libmicrohttpd12, libssl3, libsystemd0
Suggests: age, bash-completion, tpm2-tools, wl-clipboard | xclip
Section: utils
Priority: optional
Description: encrypted vault for secrets and files
 vaultctl keeps secrets and files encrypted, with real key rotation and an
 instant wipe. It hands them to commands, templates, git and docker, and its
 backups are standard age files.
END
(cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group -Zgzip --build "$root" "$deb" >/dev/null

mkdir -p "$output"
mv -f "$deb" "$tarball.tar.gz" "$output"
printf '%s\n' "$output/$deb" "$output/$tarball.tar.gz"
