// Common subexpressions: a node that repeats an earlier one gives way to it.
#include "compiler/passes/common/rewrite.h"

struct seen {
    struct map nodes, constants;
    struct text key;
};

static void start_key(struct text *key, int kind, const struct value *value)
{
    key->length = 0;
    text_append(key, (const char *)(int[]){kind, (int)value->type, value->shape.rank}, 3 * sizeof(int));
    text_append(key, (const char *)value->shape.dims,
                (size_t)value->shape.rank * sizeof value->shape.dims[0]);
}

static struct value *first_with_key(struct map *map, const struct text *key, struct value *value)
{
    void **slot = map_slot(key->arena, map, key->data, key->length);
    if (!*slot)
        *slot = value;
    return *slot;
}

static struct value *shared_constant(struct seen *seen, struct value *constant)
{
    start_key(&seen->key, 0, constant);
    const void *identity = constant->weight ?: constant->data;
    if (shape_fixed_count(&constant->shape) <= SMALL_CONTENTS)
        text_append(&seen->key, constant->data, value_bytes(constant));
    else
        text_append(&seen->key, (const char *)&identity, sizeof identity);
    return first_with_key(&seen->constants, &seen->key, constant);
}

static struct value *share_node(struct builder *b, struct node *node, void *state)
{
    (void)b;
    struct seen *seen = state;
    for (int i = 0; i < node->input_count; i++)
        if (value_is_constant(node->inputs[i]))
            node->inputs[i] = shared_constant(seen, node->inputs[i]);
    if (op_info(node->op)->class > CLASS_HEAVY)
        return NULL;
    struct text *key = &seen->key;
    start_key(key, (int)node->op, node->outputs[0]);
    text_append(key, (const char *)&node->attributes, sizeof node->attributes);
    text_append(key, (const char *)node->inputs, (size_t)node->input_count * sizeof node->inputs[0]);
    text_append(key, (const char *)node->dims, (size_t)node->dim_count * sizeof node->dims[0]);
    struct value *first = first_with_key(&seen->nodes, key, node->outputs[0]);
    return first == node->outputs[0] ? NULL : first;
}

void share_subexpressions(struct graph *graph)
{
    rewrite_graph(graph, share_node, &(struct seen){.key.arena = graph->module->pass_arena});
}
