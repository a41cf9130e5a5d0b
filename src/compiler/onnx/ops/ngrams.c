// TfIdfVectorizer, which counts n-grams of strings or integers.
#include "compiler/onnx/builtin.h"
#include "kernels/builtin/text.h"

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
    sort_grams(grams, count, &(ingot_tensor){pool->type, 1, &size, (void *)pool->data});
    return ir_constant(op->builder, INGOT_INT64, 2, (int64_t[]){count, sizeof *grams / sizeof(int64_t)},
                       grams);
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
    struct value *pool = attr_constant(op, "pool_strings", ATTRIBUTE_STRING, true);
    if (!pool && !attr_ints(op, "pool_int64s").count)
        invalid("expected n-grams in attribute 'pool_strings' or 'pool_int64s'");
    pool = pool ?: attr_constant(op, "pool_int64s", ATTRIBUTE_INT, true);
    rows = pool->type == INGOT_STRING ? of_strings(rows) : ir_cast(b, rows, INGOT_INT64);
    most = min_int(most, attr_ints(op, "ngram_counts").count);
    struct builtin_request call = {&count_grams_kernel,
                                   {rows, pool, gram_table(op, pool, columns)},
                                   {INGOT_FLOAT32},
                                   {{2, {rows->shape.dims[0], ir_dim(b, width)}}},
                                   .dims = {ir_dim(b, least), ir_dim(b, most), ir_dim(b, skips)}};
    return call_builtin(b, &call)[0];
}

// The attribute has a weight for each n-gram of the pool, not for each column.
static struct value *weighted(struct lowering *op, struct value *counts)
{
    struct builder *b = op->builder;
    struct value *weights = attr_constant(op, "weights", ATTRIBUTE_FLOAT, true);
    if (!weights || shape_fixed_count(&weights->shape) == 0)
        return counts;
    struct value *columns = attr_constant(op, "ngram_indexes", ATTRIBUTE_INT, true);
    ir_require_equal(b, columns->shape.dims[0], weights->shape.dims[0], "expected {} weights, but found {}");
    struct value *scales = zeros_of(b, counts->type, &(struct shape){1, {counts->shape.dims[1]}});
    return ir_mul(b, counts,
                  scatter(b, scales, columns, weights, (struct scattering){COMBINE_NONE, 0, false}));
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
    {STANDARD, "TfIdfVectorizer", 9, NEWEST, lower_tf_idf, 0},
};
FAMILY(ngrams, operators);
