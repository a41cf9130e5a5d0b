// Adds a built-in kernel to the graph, or runs it at once on constants.
#include "compiler/onnx/builtin.h"

#include <string.h>

#include "kernels/cancel.h"

// Of any one tensor. A larger one is cheaper to compute on every run than to hold twice while loading.
#define MOST_FOLDED_ELEMENTS ((int64_t)1 << 27)

static int64_t resolved_count(struct shape shape)
{
    shape_resolve(&shape);
    return shape_fixed_count(&shape);
}

// Kernels see halves as float32, which only a later pass arranges.
static bool can_hold(ingot_type type, struct shape shape)
{
    int64_t count = resolved_count(shape);
    return type != INGOT_FLOAT16 && type != INGOT_BFLOAT16 && count >= 0 && count <= MOST_FOLDED_ELEMENTS;
}

static bool is_affordable(struct builder *b, const struct builtin_spec *spec)
{
    enum { STEPS_AN_ELEMENT = 8 };
    int64_t elements = 0, bytes = 0;
    for (int i = 0; i < spec->input_count; i++)
        elements += resolved_count(spec->inputs[i]->shape);
    for (int i = 0; i < spec->output_count; i++) {
        elements += resolved_count(spec->output_shapes[i]);
        bytes += resolved_count(spec->output_shapes[i]) * (int64_t)type_size(spec->output_types[i]);
    }
    int64_t steps = elements * (spec->kernel->folding == FOLD_ALWAYS ? STEPS_AN_ELEMENT : elements);
    return budget_take_fold(&b->module->budget, bytes, steps);
}

// Many elements may share one string, and the budget counts only elements.
static bool has_long_string(const struct value *constant)
{
    enum { LONG_BYTES = 256 };
    const char *const *strings = constant->type == INGOT_STRING ? value_data(constant) : NULL;
    for (int64_t i = constant->type == INGOT_STRING ? resolved_count(constant->shape) : 0; i-- > 0;)
        if (strnlen(strings[i], LONG_BYTES) == LONG_BYTES)
            return true;
    return false;
}

static bool can_fold(struct builder *b, const struct builtin_spec *spec)
{
    enum folding folding = spec->kernel->folding;
    bool can = folding == FOLD_ALWAYS || (folding == FOLD_IF_SMALL && target_runs_here(&b->module->target));
    for (int i = 0; i < spec->dim_count; i++)
        can = can && dim_is_constant(spec->dims[i]);
    for (int i = 0; i < spec->input_count; i++)
        can = can && spec->inputs[i]->foldable && can_hold(spec->inputs[i]->type, spec->inputs[i]->shape);
    for (int i = 0; i < spec->output_count; i++)
        can = can && can_hold(spec->output_types[i], spec->output_shapes[i]);
    for (int i = 0; i < spec->input_count; i++)
        can = can && ir_fold(b, spec->inputs[i]);
    can = can && is_affordable(b, spec);
    for (int i = 0; i < spec->input_count; i++)
        can = can && !has_long_string(ir_fold(b, spec->inputs[i]));
    return can;
}

// Zeros if there is no data.
static ingot_tensor tensor_of(struct module *module, ingot_type type, struct shape shape, const void *data)
{
    shape_resolve(&shape);
    int64_t *sizes = NEW_ARRAY(module->arena, int64_t, shape.rank);
    for (int i = 0; i < shape.rank; i++)
        sizes[i] = dim_value(shape.dims[i]);
    size_t bytes = (size_t)shape_fixed_count(&shape) * type_size(type);
    data = data ?: memset(arena_alloc_data(module->arena, bytes), 0, bytes);
    return (ingot_tensor){type, shape.rank, sizes, (void *)data};
}

// NULL if the kernel fails, so that the error comes only if the node is ever run.
static struct value *const *fold(struct builder *b, const struct builtin_spec *spec)
{
    struct module *module = b->module;
    ingot_tensor inputs[MOST_OPERANDS];
    ingot_tensor outputs[MOST_RESULTS];
    for (int i = 0; i < spec->input_count; i++) {
        const struct value *constant = ir_fold(b, spec->inputs[i]);
        inputs[i] = tensor_of(module, constant->type, constant->shape, value_data(constant));
    }
    for (int i = 0; i < spec->output_count; i++)
        outputs[i] = tensor_of(module, spec->output_types[i], spec->output_shapes[i], NULL);
    int64_t dims[MOST_DIMS];
    for (int i = 0; i < spec->dim_count; i++)
        dims[i] = dim_value(spec->dims[i]);
    struct region scratch = {0};
    struct builtin_call call = {.target = &module->target,
                                .input_count = spec->input_count,
                                .output_count = spec->output_count,
                                .inputs = inputs,
                                .outputs = outputs,
                                .dims = dims,
                                .scratch = &scratch,
                                .parameters = spec->parameters};
    struct error error = {0};
    bool done = spec->kernel->run(&call, &error);
    region_release(NULL, &scratch);
    if (!done) {
        error_clear(&error);
        throw_if_cancelled();
        return NULL;
    }
    struct value **results = NEW_ARRAY(module->arena, struct value *, spec->output_count);
    for (int i = 0; i < spec->output_count; i++)
        results[i] = ir_constant(b, outputs[i].type, outputs[i].rank, outputs[i].shape, outputs[i].data);
    return results;
}

struct value *const *call_builtin(struct builder *b, const struct builtin_request *call)
{
    struct builtin_spec spec = {.kernel = call->kernel,
                                .inputs = call->inputs,
                                .output_types = call->types,
                                .output_shapes = call->shapes,
                                .dims = call->dims,
                                .parameters = call->parameters,
                                .parameter_bytes = call->parameter_bytes};
    while (spec.input_count < MOST_OPERANDS && call->inputs[spec.input_count])
        spec.input_count++;
    while (spec.output_count < MOST_RESULTS && call->types[spec.output_count])
        spec.output_count++;
    while (spec.dim_count < MOST_DIMS && call->dims[spec.dim_count])
        spec.dim_count++;
    struct value *const *constants = can_fold(b, &spec) ? fold(b, &spec) : NULL;
    return constants ? constants : ir_builtin(b, &spec);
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
