// Finds a node's weights, and gives the program one copy of each constant and of each packing.
#include <string.h>

#include "compiler/plan/planner.h"

bool view_weights(struct module *module, struct value *weights, struct weight_view *view)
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

bool view_weights_of(struct module *module, const struct node *node, struct weight_view *view)
{
    if (node->op != OP_MATMUL)
        return view_weights(module, node->inputs[1], view);
    bool carries_scale = node->input_count > 2 && !node_is_integer(node);
    return view_matrix(module, node->inputs[1], view) &&
           (carries_scale || !value_is_spread(node->inputs[1], view->sizes[0] * view->sizes[1]));
}

const void *view_data(const struct weight_view *view)
{
    return (const char *)value_data(view->base) + view->offset * (int64_t)type_size(view->base->type);
}

void digest_view(struct digest *digest, const struct weight_view *view)
{
    struct digest base = value_digest(view->base);
    digest_add(digest, &base, sizeof base);
    digest_add(digest, (int64_t[]){view->base->type, view->offset}, 2 * sizeof(int64_t));
    digest_add(digest, view->sizes, (size_t)view->rank * sizeof(int64_t));
    digest_add(digest, view->strides, (size_t)view->rank * sizeof(int64_t));
}

// A merged matmul's matrices after the first follow its scale.
struct float_weights_plan find_float_weights(struct module *module, const struct node *node)
{
    struct float_weights_plan weights = {.count = (int)max_int(node->input_count - 2, 1),
                                         .scale = node->input_count > 2 ? node->inputs[2] : NULL};
    weights.views = NEW_ARRAY(module->scratch, struct weight_view, weights.count);
    if (!view_weights_of(module, node, weights.views))
        return (struct float_weights_plan){0};
    weights.digest = weights.scale ? value_digest(weights.scale) : (struct digest){0};
    for (int i = 0; i < weights.count; i++) {
        if (i > 0 && !view_matrix(module, node->inputs[2 + i], &weights.views[i]))
            throw_error(INGOT_INTERNAL, "a merged matmul's weights are not constant");
        weights.columns += weights.views[i].sizes[node->op == OP_MATMUL];
        digest_view(&weights.digest, &weights.views[i]);
    }
    return weights;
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

void *start_packing(struct planner *planner, struct digest digest, size_t bytes, const void **packed)
{
    *packed = weight_table_find(planner->weights->table, digest);
    if (*packed)
        return NULL;
    budget_take_memory(&planner->module->budget, bytes);
    stage_begin(planner->options->log, "pack weights");
    void *memory = weight_table_add(planner->weights->table, digest, bytes);
    *packed = memory;
    return memory;
}
