// Turns a row of sums into results, for the kernels that do so while the sums are in registers.
#ifndef INGOT_KERNELS_TUNED_ISA_REQUANTIZE_H
#define INGOT_KERNELS_TUNED_ISA_REQUANTIZE_H

#include "kernels/tuned/isa/integers.h"

// Up to a group of columns, from row to row.
struct finisher {
    vector scales[GROUP_VECTORS], biases[GROUP_VECTORS];
    const struct column_terms *terms;
    struct destination to;
    int64_t count; // of columns
};

INLINE int64_t result_bytes(enum finishing how)
{
    return how == TO_BYTES || how == TO_BYTES_TWICE ? 1 : WORD_BYTES;
}

INLINE struct finisher start_finishing(enum finishing how, int vectors, int64_t count,
                                       const struct destination *to, int64_t row, int64_t column)
{
    struct finisher finisher = {.terms = to->terms, .to = *to, .count = count};
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        finisher.scales[v] = vector_load(to->terms->scale + column + v * LANES);
        finisher.biases[v] = vector_load(to->terms->bias + column + v * LANES);
    }
    finisher.to.output += row * to->output_step + column * result_bytes(how);
    finisher.to.residual += row * to->residual_step + column * result_bytes(how);
    finisher.to.row_scale += row * to->row_scale_stride;
    return finisher;
}

INLINE vector as_floats(words x)
{
    return __builtin_convertvector(x, vector);
}

INLINE void finish_floats(bool converts, int vectors, const struct finisher *finisher, const words *sums)
{
    const struct column_terms *terms = finisher->terms;
    vector factor = vector_splat(*finisher->to.row_scale);
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        int64_t count = v == vectors - 1 ? finisher->count - v * LANES : LANES;
        vector x = converts
                       ? vector_fma(as_floats(sums[v]) * finisher->scales[v], factor, finisher->biases[v])
                       : (vector)sums[v] + finisher->biases[v];
        x += vector_load_up_to((const float *)finisher->to.residual + v * LANES, count);
        x = vector_clamp(x, vector_splat(terms->low), vector_splat(terms->high));
        vector_store_up_to((float *)finisher->to.output + v * LANES, x, count);
    }
}

INLINE void finish_bytes(bool twice, int vectors, const struct finisher *finisher, const words *sums)
{
    const struct column_terms *terms = finisher->terms;
    const uint8_t *residual = (const uint8_t *)finisher->to.residual;
    words results[GROUP_VECTORS] = {{0}};
    bytes part;
    if (twice && finisher->count < (int64_t)vectors * LANES) {
        part = load_bytes(residual, finisher->count);
        residual = (const uint8_t *)&part;
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        vector x = vector_fma(as_floats(sums[v]), finisher->scales[v], finisher->biases[v]);
        if (twice) {
            vector other = vector_fma(as_floats(widen_to_words(residual + v * LANES)),
                                      vector_splat(terms->residual_factor), vector_splat(terms->shift));
            x = round_floats(vector_clamp(x, vector_splat(terms->low), vector_splat(terms->high)));
            x = vector_fma(x, vector_splat(terms->factor), other);
        }
        results[v] = round_to_words(x);
    }
    bytes packed = pack_bytes(results, (halves)splat_word(&terms->zeros));
    packed = min_bytes(max_bytes(packed, (bytes)splat_word(&terms->least)), (bytes)splat_word(&terms->most));
    store_bytes((uint8_t *)finisher->to.output, packed, finisher->count);
}

// And goes on to the next row.
INLINE void finish_row(enum finishing how, int vectors, struct finisher *finisher, const words *sums)
{
    if (how == TO_FLOATS || how == FROM_FLOATS) {
        finish_floats(how == TO_FLOATS, vectors, finisher, sums);
    } else if (how == TO_INTEGERS) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            vector_store_up_to((float *)finisher->to.output + v * LANES, (vector)sums[v],
                               v == vectors - 1 ? finisher->count - v * LANES : LANES);
    } else {
        finish_bytes(how == TO_BYTES_TWICE, vectors, finisher, sums);
    }
    finisher->to.output += finisher->to.output_step;
    finisher->to.residual += finisher->to.residual_step;
    finisher->to.row_scale += finisher->to.row_scale_stride;
}

// For sums that lie in a block. `row` and `column` are the first's in the destination.
void ISA_NAME(finish_sums)(const struct destination *to, const int32_t *sums, int64_t row, int64_t rows,
                           int64_t column, int64_t columns);

#endif
