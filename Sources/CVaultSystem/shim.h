// Linux calls and constants that Swift's Glibc module leaves out, because they are variadic or need _GNU_SOURCE.

#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

// The arguments that `main` got, ending in NULL.
char **vaultctl_arguments(void);

// Zeroes the small blocks that this thread has freed and that glibc keeps at hand.
void vaultctl_scrub_freed_memory(void);

// The commit that this program was built from.
const char *vaultctl_commit(void);

static inline const char *shim_libc_version(void) { return gnu_get_libc_version(); }

// The path by which this program was started.
static inline const char *shim_executable(void) { return (const char *)getauxval(AT_EXECFN); }

static const int shim_o_tmpfile = __O_TMPFILE;
static const int shim_f_ofd_getlk = 36;
static const int shim_f_ofd_setlk = 37;

static inline int shim_forbid_dumps(void) { return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); }

// The lower of the limits on address space and on data, in bytes.
static inline unsigned long long shim_memory_limit(void) {
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, data = space;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    return space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur;
}

// By default the heap shrinks and grows again for every file, and each page of it faults anew.
static inline int shim_keep_spare_heap(void) {
    return mallopt(M_TRIM_THRESHOLD, 4 << 20) && mallopt(M_MMAP_THRESHOLD, 2 << 20);
}

static inline int shim_overwrite_freed_memory(void) { return mallopt(M_PERTURB, 0xff); }

static inline int shim_fork(void) { return fork(); }

// Returns errno. Unlike execvpe, this searches the PATH of the new environment.
static inline int shim_execute(char *const *arguments, char *const *environment) {
    char **own = __environ;
    __environ = (char **)environment;
    execvp(arguments[0], arguments);
    __environ = own;
    return errno;
}

static inline int shim_die_with_parent(void) { return prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0); }

static inline int shim_memory_file(void) {
    return (int)syscall(SYS_memfd_create, "vaultctl", 3 /* MFD_CLOEXEC | MFD_ALLOW_SEALING */);
}

static inline int shim_seal(int file) { return fcntl(file, 1033 /* F_ADD_SEALS */, 15 /* SEAL SHRINK GROW WRITE */); }

static inline int shim_unread_count(int pipe) {
    int count = 0;
    return ioctl(pipe, FIONREAD, &count) == 0 ? count : 0;
}

static inline int shim_rename_noreplace(int directory, const char *from, const char *to) {
    return (int)syscall(SYS_renameat2, directory, from, directory, to, 1 /* RENAME_NOREPLACE */);
}

static inline int shim_start_writeback(int file) {
    return (int)syscall(SYS_sync_file_range, file, 0L, 0L, 2 /* SYNC_FILE_RANGE_WRITE */);
}

static inline int shim_processor_count(void) {
    unsigned long mask[16] = {0};
    int count = 0;
    if (syscall(SYS_sched_getaffinity, 0, sizeof mask, mask) < 0) return (int)sysconf(_SC_NPROCESSORS_ONLN);
    for (int word = 0; word < 16; word++) count += __builtin_popcountl(mask[word]);
    return count;
}

static inline long shim_file_system_type(int file) {
    struct statfs status;
    return fstatfs(file, &status) == 0 ? (long)status.f_type : -1;
}

static const int shim_spawn_setsid = 0x80;

static inline int shim_set_name(const char *name) { return prctl(PR_SET_NAME, name, 0, 0, 0); }

static inline int shim_socket_peer(int socket, uid_t *user, pid_t *process) {
    struct { pid_t pid; uid_t uid; gid_t gid; } peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, 17 /* SO_PEERCRED */, &peer, &size) != 0) return -1;
    *user = peer.uid;
    *process = peer.pid;
    return 0;
}

static inline int shim_watch_file(const char *path) {
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch < 0 || inotify_add_watch(watch, path, IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF) >= 0) return watch;
    close(watch);
    return -1;
}
