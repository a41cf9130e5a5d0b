// Modules, graphs, origins and shapes.
#include "ir/graph.h"

#include <stdlib.h>

#include "runtime/elements.h"

struct module *module_create(struct arena *arena)
{
    struct module *module = NEW(arena, struct module);
    module->arena = arena;
    module->dims.arena = arena;
    module->target = target_host();
    return module;
}

struct graph *graph_create(struct module *module)
{
    struct graph *graph = NEW(module->arena, struct graph);
    graph->module = module;
    graph->learns = module->graph_count++ == 0;
    graph->nested = !graph->learns;
    return graph;
}

const struct origin *origin_create(struct module *module, struct source source)
{
    struct origin *origin = NEW(module->arena, struct origin);
    origin->source = module->sources.count;
    LIST_PUSH(module->arena, &module->sources, source);
    return origin;
}

void origin_note_heavy(const struct origin *leaf, const struct graph *graph, int first)
{
    for (int i = first; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        if (node->origin == leaf && op_info(node->op)->class == CLASS_HEAVY)
            ((struct origin *)leaf)->heavy = leaf;
    }
}

const struct origin *origin_union(struct module *module, const struct origin *a, const struct origin *b)
{
    if (!a || !b || a == b || a->right == b)
        return a ? a : b;
    struct origin *origin = NEW(module->arena, struct origin);
    *origin = (struct origin){.source = -1, .left = a, .right = b, .heavy = a->heavy ? a->heavy : b->heavy};
    return origin;
}

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int origin_sources(struct module *module, const struct origin *origin, int **sources)
{
    int visit = ++module->visits;
    LIST(int) found = {0};
    LIST(const struct origin *) pending = {0};
    LIST_PUSH(module->arena, &pending, origin);
    while (pending.count) {
        struct origin *next = (struct origin *)pending.items[--pending.count];
        if (!next || next->visit == visit)
            continue;
        next->visit = visit;
        if (next->source >= 0) {
            LIST_PUSH(module->arena, &found, next->source);
        } else {
            LIST_PUSH(module->arena, &pending, next->left);
            LIST_PUSH(module->arena, &pending, next->right);
        }
    }
    if (found.count)
        qsort(found.items, (size_t)found.count, sizeof(int), compare_ints);
    *sources = found.items;
    return found.count;
}

bool graph_uses_gpu(const struct graph *graph)
{
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->placement != ON_HOST)
            return true;
    return false;
}

void graph_visit(struct graph *graph, void (*visit)(struct graph *graph))
{
    visit(graph);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < node_graph_count(graph->nodes.items[i]); j++)
            graph_visit(graph->nodes.items[i]->attributes.control.graphs[j], visit);
}

void graph_count_uses(struct graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++)
        graph->inputs.items[i].value->use_count = 0;
    for (int i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i].value->use_count = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        node->position = i;
        for (int j = 0; j < node->input_count; j++)
            node->inputs[j]->use_count = 0;
        for (int j = 0; j < node->output_count; j++)
            node->outputs[j]->use_count = 0;
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        for (int j = 0; j < node->input_count; j++)
            node->inputs[j]->use_count++;
    }
    for (int i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i].value->use_count++;
}

void shape_resolve(struct shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        shape->dims[i] = dim_resolve(shape->dims[i]);
}

void graph_settle_dims(struct graph *graph)
{
    graph->learns = false;
    for (int i = 0; i < graph->inputs.count; i++)
        shape_resolve(&graph->inputs.items[i].value->shape);
    for (int i = 0; i < graph->outputs.count; i++)
        shape_resolve(&graph->outputs.items[i].shape);
    for (int i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        // A check must not be simplified by what it taught.
        for (int j = 0; j < node->dim_count && node->op != OP_CHECK; j++)
            node->dims[j] = dim_resolve(node->dims[j]);
        for (int j = 0; j < node->output_count; j++)
            shape_resolve(&node->outputs[j]->shape);
        for (int j = 0; j < node_graph_count(node); j++)
            graph_settle_dims(node->attributes.control.graphs[j]);
    }
}

void shape_append(struct shape *shape, const struct dim *dim)
{
    if (shape->rank == MAX_RANK)
        abandon(INGOT_LIMIT, "a tensor has more than %d axes", MAX_RANK);
    shape->dims[shape->rank++] = dim;
}

struct shape shape_of_sizes(struct module *module, int rank, const int64_t *sizes)
{
    struct shape shape = {0};
    for (int i = 0; i < rank; i++)
        shape_append(&shape, dim_constant(&module->dims, sizes[i]));
    return shape;
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    if (a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if (dim_resolve(a->dims[i]) != dim_resolve(b->dims[i]))
            return false;
    return true;
}

const struct dim *shape_count(struct module *module, const struct shape *shape)
{
    const struct dim *count = dim_constant(&module->dims, 1);
    for (int i = 0; i < shape->rank; i++)
        count = dim_mul(count, shape->dims[i]);
    return count;
}

int64_t shape_fixed_count(const struct shape *shape)
{
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < shape->rank; i++) {
        if (!dim_is_constant(shape->dims[i]))
            return -1;
        sizes[i] = dim_value(shape->dims[i]);
    }
    int64_t count;
    if (!count_elements(shape->rank, sizes, &count)) {
        char text[SHAPE_TEXT_BYTES];
        abandon(INGOT_BAD_MODEL, "the shape %s has a negative size or too many elements",
                format_sizes(text, shape->rank, sizes));
    }
    return count;
}

const char *shape_text(struct module *module, const struct shape *shape)
{
    struct text text = {.arena = module->arena};
    text_add(&text, "[");
    for (int i = 0; i < shape->rank; i++) {
        text_add(&text, "%s", i ? ", " : "");
        dim_print(&text, shape->dims[i]);
    }
    text_add(&text, "]");
    return text_string(&text);
}

bool value_as_number(const struct value *value, double *number)
{
    const double exact_limit = 0x1p53;
    while (value_made_by(value, OP_BROADCAST))
        value = value->producer->inputs[0];
    if (!value_is_constant(value) || value->type == INGOT_STRING || shape_fixed_count(&value->shape) != 1)
        return false;
    *number = element_as_double(value->type, value->data, 0);
    return type_is_float(value->type) || (*number > -exact_limit && *number < exact_limit);
}
