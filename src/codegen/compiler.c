// The compiler's flags, and batches of generated code through it.
#include "codegen/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum { MESSAGE_BYTES = 600 };

void compiler_flags(const struct target *target, const char *flags[MOST_COMPILER_FLAGS])
{
    static const char *const always[] = {"-std=gnu11",      "-O2",
                                         "-fwrapv",         "-ffp-contract=off",
                                         "-fno-math-errno", "-fno-strict-aliasing",
                                         "-fPIC",           "-fno-stack-protector",
                                         "-shared",         "-nostartfiles",
                                         "-pipe",           "-w"};
    int count = 0;
    for (; count < COUNT_OF(always); count++)
        flags[count] = always[count];
    if (target->isa == ISA_AVX2 || target->isa == ISA_AVX512) {
        flags[count++] = "-mavx2";
        flags[count++] = "-mfma";
        flags[count++] = "-mf16c";
    }
    if (target->isa == ISA_AVX512) {
        flags[count++] = "-mavx512f";
        flags[count++] = "-mavx512vl";
        flags[count++] = "-mavx512bw";
        flags[count++] = "-mavx512dq";
    }
    flags[count] = NULL;
}

const char *compiler_name(void)
{
    const char *name = secure_getenv("INGOT_CC");
    return name && *name ? name : "cc";
}

static struct tool_run prepare(struct arena *arena, const struct target *target, const char *stem,
                               const char *source)
{
    const char *source_path = arena_format(arena, "%s.c", stem);
    const char *library = arena_format(arena, "%s.so", stem);
    const char *arguments[MOST_COMPILER_FLAGS + 8] = {compiler_name(), source_path, "-o", library, "-lm"};
    compiler_flags(target, arguments + 5);
    struct tool_run run = {.role = "the C compiler",
                           .arguments = arena_copy(arena, arguments, sizeof arguments),
                           .product = library};
    struct error error = {0};
    if (!file_replace(source_path, &(struct bytes){source, strlen(source)}, 1, &error)) {
        char message[MESSAGE_BYTES];
        snprintf(message, sizeof message, "%s", error_message(&error));
        error_clear(&error);
        run.failure = arena_format(arena, "%s", message);
    }
    return run;
}

void compile_all(struct arena *arena, const struct target *target, const char *folder,
                 struct compilation *compilations, int count, double seconds)
{
    struct tool_run *runs = NEW_ARRAY(arena, struct tool_run, count);
    for (int i = 0; i < count; i++)
        runs[i] =
            prepare(arena, target, arena_format(arena, "%s/batch%d", folder, i), compilations[i].source);
    run_tools(arena, folder, runs, count, count, seconds);
    for (int i = 0; i < count; i++)
        compilations[i] = (struct compilation){compilations[i].source, runs[i].product, runs[i].failure,
                                               runs[i].begin, runs[i].end};
}
