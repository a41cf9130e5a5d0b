// Marks the operands that are used once and are too large to stay in the cache, so that they do not evict
// what is used again. With symbolic sizes a mark is a condition on dims, tested at each launch.
#include "compiler/ir/kernel.h"
#include "compiler/ir/node.h"
#include "compiler/passes/passes.h"

enum { MIB = 1 << 20, SMALL_BYTES = 2 * MIB };

static const struct dim *exceeds(const struct dim *bytes, int64_t limit)
{
    return dim_less(dim_constant(bytes->pool, limit), bytes);
}

static const char *size_text(const struct dim *bytes)
{
    if (!dim_is_constant(bytes))
        return arena_format(bytes->pool->scratch, "%s bytes", dim_text(bytes));
    return arena_format(bytes->pool->scratch, "%.4g MiB", (double)dim_value(bytes) / MIB);
}

// Of a GPU it is the L2, and of several the smallest.
static int64_t cache_bytes(const struct module *module, const struct kernel *kernel)
{
    if (kernel->root->placement == ON_HOST)
        return module->target.last_level_bytes;
    const struct placement *placement = &module->placing.placements.items[kernel->root->placement];
    int64_t least = INT64_MAX;
    for (int i = 0; i < placement->device_count; i++)
        least = min_int(least, placement->devices[i]->l2_bytes);
    return least;
}

static const struct node *reader_in(const struct kernel *kernel, const struct value *value)
{
    for (int i = 0; i < kernel->nodes.count; i++)
        for (int j = 0; j < kernel->nodes.items[i]->input_count; j++)
            if (kernel->nodes.items[i]->inputs[j] == value)
                return kernel->nodes.items[i];
    return NULL;
}

// Follows the input through its views to the op that consumes it. NULL if each element is loaded just once.
static const char *why_read_again(struct module *module, const struct kernel *kernel,
                                  const struct value *value)
{
    if (kernel->kind != KERNEL_MAP && kernel->kind != KERNEL_ROW)
        return "a tuned or built-in kernel reads it, and not by plain loads";
    for (const struct node *reader = reader_in(kernel, value); reader; reader = reader_in(kernel, value)) {
        if (value->use_count > 1)
            return "it has several readers, or is several operands of one";
        if (reader->op == OP_GATHER && reader->inputs[0] == value)
            return "a gather reads it, and not by plain loads";
        bool broadcasts = op_info(reader->op)->class == CLASS_SCALAR || reader->op == OP_BROADCAST ||
                          reader->op == OP_GATHER || (reader->op == OP_PAD && reader->inputs[1] == value);
        if (broadcasts &&
            shape_count(module, &value->shape) != shape_count(module, &reader->outputs[0]->shape))
            return "it is read again along a broadcast";
        if (!node_is_strided_view(reader))
            break;
        value = reader->outputs[0];
    }
    return NULL;
}

static struct cache_hint input_hint(struct module *module, const struct kernel *kernel,
                                    const struct value *input, const struct dim *total)
{
    int64_t cache = cache_bytes(module, kernel);
    const struct dim *own = value_bytes_as_dim(module, input);
    const struct dim *never = dim_constant(&module->dims, 0);
    if (dim_is(exceeds(own, SMALL_BYTES), 0))
        return (struct cache_hint){input, never, "it is small: 2 MiB or less"};
    const char *obstacle = why_read_again(module, kernel, input);
    if (obstacle)
        return (struct cache_hint){input, never, obstacle};
    const struct dim *stream = dim_min(exceeds(own, SMALL_BYTES), exceeds(total, cache));
    const char *verdict = !dim_is_constant(stream) ? "streamed when it is over 2 MiB and they exceed"
                          : dim_is(stream, 1)      ? "they exceed"
                                                   : "they fit in";
    return (struct cache_hint){input, stream,
                               arena_format(module->arena,
                                            "read once; the kernel's operands take %s; %s the %.4g MiB cache",
                                            size_text(total), verdict, (double)cache / MIB)};
}

static struct cache_hint output_hint(struct module *module, const struct kernel *kernel,
                                     const struct value *output)
{
    int64_t cache = cache_bytes(module, kernel);
    const struct dim *own = value_bytes_as_dim(module, output);
    const struct dim *stream = exceeds(own, 2 * cache);
    const char *verdict = !dim_is_constant(stream) ? "streamed when that is over"
                          : dim_is(stream, 1)      ? "that is over"
                                                   : "that is not over";
    bool heeded = kernel->kind == KERNEL_MAP || kernel->kind == KERNEL_ROW || dim_is(stream, 0);
    return (struct cache_hint){output, stream,
                               arena_format(module->arena, "it takes %s; %s twice the %.4g MiB cache%s",
                                            size_text(own), verdict, (double)cache / MIB,
                                            heeded ? "" : ", but only generated kernels act on the mark")};
}

static void mark_kernel(struct module *module, struct kernel *kernel)
{
    struct value **inputs;
    int count = kernel_inputs(module, kernel, &inputs);
    const struct dim *total = dim_constant(&module->dims, 0);
    for (int i = 0; i < count; i++)
        total = dim_accumulate(total, value_bytes_as_dim(module, inputs[i]));
    for (int i = 0; i < kernel->outputs.count; i++)
        total = dim_accumulate(total, value_bytes_as_dim(module, kernel->outputs.items[i].value));
    kernel->hint_count = count + kernel->outputs.count;
    struct cache_hint *hints = NEW_ARRAY(module->arena, struct cache_hint, kernel->hint_count);
    for (int i = 0; i < count; i++)
        hints[i] = input_hint(module, kernel, inputs[i], total);
    for (int i = 0; i < kernel->outputs.count; i++)
        hints[count + i] = output_hint(module, kernel, kernel->outputs.items[i].value);
    kernel->hints = hints;
    module_clear_scratch(module);
}

void mark_cache_hints(struct graph *graph)
{
    for (int i = 0; i < graph->kernels.count; i++)
        mark_kernel(graph->module, graph->kernels.items[i]);
}
