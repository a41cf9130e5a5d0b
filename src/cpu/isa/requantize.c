// Turns a block of int32 sums into results: as they are, as floats, or as bytes.
#include <math.h>

#include "cpu/isa/integers.h"

void ISA_NAME(find_terms)(const struct column_request *request, struct column_terms *terms)
{
    const struct integer_product *product = request->product;
    const struct requantization *requantization = &product->requantization;
    const float *scales = product->scale.data;
    vector step = vector_splat(requantization->type == INGOT_UINT8 ? requantization->step : 1);
    for (int64_t i = 0, column = request->column; i < request->columns; i += LANES, column += LANES) {
        int64_t count = request->columns - i;
        words offset = {0};
        vector scale = vector_splat(scales ? *scales : 1), bias = {0};
        if (product->offset)
            offset = (words)vector_load_up_to((const float *)product->offset + column, count);
        if (scales && product->scale.column_stride)
            scale = vector_load_up_to(scales + column, count);
        if (product->bias)
            bias = vector_load_up_to(product->bias + column, count);
        store_words(terms->start + i, offset - load_words(request->weight_sums + i) * request->zero);
        vector_store(terms->scale + i, scale / step);
        vector_store(terms->bias + i, bias / step);
    }
}

void ISA_NAME(subtract_zeros)(int32_t *sums, int64_t rows, int64_t columns, const int32_t *row_sums,
                              const int32_t *column_zeros)
{
    for (int64_t column = 0; column < columns; column += LANES) {
        words zero = load_words(column_zeros + column);
        int32_t *sum = sums + column;
        for (int64_t row = 0; row < rows; row++, sum += BLOCK_COLUMNS)
            store_words(sum, load_words(sum) - zero * row_sums[row]);
    }
}

INLINE vector load_sums(const int32_t *sums)
{
    return __builtin_convertvector(load_words(sums), vector);
}

static void finish_integers(const struct finished_block *block)
{
    for (int64_t row = 0; row < block->rows && block->output != block->sums; row++)
        memcpy((int32_t *)block->output + row * block->output_stride, block->sums + row * BLOCK_COLUMNS,
               (size_t)block->columns * sizeof(int32_t));
}

// The last of the vectors holds `last` columns.
INLINE void finish_floats(int vectors, int64_t last, const struct finished_block *block, int64_t column)
{
    static const float one = 1;
    const struct requantization *how = block->requantization;
    vector scales[GROUP_VECTORS], biases[GROUP_VECTORS], low = vector_splat(how->low),
                                                         high = vector_splat(how->high);
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        scales[v] = vector_load(block->terms->scale + column + v * LANES);
        biases[v] = vector_load(block->terms->bias + column + v * LANES);
    }
    const int32_t *sums = block->sums + column;
    const float *residual = block->residual, *row_scale = block->row_scale ? block->row_scale : &one;
    float *output = (float *)block->output + column;
    int64_t rows = block->rows, output_stride = block->output_stride,
            residual_stride = block->residual_stride;
    int64_t row_scale_stride = block->row_scale_stride;
    bool clamps = how->low != -INFINITY || how->high != INFINITY;
    for (int64_t row = 0; row < rows; row++, sums += BLOCK_COLUMNS) {
        vector factor = vector_splat(row_scale[row * row_scale_stride]);
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            int64_t count = v == vectors - 1 ? last : LANES;
            vector x = vector_fma(load_sums(sums + v * LANES) * scales[v], factor, biases[v]);
            if (residual)
                x += vector_load_up_to(residual + row * residual_stride + column + v * LANES, count);
            vector_store_up_to(output + row * output_stride + v * LANES,
                               clamps ? vector_clamp(x, low, high) : x, count);
        }
    }
}

struct bounds {
    vector low, high;
    bool needs_low; // or packing saturates to it
};

INLINE struct bounds bounds_of(struct rounding rounding)
{
    float least = (float)-rounding.zero, most = (float)(UINT8_MAX - rounding.zero);
    float high = rounding.high > most ? most : rounding.high < least ? least : rounding.high;
#ifdef PACKS_WITHOUT_SATURATING
    bool needs_low = true;
#else
    bool needs_low = rounding.low > least;
#endif
    return (struct bounds){vector_splat(rounding.low > least ? rounding.low : least), vector_splat(high),
                           needs_low};
}

INLINE void finish_bytes(bool adds, bool needs_low, int vectors, int64_t count,
                         const struct finished_block *block, int64_t column)
{
    const struct requantization *how = block->requantization;
    vector scales[GROUP_VECTORS], biases[GROUP_VECTORS];
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        scales[v] = vector_load(block->terms->scale + column + v * LANES);
        biases[v] = vector_load(block->terms->bias + column + v * LANES);
    }
    struct bounds first = bounds_of(how->first), last = adds ? bounds_of(how->second) : first;
    halves zero = (halves){0} + (int16_t)(adds ? how->second.zero : how->first.zero);
    vector factor = vector_splat(how->factor), residual_factor = vector_splat(how->residual_factor);
    vector shift = vector_splat(-how->residual_factor * (float)how->residual_zero);
    const int32_t *sums = block->sums + column;
    const uint8_t *residual =
        block->residual ? (const uint8_t *)block->residual + column : (const uint8_t *)zeros;
    uint8_t *output = (uint8_t *)block->output + column;
    int64_t rows = block->rows, output_stride = block->output_stride,
            residual_stride = block->residual_stride;
    for (int64_t row = 0; row < rows; row++, sums += BLOCK_COLUMNS) {
        words results[GROUP_VECTORS] = {{0}};
        const uint8_t *addend = adds ? residual + row * residual_stride : NULL;
        bytes part;
        if (adds && count < (int64_t)vectors * LANES) {
            part = load_bytes(addend, count);
            addend = (const uint8_t *)&part;
        }
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            vector x = vector_fma(load_sums(sums + v * LANES), scales[v], biases[v]);
            if (adds) {
                vector other = __builtin_convertvector(widen_to_words(addend + v * LANES), vector);
                x = round_floats(vector_clamp(x, first.low, first.high));
                x = vector_fma(x, factor, vector_fma(other, residual_factor, shift));
            }
            results[v] = round_to_words(vector_min(last.high, needs_low ? vector_max(x, last.low) : x));
        }
        store_bytes(output + row * output_stride, pack_bytes(results, zero), count);
    }
}

INLINE void finish_group(int vectors, int64_t count, const struct finished_block *block, int64_t column)
{
    const struct requantization *how = block->requantization;
    if (how->type == INGOT_FLOAT32)
        finish_floats(vectors, count - (int64_t)(vectors - 1) * LANES, block, column);
    else if (how->rounds_twice)
        finish_bytes(true, true, vectors, count, block, column);
    else if (bounds_of(how->first).needs_low)
        finish_bytes(false, true, vectors, count, block, column);
    else
        finish_bytes(false, false, vectors, count, block, column);
}

void ISA_NAME(finish_sums)(const struct finished_block *block)
{
    if (block->requantization->type == INGOT_INT32) {
        finish_integers(block);
        return;
    }
    int64_t column = 0;
    for (; column + VECTOR_BYTES <= block->columns; column += VECTOR_BYTES)
        finish_group(GROUP_VECTORS, VECTOR_BYTES, block, column);
    UNROLL
    for (int vectors = 1; vectors <= GROUP_VECTORS; vectors++)
        if (divide_up(block->columns - column, LANES) == vectors)
            finish_group(vectors, block->columns - column, block, column);
}
