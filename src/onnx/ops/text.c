// Operators on strings, and n-grams.
#include "onnx/text.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/text_kernels.h"

static struct value *strings_only(struct value *x)
{
    if (x->type != INGOT_STRING)
        invalid("expected strings, but found %s", type_name(x->type));
    return x;
}

// For a spec that lacks only its one result.
static struct value *result_of(struct builder *b, struct library_spec spec, ingot_type type,
                               struct shape shape)
{
    spec.output_count = 1;
    spec.output_types = &type;
    spec.output_shapes = &shape;
    return ir_library(b, &spec)[0];
}

static struct value *each(struct builder *b, struct library_spec spec, struct value *x, ingot_type type)
{
    spec.input_count = 1;
    spec.inputs = &x;
    return result_of(b, spec, type, x->shape);
}

static struct value *each_pair(struct builder *b, const struct library_kernel *kernel, struct value *x,
                               struct value *y, ingot_type type)
{
    struct shape shape = ir_broadcast_shapes(b, &strings_only(x)->shape, &strings_only(y)->shape);
    struct value *inputs[] = {ir_broadcast(b, x, &shape), ir_broadcast(b, y, &shape)};
    return result_of(b, (struct library_spec){.kernel = kernel, .input_count = 2, .inputs = inputs}, type,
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
    return each(b, (struct library_spec){.kernel = &number_to_text_kernel}, x, INGOT_STRING);
}

struct value *text_to_number(struct builder *b, struct value *x, ingot_type type)
{
    if (type != INGOT_UINT64)
        type = type_is_integer(type) ? INGOT_INT64 : INGOT_FLOAT64;
    return each(b, (struct library_spec){.kernel = &text_to_number_kernel}, x, type);
}

static void lower_concat(struct lowering *op)
{
    set_output(op, 0, each_pair(op->builder, &text_concat_kernel, input(op, 0), input(op, 1), INGOT_STRING));
}

static void lower_match(struct lowering *op)
{
    const char *pattern = translate_pattern(op->arena, attr_string(op, "pattern", ""));
    struct library_spec spec = {
        .kernel = &text_match_kernel, .parameters = pattern, .parameter_bytes = strlen(pattern) + 1};
    set_output(op, 0, each(op->builder, spec, strings_only(input(op, 0)), INGOT_BOOL));
}

static void lower_split(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = strings_only(input(op, 0));
    const char *delimiter = attr_string(op, "delimiter", "");
    struct library_spec spec = {.kernel = &text_count_parts_kernel,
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
    struct library_spec spec = {.kernel = &text_case_kernel, .dim_count = 1, .dims = &dim};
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
        ir_library(b, &(struct library_spec){.kernel = &text_filter_kernel,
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

// ---- TfIdfVectorizer ----

static int compare_rows(const void *first, const void *second, void *argument)
{
    const struct gram *a = first;
    const struct gram *b = second;
    const struct value *pool = argument;
    const int64_t *tokens = pool->data;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return compare_grams(pool->type, tokens + a->start, 1, tokens + b->start, a->length);
}

static struct value *gram_table(struct lowering *op, struct value *pool, struct ints columns)
{
    struct ints starts = attr_ints(op, "ngram_counts");
    int64_t size = shape_fixed_count(&pool->shape);
    struct gram *grams = NEW_ARRAY(op->arena, struct gram, columns.count);
    int64_t count = 0;
    for (int length = 1; length <= starts.count; length++) {
        int64_t start = starts.items[length - 1];
        int64_t end = length < starts.count ? starts.items[length] : size;
        if (start < 0 || end < start || end > size || (end - start) % length != 0)
            invalid("attribute 'ngram_counts' does not divide the pool into n-grams");
        if ((end - start) / length > columns.count - count)
            invalid("attribute 'ngram_indexes' has fewer items than the pool has n-grams");
        for (; start < end; start += length, count++)
            grams[count] = (struct gram){length, start, columns.items[count]};
    }
    qsort_r(grams, (size_t)count, sizeof *grams, compare_rows, pool);
    return ir_constant(op->builder, INGOT_INT64, 2, (int64_t[]){count, sizeof *grams / sizeof(int64_t)},
                       grams);
}

static struct value *gram_pool(struct lowering *op)
{
    if (attr_any(op, "pool_strings"))
        return attr_text_constant(op, "pool_strings", true);
    struct ints pool = attr_ints(op, "pool_int64s");
    if (!pool.count)
        invalid("expected n-grams in attribute 'pool_strings' or 'pool_int64s'");
    return ir_constant(op->builder, INGOT_INT64, 1, &(int64_t){pool.count}, pool.items);
}

static struct value *count_grams(struct lowering *op, struct value *rows)
{
    struct builder *b = op->builder;
    struct ints columns = attr_ints(op, "ngram_indexes");
    int64_t width = 0;
    for (int i = 0; i < columns.count; i++) {
        if (columns.items[i] < 0 || columns.items[i] >= MAX_ELEMENTS)
            invalid("item %d of attribute 'ngram_indexes' is out of range", i);
        width = max_int(width, columns.items[i] + 1);
    }
    int64_t least = attr_required_int(op, "min_gram_length");
    int64_t most = attr_required_int(op, "max_gram_length");
    int64_t skips = attr_required_int(op, "max_skip_count");
    if (width == 0 || least < 1 || most < least || skips < 0)
        invalid("expected n-grams, lengths from 1 up, and a skip count from 0 up");
    struct value *pool = gram_pool(op);
    rows = pool->type == INGOT_STRING ? strings_only(rows) : ir_cast(b, rows, INGOT_INT64);
    most = min_int(most, attr_ints(op, "ngram_counts").count);
    struct library_spec spec = {
        .kernel = &count_grams_kernel,
        .input_count = 3,
        .inputs = (struct value *[]){rows, pool, gram_table(op, pool, columns)},
        .dim_count = 3,
        .dims = (const struct dim *[]){ir_dim(b, least), ir_dim(b, most), ir_dim(b, skips)}};
    return result_of(b, spec, INGOT_FLOAT32, (struct shape){2, {rows->shape.dims[0], ir_dim(b, width)}});
}

// The attribute has a weight for each n-gram of the pool, not for each column.
static struct value *weighted(struct lowering *op, struct value *counts)
{
    const struct onnx_attribute *weights = attr_of_kind(op, "weights", ATTRIBUTE_FLOAT, true);
    struct ints columns = attr_ints(op, "ngram_indexes");
    if (!weights || weights->floats.count == 0)
        return counts;
    if (weights->floats.count != columns.count)
        invalid("expected %d weights, but found %d", columns.count, weights->floats.count);
    int64_t width = dim_value(counts->shape.dims[1]);
    float *scales = NEW_ARRAY(op->arena, float, width);
    for (int i = 0; i < columns.count; i++)
        scales[columns.items[i]] = weights->floats.items[i];
    return ir_mul(op->builder, counts, ir_constant(op->builder, INGOT_FLOAT32, 1, &width, scales));
}

static void lower_tf_idf(struct lowering *op)
{
    enum { TF, IDF, TFIDF };
    struct builder *b = op->builder;
    int mode = attr_choice(op, "mode", "TF|IDF|TFIDF");
    bool is_list = input_of_rank(op, 0, 1, 2)->shape.rank == 1;
    struct value *y = count_grams(op, ir_unsqueeze(b, input(op, 0), is_list));
    if (mode == IDF)
        y = ir_min(b, y, ir_number(b, INGOT_FLOAT32, 1));
    set_output(op, 0, ir_squeeze(b, mode == TF ? y : weighted(op, y), is_list));
}

static const struct operator_row operators[] = {
    {STANDARD, "RegexFullMatch", 20, NEWEST, lower_match, 0},
    {STANDARD, "StringConcat", 20, NEWEST, lower_concat, 0},
    {STANDARD, "StringNormalizer", 10, NEWEST, lower_normalizer, 0},
    {STANDARD, "StringSplit", 20, NEWEST, lower_split, 0},
    {STANDARD, "TfIdfVectorizer", 9, NEWEST, lower_tf_idf, 0},
};
FAMILY(text, operators);
