// Adds a built-in kernel to the graph, or runs it at once on constants.
#include "compiler/onnx/builtin.h"

#include <string.h>

#include "compiler/ir/node.h"
#include "kernels/cancel.h"

// Of any one tensor. A larger one is cheaper to compute on every run than to hold twice while loading.
#define MOST_FOLDED_ELEMENTS ((int64_t)1 << 27)

// Kernels see halves as float32, which only a later pass arranges.
static bool can_hold(const struct value *x)
{
    int64_t count = shape_fixed_count(&x->shape);
    return x->type != INGOT_FLOAT16 && x->type != INGOT_BFLOAT16 && count >= 0 &&
           count <= MOST_FOLDED_ELEMENTS;
}

// Many elements may share one string, and the budget counts only elements.
static bool has_long_string(const struct value *constant)
{
    enum { LONG_BYTES = 256 };
    const char *const *strings = constant->type == INGOT_STRING ? value_data(constant) : NULL;
    for (int64_t i = strings ? shape_fixed_count(&constant->shape) : 0; i-- > 0;)
        if (strnlen(strings[i], LONG_BYTES) == LONG_BYTES)
            return true;
    return false;
}

static bool can_fold(struct builder *b, const struct node *node)
{
    enum { STEPS_AN_ELEMENT = 8 };
    enum folding folding = node->attributes.builtin.kernel->folding;
    bool can = folding == FOLD_ALWAYS || (folding == FOLD_IF_SMALL && target_runs_here(&b->module->target));
    int64_t elements = 0, bytes = 0;
    for (int i = 0; can && i < node->dim_count; i++)
        can = dim_is_constant(node->dims[i]);
    for (int i = 0; can && i < node->input_count; i++) {
        can = node->inputs[i]->foldable && can_hold(node->inputs[i]);
        elements += shape_fixed_count(&node->inputs[i]->shape);
    }
    for (int i = 0; can && i < node->output_count; i++) {
        can = can_hold(node->outputs[i]);
        elements += shape_fixed_count(&node->outputs[i]->shape);
        bytes += can ? (int64_t)value_bytes(node->outputs[i]) : 0;
    }
    for (int i = 0; can && i < node->input_count; i++)
        can = ir_fold(b, node->inputs[i]);
    can = can && budget_take_fold(&b->module->budget, bytes,
                                  elements * (folding == FOLD_ALWAYS ? STEPS_AN_ELEMENT : elements));
    for (int i = 0; can && i < node->input_count; i++)
        can = !has_long_string(ir_fold(b, node->inputs[i]));
    return can;
}

// Zeros if there is no data.
static ingot_tensor tensor_of(struct module *module, const struct value *x, const void *data)
{
    int64_t *sizes = NEW_ARRAY(module->arena, int64_t, x->shape.rank);
    for (int i = 0; i < x->shape.rank; i++)
        sizes[i] = dim_value(x->shape.dims[i]);
    data = data ?: memset(arena_alloc_data(module->arena, value_bytes(x)), 0, value_bytes(x));
    return (ingot_tensor){x->type, x->shape.rank, sizes, (void *)data};
}

// Makes the node's outputs constants. False if the kernel fails, so that the error comes only if it is ever
// run.
static bool fold(struct builder *b, struct node *node)
{
    ingot_tensor inputs[MOST_OPERANDS];
    ingot_tensor outputs[MOST_RESULTS];
    int64_t dims[MOST_DIMS];
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = tensor_of(b->module, node->inputs[i], value_data(ir_fold(b, node->inputs[i])));
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = tensor_of(b->module, node->outputs[i], NULL);
    for (int i = 0; i < node->dim_count; i++)
        dims[i] = dim_value(node->dims[i]);
    struct region scratch = {0};
    struct builtin_call call = {.target = &b->module->target,
                                .input_count = node->input_count,
                                .output_count = node->output_count,
                                .inputs = inputs,
                                .outputs = outputs,
                                .dims = dims,
                                .scratch = &scratch,
                                .parameters = node->attributes.builtin.parameters};
    struct error error = {0};
    bool done = node->attributes.builtin.kernel->run(&call, &error);
    region_release(NULL, &scratch);
    error_clear(&error);
    throw_if_cancelled();
    for (int i = 0; done && i < node->output_count; i++)
        node->outputs[i] =
            ir_constant(b, outputs[i].type, outputs[i].rank, outputs[i].shape, outputs[i].data);
    return done;
}

struct value *const *call_builtin(struct builder *b, const struct builtin_request *call)
{
    int input_count = call->variadic_count, output_count = 0, dim_count = 0;
    while (input_count < MOST_OPERANDS && call->inputs[input_count])
        input_count++;
    while (output_count < MOST_RESULTS && call->types[output_count])
        output_count++;
    while (dim_count < MOST_DIMS && call->dims[dim_count])
        dim_count++;
    struct node *node = node_create(b, OP_BUILTIN, input_count, call->variadic ?: call->inputs, dim_count,
                                    call->dims, output_count);
    node->attributes.builtin.kernel = call->kernel;
    node->attributes.builtin.parameters =
        arena_copy(b->module->arena, call->parameters, call->parameter_bytes);
    node->attributes.builtin.parameter_bytes = call->parameter_bytes;
    for (int i = 0; i < output_count; i++) {
        struct value *result = node->outputs[i];
        result->type = call->types[i];
        for (int axis = 0; axis < call->shapes[i].rank; axis++)
            shape_append(&result->shape,
                         require_size(b, call->shapes[i].dims[axis], "a result cannot have the size {}"));
        shape_fixed_count(&result->shape); // refuses one that is too large
    }
    if (!can_fold(b, node) || !fold(b, node))
        node_append(b, node);
    return node->outputs;
}

const struct dim *bind_count(struct builder *b, struct value *count, const struct dim *most)
{
    return dim_min(ir_bind(b, count, 0)[0], most);
}

struct value *of_strings(struct value *x)
{
    if (x->type != INGOT_STRING)
        invalid("expected strings, but found %s", type_name(x->type));
    return x;
}

struct value *of_floats(struct value *x, const char *what)
{
    if (!type_is_float(x->type) || type_bits(x->type) < 16)
        invalid("expected floats of 16 bits or more in %s, but found %s", what, type_name(x->type));
    return x;
}

struct value *as_float32(struct lowering *op, struct value *x, const char *what)
{
    if (x->type == INGOT_FLOAT64)
        unsupported(op, "it is not implemented for float64");
    return ir_cast(op->builder, of_floats(x, what), INGOT_FLOAT32);
}

struct value *as_indices(struct builder *b, struct value *x, const char *what)
{
    if (!type_is_integer(x->type))
        invalid("expected integers in %s, but found %s", what, type_name(x->type));
    return ir_cast(b, x, INGOT_INT64);
}

struct value *with_shape(struct builder *b, struct value *x, const struct shape *shape, const char *what)
{
    bool fits = x->shape.rank == shape->rank;
    for (int i = 0; fits && i < shape->rank; i++)
        fits = !dim_is(dim_equal(x->shape.dims[i], shape->dims[i]), 0);
    if (!fits)
        invalid("expected the shape %s for %s, but found %s", shape_text(b->module, shape), what,
                shape_text(b->module, &x->shape));
    for (int i = 0; i < shape->rank; i++)
        ir_require_equal(b, shape->dims[i], x->shape.dims[i], "expected an axis of size {}, but found {}");
    return x;
}
