// Reading and mapping files.
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(void *resource)
{
    const struct bytes *mapping = resource;
    munmap((void *)mapping->data, mapping->size);
}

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
    abandon(INGOT_IO_ERROR, "cannot read '%s': %s", path, problem);
}

static _Noreturn void refuse_for_errno(const char *path)
{
    if (errno == ENOMEM)
        abandon(INGOT_NO_MEMORY, "out of memory while reading '%s'", path);
    refuse(path, strerror(errno));
}

// Fewer bytes than `size` if the file has shrunk.
static struct bytes read_whole(struct arena *arena, const char *path, int descriptor, size_t size)
{
    char *data = arena_alloc_data(arena, size);
    size_t done = 0;
    for (ssize_t count = 1; count > 0 && done < size; done += (size_t)count) {
        count = TEMP_FAILURE_RETRY(read(descriptor, data + done, size - done));
        if (count < 0)
            refuse_for_errno(path);
    }
    return (struct bytes){data, done};
}

int file_open(struct arena *arena, const char *path)
{
    int descriptor = file_own(arena, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    if (descriptor < 0)
        refuse_for_errno(path);
    return descriptor;
}

struct bytes file_map_open(struct arena *arena, int descriptor, size_t size, const char *path)
{
    struct bytes *mapping = NEW(arena, struct bytes);
    *mapping = (struct bytes){mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0), size};
    if (mapping->data == MAP_FAILED) // NOLINT(performance-no-int-to-ptr)
        refuse_for_errno(path);
    arena_defer(arena, unmap, mapping);
    return *mapping;
}

struct bytes file_read_or_map(struct arena *arena, const char *path, size_t most_read)
{
    struct arena *while_open = child_arena(arena);
    int descriptor = file_open(while_open, path);
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        refuse_for_errno(path);
    if (!S_ISREG(status.st_mode))
        refuse(path, S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
    size_t size = (size_t)status.st_size;
    struct bytes contents = {"", 0};
    if (size > most_read)
        contents = file_map_open(arena, descriptor, size, path);
    else if (size)
        contents = read_whole(arena, path, descriptor, size);
    arena_free(while_open);
    return contents;
}

struct bytes file_map(struct arena *arena, const char *path)
{
    return file_read_or_map(arena, path, 0);
}

void file_release(struct bytes mapping, struct bytes part)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t offset = (uintptr_t)part.data - (uintptr_t)mapping.data;
    if (offset < mapping.size && part.size <= mapping.size - offset && part.size >= page)
        madvise((char *)mapping.data + offset - offset % page, part.size + offset % page, MADV_DONTNEED);
}
