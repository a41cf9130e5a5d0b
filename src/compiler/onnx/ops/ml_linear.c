// Linear models and support vector machines, and the scores and labels that all of ai.onnx.ml's models give.
#include <inttypes.h>
#include <math.h>

#include "compiler/onnx/ml.h"

// ---- Scores and labels ----

enum transform transform_of(struct lowering *op)
{
    return attr_choice(op, "post_transform", "NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT");
}

// By Winitzki's approximation of the inverse of erf, which ONNX's reference and ONNX Runtime both use.
static struct value *probit(struct builder *b, struct value *p)
{
    const double a = 0.147, pi = 3.14159;
    struct value *x = plus(b, times(b, p, 2), -1), *one = number_like(b, x, 1);
    struct value *logarithm = ir_unary(b, OP_LOG, ir_mul(b, ir_sub(b, one, x), ir_add(b, one, x)));
    struct value *v = plus(b, times(b, logarithm, 0.5), 2 / (pi * a));
    struct value *root = ir_unary(b, OP_SQRT, ir_sub(b, ir_mul(b, v, v), times(b, logarithm, 1 / a)));
    struct value *size = times(b, ir_unary(b, OP_SQRT, ir_sub(b, root, v)), M_SQRT2);
    return ir_select(b, ir_less(b, x, number_like(b, x, 0)), ir_unary(b, OP_NEG, size), size);
}

// A score of about 0 takes no share.
static struct value *softmax_but_zeros(struct builder *b, struct value *x)
{
    struct value *counts = ir_less(b, number_like(b, x, 1e-7), ir_unary(b, OP_ABS, x));
    struct value *e =
        zero_unless(b, counts, ir_unary(b, OP_EXP, ir_sub(b, x, ir_reduce(b, REDUCE_MAX, x, 2))));
    return ir_div(b, e, ir_reduce(b, REDUCE_SUM, e, 2));
}

struct value *transformed(struct builder *b, struct value *scores, enum transform transform)
{
    if (transform == TRANSFORM_PROBIT)
        return probit(b, scores);
    if (transform == TRANSFORM_NONE || dim_is(scores->shape.dims[1], 1))
        return scores;
    if (transform == TRANSFORM_LOGISTIC)
        return ir_unary(b, OP_SIGMOID, scores);
    return transform == TRANSFORM_SOFTMAX ? softmax(b, scores, 2) : softmax_but_zeros(b, scores);
}

struct value *two_class_scores(struct builder *b, struct value *score, bool is_share,
                               enum transform transform)
{
    bool is_logistic = transform == TRANSFORM_LOGISTIC;
    struct value *parts[] = {ir_sub(b, number_like(b, score, is_share && !is_logistic), score), score};
    struct value *both = ir_concat(b, parts, COUNT_OF(parts), 1);
    return is_logistic || transform == TRANSFORM_PROBIT ? transformed(b, both, transform) : both;
}

struct value *greatest_column(struct builder *b, struct value *scores)
{
    const struct dim *columns = scores->shape.dims[1];
    struct value *is_less = ir_less(b, scores, ir_reduce(b, REDUCE_MAX, scores, 2));
    return reduce_away(b, REDUCE_MIN, ir_select(b, is_less, ir_dim_scalar(b, columns), ir_iota(b, columns)),
                       2);
}

struct value *second_if_above(struct builder *b, struct value *score, double threshold)
{
    return ir_squeeze(b, ir_cast(b, ir_less(b, number_like(b, score, threshold), score), INGOT_INT64), 2);
}

// ---- Linear models ----

// The attribute's numbers as a matrix.
static struct value *attr_rows(struct lowering *op, const char *name, int64_t rows)
{
    struct builder *b = op->builder;
    struct value *list = attr_vector(op, name, ATTRIBUTE_FLOAT);
    if (!list || rows < 1 || length_of(list) % rows != 0)
        invalid("expected %" PRId64 " rows of numbers in attribute '%s', but found %" PRId64 " numbers", rows,
                name, length_of(list));
    return split_axis(b, list, 0, ir_dim(b, rows), ir_dim(b, length_of(list) / rows));
}

static struct value *attr_numbers(struct lowering *op, const char *name, int64_t count)
{
    struct value *list = attr_vector(op, name, ATTRIBUTE_FLOAT);
    if (length_of(list) != count)
        invalid("expected %" PRId64 " numbers in attribute '%s', but found %" PRId64, count, name,
                length_of(list));
    return list;
}

// The input, which has as many features as each of the vectors.
static struct value *rows_like(struct lowering *op, const struct value *vectors)
{
    struct value *x = feature_rows(op, INGOT_FLOAT32);
    ir_require_equal(op->builder, vectors->shape.dims[1], x->shape.dims[1],
                     "expected {} features, but found {}");
    return x;
}

static struct value *dot_products(struct lowering *op, struct value *vectors)
{
    return ir_matmul(op->builder, rows_like(op, vectors), swap_axes(op->builder, vectors, 0, 1));
}

// ONNX Runtime takes as many coefficients as the input needs, and its own sample model has more. That is
// followed where the model fixes the number of features. Elsewhere a narrow input is the caller's mistake.
static struct value *used_coefficients(struct lowering *op, int64_t count)
{
    struct builder *b = op->builder;
    struct value *rows = attr_rows(op, "coefficients", count);
    const struct dim *features = feature_rows(op, INGOT_FLOAT32)->shape.dims[1];
    if (!dim_is_constant(features) || dim_value(features) >= dim_value(rows->shape.dims[1]))
        return rows;
    struct value *used = first_along(b, flattened(b, rows), 0, ir_dim(b, count * dim_value(features)));
    return split_axis(b, used, 0, ir_dim(b, count), features);
}

static struct value *linear_scores(struct lowering *op, int64_t count)
{
    struct value *y = dot_products(op, used_coefficients(op, count));
    return attr_vector(op, "intercepts", ATTRIBUTE_FLOAT)
               ? ir_add(op->builder, y, attr_numbers(op, "intercepts", count))
               : y;
}

static void lower_linear_regressor(struct lowering *op)
{
    set_output(op, 0,
               transformed(op->builder, linear_scores(op, attr_count(op, "targets", 1)), transform_of(op)));
}

static void lower_linear_classifier(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *labels = strings_or_ints(op, "classlabels_strings", "classlabels_ints");
    bool is_one_score =
        length_of(labels) == 2 && length_of(attr_vector(op, "intercepts", ATTRIBUTE_FLOAT)) == 1;
    struct value *y = linear_scores(op, is_one_score ? 1 : length_of(labels));
    set_output(op, 0,
               ir_gather(b, labels, is_one_score ? second_if_above(b, y, 0) : greatest_column(b, y), 0));
    set_output(op, 1,
               is_one_score ? two_class_scores(b, y, true, transform_of(op))
                            : transformed(b, y, transform_of(op)));
}

// ---- Support vector machines ----

// [rows, support vectors]
static struct value *kernel_values(struct lowering *op, int64_t count)
{
    enum { LINEAR, POLYNOMIAL, RADIAL, SIGMOID };
    enum { GAMMA, OFFSET, DEGREE, PARAMETER_COUNT };
    struct builder *b = op->builder;
    struct value *vectors = attr_rows(op, "support_vectors", count);
    int kernel = attr_choice(op, "kernel_type", "LINEAR|POLY|RBF|SIGMOID");
    if (kernel == LINEAR)
        return dot_products(op, vectors);
    const float *parameters = value_data(attr_numbers(op, "kernel_params", PARAMETER_COUNT));
    if (kernel == RADIAL) { // not by a product, whose terms cancel when features are far from 0
        struct value *gaps = ir_sub(b, ir_unsqueeze(b, rows_like(op, vectors), 2), vectors);
        struct value *squares = reduce_away(b, REDUCE_SUM, ir_mul(b, gaps, gaps), 4);
        return ir_unary(b, OP_EXP, times(b, squares, -parameters[GAMMA]));
    }
    struct value *y = plus(b, times(b, dot_products(op, vectors), parameters[GAMMA]), parameters[OFFSET]);
    return kernel == SIGMOID ? ir_unary(b, OP_TANH, y)
                             : ir_binary(b, OP_POW, y, number_like(b, y, parameters[DEGREE]));
}

// With no support vectors, the coefficients are the weights of a linear model.
static struct value *linear_svm_scores(struct lowering *op, int64_t count)
{
    struct builder *b = op->builder;
    return ir_add(b, dot_products(op, attr_rows(op, "coefficients", count)),
                  first_along(b, attr_rows(op, "rho", 1), 1, ir_dim(b, 1)));
}

// ONNX Runtime ignores its transform.
static void lower_svm_regressor(struct lowering *op)
{
    struct builder *b = op->builder;
    int64_t count = attr_between(op, "n_supports", 0, 0, INT32_MAX);
    struct value *y = count ? ir_matmul(b, kernel_values(op, count),
                                        ir_unsqueeze(b, attr_numbers(op, "coefficients", count), 2))
                            : NULL;
    y = y ? ir_add(b, y, attr_numbers(op, "rho", 1)) : linear_svm_scores(op, 1);
    if (attr_int(op, "one_class", 0))
        y = ir_select(b, ir_less(b, number_like(b, y, 0), y), number_like(b, y, 1), number_like(b, y, -1));
    set_output(op, 0, y);
}

// [rows, pairs]: for each class and each later one, a margin that is positive if the first wins. A support
// vector has a coefficient for each class but its own.
static struct value *pair_margins(struct lowering *op, struct ints sizes, int64_t vector_count)
{
    struct builder *b = op->builder;
    int64_t classes = sizes.count, others = classes - 1, pairs = classes * others / 2;
    struct value *offsets = attr_numbers(op, "rho", pairs), *kernels = kernel_values(op, vector_count);
    struct value *coefficients = split_axis(b, attr_numbers(op, "coefficients", others * vector_count), 0,
                                            ir_dim(b, others), ir_dim(b, vector_count));
    struct value **shares = NEW_ARRAY(op->arena, struct value *, classes);
    int64_t *firsts = NEW_ARRAY(op->arena, int64_t, pairs), *seconds = NEW_ARRAY(op->arena, int64_t, pairs);
    for (int64_t i = 0, start = 0, pair = 0; i < classes; start += sizes.items[i++]) {
        const struct dim *from = ir_dim(b, start), *size = ir_dim(b, sizes.items[i]);
        shares[i] = ir_matmul(b, slice_from(b, kernels, 1, from, size),
                              swap_axes(b, slice_from(b, coefficients, 1, from, size), 0, 1));
        for (int64_t j = i + 1; j < classes; j++, pair++) {
            firsts[pair] = i * others + j - 1;
            seconds[pair] = j * others + i;
        }
    }
    struct value *all = ir_concat(b, shares, sizes.count, 1);
    struct value *sums = ir_add(b, ir_gather(b, all, int64_vector(b, pairs, firsts), 1),
                                ir_gather(b, all, int64_vector(b, pairs, seconds), 1));
    return ir_add(b, sums, offsets);
}

// [rows, classes, classes]: what each class takes from each other, given the first's share in each pair.
static struct value *against_each(struct lowering *op, struct value *shares, int64_t classes)
{
    struct builder *b = op->builder;
    int64_t *pairs = NEW_ARRAY(op->arena, int64_t, classes * classes);
    for (int64_t i = 0, pair = 0; i < classes; i++)
        for (int64_t j = i + 1; j < classes; j++, pair++)
            pairs[i * classes + j] = pairs[j * classes + i] = pair;
    struct value *x =
        ir_gather(b, shares, ir_constant(b, INGOT_INT64, 2, (int64_t[]){classes, classes}, pairs), 1);
    struct value *own = positions(b, ir_dim(b, classes), 0, 2),
                 *other = positions(b, ir_dim(b, classes), 1, 2);
    return ir_select(b, ir_less(b, own, other), x,
                     zero_unless(b, ir_less(b, other, own), ir_sub(b, number_like(b, x, 1), x)));
}

static struct value *class_probabilities(struct lowering *op, struct value *margins, int64_t classes)
{
    const double least = 1e-7;
    struct builder *b = op->builder;
    int64_t pairs = dim_value(margins->shape.dims[1]);
    struct value *against =
        ir_add(b, ir_mul(b, margins, attr_numbers(op, "prob_a", pairs)), attr_numbers(op, "prob_b", pairs));
    struct value *chances = clamp(b, ir_unary(b, OP_SIGMOID, ir_unary(b, OP_NEG, against)), least, 1 - least);
    struct builtin_request call = {.kernel = &couple_pairs_kernel,
                                   {against_each(op, chances, classes)},
                                   {INGOT_FLOAT32},
                                   {{2, {margins->shape.dims[0], ir_dim(b, classes)}}}};
    return call_builtin(b, &call)[0];
}

static void lower_svm_classifier(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *labels = strings_or_ints(op, "classlabels_strings", "classlabels_ints");
    enum transform transform = transform_of(op);
    struct ints sizes = attr_ints(op, "vectors_per_class");
    int64_t classes = length_of(labels), vector_count = 0;
    for (int i = 0; i < sizes.count; i++) {
        if (sizes.items[i] < 0 || sizes.items[i] > INT32_MAX - vector_count)
            invalid("item %d of attribute 'vectors_per_class' is out of range", i);
        vector_count += sizes.items[i];
    }
    if (vector_count == 0) {
        struct value *y = linear_svm_scores(op, classes);
        set_output(op, 0, ir_gather(b, labels, greatest_column(b, y), 0));
        set_output(op, 1, transformed(b, y, transform));
        return;
    }
    if (sizes.count != classes || classes < 2)
        invalid("attribute 'vectors_per_class' has %d items for %" PRId64
                " classes, of which there must be two or more",
                sizes.count, classes);
    struct value *margins = pair_margins(op, sizes, vector_count);
    struct value *wins = ir_cast(b, ir_less(b, number_like(b, margins, 0), margins), INGOT_FLOAT32);
    struct value *votes = reduce_away(b, REDUCE_SUM, against_each(op, wins, classes), 4);
    set_output(op, 0, ir_gather(b, labels, greatest_column(b, votes), 0));
    if (attr_vector(op, "prob_a", ATTRIBUTE_FLOAT))
        set_output(op, 1, transformed(b, class_probabilities(op, margins, classes), transform));
    else if (classes == 2)
        set_output(op, 1, two_class_scores(b, margins, transform != TRANSFORM_NONE, transform));
    else
        set_output(op, 1, transformed(b, margins, transform));
}

static const struct operator_row operators[] = {
    {ML, "LinearClassifier", 1, NEWEST_ML, lower_linear_classifier, 0},
    {ML, "LinearRegressor", 1, NEWEST_ML, lower_linear_regressor, 0},
    {ML, "SVMClassifier", 1, NEWEST_ML, lower_svm_classifier, 0},
    {ML, "SVMRegressor", 1, NEWEST_ML, lower_svm_regressor, 0},
};
FAMILY(ml_linear, operators);
