#!/usr/bin/env bash
# Times the release binary beside `pass` and `age`, and prints medians, ratios and peak memory.
#
#   Scripts/bench.sh [BINARY]
set -euo pipefail
binary=$(realpath -m "${1:-$(dirname "${BASH_SOURCE[0]}")/../.build/release/vaultctl}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source Scripts/packages.sh
install_packages libsodium-dev libsqlite3-dev age gnupg hyperfine jq pass time
(($#)) || swift build -c release --static-swift-stdlib --product vaultctl

disk=$(mktemp -d /var/tmp/vaultctl-bench.XXXXXX)
memory=$(mktemp -d /dev/shm/vaultctl-bench.XXXXXX)
unset "${!VAULTCTL_@}"
export PATH=$disk/bin:$PATH XDG_RUNTIME_DIR=$disk XDG_STATE_HOME=$disk/state VAULTCTL_DIR=$disk/vault
export GNUPGHOME=$disk/gnupg PASSWORD_STORE_DIR=$disk/pass
trap 'vaultctl -q lock --all || true; gpgconf --kill all; rm -rf "$disk" "$memory"' EXIT
cd "$disk"
mkdir -m 700 bin gnupg
ln -s "$binary" bin/vaultctl

# compare LABEL OURS THEIRS [HYPERFINE OPTION...]
compare() {
    hyperfine --shell=none --style=none --export-json result.json "${@:4}" "$2" "$3" 2>/dev/null
    jq -r --arg work "$1" '.results | map(.median * 1000) | def short: . * 100 | round / 100;
        "| \($work) | \(.[0] | short) ms | \(.[1] | short) ms | \(.[0] / .[1] | short) |"' result.json
}

peak() { /usr/bin/time -f "| $1 | %M KiB |" "${@:2}" >/dev/null; } 2>&1

age-keygen -o key 2>/dev/null
recipient=$(age-keygen -y key)
keyed="vaultctl -q --passcode-file $disk/key"
$keyed init
gpg --batch --quiet --passphrase '' --quick-generate-key bench future-default default never 2>/dev/null
pass init bench >/dev/null
for n in $(seq 100); do
    echo "secret $n" | $keyed put "item/$n"
    echo "secret $n" | pass insert --multiline "item/$n" >/dev/null 2>&1
done
echo "secret 50" | age -r "$recipient" -o tiny.age
$keyed unlock

echo "| Work | vaultctl | The other | Ratio |"
echo "|---|---|---|---|"
quick=(--warmup 20 --runs 300)
compare "get with a key, 100 items, beside pass show" "$keyed get item/50" "pass show item/50" "${quick[@]}"
compare "get with a key, beside age -d of a tiny file" "$keyed get item/50" "age -d -i key tiny.age" "${quick[@]}"
compare "get through the agent, beside get with a key" "vaultctl get item/50" "$keyed get item/50" "${quick[@]}"

head -c 1G /dev/urandom >"$memory/large"
bulk="$keyed --vault $memory/vault"
$bulk init
$bulk put large --generate
age -r "$recipient" -o "$memory/large.age" "$memory/large"
compare "put of 1 GiB, beside age" "$bulk put large --file $memory/large" \
    "age -r $recipient -o $memory/large.age $memory/large" --warmup 1 --runs 7 \
    --prepare "$bulk rm large" --prepare "rm $memory/large.age"
compare "get of 1 GiB, beside age -d" "$bulk get large -o $memory/out" \
    "age -d -i key -o $memory/out $memory/large.age" --warmup 1 --runs 7 --prepare "rm -f $memory/out"

for rows in 10000 100000; do
    { echo name,username,password; seq "$rows" | sed 's|.*|site &,user &,secret &|'; } >"$rows.csv"
done
compare "import of 100,000 rows, beside 10,000" "$keyed --vault rows import 100000.csv" \
    "$keyed --vault rows import 10000.csv" --runs 5 --prepare "sh -c 'rm -rf rows; $keyed --vault rows init'"

printf '\n| Work | Peak memory |\n|---|---|\n'
read -ra bulk <<<"$bulk"
peak "put of 1 GiB" "${bulk[@]}" put large --file "$memory/large"
peak "get of 1 GiB" "${bulk[@]}" get large
peak "rotate" "${bulk[@]}" rotate
peak "export" "${bulk[@]}" export -o -
