// Finds the tools for a target, and unpacks the runtime's sources.
#include "export/build_folder.h"

#include <string.h>

#include "codegen/jit.h"
#include "export/runtime_sources.h"
#include "os/environment.h"
#include "os/machine.h"

// For one tool. Linking gigabytes of weights on a slow disk takes minutes.
enum { TOOL_SECONDS = 3600 };

#ifdef __aarch64__
static const bool on_arm = true;
#else
static const bool on_arm = false;
#endif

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
              "-w", "-fno-asynchronous-unwind-tables", "-fvisibility=hidden", "-ffunction-sections",
              "-fdata-sections", "-ftls-model=initial-exec", "-D_GNU_SOURCE", "-I",
              work_path(folder->work, "include"), "-I", work_path(folder->work, "src"), "-include",
              work_path(folder->work, "src/export/standalone/settings.h"));
    add_word(&command, "-DINGOT_VERSION=\"%s\"", INGOT_VERSION);
    add_word(&command, "-DLIBRARY_ISA=%s", folder->target.name);
    return command;
}

static const struct tool_run *run_or_throw(const struct build_folder *folder, const struct words *commands,
                                           int count, bool are_silent)
{
    struct tool_run *runs = NEW_ARRAY(folder->arena, struct tool_run, count);
    for (int i = 0; i < count; i++) {
        const char *role = commands[i].list.items[0] == folder->compiler ? "the C compiler" : "the tool";
        runs[i] = (struct tool_run){.role = role, .command = commands[i], .silent_on_success = are_silent};
    }
    run_tools(folder->work, runs, count, usable_cores(), TOOL_SECONDS);
    for (int i = 0; i < count; i++)
        if (runs[i].failure)
            throw_error(INGOT_IO_ERROR, "%s", runs[i].failure);
    return runs;
}

void build_folder_run(const struct build_folder *folder, const struct words *commands, int count)
{
    run_or_throw(folder, commands, count, true);
}

static const char *ask_compiler(const struct build_folder *folder, const char *question)
{
    struct words command = command_for(folder, folder->compiler);
    ADD_WORDS(&command, question);
    return run_or_throw(folder, &command, 1, false)->output;
}

static void unpack_sources(const struct build_folder *folder)
{
    struct words command = command_for(folder, "tar");
    if (strchr(folder->work->path, '\\'))
        ADD_WORDS(&command, "--no-unquote"); // GNU tar would read escapes in the path; others lack the option
    ADD_WORDS(&command, "-xzof", work_write(folder->work, "sources.tar.gz", &source_archive, 1), "-C",
              folder->work->path);
    build_folder_run(folder, &command, 1);
}

struct build_folder build_folder_open(struct arena *arena, const struct target *target)
{
    struct build_folder folder = {.arena = arena,
                                  .target = *target,
                                  .for_arm = target->isa == ISA_PORTABLE ? on_arm : target->isa == ISA_NEON,
                                  .cache = cache_open(arena)};
    folder.work = work_folder_open(arena, &folder.cache);
    const char *cross_compiler = folder.for_arm ? "aarch64-linux-gnu-gcc" : "x86_64-linux-gnu-gcc";
    folder.compiler = folder.for_arm == on_arm ? compiler_name() : environment_value("INGOT_CROSS_CC") ?: cross_compiler;
    folder.compiler_version = ask_compiler(&folder, "--version");
    folder.archiver = ask_compiler(&folder, "-print-prog-name=ar");
    folder.object_copier = ask_compiler(&folder, "-print-prog-name=objcopy");

    unpack_sources(&folder);
    return folder;
}
