// Private folders, and the test of whose a file is.
#include "codegen/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int make_folders(struct arena *arena, const char *path)
{
    char *part = arena_format(arena, "%s/", path);
    int problem = 0;
    for (char *slash = strchr(part + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(part, 0700) == 0 || errno == EEXIST)
            problem = 0;
        else if (!problem)
            problem = errno;
        *slash = '/';
    }
    return problem;
}

// Not with readdir(), which allocates: a load that has run out of memory must still clean up.
bool remove_tree(int folder, const char *name)
{
    if (unlinkat(folder, name, 0) == 0)
        return true;
    int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct dirent64 listing[4];
    for (ssize_t size; inner >= 0 && (size = getdents64(inner, listing, sizeof listing)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *found = (const void *)((const char *)listing + at);
            if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0)
                remove_tree(inner, found->d_name);
            at += found->d_reclen;
        }
    }
    if (inner >= 0)
        close(inner);
    return unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

static void remove_work_folder(void *path)
{
    remove_tree(AT_FDCWD, path);
}

static const char *make_work_folder_in(struct arena *arena, const char *parent)
{
    char *path = mkdtemp(arena_format(arena, "%s/" WORK_FOLDER_PREFIX "XXXXXX", parent));
    if (path)
        arena_defer(arena, remove_work_folder, path);
    return path;
}

// A read-only system may have nowhere to write but the cache.
const char *make_work_folder(struct arena *arena, const char *spare)
{
    const char *temporary = secure_getenv("TMPDIR");
    temporary = temporary && *temporary == '/' ? temporary : "/tmp";
    const char *folder = make_work_folder_in(arena, temporary);
    int problem = errno;
    if (!folder && spare)
        folder = make_work_folder_in(arena, spare);
    if (!folder)
        throw_error(INGOT_IO_ERROR, "cannot make a folder for the C compiler in '%s': %s", temporary,
                    strerror(problem));
    return folder;
}

const char *why_untrusted(const struct stat *status)
{
    if (status->st_uid != geteuid() && status->st_uid != 0)
        return "it belongs to another user";
    return status->st_mode & (S_IWGRP | S_IWOTH) ? "other users can write to it" : NULL;
}

const char *trusted_path(struct arena *arena, const char *folder)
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
