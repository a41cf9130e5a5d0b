// Building ifs and loops.
#include <string.h>

#include "compiler/ir/control.h"
#include "compiler/ir/node.h"

typedef LIST(const struct dim *) dim_list;

struct builder *ir_nested(struct builder *outer)
{
    struct builder inner = {outer->module, graph_create(outer->module), outer->origin};
    return arena_copy(outer->module->arena, &inner, sizeof inner);
}

// Weights stay constants, so that they can be packed, and known integers stay known.
static struct value *bring_in(struct builder *inner, struct value *outer)
{
    struct value *constant = value_made_by(outer, OP_BROADCAST) ? NULL : ir_fold(inner, outer);
    if (constant)
        return constant;
    if (value_made_by(outer, OP_DIMS))
        return ir_dims(inner, outer->type, &outer->shape, ir_contents(inner, outer));
    LIST_PUSH(inner->module->arena, &inner->graph->captures, outer);
    return append_input(inner->graph, outer->name, outer->type, &outer->shape);
}

struct value *ir_capture(struct builder *inner, struct value *outer)
{
    struct value *value = map_get_id(&inner->graph->captured, outer->id);
    if (!value) {
        value = bring_in(inner, outer);
        map_put_id(inner->module->arena, &inner->graph->captured, outer->id, value);
    }
    return value;
}

static const struct dim *new_size(struct builder *b, dim_list *symbols)
{
    struct dim_pool *pool = &b->module->dims;
    const char *name = arena_format(pool->arena, "n%d", pool->symbol_count);
    LIST_PUSH(pool->arena, symbols, dim_symbol(pool, name, 0, MAX_ELEMENTS, true));
    return symbols->items[symbols->count - 1];
}

static void require_scalar(const struct value *value, ingot_type type)
{
    if (value->type != type || value->shape.rank != 0)
        throw_error(INGOT_BAD_MODEL, "expected one %s for a condition or a trip count, got %s of rank %d",
                    type_name(type), type_name(value->type), value->shape.rank);
}

// What a control node is made from.
struct draft {
    LIST(struct value *) inputs; // but for the captures
    dim_list symbols;
    int output_count;
    struct shape *shapes;
    struct control_attributes attributes;
};

static struct value *const *add_control(struct builder *b, enum op op, struct draft *draft)
{
    struct graph *const *graphs = draft->attributes.graphs;
    for (int i = 0; i < draft->attributes.graph_count; i++)
        for (int j = 0; j < graphs[i]->captures.count; j++)
            LIST_PUSH(b->module->arena, &draft->inputs, graphs[i]->captures.items[j]);
    struct node *node = node_create(b, op, draft->inputs.count, draft->inputs.items, draft->symbols.count,
                                    draft->symbols.items, draft->output_count);
    node->attributes.control = draft->attributes;
    for (int i = 0; i < draft->output_count; i++) {
        node->outputs[i]->type = graphs[0]->outputs.items[i].value->type;
        node->outputs[i]->shape = draft->shapes[i];
        shape_fixed_count(&draft->shapes[i]);
    }
    node_append(b, node);
    return node->outputs;
}

// A value that a node would only hand on is forwarded: its readers take it from before the node, with no
// copy. This closes up a list that has an item for each result, and returns how many are left.
static int drop_forwarded(void *items, size_t size, struct value *const *forwarded, int count)
{
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!forwarded[i])
            memmove((char *)items + (size_t)kept++ * size, (char *)items + (size_t)i * size, size);
    return kept;
}

// Fills the gaps among the forwarded values with the node's results.
static struct value *const *with_results(struct value **forwarded, int count, struct value *const *results)
{
    for (int i = 0; i < count; i++)
        forwarded[i] = forwarded[i] ? forwarded[i] : *results++;
    return forwarded;
}

// ---- If ----

// For each output, the outer value that both branches only hand on, or NULL.
static struct value **forwarded_by_branches(struct module *module, struct graph *const branches[2])
{
    struct map outer_values = {0};
    for (int i = 0; i < branches[0]->captures.count; i++)
        map_put_id(module->arena, &outer_values, branches[0]->inputs.items[i].value->id,
                   branches[0]->captures.items[i]);
    struct value **forwarded = NEW_ARRAY(module->arena, struct value *, branches[0]->outputs.count);
    for (int i = 0; i < branches[0]->outputs.count; i++) {
        struct value *outer = map_get_id(&outer_values, branches[0]->outputs.items[i].value->id);
        if (outer && map_get_id(&branches[1]->captured, outer->id) == branches[1]->outputs.items[i].value)
            forwarded[i] = outer;
    }
    return forwarded;
}

struct value *const *ir_if(struct builder *b, struct value *condition, struct graph *const branches[2])
{
    require_scalar(condition, INGOT_BOOL);
    int count = branches[0]->outputs.count;
    struct value **forwarded = forwarded_by_branches(b->module, branches);
    for (int i = 0; i < 2; i++)
        branches[i]->outputs.count =
            drop_forwarded(branches[i]->outputs.items, sizeof(struct graph_port), forwarded, count);
    struct draft draft = {.output_count = branches[0]->outputs.count,
                          .shapes = NEW_ARRAY(b->module->arena, struct shape, branches[0]->outputs.count),
                          .attributes = {.graph_count = 2, .graphs = {branches[0], branches[1]}}};
    LIST_PUSH(b->module->arena, &draft.inputs, condition);
    for (int i = 0; i < draft.output_count; i++) {
        const struct value *first = branches[0]->outputs.items[i].value;
        const struct value *second = branches[1]->outputs.items[i].value;
        if (first->type != second->type || first->shape.rank != second->shape.rank)
            throw_error(INGOT_BAD_MODEL, "one branch gives %s %s where the other gives %s %s",
                        type_name(first->type), shape_text(b->module, &first->shape), type_name(second->type),
                        shape_text(b->module, &second->shape));
        for (int axis = 0; axis < first->shape.rank; axis++) {
            const struct dim *size = dim_resolve(first->shape.dims[axis]);
            bool same = size == dim_resolve(second->shape.dims[axis]);
            shape_append(&draft.shapes[i], same ? size : new_size(b, &draft.symbols));
        }
    }
    return with_results(forwarded, count, add_control(b, OP_IF, &draft));
}

// ---- Loop ----

static void note_symbol(void *newest, const struct atom *symbol)
{
    *(int *)newest = (int)max_int(*(int *)newest, symbol->symbol);
}

static bool has_symbol_from(const struct dim *dim, int first)
{
    int newest = -1;
    dim_each_leaf(dim, ATOM_SYMBOL, note_symbol, &newest);
    return newest >= first;
}

static struct iteration build_body(struct builder *b, const struct loop_spec *spec,
                                   const struct shape *shapes)
{
    struct arena *arena = b->module->arena;
    struct value **carried = NEW_ARRAY(arena, struct value *, spec->carried_count);
    struct iteration iteration = {
        .builder = ir_nested(b),
        .carried = carried,
        .results = NEW_ARRAY(arena, struct value *, spec->carried_count + spec->scan_count)};
    iteration.number = append_input(iteration.builder->graph, "iteration", INGOT_INT64, &(struct shape){0});
    for (int i = 0; i < spec->carried_count; i++)
        carried[i] = append_input(iteration.builder->graph, spec->initial[i]->name, spec->initial[i]->type,
                                  &shapes[i]);
    spec->body(&iteration, spec->argument);
    return iteration;
}

// Gives a symbol to each carried size that the body changes. False if all that change have one.
static bool loosen_shapes(struct builder *b, const struct loop_spec *spec, struct value *const *results,
                          struct draft *draft)
{
    int before = draft->symbols.count;
    for (int i = 0; i < spec->carried_count; i++) {
        const struct value *initial = spec->initial[i];
        if (results[i]->type != initial->type)
            throw_error(INGOT_BAD_MODEL, "a carried value starts as %s, but the body gives %s",
                        type_name(initial->type), type_name(results[i]->type));
        if (results[i]->shape.rank != initial->shape.rank)
            throw_error(INGOT_UNSUPPORTED, "a carried value changes its rank, from %d to %d",
                        initial->shape.rank, results[i]->shape.rank);
        for (int axis = 0; axis < initial->shape.rank; axis++) {
            const struct dim *size = dim_resolve(draft->shapes[i].dims[axis]);
            if (size == dim_resolve(initial->shape.dims[axis]) &&
                size != dim_resolve(results[i]->shape.dims[axis]))
                draft->shapes[i].dims[axis] = new_size(b, &draft->symbols);
        }
    }
    return draft->symbols.count > before;
}

// Turns each carried value that the body leaves alone into a capture. Returns those, with NULL for other
// results.
static struct value **forward_unchanged(const struct loop_spec *spec, const struct iteration *body,
                                        struct draft *draft)
{
    struct graph *graph = body->builder->graph;
    struct arena *arena = graph->module->arena;
    int count = draft->output_count;
    // The NULLs at its end stand for the body's captures too.
    struct value **forwarded =
        NEW_ARRAY(arena, struct value *, count + graph->inputs.count + spec->carried_count);
    for (int i = 0; i < spec->carried_count; i++) {
        if (body->results[i] != body->carried[i] || !shape_equal(&draft->shapes[i], &spec->initial[i]->shape))
            continue;
        forwarded[i] = spec->initial[i];
        LIST_PUSH(arena, &graph->captures, spec->initial[i]);
        LIST_PUSH(arena, &graph->inputs, graph->inputs.items[1 + i]);
    }
    graph->inputs.count = 1 + drop_forwarded(graph->inputs.items + 1, sizeof(struct graph_port), forwarded,
                                             graph->inputs.count - 1);
    draft->inputs.count =
        1 + drop_forwarded(draft->inputs.items + 1, sizeof(struct value *), forwarded, spec->carried_count);
    drop_forwarded(body->results, sizeof(struct value *), forwarded, count);
    draft->output_count = drop_forwarded(draft->shapes, sizeof(struct shape), forwarded, count);
    return forwarded;
}

struct value *const *ir_loop(struct builder *b, const struct loop_spec *spec)
{
    require_scalar(spec->trip_count, INGOT_INT64);
    struct arena *arena = b->module->arena;
    int first_symbol = b->module->dims.symbol_count;
    struct draft draft = {.output_count = spec->carried_count + spec->scan_count};
    draft.shapes = NEW_ARRAY(arena, struct shape, draft.output_count);
    LIST_PUSH(arena, &draft.inputs, spec->trip_count);
    for (int i = 0; i < spec->carried_count; i++) {
        LIST_PUSH(arena, &draft.inputs, spec->initial[i]);
        draft.shapes[i] = spec->initial[i]->shape;
    }
    struct iteration body = build_body(b, spec, draft.shapes);
    while (loosen_shapes(b, spec, body.results, &draft) || body.again)
        body = build_body(b, spec, draft.shapes);
    struct value **forwarded = forward_unchanged(spec, &body, &draft);
    int carried_count = draft.output_count - spec->scan_count;

    bool may_stop = body.proceed && !value_is_number(body.proceed, 1);
    const struct dim *const *trips = may_stop ? NULL : ir_contents(b, spec->trip_count);
    const struct dim *iterations = trips ? dim_max(trips[0], ir_dim(b, 0)) : NULL;
    for (int i = 0; i < draft.output_count; i++) {
        struct value *result = body.results[i];
        ir_output(body.builder, result->name ? result->name : arena_format(arena, "result %d", i), result);
        if (i < carried_count)
            continue;
        iterations = iterations ? iterations : new_size(b, &draft.symbols);
        shape_append(&draft.shapes[i], iterations);
        for (int axis = 0; axis < result->shape.rank; axis++) {
            const struct dim *size = dim_resolve(result->shape.dims[axis]);
            shape_append(&draft.shapes[i],
                         has_symbol_from(size, first_symbol) ? new_size(b, &draft.symbols) : size);
        }
    }
    if (may_stop) {
        require_scalar(body.proceed, INGOT_BOOL);
        ir_output(body.builder, "proceed", body.proceed);
    }
    draft.attributes = (struct control_attributes){1, carried_count, {body.builder->graph}};
    return with_results(forwarded, spec->carried_count + spec->scan_count, add_control(b, OP_LOOP, &draft));
}
