// The operators of ai.onnx.ml that prepare numeric features.
#include <math.h>

#include "compiler/onnx/ml.h"

struct value *attr_vector(struct lowering *op, const char *name, enum attribute_kind kind)
{
    struct value *list = attr_constant(op, name, kind, true);
    return length_of(list) ? list : NULL;
}

struct value *strings_or_ints(struct lowering *op, const char *strings, const char *ints)
{
    struct value *texts = attr_vector(op, strings, ATTRIBUTE_STRING);
    struct value *numbers = attr_vector(op, ints, ATTRIBUTE_INT);
    if (!texts == !numbers)
        invalid("expected items in just one of the attributes '%s' and '%s'", strings, ints);
    return texts ?: numbers;
}

struct value *int64_vector(struct builder *b, int64_t count, const int64_t *items)
{
    return ir_constant(b, INGOT_INT64, 1, &count, items);
}

static struct value *numbers_as(struct builder *b, struct value *x, ingot_type type)
{
    if (x->type == INGOT_STRING)
        invalid("expected numbers, but found strings");
    return ir_cast(b, x, type);
}

struct value *feature_rows(struct lowering *op, ingot_type type)
{
    struct value *x = input_of_rank(op, 0, 1, 2);
    return numbers_as(op->builder, ir_unsqueeze(op->builder, x, x->shape.rank == 1), type);
}

// One number for all the features of x, or one for each.
static struct value *by_feature(struct lowering *op, const struct value *x, const char *name,
                                enum attribute_kind kind)
{
    struct value *list = attr_vector(op, name, kind);
    if (!list)
        invalid("expected numbers in attribute '%s'", name);
    if (length_of(list) > 1)
        ir_require_equal(op->builder, list->shape.dims[0], x->shape.dims[x->shape.rank - 1],
                         "expected {} features, but found {}");
    return ir_cast(op->builder, list, x->type);
}

static void lower_scaler(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 1, MAX_RANK);
    x = numbers_as(b, x, x->type == INGOT_FLOAT64 ? INGOT_FLOAT64 : INGOT_FLOAT32);
    x = ir_sub(b, x, by_feature(op, x, "offset", ATTRIBUTE_FLOAT));
    set_output(op, 0, ir_cast(b, ir_mul(b, x, by_feature(op, x, "scale", ATTRIBUTE_FLOAT)), INGOT_FLOAT32));
}

static void lower_imputer(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = numbers_as(b, input_of_rank(op, 0, 1, MAX_RANK), input(op, 0)->type);
    struct value *imputed, *missing;
    if (type_is_float(x->type)) {
        double replaced = attr_float(op, "replaced_value_float", 0);
        imputed = by_feature(op, x, "imputed_value_floats", ATTRIBUTE_FLOAT);
        missing = isnan(replaced) ? is_nan(b, x) : ir_equal(b, x, number_like(b, x, replaced));
    } else {
        imputed = by_feature(op, x, "imputed_value_int64s", ATTRIBUTE_INT);
        missing = ir_equal(b, x, ir_integer(b, x->type, attr_int(op, "replaced_value_int64", 0)));
    }
    set_output(op, 0, ir_select(b, missing, imputed, x));
}

static void lower_normalizer(struct lowering *op)
{
    enum { MAX, L1, L2 };
    struct builder *b = op->builder;
    int kind = attr_choice(op, "norm", "MAX|L1|L2");
    struct value *x = numbers_as(b, input_of_rank(op, 0, 1, 2), INGOT_FLOAT32);
    struct value *terms = kind == L2 ? ir_mul(b, x, x) : x;
    terms = kind == L1 ? ir_unary(b, OP_ABS, x) : terms;
    if (kind == MAX) // it passes over missing values
        terms = ir_select(b, is_nan(b, x), number_like(b, x, -INFINITY), x);
    struct value *norm = ir_reduce(b, kind == MAX ? REDUCE_MAX : REDUCE_SUM, terms, one_axis(x, -1));
    set_output(op, 0, ir_div(b, x, one_if_zero(b, kind == L2 ? ir_unary(b, OP_SQRT, norm) : norm)));
}

static void lower_binarizer(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    x = numbers_as(b, x, x->type == INGOT_FLOAT32 ? INGOT_FLOAT32 : INGOT_FLOAT64);
    set_result(op, ir_less(b, number_like(b, x, attr_float(op, "threshold", 0)), x));
}

static void lower_array_feature_extractor(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 1, MAX_RANK);
    struct value *indices = as_natural(b, flattened(b, as_indices(b, input(op, 1), "its indices")));
    set_output(op, 0, ir_unsqueeze(b, ir_gather(b, x, indices, x->shape.rank - 1), x->shape.rank == 1));
}

// Each input is cut or padded to its width.
static void lower_feature_vectorizer(struct lowering *op)
{
    struct builder *b = op->builder;
    struct ints widths = attr_ints(op, "inputdimensions");
    if (widths.count != op->input_count || widths.count == 0)
        invalid("attribute 'inputdimensions' has %d items for %d inputs", widths.count, op->input_count);
    struct value **parts = NEW_ARRAY(op->arena, struct value *, widths.count);
    for (int i = 0; i < widths.count; i++) {
        if (widths.items[i] < 0 || widths.items[i] > INT32_MAX)
            invalid("item %d of attribute 'inputdimensions' is out of range", i);
        struct value *x = numbers_as(b, input_of_rank(op, i, 1, MAX_RANK), INGOT_FLOAT32);
        x = ir_unsqueeze(b, x, x->shape.rank == 1);
        x = ir_reshape(b, x, &(struct shape){2, {x->shape.dims[0], count_over(b, x, axes_from(x, 1))}});
        parts[i] = pad_to(b, x, 1, ir_dim(b, widths.items[i]));
    }
    set_output(op, 0, ir_concat(b, parts, widths.count, 1));
}

static const struct operator_row operators[] = {
    {ML, "ArrayFeatureExtractor", 1, NEWEST_ML, lower_array_feature_extractor, 0},
    {ML, "Binarizer", 1, NEWEST_ML, lower_binarizer, 0},
    {ML, "FeatureVectorizer", 1, NEWEST_ML, lower_feature_vectorizer, 0},
    {ML, "Imputer", 1, NEWEST_ML, lower_imputer, 0},
    {ML, "Normalizer", 1, NEWEST_ML, lower_normalizer, 0},
    {ML, "Scaler", 1, NEWEST_ML, lower_scaler, 0},
};
FAMILY(ml_features, operators);
