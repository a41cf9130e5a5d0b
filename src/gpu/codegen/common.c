// Prints what all kernels have: the prelude, their parameters, and their nest's operands and positions.
#include <string.h>

#include "gpu/codegen/print.h"

void print_gpu_prelude(struct text *source, const struct device *device)
{
    if (device->kind == DEVICE_OPENCL)
        text_add(source, "%s%s", device->has_float64 ? "#define HAS_FLOAT64\n" : "",
                 device->is_cpu ? "#define IS_CPU\n" : "");
    text_add(source, "%s%s", device->kind == DEVICE_CUDA ? gpu_text_cuda : gpu_text_opencl, gpu_text_common);
}

void print_family(struct text *source, const struct family *family, const char *name)
{
    text_add(source, "\nstruct %s { %s };\n", name, family->numbers);
    for (int k = 0; k < HEAVY_VARIANTS; k++)
        if (family->bodies[k])
            text_add(source, "\nKERNEL %s_%d(%s, const struct %s numbers)\n{\n%s}\n", name, k,
                     family->memories, name, family->bodies[k]);
}

struct family start_family(struct arena *arena, const struct nest *nest, bool heavy)
{
    struct text numbers = {.arena = arena}, memories = {.arena = arena};
    text_add(&numbers, heavy ? "struct gpu_heavy heavy;" : "struct gpu_grid grid;");
    text_add(&memories, "GLOBAL char *scratch, GLOBAL char *fault");
    if (heavy)
        text_add(&memories, ", const GLOBAL char *RESTRICT a_memory, const GLOBAL char *RESTRICT b_memory, "
                            "const GLOBAL char *RESTRICT bias_memory, const GLOBAL char *residual_memory, "
                            "GLOBAL char *c_memory");
    // Buffers may share a memory, but never an element that is stored.
    for (int i = 0; nest && i < nest->buffer_count; i++)
        text_add(&memories, ", GLOBAL char *%sm%d", heavy ? "" : "RESTRICT ", i);
    const char *names[] = {"offsets", "dims", "sources"};
    int counts[] = {nest ? nest->buffer_count : 0, nest ? nest->dim_count : 0,
                    nest ? nest_site_count(nest) : 0};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (counts[i])
            text_add(&numbers, " i64 %s[%d];", names[i], counts[i]);
    return (struct family){.numbers = text_string(&numbers), .memories = text_string(&memories)};
}

void print_operands(struct code *code, const struct nest *nest, int offset_bits, int count_bits)
{
    code_line(code, "typedef i%d ix;", offset_bits);
    code_line(code, "typedef u%d ux;", count_bits);
    for (int i = 0; i < nest->buffer_count; i++)
        code_line(code, "GLOBAL char *const b%d = m%d + numbers.offsets[%d];", i, i, i);
    for (int i = 0; i < nest->dim_count; i++)
        code_line(code, "const ix d%d = (ix)numbers.dims[%d];", i, i);
}

void print_positions(struct code *code, const struct nest *nest, int begin, int end, const char *count)
{
    struct arena *arena = code->text.arena;
    for (int loop = end - 1; loop > begin; loop--) {
        const char *extent = spell_amount(arena, nest->extents[loop]);
        // A loop of no positions is never entered, but its divisor must not be a constant 0.
        extent = strcmp(extent, "0") ? extent : "1";
        code_line(code, "const ux above%d = %s / (ux)%s;", loop, count, extent);
        code_line(code, "const ix p%d = (ix)(%s - above%d * (ux)%s);", loop, count, loop, extent);
        count = arena_format(arena, "above%d", loop);
    }
    if (begin < end)
        code_line(code, "const ix p%d = (ix)%s;", begin, count);
}
