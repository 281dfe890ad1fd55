# shellcheck shell=bash
# Sourced by the other scripts, which get `install_packages` from it.

# Installs those of the named Debian packages that are missing, and says which.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        # Another distribution may well have them under other names, and whatever needs one will say if it has not.
        echo "This is not Debian or Ubuntu, so nothing is installed. You need the equivalents of: $*" >&2
        return 0
    fi

    local package missing=() as_root=()
    for package; do
        # A package that is installed for two architectures prints two words.
        case " $(dpkg-query --show --showformat '${db:Status-Status} ' "$package" 2>/dev/null)" in
            *" installed "*) ;;
            *) missing+=("$package") ;;
        esac
    done
    if ((${#missing[@]} == 0)); then return 0; fi

    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here. Install these packages, then try again: ${missing[*]}" >&2
        return 1
    fi
    if (($(id -u) != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "There is no sudo here. Run this as root, then try again:" >&2
            echo "  apt-get update && apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi

    echo "Installing ${missing[*]}" >&2
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    if [[ -z ${has_updated_apt:-} ]]; then
        # One broken source fails the update, although the packages may come from another.
        "${apt[@]}" update </dev/null >&2 || echo "apt-get update failed; trying the lists that are here" >&2
        has_updated_apt=1
    fi
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" </dev/null >&2
}
