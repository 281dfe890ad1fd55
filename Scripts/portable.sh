# shellcheck shell=bash
# Sourced by build.sh and package.sh: how a vaultctl is linked to run on other machines, and the check that it will.

# The oldest glibc that a portable vaultctl runs on. The static SQLite calls `fcntl64`, which came with it.
glibc_floor=2.28

# Fills the directory $1 with what the linker needs for a portable program, and adds to `options`.
prepare_portable_link() {
    local machine prefix=$PWD/.build/glibc-$glibc_floor library
    machine=$(uname -m)
    if [[ ! -f $prefix/installed ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "A portable build takes glibc $glibc_floor from conda-forge, so micromamba must be on the PATH." >&2
            return 1
        fi
        rm -rf "$prefix"
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
            "sysroot_linux-${machine/x86_64/64}=$glibc_floor" >&2
        touch "$prefix/installed"
    fi
    for library in sodium sqlite3; do ln -s "$(realpath -e "$(clang -print-file-name=lib$library.a)")" "$1"; done
    # Nothing calls this one, and it would be loaded at each start.
    echo '/* empty */' >"$1/libutil.so"
    # The C++ runtime was compiled for a later glibc. It may always assume that there are threads, and no exception is
    # ever thrown through it, so it need not find the tables that unwind one.
    clang -c -fPIC -fvisibility=hidden -x c -o "$1/glibc.o" - <<'END'
char __libc_single_threaded = 0;
int _dl_find_object(void *address, void *result) { return -1; }
END
    # The build id would depend on where the sources are.
    options+=(
        -Xlinker "$1/glibc.o" -Xlinker --build-id=none
        -Xswiftc -Xclang-linker -Xswiftc "--sysroot=$prefix/$machine-conda-linux-gnu/sysroot"
        -Xswiftc -Xclang-linker -Xswiftc --gcc-toolchain=/usr
    )
}

# Prints what the program $1 needs beyond glibc of the floor's version: libraries, and versions of symbols.
beyond_the_floor() {
    readelf --dynamic --wide "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' |
        awk '!/^(lib(c|m|dl|pthread)\.so|ld-linux)/'
    readelf --version-info --wide "$1" | sed -n 's/.*Name: \([^ ]*\) .*/\1/p' | sort -u |
        awk -F . -v floor="${glibc_floor#2.}" '$1 != "GLIBC_2" || $2 > floor'
}
