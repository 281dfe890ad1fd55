#!/usr/bin/env bash
# Times the release binary beside the tools that people would pick instead, and prints the table of
# docs/performance.md. A whole run takes over half an hour, and wants a machine that is doing nothing else.
#
#   Scripts/bench.sh [--binary PATH] [GROUP...]
set -euo pipefail
project=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/..
# shellcheck source=Scripts/release.sh
source "$project/Scripts/release.sh"
# shellcheck source=Scripts/released.sh
source "$project/Scripts/released.sh"
# shellcheck source=Scripts/bench/peers.sh
source "$project/Scripts/bench/peers.sh"
# shellcheck source=Scripts/bench/measure.sh
source "$project/Scripts/bench/measure.sh"
# shellcheck source=Scripts/bench/exports.sh
source "$project/Scripts/bench/exports.sh"
# shellcheck source=Scripts/bench/rows.sh
source "$project/Scripts/bench/rows.sh"

usage="Usage: Scripts/bench.sh [--binary PATH] [GROUP...]
The groups of rows are: ${groups[*]}"

binary=
chosen=()
while (($#)); do
    case $1 in
        --binary) binary=$(path_option "$@") && shift || exit ;;
        -h | --help) echo "$usage" && exit ;;
        *) [[ " ${groups[*]} " == *" $1 "* ]] || fail "$usage" 2 && chosen+=("$1") ;;
    esac
    shift
done
((${#chosen[@]})) || chosen=("${groups[@]}")

install_peers
[[ -n $binary ]] || build_release --portable >&2
[[ -f $binary && -x $binary ]] || fail "$binary is not a program"
released=
[[ " ${chosen[*]} " != *" million "* ]] || released=$(released_binary "$project")

disk=$(mktemp -d "${TMPDIR:-/var/tmp}/vaultctl-bench.XXXXXX")
memory=$(mktemp -d /dev/shm/vaultctl-bench.XXXXXX)
# The buses that the keychain's rows start. Each server ends with its bus, and each agent with its vault.
buses=()
trap '((${#buses[@]} == 0)) || kill "${buses[@]}"; gpgconf --homedir "$disk/.gnupg" --kill all; rm -rf "$disk" "$memory"' EXIT
cd "$disk"
ln -s "$memory" memory
for group in "${chosen[@]}"; do check_room "$group"; done

# No tool may see its user's own keys, stores or settings.
unset "${!VAULTCTL_@}" "${!SOPS_@}" "${!RESTIC_@}" "${!PASSWORD_STORE_@}" "${!XDG_@}" GNUPGHOME
export HOME=$disk XDG_RUNTIME_DIR=$disk PATH=$disk/bin:$PATH
mkdir bin
cp "$binary" bin/vaultctl
[[ -z $released ]] || cp "$released" bin/released-vaultctl
set_up_peers
export VAULTCTL_PASSCODE_FILE=$disk/key

describe_machine
begin_table
for group in "${chosen[@]}"; do "rows_$group"; done
