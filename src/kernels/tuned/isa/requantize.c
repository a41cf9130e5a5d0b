// Finds what turns a block's sums into results, and does that to sums in memory.
#include "kernels/tuned/isa/requantize.h"

#include <float.h>
#include <math.h>

static float bound_of(struct rounding rounding, float bound)
{
    float least = (float)-rounding.zero, most = (float)(UINT8_MAX - rounding.zero);
    return bound < least ? least : bound > most ? most : bound;
}

static uint32_t four_of(struct rounding rounding, float bound)
{
    return (uint32_t)(round_to_words(vector_splat(bound_of(rounding, bound)))[0] + rounding.zero) *
           0x1010101U;
}

// One rounding needs no clamp if no int32 can scale past an int32. Otherwise it is done as two.
static void find_roundings(const struct requantization *how, bool may_overflow, struct column_terms *terms)
{
    struct rounding last = how->rounds_twice ? how->second : how->first;
    terms->how = how->rounds_twice || may_overflow ? TO_BYTES_TWICE : TO_BYTES;
    terms->low = bound_of(how->first, how->first.low);
    terms->high = bound_of(how->first, how->first.high);
    terms->factor = how->rounds_twice ? how->factor : 1;
    terms->residual_factor = how->residual_factor;
    terms->shift = -how->residual_factor * (float)how->residual_zero;
    terms->zeros = (uint32_t)last.zero * 0x10001U;
    terms->least = four_of(last, last.low);
    terms->most = four_of(last, last.high);
}

// Makes the scale and the bias count steps. A quotient that is too large for float32 saturates every result
// but an exact 0, so a smaller one serves, as long as the greater of the two terms stays the greater.
INLINE void count_in_steps(vector step, vector *scale, vector *bias)
{
    const vector largest_scale = vector_splat(0x1p90F);
    vector size = vector_min(vector_max(*bias, -*bias), vector_splat(FLT_MAX));
    step = vector_max(vector_max(size, vector_splat(0x1p-62F)) * 0x1p-64F, step);
    *scale = vector_clamp(*scale / step, -largest_scale, largest_scale);
    *bias /= step;
}

void ISA_NAME(find_terms)(const struct column_request *request, struct column_terms *terms)
{
    const struct integer_product *product = request->product;
    const struct requantization *how = &product->requantization;
    const float *scales = product->scale.data;
    words is_tame = (words){0} - 1;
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
        if (how->type == INGOT_UINT8) {
            count_in_steps(vector_splat(how->step), &scale, &bias);
            is_tame &= scale * scale + bias * bias * 0x1p-60F <= 0.25F;
        }
        if (request->weight_sums)
            store_words(terms->start + i, offset - load_words(request->weight_sums + i) * request->zero);
        vector_store(terms->scale + i, scale);
        vector_store(terms->bias + i, bias);
    }
    terms->how = how->type == INGOT_INT32 ? TO_INTEGERS : request->weight_sums ? TO_FLOATS : FROM_FLOATS;
    terms->low = how->low;
    terms->high = how->high;
    if (how->type == INGOT_UINT8)
        find_roundings(how, across_words(is_tame, true)[0] == 0, terms);
}

INLINE void finish_group(enum finishing how, int vectors, int64_t count, const struct destination *to,
                         const int32_t *sums, int64_t row, int64_t rows, int64_t column)
{
    struct finisher finisher = start_finishing(how, vectors, count, to, row, column);
    for (; rows > 0; rows--, sums += BLOCK_COLUMNS) {
        words loaded[GROUP_VECTORS];
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            loaded[v] = load_words(sums + v * LANES);
        finish_row(how, vectors, &finisher, loaded);
    }
}

INLINE void finish_groups(enum finishing how, const struct destination *to, const int32_t *sums, int64_t row,
                          int64_t rows, int64_t column, int64_t columns)
{
    for (; columns >= VECTOR_BYTES; columns -= VECTOR_BYTES, column += VECTOR_BYTES, sums += VECTOR_BYTES)
        finish_group(how, GROUP_VECTORS, VECTOR_BYTES, to, sums, row, rows, column);
    UNROLL
    for (int vectors = 1; vectors <= GROUP_VECTORS; vectors++)
        if (divide_up(columns, LANES) == vectors)
            finish_group(how, vectors, columns, to, sums, row, rows, column);
}

void ISA_NAME(finish_sums)(const struct destination *to, const int32_t *sums, int64_t row, int64_t rows,
                           int64_t column, int64_t columns)
{
    UNROLL
    for (enum finishing how = 0; how < FINISHINGS; how++)
        if (how == to->terms->how)
            finish_groups(how, to, sums, row, rows, column, columns);
}
