// Adds a built-in kernel to the graph, or runs it at once on constants.
#include "compiler/onnx/builtin.h"

#include <string.h>

#include "kernels/builtin/recurrence.h"
#include "memory/cancel.h"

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

// The others' time may grow with the square of their elements.
static bool is_about_linear(const struct builtin_kernel *kernel)
{
    static const struct builtin_kernel *const kernels[] = {
        &bit_cast_kernel,        &cumulative_kernel,  &fourier_tables_kernel,
        &non_zero_kernel,        &pack_codes_kernel,  &pack_integer_recurrence_kernel,
        &pack_recurrence_kernel, &scatter_kernel,     &top_k_kernel,
        &unique_kernel,          &unpack_codes_kernel};
    for (int i = 0; i < COUNT_OF(kernels); i++)
        if (kernels[i] == kernel)
            return true;
    return false;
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
    int64_t steps = elements * (is_about_linear(spec->kernel) ? STEPS_AN_ELEMENT : elements);
    return budget_take_fold(&b->module->budget, bytes, steps);
}

// Many elements may share one string, and the budget counts only elements.
static bool has_long_string(const struct value *constant)
{
    enum { LONG_BYTES = 256 };
    const char *const *strings = constant->data;
    for (int64_t i = constant->type == INGOT_STRING ? resolved_count(constant->shape) : 0; i-- > 0;)
        if (strnlen(strings[i], LONG_BYTES) == LONG_BYTES)
            return true;
    return false;
}

static bool can_fold(struct builder *b, const struct builtin_spec *spec)
{
    bool can = !spec->dim_count || dim_is_constant(*spec->dims);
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
    if (!data) {
        data = memset(arena_alloc_data(module->arena, bytes), 0, bytes);
    } else if ((uintptr_t)data % type_size(type) != 0) {
        data = arena_copy(module->arena, data, bytes);
    }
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
        inputs[i] = tensor_of(module, constant->type, constant->shape, constant->data);
    }
    for (int i = 0; i < spec->output_count; i++)
        outputs[i] = tensor_of(module, spec->output_types[i], spec->output_shapes[i], NULL);
    int64_t dim = spec->dim_count ? dim_value(*spec->dims) : 0;
    struct builtin_call call = {.machine.target = &module->target,
                                .input_count = spec->input_count,
                                .output_count = spec->output_count,
                                .inputs = inputs,
                                .outputs = outputs,
                                .dims = &dim,
                                .parameters = spec->parameters,
                                .supervisor = present_supervisor()};
    if (spec->kernel->scratch_bytes)
        call.machine.scratch = arena_alloc_data(module->arena, spec->kernel->scratch_bytes(&call));
    struct error error = {0};
    if (!spec->kernel->run(&call, &error)) {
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
                                .dim_count = call->dim != NULL,
                                .inputs = call->inputs,
                                .output_types = call->types,
                                .output_shapes = call->shapes,
                                .dims = &call->dim,
                                .parameters = call->parameters,
                                .parameter_bytes = call->parameter_bytes};
    while (spec.input_count < MOST_OPERANDS && call->inputs[spec.input_count])
        spec.input_count++;
    while (spec.output_count < MOST_RESULTS && call->types[spec.output_count])
        spec.output_count++;
    // A kernel with scratch may call the target's tuned kernels.
    bool runs_here = !call->kernel->scratch_bytes || target_runs_here(&b->module->target);
    struct value *const *constants =
        !call->never_folds && runs_here && can_fold(b, &spec) ? fold(b, &spec) : NULL;
    return constants ? constants : ir_builtin(b, &spec);
}

const struct dim *bind_count(struct builder *b, struct value *count, const struct dim *most)
{
    return dim_min(ir_bind(b, count, 0)[0], most);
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
