// Operators on strings.
#include <string.h>

#include "compiler/onnx/builtin.h"
#include "compiler/onnx/pattern.h"
#include "kernels/builtin/text.h"

// A kernel that works element by element. `y` may be NULL.
static struct value *each(struct builder *b, const struct builtin_kernel *kernel, struct value *x,
                          struct value *y, ingot_type type)
{
    struct shape shape = y ? ir_broadcast_shapes(b, &x->shape, &y->shape) : x->shape;
    struct builtin_request call = {.kernel = kernel,
                                   {ir_broadcast(b, x, &shape), y ? ir_broadcast(b, y, &shape) : NULL},
                                   {type},
                                   {shape}};
    return call_builtin(b, &call)[0];
}

struct value *text_equal(struct builder *b, struct value *x, struct value *y)
{
    return each(b, &text_equal_kernel, of_strings(x), of_strings(y), INGOT_BOOL);
}

struct value *number_to_text(struct builder *b, struct value *x)
{
    if (x->type != INGOT_FLOAT64 && x->type != INGOT_UINT64)
        x = ir_cast(b, x, type_is_float(x->type) ? INGOT_FLOAT32 : INGOT_INT64);
    return each(b, &number_to_text_kernel, x, NULL, INGOT_STRING);
}

struct value *text_to_number(struct builder *b, struct value *x, ingot_type type)
{
    if (type != INGOT_UINT64)
        type = type_is_integer(type) ? INGOT_INT64 : INGOT_FLOAT64;
    return each(b, &text_to_number_kernel, x, NULL, type);
}

static void lower_concat(struct lowering *op)
{
    struct value *x = of_strings(input(op, 0));
    set_output(op, 0, each(op->builder, &text_concat_kernel, x, of_strings(input(op, 1)), INGOT_STRING));
}

static void lower_match(struct lowering *op)
{
    struct pattern pattern = compile_pattern(op->arena, attr_string(op, "pattern", ""));
    struct value *x = of_strings(input(op, 0));
    struct builtin_request call = {
        &match_kernel, {x}, {INGOT_BOOL}, {x->shape}, .dims = {ir_dim(op->builder, pattern.count)}};
    call.parameters = pattern.steps;
    call.parameter_bytes = (size_t)pattern.count * sizeof *pattern.steps;
    set_output(op, 0, call_builtin(op->builder, &call)[0]);
}

// Adds an axis to the call's result, as long as the greatest of the counts, and returns its strings.
static struct value *padded_parts(struct builder *b, struct builtin_request *call, struct value *counts)
{
    struct value *most = ir_reduce(b, REDUCE_MAX, counts, axes_between(0, counts->shape.rank));
    call->types[0] = INGOT_STRING;
    shape_append(&call->shapes[0], ir_bind(b, ir_max(b, most, ir_integer(b, INGOT_INT64, 0)), 0)[0]);
    return call_builtin(b, call)[0];
}

static void lower_tokenizer(struct lowering *op)
{
    struct builder *b = op->builder;
    if (attr_any(op, "separators") || attr_int(op, "mark", 0))
        unsupported(op, "attributes 'separators' and 'mark' are not implemented");
    attr_required(op, "tokenexp");
    const char *expression = attr_string(op, "tokenexp", ""), *padding = attr_string(op, "pad_value", "");
    // A lone dot takes every character, even a line's end.
    struct pattern pattern = compile_pattern(op->arena, strcmp(expression, ".") == 0 ? ".|\n" : expression);
    struct value *x = of_strings(input_of_rank(op, 0, 1, 2));
    struct builtin_request call = {&tokens_kernel,
                                   {x, ir_constant(b, INGOT_STRING, 0, NULL, &padding)},
                                   {INGOT_INT64},
                                   {x->shape},
                                   {ir_dim(b, pattern.count), ir_dim(b, attr_count(op, "mincharnum", 1))},
                                   .parameters = pattern.steps,
                                   .parameter_bytes = (size_t)pattern.count * sizeof *pattern.steps};
    set_output(op, 0, padded_parts(b, &call, call_builtin(b, &call)[0]));
}

static void lower_split(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = of_strings(input(op, 0));
    const char *delimiter = attr_string(op, "delimiter", "");
    struct builtin_request call = {.kernel = &text_count_parts_kernel, {x}, {INGOT_INT64}, {x->shape}};
    call.inputs[1] = ir_constant(b, INGOT_STRING, 0, NULL, &delimiter);
    call.dims[0] = ir_dim(b, attr_int(op, "maxsplit", -1));
    struct value *counts = call_builtin(b, &call)[0];
    call.kernel = &text_split_kernel;
    set_output(op, 0, padded_parts(b, &call, counts));
    set_output(op, 1, counts);
}

// ---- StringNormalizer ----

static struct value *with_case(struct lowering *op, struct value *x, bool upper)
{
    const char *locale = attr_string(op, "locale", "");
    if (strncmp(locale, "tr", 2) == 0 || strncmp(locale, "az", 2) == 0)
        unsupported(op, "the case rules of the locale '%s' are not implemented", locale);
    struct builtin_request call = {
        &text_case_kernel, {x}, {x->type}, {x->shape}, .dims = {ir_dim(op->builder, upper)}};
    return call_builtin(op->builder, &call)[0];
}

// If no string is left, there is one empty one.
static struct value *without_stop_words(struct lowering *op, struct value *x, struct value *stop_words)
{
    struct builder *b = op->builder;
    const struct dim *one = ir_dim(b, 1);
    bool fold = !attr_int(op, "is_case_sensitive", 0);
    struct builtin_request call = {
        .kernel = &text_filter_kernel, {x}, {INGOT_STRING, INGOT_INT64}, {x->shape}};
    call.inputs[1] = fold ? with_case(op, x, false) : x;
    call.inputs[2] = fold ? with_case(op, stop_words, false) : stop_words;
    int axis = x->shape.rank - 1;
    call.shapes[0].dims[axis] = dim_max(x->shape.dims[axis], one);
    struct value *const *results = call_builtin(b, &call);
    return first_along(b, results[0], axis, dim_max(ir_bind(b, results[1], 0)[0], one));
}

static void lower_normalizer(struct lowering *op)
{
    enum { KEEP, LOWER, UPPER };
    struct value *x = of_strings(input_of_rank(op, 0, 1, 2));
    if (x->shape.rank == 2)
        ir_require_equal(op->builder, x->shape.dims[0], ir_dim(op->builder, 1),
                         "found {} rows of strings where {} is expected");
    struct value *stop_words = attr_constant(op, "stopwords", ATTRIBUTE_STRING, true);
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
    {MICROSOFT, "Tokenizer", 1, 1, lower_tokenizer, 0},
};
FAMILY(text, operators);
