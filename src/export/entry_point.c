// Finds a library's entry point in its file, and then loads it.
#include "export/entry_point.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "os/file_writing.h"
#include "os/shared_object.h"

#ifdef __aarch64__
enum { THIS_MACHINE = EM_AARCH64 };
#else
enum { THIS_MACHINE = EM_X86_64 };
#endif

static const char entry_suffix[] = "_ingot_entry";

static _Noreturn void refuse_damage(void)
{
    throw_error(INGOT_BAD_MODEL, "the library is truncated or damaged");
}

static const void *part_of(struct bytes file, uint64_t offset, uint64_t size, size_t alignment)
{
    if (offset > file.size || size > file.size - offset || offset % alignment != 0)
        refuse_damage();
    return (const char *)file.data + offset;
}

#define TABLE(type, file, offset, count) \
    ((const type *)part_of(file, offset, (count) * sizeof(type), _Alignof(type)))

static bool starts_with(struct bytes file, const char *start)
{
    return file.size >= strlen(start) && memcmp(file.data, start, strlen(start)) == 0;
}

static const Elf64_Ehdr *check_file(struct bytes file)
{
    if (starts_with(file, "!<arch>\n"))
        throw_error(INGOT_BAD_MODEL, "it is a static library, which is for linking into a program");
    if (!starts_with(file, ELFMAG))
        throw_error(INGOT_BAD_MODEL,
                    "it is not a shared library; an ONNX model is opened by ingot.load() or ingot_load()");
    const Elf64_Ehdr *header = TABLE(Elf64_Ehdr, file, 0, 1);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != THIS_MACHINE)
        throw_error(INGOT_UNSUPPORTED, "it was compiled for %s, which this processor is not",
                    header->e_machine == EM_AARCH64  ? "aarch64"
                    : header->e_machine == EM_X86_64 ? "x86-64"
                                                     : "another architecture");
    if (!library_is_whole(file))
        refuse_damage();
    return header;
}

static const char *find_entry_among(struct bytes file, const Elf64_Shdr *table, const Elf64_Shdr *texts)
{
    size_t count = table->sh_size / sizeof(Elf64_Sym);
    const Elf64_Sym *symbols = TABLE(Elf64_Sym, file, table->sh_offset, count);
    const char *names = TABLE(char, file, texts->sh_offset, texts->sh_size);
    const char *found = NULL;
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= texts->sh_size)
            continue;
        const char *name = names + symbol->st_name;
        const char *end = memchr(name, '\0', texts->sh_size - symbol->st_name);
        if (!end || strlen(name) < strlen(entry_suffix) ||
            strcmp(end - strlen(entry_suffix), entry_suffix) != 0)
            continue;
        if (found)
            throw_error(INGOT_BAD_MODEL, "it holds more than one model: %s and %s", found, name);
        found = name;
    }
    return found;
}

static const char *find_entry(struct bytes file)
{
    const Elf64_Ehdr *header = check_file(file);
    const Elf64_Shdr *sections = TABLE(Elf64_Shdr, file, header->e_shoff, header->e_shnum);
    const char *name = NULL;
    for (int i = 0; i < header->e_shnum && !name; i++)
        if (sections[i].sh_type == SHT_DYNSYM && sections[i].sh_link < header->e_shnum)
            name = find_entry_among(file, &sections[i], &sections[sections[i].sh_link]);
    if (!name)
        throw_error(INGOT_BAD_MODEL, "it is not from `ingot compile`: no symbol ends in %s", entry_suffix);
    return name;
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

// The loader would replace $ORIGIN, $LIB and $PLATFORM in a path, and so open another file.
static struct library load_in_place(struct arena *keep, struct arena *scratch, const struct open_file *file)
{
    const char *path =
        strchr(file->path, '$') ? arena_format(scratch, "/proc/self/fd/%d", file->descriptor) : file->path;
    return library_open(keep, scratch, path, file->status.inode ^ file->status.device << 32);
}

// Writing over a library that is mapped would change its weights and end the process, so only a read-only one
// is used where it lies, and shared with other processes.
const ingot_entry_v1 *open_entry_point(struct arena *keep, struct arena *scratch, const char *path,
                                       const ingot_entry_v2 **controls)
{
    struct open_file file = file_open(scratch, path);
    bool is_shared = is_read_only(&file);
    if (!is_shared)
        file = copy_to_memory(scratch, &file);
    const char *name = find_entry(file_map(scratch, &file));
    struct library library = is_shared
                                 ? load_in_place(keep, scratch, &file)
                                 : library_open_descriptor(keep, scratch, file.descriptor, file.status.inode);
    ingot_entry_point *entry_point = library.handle ? (ingot_entry_point *)dlsym(library.handle, name) : NULL;
    if (!entry_point)
        throw_error(library.lacked_memory ? INGOT_NO_MEMORY : INGOT_BAD_MODEL, "it cannot be loaded: %s",
                    library.problem ?: "its entry point is NULL");
    const ingot_entry_v1 *entry = entry_point(1);
    if (!entry)
        throw_error(INGOT_UNSUPPORTED,
                    "it is from a newer release than Ingot %s, and lacks version 1 of the entry point",
                    INGOT_VERSION);
    *controls = entry_point(2);
    return entry;
}
