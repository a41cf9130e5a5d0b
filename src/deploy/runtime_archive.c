// Builds the runtime's sources once for each release, compiler, system and target.
#include "deploy/runtime_archive.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <xxhash.h>

#include "base/text.h"

enum { LOCK_POLL_MILLISECONDS = 20, LOCK_MILLISECONDS = 120000 };

static void add_isa_flags(const struct workshop *shop, struct words *command)
{
    const struct isa_flags *flags = &isa_flags[shop->target.isa];
    add_word(command, "-DINGOT_ISA=%s", shop->target.name);
    add_word(command, "-DINGOT_ISA_%s", flags->upper_name);
    add_words(command, flags->any_compiler);
    if (!strstr(shop->compiler_version, "clang"))
        add_words(command, flags->gcc);
}

// A compiler's name and version can be the same on machines that share a cache, though they differ in
// architecture, C library or image libraries. The macros tell those apart.
static struct bytes system_macros(const struct workshop *shop)
{
    static const char *const headers[] = {"stdio.h", "jconfig.h", "pnglibconf.h", "webp/decode.h"};
    struct text probe = {.arena = shop->arena};
    for (int i = 0; i < COUNT_OF(headers); i++)
        text_add(&probe, "#if __has_include(<%s>)\n#include <%s>\n#endif\n", headers[i], headers[i]);
    const char *macros = workshop_path(shop, "macros.h");
    struct words command = command_for(shop, shop->compiler);
    ADD_WORDS(&command, "-E", "-dM", workshop_write_text(shop, "probe.c", text_string(&probe)), "-o", macros);
    workshop_run(shop, &command, 1);
    return file_read(shop->arena, macros);
}

static const char *cache_name(const struct workshop *shop, const struct source_set *sources)
{
    struct words setting = runtime_command(shop);
    add_isa_flags(shop, &setting);
    ADD_WORDS(&setting, shop->compiler_version, sources->name);
    uint64_t hash = XXH3_64bits(source_archive.data, source_archive.size);
    struct bytes macros = system_macros(shop);
    hash = XXH3_64bits_withSeed(macros.data, macros.size, hash);
    for (int i = 0; i < setting.list.count; i++)
        if (!strstr(setting.list.items[i], shop->tools.folder))
            hash = XXH3_64bits_withSeed(setting.list.items[i], strlen(setting.list.items[i]), hash);
    return arena_format(shop->arena, CACHED_RUNTIME "_%016" PRIx64, hash);
}

static struct bytes build_archive(const struct workshop *shop, const struct source_set *sources)
{
    const char *path = arena_format(shop->arena, "%s/new_%s.a", shop->tools.folder, sources->name);
    LIST(struct words) commands = {0};
    struct words pack = command_for(shop, shop->archiver);
    ADD_WORDS(&pack, "rcsD", path);
    for (const char *const *file = sources->files; *file; file++) {
        const char *object =
            arena_format(shop->arena, "%s/%s%d.o", shop->tools.folder, sources->name, commands.count);
        struct words command = runtime_command(shop);
        if (strstr(*file, "/isa/"))
            add_isa_flags(shop, &command);
        ADD_WORDS(&command, workshop_path(shop, *file), "-o", object);
        LIST_PUSH(shop->arena, &commands, command);
        ADD_WORDS(&pack, object);
    }
    workshop_run(shop, commands.items, commands.count);
    workshop_run(shop, &pack, 1);
    return file_read(shop->arena, path);
}

static void unlock(void *cache)
{
    flock(((struct cache *)cache)->folder, LOCK_UN); // a child that was forked meanwhile holds it too
}

// So that the jobs of a parallel make do not each build the same. Without the lock they only waste time, so a
// holder that has been stopped is not waited for to the end.
static void lock_cache(struct workshop *shop, struct arena *while_locked)
{
    arena_defer(while_locked, unlock, arena_copy(while_locked, &shop->cache, sizeof shop->cache));
    for (int waited = 0; waited < LOCK_MILLISECONDS; waited += LOCK_POLL_MILLISECONDS) {
        if (flock(shop->cache.folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return;
        check_interrupts(shop->tools.interrupts);
        poll(NULL, 0, LOCK_POLL_MILLISECONDS);
    }
}

const char *runtime_archive(struct workshop *shop, const struct source_set *sources)
{
    const char *name = cache_name(shop, sources);
    struct bytes archive = cache_read(&shop->cache, name, sources->name);
    if (!archive.size) {
        struct arena *while_locked = child_arena(shop->arena);
        lock_cache(shop, while_locked);
        archive = cache_read(&shop->cache, name, sources->name);
        if (!archive.size) {
            archive = build_archive(shop, sources);
            cache_write(&shop->cache, name, sources->name, archive);
            cache_trim(&shop->cache);
        }
        arena_free(while_locked);
    }
    return workshop_write(shop, arena_format(shop->arena, "%s.a", sources->name), &archive, 1);
}
