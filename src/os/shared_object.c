// Hands files, and copies in memory, to the system's loader.
#include "os/shared_object.h"

#include <ar.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "os/file_writing.h"
#include "os/fork.h"

static bool holds(struct bytes file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset;
}

bool library_is_whole(struct bytes file)
{
    ElfW(Ehdr) header;
    if (!holds(file, 0, sizeof header) || memcmp(file.data, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(&header, file.data, sizeof header);
    bool whole = holds(file, header.e_phoff, header.e_phnum * sizeof(ElfW(Phdr))) &&
                 holds(file, header.e_shoff, header.e_shnum * sizeof(ElfW(Shdr)));
    for (int i = 0; whole && i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        memcpy(&segment, (const char *)file.data + header.e_phoff + i * sizeof segment, sizeof segment);
        whole = holds(file, segment.p_offset, segment.p_filesz);
    }
    return whole;
}

bool library_is_static(struct bytes file)
{
    return holds(file, 0, SARMAG) && memcmp(file.data, ARMAG, SARMAG) == 0;
}

// Asked for a path that it has loaded, the loader gives the same library again, even if the file has been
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

// A child forked in the middle of dlopen() or dlclose() could load nothing more.
static void close_library(void *handle)
{
    forks_postpone();
    dlclose(handle);
    forks_allow();
}

struct library library_open_installed(struct arena *arena, const char *name)
{
    forks_postpone();
    errno = 0;
    struct library library = {.handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)};
    library.lacked_memory = !library.handle && errno == ENOMEM;
    forks_allow();
    if (!library.handle)
        library.problem = arena_text(arena, dlerror() ?: "out of memory");
    return library;
}

struct library library_open(struct arena *keep, struct arena *scratch, const char *path, uint64_t identity)
{
    const char *spelled = spell_path(scratch, path, identity);
    struct library library = library_open_installed(scratch, spelled);
    size_t named = strlen(spelled);
    if (library.handle)
        arena_defer(keep, close_library, library.handle);
    else if (strncmp(library.problem, spelled, named) == 0)
        library.problem += named + strspn(library.problem + named, ": ");
    return library;
}

// Debuggers and stack tracers open a library's path long after its descriptor is closed, and would hang on a
// pipe that has its number by then. A path through a second descriptor, of the folder, then leads nowhere.
struct library library_open_descriptor(struct arena *keep, struct arena *scratch, int descriptor,
                                       uint64_t identity)
{
    struct arena *while_open = child_arena(scratch);
    int folder = file_own(while_open, open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (folder < 0)
        return (struct library){.problem = arena_format(scratch, "/proc/self/fd: %s", strerror(errno))};
    const char *path = arena_format(scratch, "/proc/self/fd/%d/%d", folder, descriptor);
    struct library library = library_open(keep, scratch, path, identity);
    arena_free(while_open);
    return library;
}

static struct library load_copy(struct arena *keep, struct arena *scratch, struct bytes contents,
                                uint64_t identity)
{
    struct arena *while_open = child_arena(scratch);
    int copy = file_own(while_open, memfd_create("ingot-kernels", MFD_CLOEXEC));
    struct library library = {0};
    if (copy >= 0 && file_write_all(copy, &contents, 1))
        library = library_open_descriptor(keep, scratch, copy, identity);
    else
        library.problem = arena_format(scratch, "its copy in memory: %s", strerror(errno));
    arena_free(while_open);
    return library;
}

struct library library_load(struct arena *keep, struct arena *scratch, struct bytes contents,
                            uint64_t identity, const char *path)
{
    if (!library_is_whole(contents))
        return (struct library){.problem = "it is not a whole shared library"};
    struct library library = load_copy(keep, scratch, contents, identity);
    // The loader would replace $ORIGIN, $LIB and $PLATFORM in a path, and so open another file.
    if (library.handle || !path || strchr(path, '$'))
        return library;
    return library_open(keep, scratch, path, identity);
}

void *library_symbol(void *handle, const char *name)
{
    return handle ? dlsym(handle, name) : NULL;
}

const char *library_holding(const void *address)
{
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fname : NULL;
}
