// Checks a library's path, name and target before any work is done.
#include <string.h>

#include "export/export.h"
#include "export/header.h"
#include "os/file_writing.h"

enum { LONGEST_NAME = 200 };

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
static const char name_characters[] = LETTERS "0123456789_";

static bool is_good_name(const char *name)
{
    return strspn(name, LETTERS) && !name[strspn(name, name_characters)] && strlen(name) <= LONGEST_NAME &&
           strcmp(name, "ingot") != 0;
}

static const char *name_from_stem(struct arena *arena, const char *stem)
{
    char *name = arena_format(arena, "%.*s", LONGEST_NAME, file_name_of(stem));
    for (char *character = name; *character; character++)
        if (!strchr(name_characters, *character))
            *character = '_';
    return is_good_name(name) ? name : arena_format(arena, "model_%s", name);
}

static struct target choose_target(const char *name)
{
    if (!name || strcmp(name, "native") == 0)
        return target_host();
    struct target target;
    if (!target_named(strcmp(name, "aarch64") == 0 ? "neon" : name, &target))
        throw_error(INGOT_BAD_ARGUMENT,
                    "expected the target native, portable, avx2, avx-vnni, avx512, avx512-vnni, avx512-bf16, "
                    "aarch64, "
                    "neon-dotprod or neon-i8mm, got '%s'",
                    name);
    return target;
}

struct destination choose_destination(struct arena *arena, const char *library, const char *name,
                                      const char *target)
{
    const char *suffix = strrchr(library, '.');
    if (!suffix || (strcmp(suffix, ".so") != 0 && strcmp(suffix, ".a") != 0))
        throw_error(INGOT_BAD_ARGUMENT, "expected a library's name to end in .so or .a, got '%s'", library);
    if (name && !is_good_name(name))
        throw_error(
            INGOT_BAD_ARGUMENT,
            "expected a name of up to %d letters, digits and underscores that starts with a letter and is "
            "not 'ingot', got '%s'",
            LONGEST_NAME, name);
    const char *stem = arena_string(arena, library, (size_t)(suffix - library));
    struct destination destination = {.library = library,
                                      .header = arena_format(arena, "%s.h", stem),
                                      .name = name ? name : name_from_stem(arena, stem),
                                      .is_static = strcmp(suffix, ".a") == 0,
                                      .target = choose_target(target)};
    check_writable(arena, destination.library);
    check_writable(arena, destination.header);
    if (!header_may_be_replaced(arena, destination.header))
        throw_error(INGOT_IO_ERROR,
                    "'%s' was not written by Ingot, so it is kept; move it or pick another name",
                    destination.header);
    return destination;
}
