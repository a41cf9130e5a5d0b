// What can be told about nodes without lowering them: their names, what they read, and which are unknown.
#include "compiler/onnx/scope.h"

const char *node_name(struct arena *arena, const char *prefix, const struct onnx_graph *graph, int index)
{
    const struct onnx_node *node = &graph->nodes.items[index];
    if (!node->name[0])
        return arena_format(arena, "%s%s_%d", prefix, node->op, index);
    return prefix[0] ? arena_format(arena, "%s%s", prefix, node->name) : node->name;
}

// True the first time that it is called with a set and an object.
static bool is_new(struct translation *translation, struct map *set, const void *object)
{
    void **slot = map_slot(translation->module->arena, set, &object, sizeof object);
    bool absent = !*slot;
    *slot = set;
    return absent;
}

void list_unsupported(struct translation *translation, const struct onnx_node *node, const char *name,
                      int64_t opset, const char *reason)
{
    struct arena *arena = translation->module->arena;
    if (is_new(translation, &translation->listed, node))
        LIST_PUSH(arena, &translation->result.unsupported,
                  {node->op, node->domain, name, arena_text(arena, reason), opset});
}

static void list_unknown_in(struct translation *translation, const struct onnx_graph *graph,
                            const char *owner, const onnx_opsets *opsets, int depth)
{
    if (depth > MAX_SCOPE_DEPTH || !is_new(translation, &translation->searched, graph))
        return;
    struct arena *arena = translation->module->arena;
    const char *prefix = arena_format(arena, "%.200s/", owner);
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct onnx_node *node = &graph->nodes.items[i];
        const char *name = node_name(arena, prefix, graph, i);
        int64_t opset = onnx_opset_version(opsets, node->domain);
        const char *why = NULL;
        if (!find_function(translation, node) && !operator_find(arena, node->domain, node->op, opset, &why))
            list_unsupported(translation, node, name, opset, why);
        list_unknown_inside(translation, node, name, opsets, depth);
    }
}

void list_unknown_inside(struct translation *translation, const struct onnx_node *node, const char *name,
                         const onnx_opsets *opsets, int depth)
{
    const struct onnx_function *function = find_function(translation, node);
    if (function)
        list_unknown_in(translation, &function->body, name, function_opsets(translation, function),
                        depth + 1);
    for (int i = 0; i < node->attributes.count; i++) {
        const struct onnx_attribute *attribute = &node->attributes.items[i];
        for (int j = 0; attribute->kind == ATTRIBUTE_GRAPH && j < attribute->graphs.count; j++)
            list_unknown_in(translation, attribute->graphs.items[j], name, opsets, depth + 1);
    }
}

static void note_if_free(struct arena *arena, struct map *seen, onnx_names *names, const char *name)
{
    if (map_get_name(seen, name))
        return;
    map_put_name(arena, seen, name, name);
    LIST_PUSH(arena, names, name);
}

// The names that a graph reads but does not define.
static const onnx_names *free_names(struct translation *translation, const struct onnx_graph *graph)
{
    struct arena *arena = translation->module->arena;
    onnx_names *names = map_get(&translation->free_names, &graph, sizeof graph);
    if (names)
        return names;
    struct map seen = {0};
    for (int i = 0; i < graph->inputs.count; i++)
        map_put_name(arena, &seen, graph->inputs.items[i].name, graph);
    for (int i = 0; i < graph->initializers.count; i++)
        map_put_name(arena, &seen, graph->initializers.items[i].name, graph);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.items[i].outputs.count; j++)
            map_put_name(arena, &seen, graph->nodes.items[i].outputs.items[j], graph);

    names = NEW(arena, onnx_names);
    for (int i = 0; i < graph->nodes.count; i++) {
        onnx_names reads = node_reads(translation, &graph->nodes.items[i]);
        for (int j = 0; j < reads.count; j++)
            note_if_free(arena, &seen, names, reads.items[j]);
    }
    for (int i = 0; i < graph->outputs.count; i++)
        note_if_free(arena, &seen, names, graph->outputs.items[i].name);
    *map_slot(arena, &translation->free_names, &graph, sizeof graph) = names;
    return names;
}

onnx_names node_reads(struct translation *translation, const struct onnx_node *node)
{
    onnx_names reads = node->inputs;
    reads.capacity = reads.count; // so that a push moves them, and leaves the node's list alone
    for (int i = 0; i < node->attributes.count; i++) {
        const struct onnx_attribute *attribute = &node->attributes.items[i];
        for (int j = 0; attribute->kind == ATTRIBUTE_GRAPH && j < attribute->graphs.count; j++) {
            const onnx_names *names = free_names(translation, attribute->graphs.items[j]);
            for (int k = 0; k < names->count; k++)
                LIST_PUSH(translation->module->arena, &reads, names->items[k]);
        }
    }
    return reads;
}
