// A model's own functions, which are expanded where they are called.
#include "compiler/onnx/scope.h"

static const char *function_key(struct arena *arena, const char *domain, const char *name,
                                const char *overload)
{
    return arena_format(arena, "%s\n%s\n%s", domain, name, overload);
}

void index_functions(struct translation *translation)
{
    struct arena *arena = translation->module->arena;
    for (int i = 0; i < translation->model->functions.count; i++) {
        const struct onnx_function *function = &translation->model->functions.items[i];
        const char *key = function_key(arena, function->domain, function->name, function->overload);
        map_put_name(arena, &translation->functions, key, function);
    }
}

const struct onnx_function *find_function(struct translation *translation, const struct onnx_node *node)
{
    if (translation->functions.count == 0)
        return NULL;
    const char *key = function_key(translation->module->arena, node->domain, node->op, node->overload);
    return map_get_name(&translation->functions, key);
}

const onnx_opsets *function_opsets(const struct translation *translation,
                                   const struct onnx_function *function)
{
    return function->opsets.count ? &function->opsets : &translation->model->opsets;
}

void lower_call(struct lowering *op, const struct onnx_function *function)
{
    const struct onnx_graph *body = &function->body;
    if (op->input_count > body->inputs.count || op->output_count > body->outputs.count)
        invalid("the function has %d inputs and %d outputs, but the node has %d and %d", body->inputs.count,
                body->outputs.count, op->input_count, op->output_count);
    struct scope *scope = scope_open_function(op, function);
    for (int i = 0; i < body->inputs.count; i++)
        scope_bind(scope, body->inputs.items[i].name, optional_input(op, i));
    const char **names = NEW_ARRAY(op->arena, const char *, op->output_count);
    for (int i = 0; i < op->output_count; i++)
        names[i] = wants_output(op, i) ? body->outputs.items[i].name : "";
    struct value **results = scope_lower(scope, names, op->output_count);
    for (int i = 0; i < op->output_count; i++)
        set_output(op, i, results[i]);
}
