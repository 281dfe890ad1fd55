#!/usr/bin/env bash
# Puts the OAuth and S3 servers that the tests start, and the other programs that they need, under .build/servers. A second run does nothing.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source Scripts/packages.sh

servers=$PWD/.build/servers
requirements=Tests/SignInTests/Servers/requirements.txt
mkdir -p "$servers"

install_packages ca-certificates curl dbus-daemon faketime libcurl4-openssl-dev libexpat1 libsecret-tools openssl python3-venv

# The copy is made last, so that an installation that was interrupted is done again.
if ! cmp -s "$requirements" "$servers/venv/requirements.txt"; then
    python3 -m venv --clear "$servers/venv"
    "$servers/venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
    cp "$requirements" "$servers/venv"
fi

# Installing Glewlwyd would start it as a service, so it is only unpacked. Its libraries start nothing.
if [[ ! -d $servers/glewlwyd ]]; then
    download=$(mktemp -d "$servers/download.XXXXXX")
    trap 'rm -rf "$download"' EXIT
    if ! (cd "$download" && apt-get -qq download glewlwyd); then
        echo "Glewlwyd could not be fetched. Run apt-get update as root, then try again." >&2
        exit 1
    fi
    dpkg-deb --extract "$download"/glewlwyd_*.deb "$download/root"
    dpkg-deb --field "$download"/glewlwyd_*.deb Depends | tr ',' '\n' | awk '$1 ~ /^lib/ { print $1 }' \
        >"$download/root/libraries"
    mv "$download/root" "$servers/glewlwyd"
fi
mapfile -t libraries <"$servers/glewlwyd/libraries"
install_packages "${libraries[@]}"

# The same goes for cron. Its libraries are part of every Debian.
if [[ ! -d $servers/cron ]]; then
    (
        download=$(mktemp -d "$servers/download.XXXXXX")
        trap 'rm -rf "$download"' EXIT
        cd "$download"
        apt-get -qq download cron
        dpkg-deb --extract cron_*.deb root
        mv root "$servers/cron"
    )
fi

# Debian ships git's helper for the keychain only as source. Installing the headers would bring in two dozen packages.
if [[ ! -f $servers/git-credential-libsecret ]]; then
    (
        download=$(mktemp -d "$servers/download.XXXXXX")
        trap 'rm -rf "$download"' EXIT
        cd "$download"
        apt-get -qq download git libglib2.0-dev libsecret-1-dev
        for package in *.deb; do dpkg-deb --extract "$package" .; done
        clang -w -I usr/include/libsecret-1 -I usr/include/glib-2.0 -I usr/lib/*/glib-2.0/include \
            usr/share/doc/git/contrib/credential/libsecret/git-credential-libsecret.c \
            -l:libsecret-1.so.0 -l:libgobject-2.0.so.0 -l:libglib-2.0.so.0 -o helper
        mv helper "$servers/git-credential-libsecret"
    )
fi

# Installs a package from conda-forge in a directory of its own, where micromamba can. Only CI insists on it. The mark
# is made last, so that an installation that was interrupted is done again.
install_from_conda() {
    local prefix=$servers/$1 package=$2
    if [[ -f $prefix/installed ]]; then return; fi
    rm -rf "$prefix"
    if command -v micromamba >/dev/null &&
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$package"; then
        touch "$prefix/installed"
        return
    fi
    rm -rf "$prefix"
    echo "$package needs micromamba and conda-forge. The tests that need it cannot run." >&2
    [[ ${CI:-} != true ]]
}

# MinIO is stricter than moto, and Debian 12's libcurl is from before 8.21 changed what a null CURLOPT_CAPATH means.
install_from_conda minio minio-server
install_from_conda libcurl 'libcurl>=8.21'
# Debian 12's age has no post-quantum keys.
install_from_conda age 'age>=1.3'
# The recipes for CI fetch a backup with it.
install_from_conda aws awscli
# docs/recipes.md uses these.
install_from_conda kubectl kubernetes-client
install_from_conda compose docker-compose
