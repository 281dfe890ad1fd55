#!/usr/bin/env bash
# Usage: check-compatibility.sh [COMMIT | --binary PATH]
#
# Runs a released vaultctl and today's over one vault, backup and remote, and requires each to read what the other wrote.
# A signed backup is the exception, on which the released one must exit 11.
# Once today's has migrated the vault or upgraded the remote, the released one must exit 11 and change nothing.
# Today's is $VAULTCTL_TEST_BINARY, or else is built.
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
# shellcheck source=Scripts/released.sh
source "$root/Scripts/released.sh"

if [[ ${1:-} == --binary ]]; then
    released=$(realpath -e "${2:?--binary needs a path}")
else
    released=$(released_binary "$root" "${1-}")
fi
[[ -n ${VAULTCTL_TEST_BINARY:-} ]] || "$root/Scripts/build.sh"
today=$(realpath -e "${VAULTCTL_TEST_BINARY:-$root/.build/release/vaultctl}")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset "${!VAULTCTL_@}"
export VAULTCTL_DIR=vault VAULTCTL_PASSCODE_FILE=key VAULTCTL_TCTI=device:$scratch/no-tpm
export HOME=$scratch XDG_STATE_HOME=$scratch/state XDG_RUNTIME_DIR=$scratch
cheap=(--kdf-memory 19 --kdf-passes 2)

# The program that starts, and the one that takes over.
first() { "$first" --quiet --no-input "$@"; }
second() { "$second" --quiet --no-input "$@"; }
locked() { VAULTCTL_PASSCODE_FILE='' "$@"; }

# Requires a command to succeed, and to print the first argument.
prints() {
    local output
    output=$("${@:2}")
    [[ $output == "$1" ]] && return
    echo "\`${*:2}\` printed '${output:0:200}', not '${1:0:200}'" >&2
    exit 1
}

exits() {
    local status=0
    "${@:2}" >/dev/null 2>&1 || status=$?
    prints "$1" echo "$status"
}

# Requires the command in the arguments to find what a backup keeps of the vault.
has_items() {
    "$@" verify
    prints one "$@" get mail --version 1
    prints two "$@" get mail
    prints jo "$@" get mail --field user
    prints "$(seq 20000)" "$@" get large
    prints beep "$@" -a robot get token
    prints dump "$@" -a cron get report
}

# Makes a vault with the program that starts.
fill() {
    echo plum-orbit-42 >pw
    first init --passcode-file pw --recovery-key-file key "${cheap[@]}"
    first account add robot --protection device
    first account add cron --protection unless-open
    first policy set <(echo '{"capabilities": {"read": {}, "write": {"step_up": "1h"}, "export": {}, "sync": {}}}')
    echo one | first put mail --field user=jo
    echo two | first put mail --ttl 1d
    seq 20000 | first put large
    echo here | first put local --this-device-only
    echo beep | locked first -a robot put token
    echo dump | locked first -a cron put report
    exits 5 first list --passcode-file <(echo wrong)
}

# Only a released vault can be shared by both, and only until today's program replaces its keystore.
vault() {
    fill
    [[ $first == "$released" ]] || return 0
    prints 1 jq .wrong_passcodes <(second status --json)
    has_items second --passcode-file pw
    prints here second get local
    prints beep locked second -a robot get token
    exits 9 second policy check deploy
    echo more | second put later
    echo brief | second put brief
    second rm brief

    has_items first --passcode-file pw
    prints here first get local
    prints more first get later
    second log --json >log.json
    first log --json | jq -en --slurpfile log log.json 'input.entries | length > 5 and . == $log[0].entries' >/dev/null
}

backup() {
    first export -o backup.age
    if [[ $second == "$released" ]]; then
        exits 11 second verify --backup backup.age --passcode-file pw
        return
    fi
    second --vault restored restore backup.age --passcode-file pw "${cheap[@]}" 2>/dev/null
    has_items second --vault restored --passcode-file pw
    second --vault restored verify --backup backup.age --passcode-file pw --compare
}

remote() {
    mkdir store
    if [[ $first == "$released" ]]; then first remote add store --name first; else first remote add store --name first --format 1; fi
    for device in peer lost; do
        second --vault $device init
        first device invite -o $device.txt
        second --vault $device device join --invite-file $device.txt --name $device
    done
    prints "$(seq 20000)" second --vault peer get large

    echo ours | first put mail
    first rm large
    # Today's program also sends what the released one queued.
    "$today" --quiet sync
    echo theirs | second --vault peer put mail
    seq 30000 | second --vault peer put large
    exits 8 second --vault peer sync
    exits 8 first sync
    prints "$(seq 30000)" first get large
    echo agreed | first put settled
    first resolve mail --version "$(first history mail --json | jq '[.versions[].version] | max')"
    first device revoke lost --wipe >/dev/null
    first sync
    second --vault peer sync
    chosen=$(first get mail)
    prints "$chosen" second --vault peer get mail
    prints agreed second --vault peer get settled
    exits 9 second --vault lost sync
    first verify
    second --vault peer verify
}

# After an upgrade the released program stops, and today's sends what that one had queued.
upgrade() {
    for device in old new; do "$released" --quiet --vault $device init; done
    "$released" --quiet --vault old remote add upgraded
    "$released" --quiet --vault old device invite | "$today" --quiet --vault new device join --invite-file -
    echo unsent | "$released" --quiet --vault old put queued
    "$today" --quiet --vault new remote upgrade
    cp -a upgraded before
    for command in sync 'device invite' 'device revoke new'; do
        # shellcheck disable=SC2086 # The command is several words.
        exits 11 "$released" --vault old $command
    done
    exits 11 "$released" --vault new sync
    diff -r upgraded before
    prints unsent "$released" --vault old get queued
    for device in old new; do "$today" --quiet --vault $device sync; done
    prints unsent "$today" --vault new get queued
}

migration() {
    "$today" --quiet rotate
    "$today" --quiet verify
    prints here "$today" get local
    cp -a vault migrated
    for command in status 'get mail' 'put new --generate' rotate 'wipe --account cron --yes' 'wipe --all --yes'; do
        # shellcheck disable=SC2086 # The command is several words.
        exits 11 "$released" $command
    done
    diff -r vault migrated
}

for direction in released-first today-first; do
    first=$released second=$today
    [[ $direction == released-first ]] || first=$today second=$released
    mkdir "$scratch/$direction"
    cd "$scratch/$direction"
    for part in vault backup remote upgrade migration; do
        $part
        echo "$direction: $part passed"
    done
done
