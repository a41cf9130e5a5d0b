// TfIdfVectorizer, which counts n-grams of strings or integers.
#include "compiler/onnx/builtin.h"
#include "compiler/onnx/text.h"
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
    const struct onnx_attribute *weights = attr_of_kind(op, "weights", ATTRIBUTE_FLOAT, true);
    struct ints columns = attr_ints(op, "ngram_indexes");
    if (!weights || weights->floats.count == 0)
        return counts;
    if (weights->floats.count != columns.count)
        invalid("expected %d weights, but found %d", columns.count, weights->floats.count);
    struct builder *b = op->builder;
    const int64_t count = columns.count;
    struct value *zeros =
        ir_broadcast(b, number_like(b, counts, 0), &(struct shape){1, {counts->shape.dims[1]}});
    struct value *scales = scatter(b, zeros, ir_constant(b, INGOT_INT64, 1, &count, columns.items),
                                   ir_constant(b, INGOT_FLOAT32, 1, &count, weights->floats.items),
                                   (struct scattering){.combination = COMBINE_NONE});
    return ir_mul(b, counts, scales);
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
FAMILY(grams, operators);
