// Reading and mapping files.
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"

static void close_descriptor(void *descriptor)
{
    close((int)(intptr_t)descriptor);
}

int file_own(struct arena *arena, int descriptor)
{
    void *resource = (void *)(intptr_t)descriptor; // NOLINT(performance-no-int-to-ptr)
    if (descriptor >= 0)
        arena_defer(arena, close_descriptor, resource);
    return descriptor;
}

static _Noreturn void refuse(const char *path, const char *problem)
{
    throw_error(INGOT_IO_ERROR, "cannot read '%s': %s", path, problem);
}

static _Noreturn void refuse_for_errno(const char *path)
{
    if (errno == ENOMEM)
        throw_error(INGOT_NO_MEMORY, "out of memory while reading '%s'", path);
    refuse(path, strerror(errno));
}

static _Noreturn void refuse_as_changed(const char *path)
{
    refuse(path, "it was written to while it was being read");
}

// ---- Paths ----

struct file_status file_status_from(const struct stat *status)
{
    return (struct file_status){.kind = S_ISREG(status->st_mode)   ? FILE_REGULAR
                                        : S_ISDIR(status->st_mode) ? FILE_FOLDER
                                                                   : FILE_SPECIAL,
                                .device = status->st_dev,
                                .inode = status->st_ino,
                                .size = (size_t)status->st_size,
                                .modified = (uint64_t)status->st_mtim.tv_sec * NANOSECONDS_PER_SECOND +
                                            (uint64_t)status->st_mtim.tv_nsec,
                                .links = (int)status->st_nlink};
}

struct file_status path_status(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? file_status_from(&status) : (struct file_status){.kind = FILE_ABSENT};
}

bool has_entry(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

bool is_same_file(const struct file_status *then, const struct file_status *now)
{
    return now->kind != FILE_ABSENT && now->device == then->device && now->inode == then->inode;
}

bool is_unchanged_file(const struct file_status *then, const struct file_status *now)
{
    return is_same_file(then, now) && now->size == then->size && now->modified == then->modified;
}

const char *find_real_path(struct arena *arena, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? arena_text(arena, real) : NULL;
}

const char *real_path(struct arena *arena, const char *path)
{
    const char *real = find_real_path(arena, path);
    if (!real)
        refuse_for_errno(path);
    return real;
}

const char *folder_of(struct arena *arena, const char *path)
{
    return dirname(arena_text(arena, path));
}

const char *file_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// ---- Reading ----

struct file_status file_status_now(const struct open_file *file)
{
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        refuse_for_errno(file->path);
    return file_status_from(&status);
}

struct open_file file_open(struct arena *arena, const char *path)
{
    struct open_file file = {path, file_own(arena, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)),
                             .size = 0};
    file.status = file_status_now(&file);
    if (file.status.kind != FILE_REGULAR)
        refuse(path, file.status.kind == FILE_FOLDER ? "it is a folder" : "it is not a regular file");
    file.size = file.status.size;
    return file;
}

void file_read_part(const struct open_file *file, size_t offset, size_t size, void *target)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(file->descriptor, (char *)target + done, size - done, (off_t)(offset + done)));
        if (count < 0)
            refuse_for_errno(file->path);
        if (count == 0)
            refuse_as_changed(file->path);
        done += (size_t)count;
    }
    struct file_status now = file_status_now(file);
    if (!is_unchanged_file(&file->status, &now))
        refuse_as_changed(file->path);
}

struct bytes file_read_all(struct arena *arena, const struct open_file *file)
{
    void *data = arena_alloc_data(arena, file->size ?: 1);
    file_read_part(file, 0, file->size, data);
    return (struct bytes){data, file->size};
}

struct bytes file_read(struct arena *arena, const char *path)
{
    struct arena *while_open = child_arena(arena);
    struct open_file file = file_open(while_open, path);
    struct bytes contents = file_read_all(arena, &file);
    arena_free(while_open);
    return contents;
}

struct bytes file_or_pipe_read(struct arena *arena, const char *path)
{
    enum { CHUNK_BYTES = 64 << 10 };
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode))
        return file_read(arena, path);
    int descriptor = file_own(arena, TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC)));
    struct text contents = {.arena = arena};
    char *chunk = arena_alloc_data(arena, CHUNK_BYTES);
    for (ssize_t count = 1; count;) {
        count = descriptor < 0 ? -1 : TEMP_FAILURE_RETRY(read(descriptor, chunk, CHUNK_BYTES));
        if (count < 0)
            refuse_for_errno(path);
        text_append(&contents, chunk, (size_t)count);
    }
    return (struct bytes){contents.data, contents.length};
}

struct bytes file_map(struct arena *arena, const struct open_file *file)
{
    struct bytes *mapping = own_pages(arena);
    void *pages = mmap(NULL, file->size ?: 1, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (pages == MAP_FAILED) // NOLINT(performance-no-int-to-ptr)
        refuse_for_errno(file->path);
    return *mapping = (struct bytes){pages, file->size};
}
