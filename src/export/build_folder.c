// Finds the tools for a target, and unpacks the runtime's sources.
#include "export/build_folder.h"

#include <string.h>

#include "base/text.h"
#include "codegen/compiler.h"
#include "export/recipe.h"
#include "os/environment.h"
#include "os/machine.h"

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

const char *build_folder_path(const struct build_folder *folder, const char *name)
{
    return arena_format(folder->arena, "%s/%s", folder->tools.folder, name);
}

const char *build_folder_write(const struct build_folder *folder, const char *name,
                               const struct bytes *pieces, int piece_count)
{
    const char *path = build_folder_path(folder, name);
    struct error error = {0};
    if (!file_replace(path, pieces, piece_count, &error))
        rethrow(&error);
    return path;
}

const char *build_folder_write_text(const struct build_folder *folder, const char *name, const char *text)
{
    return build_folder_write(folder, name, &(struct bytes){text, strlen(text)}, 1);
}

struct words command_for(const struct build_folder *folder, const char *program)
{
    struct words command = {.arena = folder->arena};
    ADD_WORDS(&command, program);
    return command;
}

// Sections let the linker drop what is unused. The only thread-local variables are in such code, and with
// another model for them the library would still name the dynamic loader as a need.
struct words runtime_command(const struct build_folder *folder)
{
    struct words command = command_for(folder, folder->compiler);
    ADD_WORDS(&command, "-c", "-std=gnu11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fPIC", "-pipe",
              "-w", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections",
              "-ftls-model=initial-exec", "-D_GNU_SOURCE", "-I", build_folder_path(folder, "include"), "-I",
              build_folder_path(folder, "src"), "-include",
              build_folder_path(folder, "src/export/standalone/settings.h"));
    add_word(&command, "-DINGOT_VERSION=\"%s\"", INGOT_VERSION);
    add_word(&command, "-DLIBRARY_ISA=%s", folder->target.name);
    return command;
}

static struct tool_run run_of(const struct build_folder *folder, struct words *command)
{
    LIST_PUSH(folder->arena, &command->list, NULL);
    return (struct tool_run){.role =
                                 command->list.items[0] == folder->compiler ? "the C compiler" : "the tool",
                             .arguments = command->list.items};
}

static void run_or_throw(const struct build_folder *folder, struct tool_run *runs, int count)
{
    run_tools(folder->arena, &folder->tools, runs, count);
    for (int i = 0; i < count; i++)
        if (runs[i].failure)
            throw_error(INGOT_IO_ERROR, "%s", runs[i].failure);
}

void build_folder_run(const struct build_folder *folder, struct words *commands, int count)
{
    struct tool_run *runs = NEW_ARRAY(folder->arena, struct tool_run, count);
    for (int i = 0; i < count; i++) {
        runs[i] = run_of(folder, &commands[i]);
        runs[i].silent_on_success = true;
    }
    run_or_throw(folder, runs, count);
}

static const char *ask_compiler(const struct build_folder *folder, const char *question)
{
    struct words command = command_for(folder, folder->compiler);
    ADD_WORDS(&command, question);
    struct tool_run run = run_of(folder, &command);
    run_or_throw(folder, &run, 1);
    return run.output;
}

static const char *cross_compiler(bool for_arm)
{
    const char *name = environment_value("INGOT_CROSS_CC");
    if (name)
        return name;
    return for_arm ? "aarch64-linux-gnu-gcc" : "x86_64-linux-gnu-gcc";
}

static void unpack_sources(const struct build_folder *folder)
{
    struct words command = command_for(folder, "tar");
    if (strchr(folder->tools.folder, '\\'))
        ADD_WORDS(&command, "--no-unquote"); // GNU tar would read escapes in the path; others lack the option
    ADD_WORDS(&command, "-xzof", build_folder_write(folder, "sources.tar.gz", &source_archive, 1), "-C",
              folder->tools.folder);
    build_folder_run(folder, &command, 1);
}

struct build_folder build_folder_open(struct arena *arena, const struct target *target)
{
    struct build_folder folder = {
        .arena = arena,
        .target = *target,
        .for_arm = target->isa == ISA_PORTABLE ? on_arm : target->isa == ISA_NEON,
        .cache = cache_open(arena),
        .tools = {.interrupts = hold_interrupts(arena), .jobs = usable_cores(), .seconds = TOOL_SECONDS}};
    folder.tools.folder = make_work_folder(arena, folder.cache.folder.path);
    folder.compiler = folder.for_arm == on_arm ? compiler_name() : cross_compiler(folder.for_arm);
    folder.compiler_version = ask_compiler(&folder, "--version");
    folder.archiver = ask_compiler(&folder, "-print-prog-name=ar");
    folder.object_copier = ask_compiler(&folder, "-print-prog-name=objcopy");

    unpack_sources(&folder);
    return folder;
}
