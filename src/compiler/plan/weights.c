// Finds a node's weights, and gives the program one copy of each constant.
#include <string.h>

#include "compiler/plan/planner.h"

static bool view_weights(struct module *module, struct value *weights, struct weight_view *view)
{
    const struct shape *shape = &weights->shape;
    struct strided strided;
    if (shape_fixed_count(shape) < 0 || !value_as_strided(module, weights, shape, &strided) ||
        !value_is_constant(strided.base) || !dim_is_constant(strided.offset))
        return false;
    *view = (struct weight_view){strided.base, dim_value(strided.offset), .rank = shape->rank};
    for (int i = 0; i < shape->rank; i++) {
        if (!dim_is_constant(strided.strides[i]))
            return false;
        view->sizes[i] = dim_value(shape->dims[i]);
        view->strides[i] = dim_value(strided.strides[i]);
    }
    return true;
}

static bool view_matrix(struct module *module, struct value *weights, struct weight_view *view)
{
    if (!view_weights(module, weights, view))
        return false;
    int64_t rows = view->rank - 2;
    for (int i = 0; i < rows; i++)
        if (view->strides[i] != 0)
            return false;
    *view = (struct weight_view){view->base,
                                 view->offset,
                                 2,
                                 {view->sizes[rows], view->sizes[rows + 1]},
                                 {view->strides[rows], view->strides[rows + 1]}};
    return true;
}

static bool view_first_part(struct module *module, const struct node *node, struct weight_view *view)
{
    if (node->op != OP_MATMUL || node_is_blockwise(node))
        return view_weights(module, node->inputs[1], view);
    bool carries_scale = node->input_count > 2 && !node_is_integer(node);
    return view_matrix(module, node->inputs[1], view) &&
           (carries_scale || !value_is_large_broadcast(node->inputs[1], view->sizes[0] * view->sizes[1]));
}

static void digest_view(struct digest *digest, const struct weight_view *view)
{
    struct digest base = view->base ? value_digest(view->base) : (struct digest){0};
    int64_t facts[] = {view->base ? view->base->type : INGOT_UNDEFINED, view->offset};
    digest_add(digest, &base, sizeof base);
    digest_add(digest, facts, sizeof facts);
    digest_add(digest, view->sizes, (size_t)view->rank * sizeof(int64_t));
    digest_add(digest, view->strides, (size_t)view->rank * sizeof(int64_t));
}

// A merged matmul's matrices after the first follow its scale.
struct node_weights find_weights(struct module *module, const struct node *node)
{
    bool is_integer = node_is_integer(node), is_blockwise = node_is_blockwise(node);
    struct node_weights weights = {node, .count = is_integer ? 1 : (int)max_int(node->input_count - 2, 1)};
    weights.parts = NEW_ARRAY(module->scratch, struct weight_view, weights.count);
    bool is_constant = view_first_part(module, node, weights.parts);
    for (int i = 1; i < weights.count; i++)
        is_constant &= view_matrix(module, node->inputs[2 + i], &weights.parts[i]);
    if (is_blockwise || (!is_integer && node->input_count > 2))
        is_constant &= view_weights(module, node->inputs[2], &weights.scales);
    if (is_integer)
        is_constant &=
            view_weights(module, node->inputs[is_blockwise ? BLOCK_ZEROS : WEIGHT_ZERO], &weights.zeros);
    if (!is_constant && weights.scales.base)
        throw_error(INGOT_INTERNAL, "weights that carry scales are not constant");
    if (!is_constant)
        return (struct node_weights){0};

    for (int i = 0; i < weights.count; i++) {
        weights.columns += weights.parts[i].sizes[node->op == OP_MATMUL];
        digest_view(&weights.digest, &weights.parts[i]);
    }
    digest_view(&weights.digest, &weights.scales);
    digest_view(&weights.digest, &weights.zeros);
    const struct product_attributes *how = &node->attributes.product;
    if (is_blockwise)
        digest_add(&weights.digest,
                   (int64_t[]){how->block, how->depth, how->bits, how->per_byte, how->allows_bytes},
                   5 * sizeof(int64_t));
    return weights;
}

static const void *view_data(const struct weight_view *view, int64_t skipped)
{
    return (const char *)value_data(view->base) +
           (view->offset + skipped) * (int64_t)type_size(view->base->type);
}

// They are a scalar, [columns] or [blocks, columns].
static struct weight_parameters read_parameters(const struct weight_view *view, int64_t first_column)
{
    if (!view->base)
        return (struct weight_parameters){0};
    int64_t across = view->strides[view->rank == 2];
    return (struct weight_parameters){view_data(view, first_column * across), across,
                                      view->rank == 2 ? view->strides[0] : 0};
}

struct weight_matrix read_weights(const struct node_weights *weights, int part, int64_t first_column)
{
    const struct weight_view *view = &weights->parts[part];
    bool is_matrix = weights->node->op == OP_MATMUL;
    struct product_attributes how =
        is_matrix ? weights->node->attributes.product : (struct product_attributes){0};
    return (struct weight_matrix){.data = view_data(view, 0),
                                  .column_stride = view->strides[is_matrix],
                                  .channel_stride = view->strides[!is_matrix],
                                  .is_signed = type_is_signed(view->base->type),
                                  .scales = read_parameters(&weights->scales, first_column),
                                  .zeros = read_parameters(&weights->zeros, first_column),
                                  .block = how.block,
                                  .bits = how.bits,
                                  .per_byte = how.per_byte,
                                  .allows_bytes = how.allows_bytes};
}

const void *plan_constant(struct planner *planner, const struct value *constant)
{
    struct digest digest = value_digest(constant);
    bool has_texts = constant->type == INGOT_STRING;
    if (has_texts) // they go into the program's arena, so no other program may share them
        digest_add(&digest, (const void *)&planner->arena, sizeof(void *));
    const void *planned = weight_table_find(planner->weights->table, digest);
    if (!planned) {
        size_t bytes = value_bytes(constant);
        void *copy = weight_table_add(planner->weights->table, digest, bytes);
        value_copy(constant, copy);
        const char **texts = copy;
        for (size_t i = 0; has_texts && i < bytes / sizeof *texts; i++) {
            budget_take_memory(&planner->module->budget, strlen(texts[i]));
            texts[i] = arena_text(planner->arena, texts[i]);
        }
        planned = copy;
    }
    if (constant->weight) // a table of embeddings is often packed too, for the last layer
        constant->weight->data = planned;
    return planned;
}
