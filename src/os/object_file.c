// Reads ELF files.
#include "os/object_file.h"

#include <ar.h>
#include <link.h>
#include <string.h>

#ifdef __aarch64__
enum { THIS_MACHINE = EM_AARCH64 };
#else
enum { THIS_MACHINE = EM_X86_64 };
#endif

static bool holds(struct bytes file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset;
}

bool object_is_archive(struct bytes file)
{
    return holds(file, 0, SARMAG) && memcmp(file.data, ARMAG, SARMAG) == 0;
}

bool object_is_shared(struct bytes file)
{
    return holds(file, 0, SELFMAG) && memcmp(file.data, ELFMAG, SELFMAG) == 0;
}

bool shared_object_is_whole(struct bytes file)
{
    ElfW(Ehdr) header;
    if (!holds(file, 0, sizeof header) || !object_is_shared(file))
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

static void add_symbols(struct words *defined, struct bytes file, const Elf64_Shdr *table,
                        const Elf64_Shdr *texts)
{
    size_t count = table->sh_size / sizeof(Elf64_Sym);
    const Elf64_Sym *symbols = TABLE(Elf64_Sym, file, table->sh_offset, count);
    const char *names = TABLE(char, file, texts->sh_offset, texts->sh_size);
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++)
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < texts->sh_size &&
            memchr(names + symbol->st_name, '\0', texts->sh_size - symbol->st_name))
            ADD_WORDS(defined, names + symbol->st_name);
}

struct words shared_object_exports(struct arena *arena, struct bytes file)
{
    const Elf64_Ehdr *header = TABLE(Elf64_Ehdr, file, 0, 1);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != THIS_MACHINE)
        throw_error(INGOT_UNSUPPORTED, "it was compiled for %s, which this processor is not",
                    header->e_machine == EM_AARCH64  ? "aarch64"
                    : header->e_machine == EM_X86_64 ? "x86-64"
                                                     : "another architecture");
    if (!shared_object_is_whole(file))
        refuse_damage();
    const Elf64_Shdr *sections = TABLE(Elf64_Shdr, file, header->e_shoff, header->e_shnum);
    struct words defined = {.arena = arena};
    for (int i = 0; i < header->e_shnum && !defined.list.count; i++)
        if (sections[i].sh_type == SHT_DYNSYM && sections[i].sh_link < header->e_shnum)
            add_symbols(&defined, file, &sections[i], &sections[sections[i].sh_link]);
    return defined;
}
