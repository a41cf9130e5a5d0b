// Has a gather read its table from the packed weights of a matmul that has the same table, so that it is held
// once. A language model's embedding and its output layer often share one.
#include "compiler/ir/index.h"
#include "compiler/passes/common/packing.h"
#include "compiler/passes/common/rewrite.h"
#include "kernels/tuned/integer.h"

// Each panel is a header and then [steps][columns][group], where a group is neighbours along the depth.
struct panels {
    int64_t header, steps, group;
};

// In elements of the table. There are no steps unless the panels hold all of those unchanged.
static struct panels panels_of(const struct packed_weights *packed)
{
    const struct node_weights *weights = &packed->weights;
    const struct weight_view *view = weights->parts;
    const struct weight_format format = packed->format;
    int64_t depth = view->sizes[0], columns = view->sizes[1];
    bool is_dense = (view->strides[0] == 1 && view->strides[1] == depth) ||
                    (view->strides[0] == columns && view->strides[1] == 1);
    if (!is_dense || view->offset != 0 || depth * columns != shape_fixed_count(&view->base->shape))
        return (struct panels){0};
    if (!node_is_integer(weights->node) && !weights->scales.base && format_operands(format) == INGOT_FLOAT32)
        return (struct panels){0, format.halves ? round_up(depth, 2) : depth, 1};
    const struct product_attributes *how = &weights->node->attributes.product;
    if (!how->block || how->levels || view->base->type != INGOT_UINT8 || how->bits != format.bits ||
        how->depth * how->bits != depth * 8)
        return (struct panels){0};
    return (struct panels){blockwise_header_bytes(&packed->shape, format),
                           round_up(how->depth, format.run) * format.bits / 8 / WORD_BYTES, WORD_BYTES};
}

static void make_packed(const struct weight *weight, void *target)
{
    pack_weights(weight->module, weight->source, target);
}

static struct value *packed_constant(struct builder *b, struct packed_weights packed)
{
    struct arena *arena = b->module->arena;
    packed.weights.parts = arena_copy(arena, packed.weights.parts, sizeof *packed.weights.parts);
    struct weight *weight = weight_of(b->module, packed.digest, packed.bytes);
    weight->make = make_packed;
    weight->source = arena_copy(arena, &packed, sizeof packed);
    ingot_type type = packed.weights.parts->base->type;
    return ir_weight(b, type, 1, &(int64_t){(int64_t)(packed.bytes / type_size(type))}, weight);
}

static struct value *reshaped(struct builder *b, struct value *x, int rank, const int64_t *sizes)
{
    struct shape shape = shape_of_sizes(b->module, rank, sizes);
    return ir_reshape(b, x, &shape);
}

static struct value *part_along(struct builder *b, struct value *x, int axis, int64_t start, int64_t count)
{
    return ir_slice(b, x, axis, ir_dim(b, start), ir_dim(b, count), ir_dim(b, 1));
}

// The table's elements in their own order, as a view of the matmul's packed weights; or NULL.
static struct value *unpacked(struct builder *b, const struct node *matmul)
{
    struct packed_weights packed = choose_packing(b->module, matmul);
    struct panels panels = packed.weights.count == 1 ? panels_of(&packed) : (struct panels){0};
    if (!panels.steps)
        return NULL;
    const struct weight_view view = *packed.weights.parts;
    int64_t width = tile_of(packed.format)->columns, count = divide_up(view.sizes[1], width);
    int64_t depth = panels.steps * panels.group, size = panels.header + depth * width;
    struct value *x = part_along(b, packed_constant(b, packed), 0, 0, count * size);
    x = part_along(b, reshaped(b, x, 2, (int64_t[]){count, size}), 1, panels.header, depth * width);
    x = reshaped(b, x, 4, (int64_t[]){count, panels.steps, width, panels.group});
    x = reshaped(b, ir_permute(b, x, (const int[]){0, 2, 1, 3}), 2, (int64_t[]){count * width, depth});
    x = part_along(b, part_along(b, x, 0, 0, view.sizes[1]), 1, 0, view.sizes[0]);
    return view.strides[0] == 1 ? x : ir_permute(b, x, (const int[]){1, 0});
}

static struct value *same_views(struct builder *b, const struct value *view, struct value *base)
{
    if (!view->producer)
        return ir_reshape(b, base, &view->shape);
    base = same_views(b, view->producer->inputs[0], base);
    return node_repeat(b, view->producer, 1, &base);
}

static struct value *share_table(struct builder *b, struct node *node, void *matmuls)
{
    const struct weight *table = node->op == OP_GATHER ? value_base(node->inputs[0])->weight : NULL;
    const struct node *matmul = table ? map_get(matmuls, &table->digest, sizeof table->digest) : NULL;
    if (!matmul || matmul->inputs[1]->type != node->inputs[0]->type)
        return NULL;
    struct value *elements = unpacked(b, matmul);
    if (!elements)
        return NULL;
    struct value *view = same_views(b, node->inputs[0], elements);
    struct node *gather = node_copy(b, node, node->input_count, node->inputs);
    gather->inputs[0] = view;
    return node_finish(b, gather);
}

void share_tables(struct graph *graph)
{
    struct map matmuls = {0};
    for (int i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        const struct weight *weight = node->op == OP_MATMUL ? value_base(node->inputs[1])->weight : NULL;
        if (weight)
            *map_slot(graph->module->pass_arena, &matmuls, &weight->digest, sizeof weight->digest) = node;
    }
    rewrite_graph(graph, share_table, &matmuls);
}
