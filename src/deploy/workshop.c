// Finds the tools for a target, and unpacks the runtime's sources.
#include "deploy/workshop.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "codegen/compiler.h"
#include "deploy/recipe.h"

// For one tool. Linking gigabytes of weights on a slow disk takes minutes.
enum { TOOL_SECONDS = 3600 };

#ifdef __aarch64__
static const bool on_arm = true;
#else
static const bool on_arm = false;
#endif

void add_word(struct words *words, const char *format, ...)
{
    struct text word = {.arena = words->arena};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&word, format, arguments);
    va_end(arguments);
    LIST_PUSH(words->arena, &words->list, text_string(&word));
}

void add_words(struct words *words, const char *const *more)
{
    for (; *more; more++)
        LIST_PUSH(words->arena, &words->list, *more);
}

const char *workshop_path(const struct workshop *shop, const char *name)
{
    return arena_format(shop->arena, "%s/%s", shop->folder, name);
}

const char *workshop_write(const struct workshop *shop, const char *name, const struct bytes *pieces,
                           int piece_count)
{
    const char *path = workshop_path(shop, name);
    struct error error = {0};
    if (!file_replace(path, pieces, piece_count, &error))
        abandon_with(&error);
    return path;
}

const char *workshop_write_text(const struct workshop *shop, const char *name, const char *text)
{
    return workshop_write(shop, name, &(struct bytes){text, strlen(text)}, 1);
}

struct words command_for(const struct workshop *shop, const char *program)
{
    struct words command = {.arena = shop->arena};
    ADD_WORDS(&command, program);
    return command;
}

// Sections let the linker drop what is unused. The only thread-local variables are in such code, and with
// another model for them the library would still name the dynamic loader as a need.
struct words runtime_command(const struct workshop *shop)
{
    struct words command = command_for(shop, shop->compiler);
    ADD_WORDS(&command, "-c", "-std=gnu11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fPIC", "-pipe",
              "-w", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections",
              "-ftls-model=initial-exec", "-D_GNU_SOURCE", "-I", workshop_path(shop, "include"), "-I",
              workshop_path(shop, "src"), "-include", workshop_path(shop, "src/standalone/settings.h"));
    add_word(&command, "-DINGOT_VERSION=\"%s\"", INGOT_VERSION);
    add_word(&command, "-DLIBRARY_ISA=%s", shop->target.name);
    return command;
}

const char *workshop_run(const struct workshop *shop, struct words *commands, int count)
{
    struct tool_run *runs = NEW_ARRAY(shop->arena, struct tool_run, count);
    for (int i = 0; i < count; i++) {
        LIST_PUSH(shop->arena, &commands[i].list, NULL);
        runs[i].arguments = commands[i].list.items;
        runs[i].interrupts = shop->interrupts;
        runs[i].role = runs[i].arguments[0] == shop->compiler ? "the C compiler" : "the tool";
    }
    run_tools(shop->arena, shop->folder, runs, count, pool_default_threads(), TOOL_SECONDS);
    for (int i = 0; i < count; i++)
        if (runs[i].failure)
            abandon(INGOT_IO_ERROR, "%s", runs[i].failure);
    return count ? runs[0].output : "";
}

static const char *ask_compiler(const struct workshop *shop, const char *question)
{
    struct words command = command_for(shop, shop->compiler);
    ADD_WORDS(&command, question);
    return workshop_run(shop, &command, 1);
}

static const char *cross_compiler(bool for_arm)
{
    const char *name = secure_getenv("INGOT_CROSS_CC");
    if (name && *name)
        return name;
    return for_arm ? "aarch64-linux-gnu-gcc" : "x86_64-linux-gnu-gcc";
}

struct workshop workshop_open(struct arena *arena, const struct target *target)
{
    struct workshop shop = {.arena = arena,
                            .target = *target,
                            .for_arm = target->isa == ISA_PORTABLE ? on_arm : target->isa == ISA_NEON,
                            .cache = cache_open(arena),
                            .interrupts = hold_interrupts(arena)};
    const char *failure = NULL;
    shop.folder = find_work_folder(arena, shop.cache.folder, &failure);
    if (!shop.folder)
        abandon(INGOT_IO_ERROR, "%s", failure);
    shop.compiler = shop.for_arm == on_arm ? compiler_name() : cross_compiler(shop.for_arm);
    shop.compiler_version = ask_compiler(&shop, "--version");
    shop.archiver = ask_compiler(&shop, "-print-prog-name=ar");
    shop.object_copier = ask_compiler(&shop, "-print-prog-name=objcopy");

    struct words unpack = command_for(&shop, "tar");
    ADD_WORDS(&unpack, "-xzof", workshop_write(&shop, "sources.tar.gz", &source_archive, 1), "-C",
              shop.folder);
    workshop_run(&shop, &unpack, 1);
    return shop;
}
