// Bounds how far a model's functions and nested graphs multiply its nodes.
#include <inttypes.h>

#include "compiler/onnx/scope.h"

// A Loop's body is lowered again for each carried size that turns out to change, and an If's branch when the
// other cannot run. Nesting multiplies that.
enum { FIXED_LOWERINGS = 1 << 15, LOWERINGS_A_NODE = 64 };

struct expansion {
    struct translation *translation;
    struct map sizes; // a function -> its expanded size, which is 0 while it is being counted
    int64_t file_nodes;
};

static int64_t own_size(const struct onnx_graph *graph)
{
    return (int64_t)graph->nodes.count + graph->initializers.count + 1;
}

static void check_depth(int depth)
{
    if (depth > MAX_SCOPE_DEPTH)
        throw_error(INGOT_LIMIT, "graphs and functions are nested deeper than the limit of %d",
                    MAX_SCOPE_DEPTH);
}

static int64_t expanded_size(struct expansion *expansion, const struct onnx_graph *graph, int depth);

static int64_t function_size(struct expansion *expansion, const struct onnx_function *function, int depth)
{
    struct arena *arena = expansion->translation->module->arena;
    int64_t *size = map_get(&expansion->sizes, &function, sizeof function);
    if (size && *size == 0)
        throw_error(INGOT_LIMIT, "function '%s' calls itself, so it would nest deeper than the limit of %d",
                    function->name, MAX_SCOPE_DEPTH);
    if (!size) {
        size = NEW(arena, int64_t);
        *map_slot(arena, &expansion->sizes, &function, sizeof function) = size;
        *size = expanded_size(expansion, &function->body, depth);
    }
    return *size;
}

// Of the function that the node calls, and of the graphs that it holds.
static int64_t size_inside(struct expansion *expansion, const struct onnx_node *node, int depth)
{
    const struct onnx_function *function = find_function(expansion->translation, node);
    int64_t size = function ? function_size(expansion, function, depth) : 0;
    for (int i = 0; i < node->attributes.count; i++) {
        const struct onnx_attribute *attribute = &node->attributes.items[i];
        for (int j = 0; attribute->kind == ATTRIBUTE_GRAPH && j < attribute->graphs.count; j++)
            size += expanded_size(expansion, attribute->graphs.items[j], depth);
    }
    return size;
}

static int64_t expanded_size(struct expansion *expansion, const struct onnx_graph *graph, int depth)
{
    check_depth(depth);
    int64_t size = own_size(graph);
    for (int i = 0; i < graph->nodes.count; i++) {
        expansion->file_nodes += graph->nodes.items[i].outputs.count > 0;
        size += size_inside(expansion, &graph->nodes.items[i], depth + 1);
    }
    if (size > MAX_EXPANDED_NODES)
        throw_error(
            INGOT_LIMIT,
            "with its functions expanded, the model has more than the limit of %d nodes and initializers",
            MAX_EXPANDED_NODES);
    return size;
}

void limit_expansion(struct translation *translation)
{
    const struct onnx_model *model = translation->model;
    struct expansion expansion = {.translation = translation};
    int64_t size = expanded_size(&expansion, &model->graph, 0);
    translation->lowered_limit = FIXED_LOWERINGS + LOWERINGS_A_NODE * size;
    budget_widen(&translation->module->budget, 0, expansion.file_nodes);
}

void count_lowering(struct translation *translation, const struct onnx_graph *graph, int depth)
{
    check_depth(depth);
    translation->lowered_count += own_size(graph);
    if (translation->lowered_count > translation->lowered_limit)
        throw_error(INGOT_LIMIT,
                    "nested graphs are lowered again and again, past the limit of %" PRId64
                    " nodes for a model of this size",
                    translation->lowered_limit);
}
