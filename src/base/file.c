// Mapping and replacing files.
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(void *resource)
{
    const struct bytes *mapping = resource;
    munmap((void *)mapping->data, mapping->size);
}

// Returns why it failed, or NULL.
static const char *map_descriptor(int descriptor, struct bytes *mapping)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file";
    mapping->size = (size_t)status.st_size;
    mapping->data = mapping->size ? mmap(NULL, mapping->size, PROT_READ, MAP_PRIVATE, descriptor, 0) : "";
    return mapping->data == MAP_FAILED ? strerror(errno) : NULL; // NOLINT(performance-no-int-to-ptr)
}

struct bytes file_map(struct arena *arena, const char *path)
{
    struct bytes *mapping = NEW(arena, struct bytes);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *problem = descriptor < 0 ? strerror(errno) : map_descriptor(descriptor, mapping);
    if (descriptor >= 0)
        close(descriptor);
    if (problem)
        abandon(INGOT_IO_ERROR, "cannot read '%s': %s", path, problem);
    if (mapping->size)
        arena_defer(arena, unmap, mapping);
    return *mapping;
}

void file_release(struct bytes mapping, struct bytes part)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t offset = (uintptr_t)part.data - (uintptr_t)mapping.data;
    if (offset < mapping.size && part.size <= mapping.size - offset && part.size >= page)
        madvise((char *)mapping.data + offset - offset % page, part.size + offset % page, MADV_DONTNEED);
}

static bool write_new(const char *path, const struct bytes *pieces, int piece_count)
{
    FILE *file = fopen(path, "wbxe");
    if (!file)
        return false;
    bool written = true;
    for (int i = 0; i < piece_count && written; i++)
        written = !pieces[i].size || fwrite(pieces[i].data, pieces[i].size, 1, file) == 1;
    return fclose(file) == 0 && written;
}

bool file_replace(const char *path, const struct bytes *pieces, int piece_count, struct error *error)
{
    static atomic_uint serial;
    char *partial = NULL;
    if (asprintf(&partial, "%s.%d.%u.part", path, (int)getpid(), atomic_fetch_add(&serial, 1)) < 0)
        return fail_no_memory(error);
    bool done = write_new(partial, pieces, piece_count) && rename(partial, path) == 0;
    if (!done) {
        fail(error, INGOT_IO_ERROR, "cannot write '%s': %s", path, strerror(errno));
        unlink(partial);
    }
    free(partial);
    return done;
}
