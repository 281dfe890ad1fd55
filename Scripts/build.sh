#!/usr/bin/env bash
# Builds .build/release/vaultctl, which needs no Swift toolchain to run.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source Scripts/packages.sh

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

# Loading the C++ libraries that Swift's runtime uses takes a fifth of a `get`. swiftc names them ahead of any option
# of ours, so these linker scripts stand in for them. libsodium and SQLite stay shared, for their security updates.
static=$PWD/.build/static
mkdir -p "$static"
echo 'INPUT(libstdc++.a)' >"$static/libstdc++.so"
echo 'INPUT(libgcc_eh.a)' >"$static/libgcc_s.so"

# Without --disable-local-rpath, a library that lay beside the program would be loaded in place of the system's.
swift build -c release --product vaultctl --static-swift-stdlib --disable-local-rpath \
    -Xlinker -L -Xlinker "$static" -Xlinker --no-export-dynamic
