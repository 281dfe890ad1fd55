# shellcheck shell=bash
# Sourced by bench.sh: installs the other tools, gives them keys, and says what was measured on what.

# Debian has no sops, and its age is years old.
peers=${project:?}/.build/peers

install_peers() {
    install_packages age gnupg hyperfine jq pass restic strace time
    [[ ! -x $peers/bin/sops || ! -x $peers/bin/age ]] || return 0
    command -v micromamba >/dev/null || fail "sops and the newest age come from conda-forge, and that takes micromamba.
Install it as its manual says, put it on the PATH and try again. Or, with conda or mamba:
  conda create --prefix $(realpath -m "$peers") --channel conda-forge go-sops age"
    echo "Installing sops and the newest age in $(realpath -m "$peers")" >&2
    micromamba create --yes --quiet --prefix "$peers" --override-channels --channel conda-forge go-sops age >&2
}

# Fills the current directory, which is also the home directory. One key serves vaultctl, age and sops.
set_up_peers() {
    ln -s "$peers/bin/sops" bin/sops
    ln -s "$peers/bin/age" bin/newest-age
    age-keygen -o key 2>/dev/null
    recipient=$(age-keygen -y key)
    export SOPS_AGE_KEY_FILE=$PWD/key SOPS_AGE_RECIPIENTS=$recipient SOPS_DISABLE_VERSION_CHECK=true
    export RESTIC_PASSWORD=bench
    gpg --batch --quiet --passphrase '' --quick-generate-key bench future-default default never 2>/dev/null
    pass init bench >/dev/null
}

# conda-forge's age does not know its own version.
conda_version() { jq -r .version "$peers/conda-meta/$1"-[0-9]*.json; }
debian_version() { dpkg-query --show --showformat '${source:Upstream-Version}' "$1" 2>/dev/null || printf unknown; }

describe_machine() {
    local processor memory system
    processor=$(LC_ALL=C lscpu | sed -n 's/^Model name: *//p' | head -1)
    memory=$(awk '/^MemTotal/ { printf "%.0f", $2 / 2^20 }' /proc/meminfo)
    system=$(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release)
    fold --spaces --width 120 <<END | sed 's/ $//'
Machine: $(nproc) cores of $processor, $memory GiB, $(findmnt --noheadings --output FSTYPE --target .), $system, \
Linux $(uname -r).
Versions: $(vaultctl --version | sed 's/; reads.*/)/'); age $(debian_version age) and $(conda_version age), \
pass $(debian_version pass), sops $(conda_version go-sops), restic $(debian_version restic), $(hyperfine --version).

END
}
