// Modules, graphs, shapes and values.
#include "compiler/ir/graph.h"

#include "kernels/cancel.h"
#include "kernels/fused/elements.h"

struct module *module_create(struct arena *arena)
{
    struct module *module = NEW(arena, struct module);
    module->arena = child_arena(arena);
    budget_watch(&module->budget, module->arena);
    module->pass_arena = child_arena(arena);
    module->scratch = child_arena(arena);
    module->staging.arena = child_arena(arena);
    module->dims = (struct dim_pool){.arena = module->arena, .scratch = module->scratch};
    module->target = target_host();
    return module;
}

void module_clear_scratch(struct module *module)
{
    dim_forget_variables(&module->dims);
    arena_clear(module->scratch);
    module->staging.used = 0;
    module->staging.generation++;
    throw_if_cancelled();
}

struct graph *graph_create(struct module *module)
{
    struct graph *graph = NEW(module->arena, struct graph);
    graph->module = module;
    graph->learns = module->graph_count++ == 0;
    graph->nested = !graph->learns;
    return graph;
}

bool graph_uses_gpu(const struct graph *graph)
{
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->placement != ON_HOST)
            return true;
    return false;
}

// Each value that the graph makes or reads, once or more.
static void each_value(struct graph *graph, void (*visit)(struct value *value, void *state), void *state)
{
    for (int i = 0; i < graph->inputs.count; i++)
        visit(graph->inputs.items[i].value, state);
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        for (int j = 0; j < node->input_count; j++)
            visit(node->inputs[j], state);
        for (int j = 0; j < node->output_count; j++)
            visit(node->outputs[j], state);
    }
    for (int i = 0; i < graph->outputs.count; i++)
        visit(graph->outputs.items[i].value, state);
}

static void forget_uses(struct value *value, void *unused)
{
    (void)unused;
    value->use_count = 0;
}

void graph_count_uses(struct graph *graph)
{
    each_value(graph, forget_uses, NULL);
    for (int i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        node->position = i;
        for (int j = 0; j < node->input_count; j++)
            node->inputs[j]->use_count++;
    }
    for (int i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i].value->use_count++;
}

static void forget_number(struct value *value, void *unused)
{
    (void)unused;
    value->number = -1;
}

static void give_number(struct value *value, void *count)
{
    if (value->number < 0)
        value->number = (*(int *)count)++;
}

int graph_number_values(struct graph *graph)
{
    int count = 0;
    each_value(graph, forget_number, NULL);
    each_value(graph, give_number, &count);
    return count;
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
        throw_error(INGOT_LIMIT, "a tensor has more than %d axes", MAX_RANK);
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
    int64_t sizes[MAX_RANK] = {0};
    bool fixed = true;
    for (int i = 0; i < shape->rank; i++) {
        fixed &= dim_is_constant(shape->dims[i]);
        sizes[i] = dim_is_constant(shape->dims[i]) ? dim_value(shape->dims[i]) : 1;
    }
    int64_t count;
    if (!count_elements(shape->rank, sizes, &count)) {
        char text[SHAPE_TEXT_BYTES];
        throw_error(INGOT_BAD_MODEL, "the shape %s%s has a negative size or too many elements",
                    format_sizes(text, shape->rank, sizes), fixed ? "" : ", with 1 for each symbol,");
    }
    return fixed ? count : -1;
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

const char *value_name(struct arena *arena, const struct value *value)
{
    return value->name ? value->name : arena_format(arena, "%%%d", value->id);
}

const struct dim *value_bytes_as_dim(struct module *module, const struct value *value)
{
    return dim_times(shape_count(module, &value->shape), (int64_t)type_size(value->type));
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

bool value_is_number(const struct value *value, double wanted)
{
    double number;
    return value_as_number(value, &number) && number == wanted;
}
