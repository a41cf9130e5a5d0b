// Lowers the graph that an operator holds.
#include <string.h>

#include "compiler/ir/control.h"
#include "compiler/onnx/container.h"
#include "compiler/onnx/scope.h"

struct value *capture_value(struct builder *outer, struct builder *inner, struct value *x, bool in_loop)
{
    const struct container *container = x->container;
    if (!container)
        return ir_capture(inner, x);
    bool picked = in_loop && container->kind == INGOT_KIND_SEQUENCE && container->form.rank >= 0;
    if (container->boxes || picked)
        return container_of_boxes(inner, container->kind, container->form,
                                  ir_capture(inner, as_tensor(outer, x)));
    struct value **items = NEW_ARRAY(inner->module->arena, struct value *, container->count);
    for (int i = 0; i < container->count; i++)
        items[i] = capture_value(outer, inner, container->items[i], in_loop);
    return container_of_items(inner, container->kind, container->form.type, container->count, items);
}

bool is_loop_body(const struct scope *scope)
{
    return scope->outer && scope->builder != scope->outer->builder &&
           strcmp(scope->opener->node->op, "If") != 0;
}

struct value **nested_lower(struct lowering *op, const struct onnx_graph *graph, struct builder *b,
                            struct value *const *inputs, const bool *wanted)
{
    struct scope *scope = scope_open(op, graph, b);
    for (int i = 0; inputs && i < graph->inputs.count; i++)
        scope_bind(scope, graph->inputs.items[i].name, inputs[i]);
    const char **names = NEW_ARRAY(op->arena, const char *, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++)
        names[i] = wanted[i] ? graph->outputs.items[i].name : "";
    struct value **values = scope_lower(scope, names, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++)
        if (wanted[i] && !values[i])
            invalid("output %d of graph '%s' has no value", i, graph->name);
    return values;
}

struct value *as_condition(struct builder *b, struct value *x)
{
    if (x->type != INGOT_BOOL)
        invalid("expected a bool for the condition, but found %s", type_name(x->type));
    ir_require_equal(b, shape_count(b->module, &x->shape), ir_dim(b, 1),
                     "the condition has {} elements where {} is expected");
    return ir_reshape(b, x, &(struct shape){0});
}
