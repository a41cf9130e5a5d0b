// The compiler's name and flags.
#include "codegen/compiler.h"

#include <string.h>

#include "os/environment.h"
#include "os/file.h"

int compiler_flags(const struct target *target, const char *flags[MOST_COMPILER_FLAGS])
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
    return count;
}

const char *compiler_name(void)
{
    return environment_value("INGOT_CC") ?: "cc";
}

struct tool_run prepare_compiler(struct arena *arena, const char *const flags[MOST_COMPILER_FLAGS],
                                 const char *stem, const char *source)
{
    const char *source_path = arena_format(arena, "%s.c", stem);
    const char *library = arena_format(arena, "%s.so", stem);
    struct error error = {0};
    if (!file_replace(source_path, &(struct bytes){source, strlen(source)}, 1, &error))
        rethrow(&error);
    const char *const first[] = {compiler_name(), source_path, "-o", library, "-lm"};
    const char **arguments = NEW_ARRAY(arena, const char *, COUNT_OF(first) + MOST_COMPILER_FLAGS);
    memcpy((void *)arguments, first, sizeof first);
    for (int i = 0; flags[i]; i++)
        arguments[COUNT_OF(first) + i] = flags[i];
    return (struct tool_run){.role = "the C compiler", .arguments = arguments, .product = library};
}
