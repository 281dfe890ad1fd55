# shellcheck shell=bash disable=SC2016 # The backquotes are Markdown's.
# Sourced by bench.sh: what is measured, and each target. `memory` is a directory on tmpfs, and the rest is on disk.

# shellcheck disable=SC2034 # bench.sh reads it.
groups=(get put find run keychain file backup rotate files keys million formats)

# Stops the run before it starts if a group would run out of room.
check_room() {
    local place gibibytes
    case $1 in
        file | backup | million | formats) place=memory/ gibibytes=6 ;;
        keys) place=. gibibytes=11 ;;
        *) return 0 ;;
    esac
    (($(df --output=avail --block-size=1M "$place" | tail -1) >= gibibytes * 1024)) ||
        fail "The group '$1' needs $gibibytes GiB free in $(dirname "$(realpath "$place")"). Make room, or name the others."
}

# logins COUNT: CSV whose rows are in no order of name, as in a vault that grew over time. 7919 is a prime.
logins() {
    echo name,username,password
    awk -v count="$1" 'BEGIN {
        for (row = 0; row < count; row++) {
            n = row * 7919 % count
            printf "site-%d,user-%d@example.com,secret-%017d\n", n, n, n
        }
    }'
}

# make_vault DIR COUNT, unless it is there.
make_vault() {
    [[ ! -d $1 ]] || return 0
    vaultctl -q --vault "$1" init
    logins "$2" | vaultctl -q --vault "$1" import - >/dev/null
}

# make_sops FILE COUNT: the same names and passwords.
make_sops() {
    logins "$2" | jq --raw-input --null-input '[inputs | split(",") | {(.[0] | sub("-"; "_")): .[2]}][1:] | add' >"$1"
    sops encrypt --in-place "$1"
}

make_pass() {
    local name password
    [[ ! -f .password-store/site-50.gpg ]] || return 0
    logins 100 | tail -n +2 | while IFS=, read -r name _ password; do
        pass insert --multiline "$name" <<<"$password" >/dev/null 2>&1
    done
}

make_large() {
    head -c 1G /dev/urandom >memory/large
    vaultctl -q --vault memory/vault init
    vaultctl -q --vault memory/vault put large --file memory/large
}

rows_get() {
    local get="vaultctl --vault hundred get site-50" work='`get`, 100 items'
    make_vault hundred 100
    make_pass
    make_sops hundred.json 100
    $get | age -r "${recipient:?}" -o tiny.age

    time_short 20 "$get" "age -d -i key tiny.age"
    row "$work" "\`age -d\` $(debian_version age), a tiny file" at-most 1.25
    time_short 20 "$get" "newest-age -d -i key tiny.age"
    row "$work" "\`age -d\` $(conda_version age), a tiny file" at-most 1
    time_short 10 "$get" "pass show site-50"
    row "$work" '`pass show`' faster 4
    time_short 10 "$get" "sops decrypt --extract '[\"site_50\"]' hundred.json"
    row "$work" '`sops decrypt --extract`' faster 6
}

rows_put() {
    make_vault hundred 100
    make_pass
    echo "another secret" >value
    sync --file-system .
    time_short 10 "vaultctl -q --vault hundred put site-51 <value" \
        "pass insert --multiline --force site-51 <value" --shell sh
    row 'durable `put`' '`pass insert`' faster 5
}

rows_find() {
    make_vault logins 10000
    # pass searches only names, so its files can be empty.
    mkdir names
    logins 10000 | tail -n +2 | sed 's|,.*|.gpg|; s|^|names/|' | xargs touch
    time_short 3 "vaultctl --vault logins find user-5000@" "env PASSWORD_STORE_DIR=$PWD/names pass find site-5000"
    row '`find`, 10,000 items' '`pass find`' at-most 2
}

# serve_keychain COUNT: a bus at bus-COUNT, on which a vault with that many logins is served. It sets `server`.
serve_keychain() {
    local vaultctl=(vaultctl -q --vault "keychain-$1") address=unix:path=$PWD/bus-$1
    "${vaultctl[@]}" init
    "${vaultctl[@]}" unlock
    # No service directory, so that no real keychain is started.
    echo "<busconfig><listen>$address</listen><policy context='default'>
        <allow own='*'/><allow send_destination='*'/><allow receive_sender='*'/></policy></busconfig>" >bus.conf
    buses+=("$(dbus-daemon --config-file bus.conf --fork --print-pid)")
    DBUS_SESSION_BUS_ADDRESS=$address env -u VAULTCTL_PASSCODE_FILE "${vaultctl[@]}" -a default keychain serve &
    server=$!
    until busctl --address "$address" status org.freedesktop.secrets &>/dev/null; do kill -0 "$server" && sleep 0.1; done
    seq "$1" | DBUS_SESSION_BUS_ADDRESS=$address xargs -P 2 -I N \
        sh -c 'printf "secret-$0" | secret-tool store --label "Login $0" service "site-$0" user "user-$0" kind login' N
}

rows_keychain() {
    local server lookup="env DBUS_SESSION_BUS_ADDRESS=unix:path=$PWD/bus-@ secret-tool lookup kind login service site-50"
    install_packages dbus-daemon libsecret-tools systemd
    serve_keychain 100
    awk '/^VmHWM/ { print $2 }' "/proc/$server/status" >theirs.peaks
    serve_keychain 10000
    time_short 10 "${lookup/@/10000}" "${lookup/@/100}"
    # The server's memory is more than that of any secret-tool, so it is what the row shows.
    awk '/^VmHWM/ { print $2 }' "/proc/$server/status" >>ours.peaks
    row '`secret-tool lookup`, 10,000 items' 'itself, 100' at-most 2 64
}

rows_run() {
    vaultctl -q --vault fifty init
    logins 50 | vaultctl -q --vault fifty import - --prefix app >/dev/null
    make_sops fifty.json 50
    # sops gives its command to a shell, so both start one.
    time_short 10 "vaultctl --vault fifty run --prefix app -- /bin/sh -c 'test \$SITE_49'" \
        "sops exec-env fifty.json 'test \$site_49'"
    row '`run`, 50 variables' '`sops exec-env`' faster 4
    vaultctl -q --vault fifty remote add fifty-store
    vaultctl -q --vault fifty grant add job --prefix app -o fifty.grant
    time_short 10 "vaultctl --grant-file fifty.grant run --prefix app -- /bin/sh -c 'test \$SITE_49'" \
        "sops exec-env fifty.json 'test \$site_49'"
    row '`run`, 50 variables by a grant' '`sops exec-env`' faster 3
}

rows_file() {
    local ours="vaultctl -q --vault memory/vault" version
    version=$(conda_version age)
    # A virtual machine hands idle memory back to its host, and whoever touches it next pays twice the time.
    local warm="head -c 1536M /dev/zero >memory/warm; rm memory/warm"
    make_large
    time_long 5 "$ours put large --file memory/large" "newest-age -r $recipient -o memory/large.age memory/large" \
        "$ours rm --purge large; $warm" "rm -f memory/large.age; $warm"
    row '`put`, 1 GiB' "\`age\` $version" at-most 0.55 32
    time_long 5 "$ours get large -o memory/out" "newest-age -d -i key -o memory/out memory/large.age" \
        "rm -f memory/out; $warm" "cmp memory/large memory/out; rm memory/out; $warm"
    row '`get`, 1 GiB' "\`age -d\` $version" at-most 0.55 32
    rm -r memory/*
}

rows_backup() {
    local ours="vaultctl -q --vault memory/vault" theirs="restic --quiet --repo memory/restic"
    make_large
    restic --quiet --repo empty-restic init >/dev/null
    time_long 3 "sh -c '$ours export -o memory/backup.age && $ours verify --backup memory/backup.age'" \
        "sh -c '$theirs backup memory/large && $theirs check --read-data'" \
        "rm -f memory/backup.age" "rm -rf memory/restic .cache; cp -a empty-restic memory/restic"
    row '`export`, `verify --backup`, 1 GiB' '`restic backup`, `check --read-data`' faster 2.5
    rm -r empty-restic memory/*
}

rows_rotate() {
    make_vault memory/vault 10000
    make_sops memory/sops.json 10000
    time_long 3 "vaultctl -q --vault memory/vault rotate" "sops rotate --in-place memory/sops.json"
    row '`rotate`, 10,000 items' '`sops rotate`' faster 50
    rm -r memory/*
}

rows_files() {
    local copy="sh -c 'cp -r files copy && sync --file-system copy'" fresh="rm -rf copy; sync --file-system ."
    local ours="vaultctl -q --vault many"
    mkdir files
    head -c $((3000 * 70000)) /dev/urandom | split --bytes 70000 - files/
    time_long 5 "$ours import files" "$copy" "rm -rf many; $ours init; $fresh" "$fresh"
    row '`import`, 3,000 files of 70 KB' '`cp -r`, `sync`' at-most 4
    time_long 5 "$ours rotate" "$copy" "$fresh" "$fresh"
    row '`rotate`, 3,000 files of 70 KB' '`cp -r`, `sync`' at-most 4
    rm -r files copy many
}

rows_keys() {
    local size
    for size in 10M 10G; do
        vaultctl -q --vault $size init
        head -c $size /dev/zero | vaultctl -q --vault $size put large
    done
    time_short 10 "vaultctl -q --vault 10G rotate --scope master" "vaultctl -q --vault 10M rotate --scope master"
    row '`rotate --scope master`, 10 GiB' 'itself, 10 MiB' at-most 1.5

    # A wipe is killed as it comes to delete its first file, so the vault comes back with its effaceable secret.
    local cut="strace -qq --output /dev/null --trace unlinkat --inject unlinkat:error=EIO:signal=KILL vaultctl"
    for size in 10M 10G; do cp $size/effaceable $size.secret; done
    local revive="sh -c 'cp 10M.secret 10M/effaceable; cp 10G.secret 10G/effaceable; sync 10M/effaceable 10G/effaceable'"
    time_short 10 "$cut --vault 10G wipe --all --yes" "$cut --vault 10M wipe --all --yes" \
        --ignore-failure --prepare "$revive"
    for size in 10M 10G; do
        sh -c "$revive"
        vaultctl --vault $size list >/dev/null
        sh -c "$cut --vault $size wipe --all --yes || true" 2>/dev/null
        [[ -z $(sed 's/vaultctl wiped//g' $size/effaceable | tr -d '\0') ]] || fail "The wipe was killed before the keys were dead"
    done
    row '`wipe` until the keys are dead, 10 GiB' 'itself, 10 MiB' at-most 1.5
    rm -r 10M 10G
}

# scaled COMMAND ARGUMENTS [BEFORE], where @ stands for the number of items.
scaled() {
    local command="vaultctl -q --vault memory/@ $1 $2" before=${3-}
    time_long 3 "${command//@/1000000}" "${command//@/100000}" "${before//@/1000000}" "${before//@/100000}"
    row "\`$1\`, 1,000,000 items" 'itself, 100,000' at-most 12 128
}

# The same, and beside the released program, whose vault and backup are called `released`.
scaled_beside_release() {
    local command="-q --vault memory/@ $1 $2"
    local old="released-vaultctl ${command//@/released}"
    for _ in 1 2 3; do
        time_long 1 "vaultctl ${command//@/1000000}" "vaultctl ${command//@/100000}" "${3//@/1000000}" "${3//@/100000}"
        bash -ec "vaultctl() { released-vaultctl \"\$@\"; }; ${3//@/released}"
        sample released "$(weighed released "$old")" --shell none --runs 1
    done
    mkdir kept && cp ours.* kept && mv released.times kept/theirs.times && mv released.peaks kept/theirs.peaks
    row "\`$1\`, 1,000,000 items" 'itself, 100,000' at-most 12 128
    mv kept/* . && rmdir kept
    row "\`$1\`, 1,000,000 items" 'the first release' faster 2
}

rows_million() {
    logins 100000 >memory/100000.csv
    logins 1000000 >memory/1000000.csv
    ln -s 1000000.csv memory/released.csv
    scaled_beside_release import memory/@.csv "rm -rf memory/@; vaultctl -q --vault memory/@ init"
    scaled list ""
    scaled_beside_release export "-o memory/@.age" "rm -f memory/@.age"
    scaled verify ""
    # A rotation or a restore leaves the rows in order of name, which would make every later command's work easier.
    cp -a memory/100000 memory/1000000 memory/released .
    scaled_beside_release rotate "" "rm -r memory/@; cp -a @ memory/@"
    # A bad first page loses no row, so the repair ends with status 0, and has every row to copy.
    local fresh="rm -r memory/1000000; cp -a 1000000 memory/1000000"
    time_long 3 "vaultctl -q --vault memory/1000000 repair" "vaultctl -q --vault memory/1000000 rotate" \
        "$fresh; dd if=/dev/zero of=\$(echo memory/1000000/accounts/*/1.db) bs=4096 count=1 conv=notrunc status=none" "$fresh"
    row '`repair`, 1,000,000 items' '`rotate`' at-most 2 128
    scaled_beside_release restore memory/@.age "rm -r memory/@"
    rm -r memory/* 100000 released

    make_vault hundred 100
    echo "another secret" >value
    sync --file-system .
    time_short 20 "vaultctl --vault 1000000 get site-50" "vaultctl --vault hundred get site-50"
    row '`get`, 1,000,000 items' 'itself, 100' at-most 1.2
    time_short 10 "vaultctl -q --vault 1000000 put site-51 --file value" \
        "vaultctl -q --vault hundred put site-51 --file value"
    row '`put`, 1,000,000 items' 'itself, 100' at-most 1.2
    rm -r 1000000
}

# Each format is imported once, so the row has the median time of them all, and the largest peak.
# shellcheck disable=SC2154 # exports.sh sets the list.
rows_formats() {
    local format side
    for format in "${export_formats[@]}"; do
        write_export "$format" 1000000 >memory/export
        vaultctl -q --vault memory/vault init
        side=$([[ $format == csv ]] && echo theirs || echo ours)
        sample "$side" "$(weighed "$side" "vaultctl -q --vault memory/vault import memory/export")" --shell none --runs 1
        (($(vaultctl --vault memory/vault list | wc -l) == 1000000)) || fail "The import of $format left entries out"
        rm -r memory/*
    done
    row "\`import\`, 1,000,000 entries in each of $((${#export_formats[@]} - 1)) formats" 'itself, plain CSV' at-most 2 128
}
