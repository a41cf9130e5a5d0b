// Operators on strings.
#include "compiler/onnx/text.h"

#include <string.h>

#include "compiler/onnx/pattern.h"
#include "kernels/builtin/text.h"

struct value *strings_only(struct value *x)
{
    if (x->type != INGOT_STRING)
        invalid("expected strings, but found %s", type_name(x->type));
    return x;
}

struct value *result_of(struct builder *b, struct builtin_spec spec, ingot_type type, struct shape shape)
{
    spec.output_count = 1;
    spec.output_types = &type;
    spec.output_shapes = &shape;
    return ir_builtin(b, &spec)[0];
}

static struct value *each(struct builder *b, struct builtin_spec spec, struct value *x, ingot_type type)
{
    spec.input_count = 1;
    spec.inputs = &x;
    return result_of(b, spec, type, x->shape);
}

static struct value *each_pair(struct builder *b, const struct builtin_kernel *kernel, struct value *x,
                               struct value *y, ingot_type type)
{
    struct shape shape = ir_broadcast_shapes(b, &strings_only(x)->shape, &strings_only(y)->shape);
    struct value *inputs[] = {ir_broadcast(b, x, &shape), ir_broadcast(b, y, &shape)};
    return result_of(b, (struct builtin_spec){.kernel = kernel, .input_count = 2, .inputs = inputs}, type,
                     shape);
}

struct value *attr_text_constant(struct lowering *op, const char *name, bool is_list)
{
    const struct onnx_attribute *attribute = attr_of_kind(op, name, ATTRIBUTE_STRING, is_list);
    if (!attribute)
        return NULL;
    return ir_constant(op->builder, INGOT_STRING, is_list, &(int64_t){attribute->strings.count},
                       attribute->strings.count ? (const void *)attribute->strings.items : "");
}

struct value *text_equal(struct builder *b, struct value *x, struct value *y)
{
    return each_pair(b, &text_equal_kernel, x, y, INGOT_BOOL);
}

struct value *number_to_text(struct builder *b, struct value *x)
{
    if (x->type != INGOT_FLOAT64 && x->type != INGOT_UINT64)
        x = ir_cast(b, x, type_is_float(x->type) ? INGOT_FLOAT32 : INGOT_INT64);
    return each(b, (struct builtin_spec){.kernel = &number_to_text_kernel}, x, INGOT_STRING);
}

struct value *text_to_number(struct builder *b, struct value *x, ingot_type type)
{
    if (type != INGOT_UINT64)
        type = type_is_integer(type) ? INGOT_INT64 : INGOT_FLOAT64;
    return each(b, (struct builtin_spec){.kernel = &text_to_number_kernel}, x, type);
}

static void lower_concat(struct lowering *op)
{
    set_output(op, 0, each_pair(op->builder, &text_concat_kernel, input(op, 0), input(op, 1), INGOT_STRING));
}

static void lower_match(struct lowering *op)
{
    struct pattern pattern = compile_pattern(op->arena, attr_string(op, "pattern", ""));
    const struct dim *count = ir_dim(op->builder, pattern.count);
    struct builtin_spec spec = {.kernel = &match_kernel,
                                .dim_count = 1,
                                .dims = &count,
                                .parameters = pattern.steps,
                                .parameter_bytes = (size_t)pattern.count * sizeof *pattern.steps};
    set_output(op, 0, each(op->builder, spec, strings_only(input(op, 0)), INGOT_BOOL));
}

static void lower_split(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = strings_only(input(op, 0));
    const char *delimiter = attr_string(op, "delimiter", "");
    struct builtin_spec spec = {.kernel = &text_count_parts_kernel,
                                .input_count = 2,
                                .inputs =
                                    (struct value *[]){x, ir_constant(b, INGOT_STRING, 0, NULL, &delimiter)},
                                .dim_count = 1,
                                .dims = (const struct dim *[]){ir_dim(b, attr_int(op, "maxsplit", -1))}};
    struct value *counts = result_of(b, spec, INGOT_INT64, x->shape);
    struct value *most = ir_reduce(b, REDUCE_MAX, counts, axes_between(0, x->shape.rank));
    struct shape shape = x->shape;
    shape_append(&shape, ir_bind(b, ir_max(b, most, ir_integer(b, INGOT_INT64, 0)), 0)[0]);
    spec.kernel = &text_split_kernel;
    set_output(op, 0, result_of(b, spec, INGOT_STRING, shape));
    set_output(op, 1, counts);
}

// ---- StringNormalizer ----

static struct value *with_case(struct lowering *op, struct value *x, bool upper)
{
    const char *locale = attr_string(op, "locale", "");
    if (strncmp(locale, "tr", 2) == 0 || strncmp(locale, "az", 2) == 0)
        unsupported(op, "the case rules of the locale '%s' are not implemented", locale);
    const struct dim *dim = ir_dim(op->builder, upper);
    struct builtin_spec spec = {.kernel = &text_case_kernel, .dim_count = 1, .dims = &dim};
    return each(op->builder, spec, x, INGOT_STRING);
}

// If no string is left, there is one empty one.
static struct value *without_stop_words(struct lowering *op, struct value *x, struct value *stop_words)
{
    struct builder *b = op->builder;
    const struct dim *one = ir_dim(b, 1);
    bool fold = !attr_int(op, "is_case_sensitive", 0);
    struct value *inputs[] = {x, fold ? with_case(op, x, false) : x,
                              fold ? with_case(op, stop_words, false) : stop_words};
    struct shape shapes[] = {x->shape, {0}};
    int axis = x->shape.rank - 1;
    shapes[0].dims[axis] = dim_max(x->shape.dims[axis], one);
    struct value *const *results =
        ir_builtin(b, &(struct builtin_spec){.kernel = &text_filter_kernel,
                                             .input_count = COUNT_OF(inputs),
                                             .inputs = inputs,
                                             .output_count = 2,
                                             .output_types = (ingot_type[]){INGOT_STRING, INGOT_INT64},
                                             .output_shapes = shapes});
    return ir_slice(b, results[0], axis, ir_dim(b, 0), dim_max(ir_bind(b, results[1], 0)[0], one), one);
}

static void lower_normalizer(struct lowering *op)
{
    enum { KEEP, LOWER, UPPER };
    struct value *x = strings_only(input_of_rank(op, 0, 1, 2));
    if (x->shape.rank == 2)
        ir_require_equal(op->builder, x->shape.dims[0], ir_dim(op->builder, 1),
                         "found {} rows of strings where {} is expected");
    struct value *stop_words = attr_text_constant(op, "stopwords", true);
    if (stop_words && shape_fixed_count(&stop_words->shape) > 0)
        x = without_stop_words(op, x, stop_words);
    int action = attr_choice(op, "case_change_action", "NONE|LOWER|UPPER");
    set_output(op, 0, action == KEEP ? x : with_case(op, x, action == UPPER));
}

static const struct operator_row operators[] = {
    {STANDARD, "RegexFullMatch", 20, NEWEST, lower_match, 0},
    {STANDARD, "StringConcat", 20, NEWEST, lower_concat, 0},
    {STANDARD, "StringNormalizer", 10, NEWEST, lower_normalizer, 0},
    {STANDARD, "StringSplit", 20, NEWEST, lower_split, 0},
};
FAMILY(text, operators);
