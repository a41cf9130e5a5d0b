// Hands files, and copies in memory, to the system's loader.
#include "os/shared_object.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/text.h"
#include "os/file_writing.h"
#include "os/fork.h"
#include "os/object_file.h"

// Asked for a path that it has loaded, the loader gives the same object again, even if the file has been
// replaced since. So the path spells out the identity, as a run of "/" and "./". It also has a slash, so that
// no search path is used.
static const char *spell_path(struct arena *arena, const char *path, uint64_t identity)
{
    const char *slash = strrchr(path, '/');
    struct text spelled = {.arena = arena};
    text_add(&spelled, "%.*s/", slash ? (int)(slash - path) : 1, slash ? path : ".");
    for (uint64_t bits = identity; bits; bits >>= 1)
        text_append(&spelled, bits & 1 ? "./" : "/", 1 + (bits & 1));
    text_add(&spelled, "%s", slash ? slash + 1 : path);
    return text_string(&spelled);
}

// The loader would replace $ORIGIN, $LIB and $PLATFORM in a path, and so open another file.
static bool is_rewritten(const char *path)
{
    return strchr(path, '$');
}

// A child forked in the middle of dlopen() or dlclose() could load nothing more.
static void close_library(void *handle)
{
    forks_postpone();
    dlclose(handle);
    forks_allow();
}

struct shared_object shared_object_open_installed(struct arena *arena, const char *name)
{
    forks_postpone();
    errno = 0;
    struct shared_object object = {.handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)};
    object.lacked_memory = !object.handle && errno == ENOMEM;
    forks_allow();
    if (!object.handle)
        object.problem = arena_text(arena, dlerror() ?: "out of memory");
    return object;
}

static struct shared_object open_path(struct arena *keep, struct arena *scratch, const char *path,
                                      uint64_t identity)
{
    const char *spelled = spell_path(scratch, path, identity);
    struct shared_object object = shared_object_open_installed(scratch, spelled);
    size_t named = strlen(spelled);
    if (object.handle)
        arena_defer(keep, close_library, object.handle);
    else if (strncmp(object.problem, spelled, named) == 0)
        object.problem += named + strspn(object.problem + named, ": ");
    return object;
}

// Debuggers and stack tracers open a library's path long after its descriptor is closed, and would hang on a
// pipe that has its number by then. A path through a second descriptor, of the folder, then leads nowhere.
static struct shared_object open_descriptor(struct arena *keep, struct arena *scratch, int descriptor,
                                            uint64_t identity)
{
    struct arena *while_open = child_arena(scratch);
    int folder = file_own(while_open, open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (folder < 0)
        return (struct shared_object){.problem = arena_format(scratch, "/proc/self/fd: %s", strerror(errno))};
    const char *path = arena_format(scratch, "/proc/self/fd/%d/%d", folder, descriptor);
    struct shared_object object = open_path(keep, scratch, path, identity);
    arena_free(while_open);
    return object;
}

static struct shared_object load_copy(struct arena *keep, struct arena *scratch, struct bytes contents,
                                      uint64_t identity)
{
    struct arena *while_open = child_arena(scratch);
    int copy = file_own(while_open, memfd_create("ingot-kernels", MFD_CLOEXEC));
    struct shared_object object = {0};
    if (copy >= 0 && file_write_all(copy, &contents, 1))
        object = open_descriptor(keep, scratch, copy, identity);
    else
        object.problem = arena_format(scratch, "its copy in memory: %s", strerror(errno));
    arena_free(while_open);
    return object;
}

struct shared_object shared_object_load(struct arena *keep, struct arena *scratch, struct bytes contents,
                                        uint64_t identity, const char *path)
{
    if (!shared_object_is_whole(contents))
        return (struct shared_object){.problem = "it is not a whole shared library"};
    struct shared_object object = load_copy(keep, scratch, contents, identity);
    if (object.handle || !path || is_rewritten(path))
        return object;
    return open_path(keep, scratch, path, identity);
}

// A file that has no name, and that no later change to the original can reach.
static struct open_file copy_to_memory(struct arena *arena, const struct open_file *file)
{
    enum { CHUNK_BYTES = 256 << 10 };
    struct open_file copy = {file->path, file_own(arena, memfd_create("ingot-library", MFD_CLOEXEC)),
                             .size = file->size};
    void *chunk = arena_alloc_data(arena, CHUNK_BYTES);
    bool is_whole = copy.descriptor >= 0;
    for (size_t done = 0; is_whole && done < file->size; done += CHUNK_BYTES) {
        size_t size = file->size - done < CHUNK_BYTES ? file->size - done : CHUNK_BYTES;
        file_read_part(file, done, size, chunk);
        is_whole = file_write_all(copy.descriptor, &(struct bytes){chunk, size}, 1);
    }
    if (!is_whole)
        throw_error(errno == ENOMEM ? INGOT_NO_MEMORY : INGOT_IO_ERROR,
                    "it cannot be copied into memory: %s; `chmod a-w` lets it be used where it lies",
                    strerror(errno));
    copy.status = file_status_now(&copy);
    return copy;
}

static bool is_read_only(const struct open_file *file)
{
    struct stat status;
    struct statvfs system;
    return (fstat(file->descriptor, &status) == 0 && !(status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH))) ||
           (fstatvfs(file->descriptor, &system) == 0 && system.f_flag & ST_RDONLY);
}

struct shared_file shared_file_open(struct arena *arena, const char *path)
{
    struct open_file file = file_open(arena, path);
    return is_read_only(&file) ? (struct shared_file){file, false}
                               : (struct shared_file){copy_to_memory(arena, &file), true};
}

struct shared_object shared_file_load(struct arena *keep, struct arena *scratch,
                                      const struct shared_file *file)
{
    const struct open_file *open = &file->open;
    uint64_t identity = open->status.inode ^ open->status.device << 32;
    if (file->is_copy || is_rewritten(open->path))
        return open_descriptor(keep, scratch, open->descriptor, identity);
    return open_path(keep, scratch, open->path, identity);
}

void *shared_object_symbol(void *handle, const char *name)
{
    return handle ? dlsym(handle, name) : NULL;
}

const char *shared_object_holding(const void *address)
{
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fname : NULL;
}
