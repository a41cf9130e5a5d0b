// Prints what all kernels have: the prelude, their parameters, and their nest's operands and positions.
#include <string.h>

#include "gpu/codegen/print.h"

void print_gpu_prelude(struct text *source, const struct device *device, const struct gpu_blocking *blocking)
{
    text_add(source, "#define THREADS %d\n#define THREAD_SIDE %d\n#define THIN_COLUMNS %d\n",
             blocking->threads, blocking->side, blocking->thin_columns);
    text_add(source, "#define SMALL_TILE %d\n#define LARGE_TILE %d\n", blocking->small_tile,
             blocking->large_tile);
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

struct family start_family(struct arena *arena, const char *head, const char *own_memories,
                           const char *qualifier, struct nest_counts counts)
{
    struct text numbers = {.arena = arena}, memories = {.arena = arena};
    text_add(&numbers, "%s", head);
    text_add(&memories, "GLOBAL char *scratch, GLOBAL char *fault%s", own_memories);
    // Buffers may share a memory, but never an element that is stored.
    for (int i = 0; i < counts.buffers; i++)
        text_add(&memories, ", GLOBAL char *%sm%d", qualifier, i);
    const char *names[] = {"offsets", "dims", "sources"};
    int lengths[] = {counts.buffers, counts.dims, counts.sites};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (lengths[i])
            text_add(&numbers, " i64 %s[%d];", names[i], lengths[i]);
    return (struct family){.numbers = text_string(&numbers), .memories = text_string(&memories)};
}

void print_operands(struct code *code, const struct nest *nest, struct nest_counts before)
{
    for (int i = 0; i < nest->buffer_count; i++)
        code_line(code, "GLOBAL char *const b%d = m%d + numbers.offsets[%d];", i, before.buffers + i,
                  before.buffers + i);
    for (int i = 0; i < nest->dim_count; i++)
        code_line(code, "const ix d%d = (ix)numbers.dims[%d];", i, before.dims + i);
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
