// Builds the runtime's sources once for each release, compiler and target.
#include "deploy/runtime_archive.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

static void add_isa_flags(const struct workshop *shop, struct words *command)
{
    const struct isa_flags *flags = &isa_flags[shop->target.isa];
    add_word(command, "-DINGOT_ISA=%s", shop->target.name);
    add_word(command, "-DINGOT_ISA_%s", flags->upper_name);
    add_words(command, flags->any_compiler);
    if (!strstr(shop->compiler_version, "clang"))
        add_words(command, flags->gcc);
}

static const char *cache_name(const struct workshop *shop, const struct source_set *sources)
{
    struct words setting = runtime_command(shop);
    add_isa_flags(shop, &setting);
    ADD_WORDS(&setting, shop->compiler_version, sources->name);
    uint64_t hash = XXH3_64bits(source_archive.data, source_archive.size);
    for (int i = 0; i < setting.list.count; i++)
        if (!strstr(setting.list.items[i], shop->folder))
            hash = XXH3_64bits_withSeed(setting.list.items[i], strlen(setting.list.items[i]), hash);
    return arena_format(shop->arena, "runtime_%016" PRIx64, hash);
}

static void build_archive(const struct workshop *shop, const struct source_set *sources, const char *path)
{
    LIST(struct words) commands = {0};
    struct words pack = command_for(shop, shop->archiver);
    ADD_WORDS(&pack, "rcsD", path);
    for (const char *const *file = sources->files; *file; file++) {
        const char *object =
            arena_format(shop->arena, "%s/%s%d.o", shop->folder, sources->name, commands.count);
        struct words command = runtime_command(shop);
        if (strstr(*file, "/isa/"))
            add_isa_flags(shop, &command);
        ADD_WORDS(&command, workshop_path(shop, *file), "-o", object);
        LIST_PUSH(shop->arena, &commands, command);
        ADD_WORDS(&pack, object);
    }
    workshop_run(shop, commands.items, commands.count);
    workshop_run(shop, &pack, 1);
}

const char *runtime_archive(struct workshop *shop, const struct source_set *sources)
{
    const char *name = cache_name(shop, sources);
    const char *file = arena_format(shop->arena, "%s.a", sources->name);
    struct bytes cached = cache_read(&shop->cache, name);
    if (cached.size)
        return workshop_write(shop, file, &cached, 1);
    const char *path = workshop_path(shop, file);
    build_archive(shop, sources, path);
    cache_write(&shop->cache, name, file_map(shop->arena, path));
    cache_trim(&shop->cache);
    return path;
}
