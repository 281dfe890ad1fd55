#!/usr/bin/env bash
# Writes the pages in man/ anew from the table of commands.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

swift build --product vaultctl

pages=$(mktemp -d)
trap 'rm -rf "$pages"' EXIT
.build/debug/vaultctl help --write-man "$pages"

# The page of a command that is gone must go too.
mkdir -p man
rm -f man/*.1
install -m 644 "$pages"/*.1 man/
