// What a profile needs to know about a program's kernels and tensors.
#include <string.h>

#include "compiler/plan/planner.h"

static double nominal_flops(const struct dim *flops)
{
    return (double)max_int(dim_nominal(flops), 0);
}

static struct trace_node *node_for(struct map *by_source, int source)
{
    return map_get(by_source, &source, sizeof source);
}

// Products that were merged into one, such as attention's Q, K and V, take equal parts.
static void share_heavy(struct module *module, struct map *by_source, const struct node *node, double cost)
{
    const char *op = module->sources.items[node_source(node)].op;
    int *sources;
    int count = origin_sources(module, node->origin, &sources), sharers = 0;
    for (int i = 0; i < count; i++)
        if (strcmp(module->sources.items[sources[i]].op, op) == 0 && node_for(by_source, sources[i]))
            sources[sharers++] = sources[i];
    for (int i = 0; i < sharers; i++)
        node_for(by_source, sources[i])->share += cost / sharers;
}

// A kernel's time is shared among its ONNX nodes by their estimated cost at nominal sizes. If it only moves
// data, all goes to its main node.
static void describe_nodes(struct module *module, struct arena *arena, const struct kernel *kernel,
                           struct trace_kernel *described)
{
    int *sources;
    int count = kernel_sources(module, kernel, &sources);
    struct trace_node *nodes = NEW_ARRAY(arena, struct trace_node, count);
    struct map by_source = {0};
    for (int i = 0; i < count; i++) {
        const struct source *source = &module->sources.items[sources[i]];
        nodes[i] = (struct trace_node){
            .name = source->name, .op_type = source->op, .module_path = source->module_path};
        *map_slot(module->scratch, &by_source, &sources[i], sizeof sources[i]) = &nodes[i];
    }
    double total = 0;
    for (int i = 0; i < kernel->nodes.count; i++) {
        const struct node *node = kernel->nodes.items[i];
        const struct op_info *info = op_info(node->op);
        struct trace_node *owner = node_for(&by_source, node_source(node));
        // An addition takes as long as a multiply-add, which counts as two operations.
        double cost =
            nominal_flops(node_flops(module, node)) * (info->class == CLASS_HEAVY ? 1 : 2 * info->cost);
        if (!owner)
            continue;
        if (info->class == CLASS_HEAVY)
            share_heavy(module, &by_source, node, cost);
        else
            owner->share += cost;
        total += cost;
    }
    for (int i = 0; i < count && total > 0; i++)
        nodes[i].share /= total;
    if (count && total == 0)
        (node_for(&by_source, node_source(kernel_chief(kernel))) ?: nodes)->share = 1;
    described->nodes = nodes;
    described->node_count = count;
}

static void describe_algorithm(struct planner *planner, const struct step *step,
                               struct trace_kernel *described)
{
    const struct kernel *kernel = planner->module->kernels.items[step->kernel];
    double all = nominal_flops(kernel_flops(planner->module, kernel));
    double conv = nominal_flops(node_flops(planner->module, kernel->heavy));
    described->algorithm = format_name(step->heavy.format);
    described->flops_saved =
        format_work_saved(step->heavy.format, &step->heavy.shape.window) * (all > 0 ? conv / all : 1);
    described->operands = format_operands(step->heavy.format);
}

// A tensor that a lowering or a pass made has no name in the ONNX graph, and is called after its kernel.
static void describe_tensors(struct planner *planner, struct kernel_table *table)
{
    for (int i = 0; i < planner->buffers.count; i++) {
        struct buffer *buffer = &planner->buffers.items[i];
        const char *name = buffer->profile_name;
        buffer->profile_name = NULL;
        if (buffer->kind != BUFFER_WORKSPACE && buffer->kind != BUFFER_LATE)
            continue;
        buffer->first_step = planner->lifetimes.items[i].first;
        buffer->last_step = planner->lifetimes.items[i].last;
        int kernel = planner->steps.items[buffer->first_step].kernel;
        buffer->profile_name = name || kernel == NONE
                                   ? arena_format(&table->arena, "%s", name ? name : "")
                                   : arena_format(&table->arena, "(made by %s)", table->kernels[kernel].name);
    }
}

const struct kernel_table *plan_kernel_table(struct planner *planner)
{
    int count = planner->module->kernels.count;
    struct arena *arena = child_arena(planner->scratch);
    struct trace_kernel *described = NEW_ARRAY(arena, struct trace_kernel, count);
    for (int i = 0; i < count; i++) {
        const struct kernel *kernel = planner->module->kernels.items[i];
        int source = node_source(kernel_chief(kernel));
        const char *kind = kernel_kind_name(kernel);
        described[i] =
            (struct trace_kernel){.id = kernel->id,
                                  .name = source == NONE ? kind : planner->module->sources.items[source].name,
                                  .kind = kind};
        describe_nodes(planner->module, arena, kernel, &described[i]);
        module_clear_scratch(planner->module);
    }
    const struct kernel_table *table = kernel_table_create(planner->arena, described, count);
    arena_free(arena);
    return table;
}

void plan_profile(struct planner *planner)
{
    struct kernel_table *table = (struct kernel_table *)planner->program->kernels;
    for (int i = 0; i < planner->steps.count; i++) {
        const struct step *step = &planner->steps.items[i];
        if (step->kind == STEP_MATMUL && format_operands(step->heavy.format) == INGOT_BFLOAT16)
            ((struct trace_kernel *)&table->kernels[step->kernel])->operands = INGOT_BFLOAT16;
        if ((step->kind == STEP_CONV && step->placement == ON_HOST) || step_is_integer(step))
            describe_algorithm(planner, step, (struct trace_kernel *)&table->kernels[step->kernel]);
    }
    describe_tensors(planner, table);
    table->weight_bytes = (int64_t)planner->weights->table->bytes;
}
