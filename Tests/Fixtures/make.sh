#!/usr/bin/env bash
# Usage: make.sh RELEASED-BINARY FORMAT
#
# Writes NAME-FORMAT.tar.gz here for state, tpm, relay and vector, from format 2 for undo and remote, or from 3 for presence.
# It replaces none that exists. It needs root.
# The vaults record a made-up home and boot id, and a day in 2020, so tests always find them from before a restart.
set -euo pipefail
if [[ ${1:-} != --inside ]]; then exec unshare -m "$0" --inside "$@"; fi

fixtures=$(dirname "$(realpath "$0")") format=$3
home=/srv/fixture
mount -t tmpfs none /srv
mkdir -p /srv/bin $home
cp "$2" /srv/bin/vaultctl
echo 00000000-0000-4000-8000-000000000001 >/srv/boot
mount --bind /srv/boot /proc/sys/kernel/random/boot_id
cd $home
unset "${!VAULTCTL_@}" no_proxy NO_PROXY
export PATH=/srv/bin:$PATH HOME=$home XDG_RUNTIME_DIR=/srv XDG_STATE_HOME=$home/state VAULTCTL_DIR=vault
export VAULTCTL_TCTI=swtpm:path=/srv/tpm VAULTCTL_PASSCODE_FILE=key
export DONT_FAKE_MONOTONIC=1
past=(faketime -f "-$(($(date +%s) - $(date -d 2020-02-02 +%s)))")
v() { "${past[@]}" vaultctl -q "$@"; }
locked() { VAULTCTL_PASSCODE_FILE='' v --no-input "$@"; }
fails() { if "${@:2}" 2>/dev/null; then return 1; else [[ $? == "$1" ]]; fi; }

# Starts a server in the past, and reads the address that it prints. faketime would not pass a signal on to it.
start() {
    coproc server { "${past[@]}" sh -c 'echo $$ >/srv/pid; exec "$@"' - "$@"; }
    read -r -u "${server[0]}" address
}

stop() {
    kill "$(</srv/pid)"
    rm /srv/pid
    wait
}

init() {
    echo plum-orbit-42 >pw
    v init --passcode-file pw --recovery-key-file key --kdf-memory 19 --kdf-passes 2 "$@"
}

certificate() {
    "${past[@]}" openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=fixture \
        -addext subjectAltName=IP:127.0.0.1,DNS:id.invalid -keyout /srv/tls.key -out /srv/tls.crt 2>/dev/null
}

pack() {
    [[ -e $fixtures/$1-$format.tar.gz ]] || tar -czf "$fixtures/$1-$format.tar.gz" --numeric-owner --sort=name -- *
    rm -r ./*
}

state() {
    init
    echo alpha | v put a
    start python3 "$fixtures/../Tools/token_server.py" /srv/tls.crt /srv/tls.key
    echo refresh-0 | https_proxy=$address v login --issuer https://id.invalid --token-endpoint https://id.invalid/token \
        --client-id app --client-secret-file <(echo client-secret) --refresh-token-file - --ca-file /srv/tls.crt
    stop
    v policy set <(echo '{"capabilities": {"read": {"scopes": ["jobs"]}, "write": {"step_up": "12h"}, "export": {},
        "deploy": {"max_offline": "5m"}, "admin": {"roles": ["boss"]}, "sync": {}}}')

    v account add cron --protection unless-open
    v -a cron policy set <(echo '{"capabilities": {"read": {}, "write": {}, "export": {}, "sync": {}}}')
    echo filed | v -a cron put report
    echo waiting | locked -a cron put report --field by=cron
    v account add frozen --protection unless-open
    v -a frozen policy set <(echo '{"capabilities": {"read": {}, "export": {}}}') 2>/dev/null
    fails 9 locked -a frozen put refused --generate

    mkdir store
    v account add team
    for name in kept gone; do echo sent | v -a team put $name; done
    v -a team remote add store --name first
    v -a team device invite -o /srv/code
    v --vault peer init
    v --vault peer device join --invite-file /srv/code --name second
    # A sync that cannot write leaves a sealed segment waiting, and later changes queue behind it.
    v -a team sync
    echo sealed | v -a team put outgoing
    mount --bind -o ro store store
    v -a team sync 2>/dev/null && return 1
    umount store
    echo queued | v -a team put kept
    v -a team rm gone
    fails 5 v --passcode-file <(echo wrong) list
    pack state
}

tpm() {
    mkdir tpm
    swtpm socket --tpm2 --tpmstate dir=$home/tpm --server type=unixio,path=/srv/tpm \
        --ctrl type=unixio,path=/srv/tpm.ctrl --flags not-need-init,startup-clear 2>/dev/null &
    echo $! >/srv/pid
    until tpm2_getcap -T "$VAULTCTL_TCTI" handles-nv-index 2>/dev/null; do
        kill -0 $!
        sleep 0.1
    done
    init --tpm
    echo alpha | v put a
    echo gamma | v put c --this-device-only
    v account add robot --protection device
    echo beep | v -a robot put token
    v config set device-secret tpm
    v config set effaceable tpm --no-backup
    tpm2_shutdown -T "$VAULTCTL_TCTI" -c
    stop
    rm -f tpm/.lock
    pack tpm
}

relay() {
    mkdir objects
    openssl rand -hex 16 >token
    age-keygen -o key 2>/dev/null
    start vaultctl -q relay serve --listen 127.0.0.1:0 --cert-file /srv/tls.crt --key-file /srv/tls.key \
        --store objects --state relay --token-file token
    for device in a b c; do v --vault $device init; done
    echo alpha | v --vault a put first
    v --vault a remote add "$address" --ca-file /srv/tls.crt --token-file token --name a
    for device in b c; do
        v --vault a device invite -o /srv/code --force
        v --vault $device device join --invite-file /srv/code --name $device
    done
    v --vault a sync
    v --vault a device revoke c --wipe >/dev/null
    echo beta | v --vault a put second
    v --vault a sync
    stop
    pack relay
}

# A trash, and what a repair leaves: a loss on record, and the damaged files.
undo() {
    init
    v account set default --trash 36500d
    echo alpha | v put kept
    echo older | v put spoiled
    seq 30000 | v put spoiled
    truncate -s 100 vault/accounts/*/blobs/*
    fails 6 v repair >/dev/null
    echo beta | v put small --field user=jo
    seq 20000 | v put large
    v rm small large
    rm vault/reserve
    pack undo
}

# An admin, a writer with new keys and a reader that is behind a checkpoint; a paper key, and an unseen wipe order.
remote() {
    init
    rm -r vault
    for device in admin writer reader lost; do v --vault $device init; done
    v --vault admin remote add store --name admin
    v --vault admin remote recovery-key --write-key paper
    for member in writer:writer reader:reader lost:admin; do
        v --vault admin device invite --role "${member#*:}" | v --vault "${member%:*}" device join --invite-file - --name "${member%:*}"
    done
    seq 20000 | v --vault writer put large
    v --vault writer rotate
    v --vault writer sync
    v --vault admin device revoke lost --wipe >/dev/null
    v --vault admin remote compact >/dev/null
    echo beta | v --vault admin put late
    v --vault admin sync
    echo gamma | v --vault writer put queued
    rm ./*/reserve
    pack remote
}

# Security keys with and without a PIN, and an account of class presence. A software key's name decides its secrets.
presence() {
    local key=(/usr/bin/python3 "$fixtures/../Tools/security_key.py")
    init
    v account add bank --protection presence
    echo 4321 | v -a bank put pin
    start "${key[@]}" /srv/security-key
    VAULTCTL_FIDO2_DEVICE=/srv/security-key v slot add plain --fido2
    stop
    start "${key[@]}" /srv/guarded --pin 123456
    (sleep 2 && echo 123456) |
        VAULTCTL_FIDO2_DEVICE=/srv/guarded script -qec "${past[*]} vaultctl slot add guarded --fido2-pin" /dev/null
    stop
    rm vault/reserve
    pack presence
}

# The vault of the test vector in docs/format.md.
vector() {
    echo 'niño-azul' >pw
    v init --passcode-file pw --kdf-memory 19 --kdf-passes 2
    printf hunter2 | v --passcode-file pw put mail --field user=jo
    rm pw
    pack vector
}

trap '[[ ! -e /srv/pid ]] || stop' EXIT
if ((format > 2)); then
    presence
    exit
elif ((format > 1)); then
    undo
    remote
    exit
fi
certificate
state
tpm
relay
vector
