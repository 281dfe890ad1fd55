#!/bin/bash
# Runs the libFuzzer targets in Tests/Fuzz, under AddressSanitizer.
#
#   Scripts/fuzz.sh [SECONDS [TARGET...]]      each target for SECONDS; by default all of them, for 600
#
# Each target's corpus, log and any input that failed are kept in .build/fuzz/runs/TARGET. To run one input again:
#
#   VAULTCTL_FUZZ=TARGET .build/fuzz/release/Fuzz FILE
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-600}
if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: Scripts/fuzz.sh [SECONDS [TARGET...]]" >&2
    exit 2
fi

# Optimizing takes longer than a short run does. Without it, a release build is the quickest kind to compile.
optimization=$( ((seconds < 60)) && echo -Onone || echo -O)
VAULTCTL_FUZZ=build swift build -c release --scratch-path .build/fuzz --product Fuzz \
    -Xswiftc -sanitize=fuzzer,address -Xswiftc "$optimization" -Xswiftc -enable-testing -Xswiftc -gline-tables-only
fuzzer=$PWD/.build/fuzz/release/Fuzz

fuzz() {
    local target=$1 run=.build/fuzz/runs/$1
    export VAULTCTL_FUZZ=$target
    mkdir -p "$run/corpus"
    rm -rf "$run/seeds"
    # The leak checker needs ptrace, which containers often deny, and libFuzzer limits memory itself.
    export ASAN_OPTIONS=detect_leaks=0
    # Swift's own crash report trips the sanitizer, which then hides the cause and leaves the reporter running.
    export SWIFT_BACKTRACE=enable=no
    if "$fuzzer" --write-seeds "$run/seeds" >"$run/log" 2>&1 &&
        "$fuzzer" -max_total_time="$seconds" -timeout=30 -malloc_limit_mb=256 -print_final_stats=1 \
            -artifact_prefix="$run/" "$run/corpus" "$run/seeds" >"$run/log" 2>&1; then
        echo "fuzz $target: $(sed -n 's/^stat::number_of_executed_units: *//p' "$run/log") inputs, none failed"
    else
        tail -n 80 "$run/log" >&2
        echo "fuzz $target: failed; see $run" >&2
        return 1
    fi
}
export -f fuzz
export fuzzer seconds

if (($# > 1)); then targets=$(printf '%s\n' "${@:2}"); else targets=$("$fuzzer" --list); fi
# shellcheck disable=SC2016  # The inner shell expands it.
echo "${targets:?there is no target to fuzz}" | xargs -P "$(nproc)" -I TARGET bash -c 'fuzz "$0"' TARGET
