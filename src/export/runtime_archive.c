// Builds the runtime's sources once for each release, compiler, system and target.
#include "export/runtime_archive.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "os/clock.h"

enum { LOCK_POLL_MILLISECONDS = 20, LOCK_MILLISECONDS = 120000 };

static void add_isa_flags(const struct build_folder *folder, struct words *command)
{
    const struct isa_flags *flags = &isa_flags[folder->target.isa];
    add_word(command, "-DINGOT_ISA=%s", folder->target.name);
    add_word(command, "-DINGOT_ISA_%s", flags->upper_name);
    add_words(command, flags->any_compiler);
    if (!strstr(folder->compiler_version, "clang"))
        add_words(command, flags->gcc);
}

// A compiler's name and version can be the same on machines that share a cache, though they differ in
// architecture, C library or image libraries. The macros tell those apart.
static struct bytes system_macros(const struct build_folder *folder)
{
    static const char *const headers[] = {"stdio.h", "jconfig.h", "pnglibconf.h", "webp/decode.h"};
    struct text probe = {.arena = folder->arena};
    for (int i = 0; i < COUNT_OF(headers); i++)
        text_add(&probe, "#if __has_include(<%s>)\n#include <%s>\n#endif\n", headers[i], headers[i]);
    const char *macros = work_path(folder->work, "macros.h");
    struct words command = command_for(folder, folder->compiler);
    ADD_WORDS(&command, "-E", "-dM", work_write_text(folder->work, "probe.c", text_string(&probe)), "-o",
              macros);
    build_folder_run(folder, &command, 1);
    return file_read(folder->arena, macros);
}

static const char *cache_name(const struct build_folder *folder, const struct source_set *sources)
{
    struct words setting = runtime_command(folder);
    add_isa_flags(folder, &setting);
    ADD_WORDS(&setting, folder->compiler_version, sources->name);
    uint64_t hash = XXH3_64bits(source_archive.data, source_archive.size);
    struct bytes macros = system_macros(folder);
    hash = XXH3_64bits_withSeed(macros.data, macros.size, hash);
    for (int i = 0; i < setting.list.count; i++)
        if (!strstr(setting.list.items[i], folder->work->path))
            hash = XXH3_64bits_withSeed(setting.list.items[i], strlen(setting.list.items[i]), hash);
    return arena_format(folder->arena, CACHED_RUNTIME "_%016" PRIx64, hash);
}

static bool has_hot_loops(const char *file)
{
    return (strstr(file, "/kernels/") && !strstr(file, "/target.c")) || strstr(file, "/image/") ||
           strstr(file, "/runtime/dims") || strstr(file, "chain") || strstr(file, "/run_integer");
}

static struct bytes build_archive(const struct build_folder *folder, const struct source_set *sources)
{
    const char *path = arena_format(folder->arena, "%s/new_%s.a", folder->work->path, sources->name);
    LIST(struct words) commands = {0};
    struct words pack = command_for(folder, folder->archiver);
    ADD_WORDS(&pack, "rcsD", path);
    for (const char *const *file = sources->files; *file; file++) {
        const char *object =
            arena_format(folder->arena, "%s/%s%d.o", folder->work->path, sources->name, commands.count);
        struct words command = runtime_command(folder);
        if (strstr(*file, "/isa/"))
            add_isa_flags(folder, &command);
        else if (!has_hot_loops(*file))
            ADD_WORDS(&command, "-Os");
        ADD_WORDS(&command, work_path(folder->work, *file), "-o", object);
        LIST_PUSH(folder->arena, &commands, command);
        ADD_WORDS(&pack, object);
    }
    build_folder_run(folder, commands.items, commands.count);
    build_folder_run(folder, &pack, 1);
    return file_read(folder->arena, path);
}

// So that the jobs of a parallel make do not each build the same. Without the lock they only waste time, so a
// process that has been stopped with it is not waited for to the end.
static void lock_cache(struct build_folder *folder, struct arena *while_locked)
{
    for (int waited = 0; waited < LOCK_MILLISECONDS; waited += LOCK_POLL_MILLISECONDS) {
        if (trusted_folder_try_lock(while_locked, &folder->cache.folder))
            return;
        check_interrupts(folder->work->interrupts);
        sleep_nanoseconds((int64_t)LOCK_POLL_MILLISECONDS * NANOSECONDS_PER_MILLISECOND);
    }
}

const char *runtime_archive(struct build_folder *folder, const struct source_set *sources)
{
    const char *name = cache_name(folder, sources);
    struct bytes archive = cache_read(&folder->cache, name, sources->name);
    if (!archive.size) {
        struct arena *while_locked = child_arena(folder->arena);
        lock_cache(folder, while_locked);
        archive = cache_read(&folder->cache, name, sources->name);
        if (!archive.size) {
            archive = build_archive(folder, sources);
            cache_write(&folder->cache, archive, &name, &sources->name, 1);
            cache_trim(&folder->cache);
        }
        arena_free(while_locked);
    }
    return work_write(folder->work, arena_format(folder->arena, "%s.a", sources->name), &archive, 1);
}
