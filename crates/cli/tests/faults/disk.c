// Stands between a process and its disk, to fail it at a chosen moment and to keep what has been made durable.
//
// FAULT is "KIND ACTION N". The Nth call of that KIND, write or sync, is met with the ACTION: kill, interrupt, or fail,
// which goes on for writes as a full disk does. Each sync adds its path to DURABLE/log, and a file's bytes or a folder's
// names to DURABLE/LINE.

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int calls, syncs;

static void path_of(int descriptor, char *path) {
    char link[64];
    sprintf(link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, 4095);
    path[length < 0 ? 0 : length] = 0;
}

static int fails(int descriptor, const char *kind) {
    char path[4096], wanted[16], action[16];
    int moment;
    path_of(descriptor, path);
    if (!strstr(path, "longshore.db") || strstr(path, "/utilities/")) return 0;
    if (sscanf(getenv("FAULT"), "%15s %15s %d", wanted, action, &moment) != 3 || strcmp(kind, wanted)) return 0;
    int call = __atomic_add_fetch(&calls, 1, __ATOMIC_SEQ_CST), is_write = *kind == 'w';
    if (call < moment || (call > moment && !is_write)) return 0;
    close(creat("struck", 0600));
    if (*action != 'f') raise(*action == 'k' ? SIGKILL : SIGINT);
    errno = is_write ? ENOSPC : EIO;
    return 1;
}

static void keep(int descriptor) {
    char path[4096], name[4096];
    path_of(descriptor, path);
    pthread_mutex_lock(&turn);
    sprintf(name, "%s/%d", getenv("DURABLE"), syncs++);
    int copy = creat(name, 0600);
    DIR *folder = opendir(path);
    if (folder) {
        for (struct dirent *entry; (entry = readdir(folder));)
            dprintf(copy, "%s%s\n", entry->d_name, entry->d_type == DT_DIR ? "/" : "");
        closedir(folder);
    } else {
        // Closing another descriptor of the catalog would free SQLite's locks, so this one stays open.
        int file = open(path, O_RDONLY);
        while (sendfile(copy, file, NULL, 1 << 30) > 0) {}
    }
    close(copy);
    sprintf(name, "%s/log", getenv("DURABLE"));
    int log = open(name, O_WRONLY | O_APPEND | O_CREAT, 0600);
    dprintf(log, "%s\n", path);
    close(log);
    pthread_mutex_unlock(&turn);
}

ssize_t write(int descriptor, const void *bytes, size_t count) {
    return fails(descriptor, "write") ? -1 : REAL(write)(descriptor, bytes, count);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t offset) {
    return fails(descriptor, "write") ? -1 : REAL(pwrite64)(descriptor, bytes, count, offset);
}

int fsync(int descriptor) { return fails(descriptor, "sync") ? -1 : (keep(descriptor), 0); }

int fdatasync(int descriptor) { return fsync(descriptor); }
