// Reading and mapping files.
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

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

// ---- Reading ----

bool is_same_file(const struct stat *then, const struct stat *now)
{
    return now->st_dev == then->st_dev && now->st_ino == then->st_ino;
}

bool is_unchanged_file(const struct stat *then, const struct stat *now)
{
    return is_same_file(then, now) && now->st_size == then->st_size &&
           now->st_mtim.tv_sec == then->st_mtim.tv_sec && now->st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

struct open_file file_open(struct arena *arena, const char *path)
{
    struct open_file file = {path, file_own(arena, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)),
                             .size = 0};
    if (file.descriptor < 0 || fstat(file.descriptor, &file.status) != 0)
        refuse_for_errno(path);
    if (!S_ISREG(file.status.st_mode))
        refuse(path, S_ISDIR(file.status.st_mode) ? "it is a folder" : "it is not a regular file");
    file.size = (size_t)file.status.st_size;
    return file;
}

static void check_unchanged(const struct open_file *file)
{
    struct stat now;
    if (fstat(file->descriptor, &now) != 0)
        refuse_for_errno(file->path);
    if (!is_unchanged_file(&file->status, &now))
        refuse_as_changed(file->path);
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
    check_unchanged(file);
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

// ---- Pages ----

static void unmap(void *resource)
{
    const struct bytes *mapping = resource;
    munmap((void *)mapping->data, mapping->size);
}

// NULL on failure, with errno.
static void *map_pages(struct arena *arena, size_t size, int access, int flags, int descriptor)
{
    struct bytes *mapping = NEW(arena, struct bytes);
    void *pages = mmap(NULL, size ?: 1, access, MAP_PRIVATE | flags, descriptor, 0);
    if (pages == MAP_FAILED) // NOLINT(performance-no-int-to-ptr)
        return NULL;
    *mapping = (struct bytes){pages, size ?: 1};
    arena_defer(arena, unmap, mapping);
    return pages;
}

void *reserve_pages(struct arena *arena, size_t size, bool sparse)
{
    void *pages =
        map_pages(arena, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | (sparse ? MAP_NORESERVE : 0), -1);
    if (!pages)
        throw_error(INGOT_NO_MEMORY, "out of memory: could not allocate %zu bytes", size);
    if (!sparse)
        advise_huge_pages(pages, size);
    return pages;
}

struct bytes file_map(struct arena *arena, const struct open_file *file)
{
    void *pages = map_pages(arena, file->size, PROT_READ, 0, file->descriptor);
    if (!pages)
        refuse_for_errno(file->path);
    return (struct bytes){pages, file->size};
}

static struct bytes whole_pages(struct bytes part)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)part.data % page;
    return part.size < skipped
               ? (struct bytes){0}
               : (struct bytes){(const char *)part.data + skipped, (part.size - skipped) / page * page};
}

void file_release(struct bytes part)
{
    part = whole_pages(part);
    madvise((void *)part.data, part.size, MADV_DONTNEED);
}

void free_pages(struct bytes part)
{
    part = whole_pages(part);
    if (mprotect((void *)part.data, part.size, PROT_NONE) == 0)
        file_release(part);
}
