#!/usr/bin/env bash
# Builds .build/release/vaultctl, which needs no Swift toolchain to run.
#
#   Scripts/build.sh               for this machine, with its shared libsodium and SQLite
#   Scripts/build.sh --portable    with those linked in, and for an old C library; it needs Debian or Ubuntu, and micromamba
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source Scripts/packages.sh
source Scripts/portable.sh

if [[ $* != "" && $* != --portable ]]; then
    echo "usage: Scripts/build.sh [--portable]" >&2
    exit 2
fi
if ! command -v swift >/dev/null; then
    echo "Swift 6.2 or later must be on the PATH: see https://www.swift.org/install/" >&2
    exit 1
fi
install_packages libsodium-dev libsqlite3-dev

# These are optional. Their headers are looked for, since another package may have brought one and must not be displaced.
optional=()
for pair in curl/curl.h:libcurl4-openssl-dev microhttpd.h:libmicrohttpd-dev tss2/tss2_esys.h:libtss2-dev; do
    clang -fsyntax-only -x c - <<<"#include <${pair%:*}>" 2>/dev/null || optional+=("${pair#*:}")
done
if ((${#optional[@]})) && ! install_packages "${optional[@]}"; then
    echo "Building without ${optional[*]}. The commands that need them will say so." >&2
fi
# libexpat needs no header, only to be there when an S3 store is used or KeePass's XML is imported.
install_packages libexpat1 || echo "S3 stores and KeePass's XML will need the package libexpat1." >&2

# What `--version` says. A copy of the sources inside some other repository has no commit.
commit=unknown
if [[ -e .git ]] && git rev-parse --verify --quiet HEAD >/dev/null; then
    commit=$(git rev-parse HEAD | cut -c 1-12)$([[ -z $(git status --porcelain) ]] || echo -modified)
fi

# Swift links again only when an option changes, so the directory's name tells of all that is in it.
link=$PWD/.build/link/$commit$*
rm -rf .build/link
mkdir -p "$link"
clang -c -fPIC -x c -o "$link/commit.o" - <<<"const char *vaultctl_commit(void) { return \"$commit\"; }"
# Loading the C++ libraries that Swift's runtime uses takes a fifth of a `get`. swiftc names them ahead of any option
# of ours, so these linker scripts stand in for them.
echo 'INPUT(libstdc++.a)' >"$link/libstdc++.so"
echo 'INPUT(libgcc_eh.a)' >"$link/libgcc_s.so"
options=(-Xlinker -L -Xlinker "$link" -Xlinker "$link/commit.o" -Xlinker --no-export-dynamic)
if [[ $* ]]; then prepare_portable_link "$link"; fi

# Without --disable-local-rpath, a library that lay beside the program would be loaded in place of the system's.
swift build -c release --product vaultctl --static-swift-stdlib --disable-local-rpath "${options[@]}"
