// Finds the tools for a target, and unpacks the runtime's sources.
#include "deploy/workshop.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "codegen/compiler.h"
#include "codegen/folders.h"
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
    return arena_format(shop->arena, "%s/%s", shop->tools.folder, name);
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

static struct tool_run run_of(const struct workshop *shop, struct words *command)
{
    LIST_PUSH(shop->arena, &command->list, NULL);
    return (struct tool_run){.role = command->list.items[0] == shop->compiler ? "the C compiler" : "the tool",
                             .arguments = command->list.items};
}

static void run_or_abandon(const struct workshop *shop, struct tool_run *runs, int count)
{
    run_tools(shop->arena, &shop->tools, runs, count);
    for (int i = 0; i < count; i++)
        if (runs[i].failure)
            abandon(INGOT_IO_ERROR, "%s", runs[i].failure);
}

void workshop_run(const struct workshop *shop, struct words *commands, int count)
{
    struct tool_run *runs = NEW_ARRAY(shop->arena, struct tool_run, count);
    for (int i = 0; i < count; i++) {
        runs[i] = run_of(shop, &commands[i]);
        runs[i].silent_on_success = true;
    }
    run_or_abandon(shop, runs, count);
}

static const char *ask_compiler(const struct workshop *shop, const char *question)
{
    struct words command = command_for(shop, shop->compiler);
    ADD_WORDS(&command, question);
    struct tool_run run = run_of(shop, &command);
    run_or_abandon(shop, &run, 1);
    return run.output;
}

static const char *cross_compiler(bool for_arm)
{
    const char *name = secure_getenv("INGOT_CROSS_CC");
    if (name && *name)
        return name;
    return for_arm ? "aarch64-linux-gnu-gcc" : "x86_64-linux-gnu-gcc";
}

static void unpack_sources(const struct workshop *shop)
{
    struct words command = command_for(shop, "tar");
    if (strchr(shop->tools.folder, '\\'))
        ADD_WORDS(&command, "--no-unquote"); // GNU tar would read escapes in the path; others lack the option
    ADD_WORDS(&command, "-xzof", workshop_write(shop, "sources.tar.gz", &source_archive, 1), "-C",
              shop->tools.folder);
    workshop_run(shop, &command, 1);
}

struct workshop workshop_open(struct arena *arena, const struct target *target)
{
    struct workshop shop = {.arena = arena,
                            .target = *target,
                            .for_arm = target->isa == ISA_PORTABLE ? on_arm : target->isa == ISA_NEON,
                            .cache = cache_open(arena),
                            .tools = {.interrupts = hold_interrupts(arena),
                                      .jobs = pool_default_threads(),
                                      .seconds = TOOL_SECONDS}};
    shop.tools.folder = make_work_folder(arena, shop.cache.trusted_path);
    shop.compiler = shop.for_arm == on_arm ? compiler_name() : cross_compiler(shop.for_arm);
    shop.compiler_version = ask_compiler(&shop, "--version");
    shop.archiver = ask_compiler(&shop, "-print-prog-name=ar");
    shop.object_copier = ask_compiler(&shop, "-print-prog-name=objcopy");

    unpack_sources(&shop);
    return shop;
}
