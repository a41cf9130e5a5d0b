// Makes, lists and removes folders.
#include "os/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

static bool is_inside(const char *name)
{
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

// Not with readdir(), which allocates: a load that has run out of memory must still clean up.
bool remove_tree_in(int folder, const char *name)
{
    if (unlinkat(folder, name, 0) == 0)
        return true;
    int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct dirent64 listing[4];
    for (ssize_t size; inner >= 0 && (size = getdents64(inner, listing, sizeof listing)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *found = (const void *)((const char *)listing + at);
            if (is_inside(found->d_name))
                remove_tree_in(inner, found->d_name);
            at += found->d_reclen;
        }
    }
    if (inner >= 0)
        close(inner);
    return unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

bool remove_tree(const char *path)
{
    return remove_tree_in(AT_FDCWD, path);
}

static void remove_work_folder(void *path)
{
    remove_tree(path);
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

static void close_listing(void *listing)
{
    closedir(listing);
}

void visit_folder(struct arena *arena, int folder,
                  void (*visit)(void *visitor, const char *name, const struct file_status *status),
                  void *visitor)
{
    int descriptor = openat(folder, ".", O_RDONLY | O_CLOEXEC);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (listing)
        arena_defer(arena, close_listing, listing);
    else if (descriptor >= 0)
        close(descriptor);
    struct stat status;
    for (struct dirent *found; listing && (found = readdir(listing));)
        if (is_inside(found->d_name) && fstatat(folder, found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            visit(visitor, found->d_name, (struct file_status[]){file_status_from(&status)});
}

struct listing {
    struct words *paths;
    const char *folder;
};

static void list_entry(void *visitor, const char *name, const struct file_status *status)
{
    const struct listing *listing = visitor;
    const char *path = arena_format(listing->paths->arena, "%s/%s", listing->folder, name);
    if (status->kind != FILE_FOLDER)
        add_word(listing->paths, "%s", path);
    else if (*name != '.')
        list_files(listing->paths, path);
}

void list_files(struct words *paths, const char *folder)
{
    struct arena *arena = child_arena(paths->arena);
    int descriptor = file_own(arena, open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (descriptor < 0)
        throw_error(INGOT_IO_ERROR, "cannot read '%s': %s", folder, strerror(errno));
    visit_folder(arena, descriptor, list_entry, &(struct listing){paths, folder});
    arena_free(arena);
}
