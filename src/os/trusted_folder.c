// Tests whose a folder and its files are, and reads and writes them.
#include "os/trusted_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file_writing.h"

// ---- Opening ----

static const char *why_untrusted(const struct stat *status)
{
    if (status->st_uid != geteuid() && status->st_uid != 0)
        return "it belongs to another user";
    return status->st_mode & (S_IWGRP | S_IWOTH) ? "other users can write to it" : NULL;
}

static const char *trusted_path(struct arena *arena, const char *folder)
{
    char path[PATH_MAX];
    if (!realpath(folder, path))
        return NULL;
    const char *whole = arena_text(arena, path);
    for (char *part = path;; part = dirname(part)) {
        struct stat status;
        if (lstat(part, &status) != 0)
            return NULL;
        // In a sticky folder such as /tmp, others cannot rename what is not theirs.
        if (status.st_mode & S_ISVTX)
            status.st_mode &= ~(mode_t)(S_IWGRP | S_IWOTH);
        if (why_untrusted(&status))
            return NULL;
        if (strcmp(part, "/") == 0)
            return whole;
    }
}

static const char *open_trusted(struct arena *arena, int folder, const char *name, struct open_file *file)
{
    struct stat status;
    *file = (struct open_file){
        name, file_own(arena, openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)),
        .size = 0};
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return errno == ELOOP ? "it is a symbolic link" : strerror(errno);
    file->status = file_status_from(&status);
    file->size = file->status.size;
    return why_untrusted(&status);
}

const char *trusted_folder_open(struct arena *arena, const char *path, struct trusted_folder *folder)
{
    *folder = (struct trusted_folder){.descriptor = -1};
    int unmade = access(path, F_OK) == 0 ? 0 : make_folders(arena, path);
    if (unmade)
        return strerror(unmade);
    struct open_file opened;
    const char *problem = open_trusted(arena, AT_FDCWD, path, &opened);
    if (problem || opened.status.kind != FILE_FOLDER)
        return problem ?: "it is not a folder";
    *folder = (struct trusted_folder){opened.descriptor, trusted_path(arena, path)};
    return NULL;
}

const char *trusted_file_open(struct arena *arena, const struct trusted_folder *folder, const char *name,
                              struct open_file *file)
{
    const char *problem = open_trusted(arena, folder->descriptor, name, file);
    if (file->descriptor < 0 && errno == ENOENT)
        return NULL;
    return problem ?: file->status.kind == FILE_REGULAR ? NULL : "it is not a regular file";
}

bool trusted_file_read(const struct open_file *file, void *target)
{
    futimens(file->descriptor, NULL);
    return TEMP_FAILURE_RETRY(read(file->descriptor, target, file->size)) == (ssize_t)file->size;
}

// ---- Writing ----

// Processes in different containers may have one id, so the name is random.
static const char *partial_name(struct arena *arena)
{
    uint64_t number = (uint64_t)getpid();
    (void)!getrandom(&number, sizeof number, GRND_NONBLOCK);
    return arena_format(arena, PARTIAL_FILE_PREFIX "%016" PRIx64, number);
}

// These two return false, with errno set, on failure.
static bool write_partial(int folder, const char *name, const struct bytes *pieces, int piece_count)
{
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool written = file_write_all(file, pieces, piece_count);
    return close(file) == 0 && written;
}

static bool move_into_place(int folder, const char *partial, const char *name)
{
    return renameat(folder, partial, folder, name) == 0 ||
           (errno == EISDIR && remove_tree_in(folder, name) && renameat(folder, partial, folder, name) == 0);
}

const char *trusted_file_write(struct arena *arena, const struct trusted_folder *folder,
                               const char *const *names, int name_count, const struct bytes *pieces,
                               int piece_count)
{
    int in = folder->descriptor;
    const char *partial = partial_name(arena), *link = arena_format(arena, "%s-link", partial);
    bool stored = write_partial(in, partial, pieces, piece_count);
    for (int i = 1; i < name_count && stored; i++)
        stored = linkat(in, partial, in, link, 0) == 0 && move_into_place(in, link, names[i]);
    if (stored && move_into_place(in, partial, names[0]))
        return NULL;
    int problem = errno;
    unlinkat(in, partial, 0);
    unlinkat(in, link, 0);
    return strerror(problem);
}

// ---- Locking ----

// Closing would not do: a child that was forked meanwhile holds the lock too.
static void unlock(void *descriptor)
{
    flock(*(int *)descriptor, LOCK_UN);
}

bool trusted_folder_try_lock(struct arena *arena, const struct trusted_folder *folder)
{
    arena_defer(arena, unlock, arena_copy(arena, &folder->descriptor, sizeof folder->descriptor));
    return flock(folder->descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}
