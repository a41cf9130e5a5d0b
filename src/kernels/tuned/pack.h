// Packing: the right-hand matrix of a product, as panels of [rows][the tile's columns] padded with zeros.
#ifndef INGOT_KERNELS_TUNED_PACK_H
#define INGOT_KERNELS_TUNED_PACK_H

#include <string.h>

#include "kernels/tuned/heavy.h"

// Packing serves any target from any processor, so it works in the vectors that all of them have.
typedef float quad __attribute__((vector_size(16)));
enum { QUAD = 4, MAX_TILE_COLUMNS = 64 };

static inline quad load_quad(const void *source, int64_t index)
{
    quad x;
    memcpy(&x, (const char *)source + index * (int64_t)sizeof(float), sizeof x);
    return x;
}

static inline void store_quad(float *target, quad x)
{
    memcpy(target, &x, sizeof x);
}

// Given the lanes one by one, GCC moves them through integer registers.
#ifdef __clang__
#define SHUFFLE_AS(lanes, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE_AS(lanes, a, b, ...) __builtin_shuffle(a, b, (lanes){__VA_ARGS__})
#endif
typedef int quad_lanes __attribute__((vector_size(16)));
#define SHUFFLE(a, b, ...) SHUFFLE_AS(quad_lanes, a, b, __VA_ARGS__)

// As the columns of four rows.
static inline void store_transposed(float *target, int64_t stride, quad a, quad b, quad c, quad d)
{
    quad ab_low = SHUFFLE(a, b, 0, 4, 1, 5), ab_high = SHUFFLE(a, b, 2, 6, 3, 7);
    quad cd_low = SHUFFLE(c, d, 0, 4, 1, 5), cd_high = SHUFFLE(c, d, 2, 6, 3, 7);
    store_quad(target, SHUFFLE(ab_low, cd_low, 0, 1, 4, 5));
    store_quad(target + stride, SHUFFLE(ab_low, cd_low, 2, 3, 6, 7));
    store_quad(target + 2 * stride, SHUFFLE(ab_high, cd_high, 0, 1, 4, 5));
    store_quad(target + 3 * stride, SHUFFLE(ab_high, cd_high, 2, 3, 6, 7));
}

// Weights may have any alignment.
static inline const void *weights_at(const void *weights, int64_t index)
{
    return (const char *)weights + index * (int64_t)sizeof(float);
}

static inline float load_weight(const void *weights, int64_t index)
{
    float weight;
    memcpy(&weight, weights_at(weights, index), sizeof weight);
    return weight;
}

struct unpacked {
    const void *data;
    int64_t rows, columns, row_stride, column_stride;
    const float *scale; // for each column, or NULL
    ingot_type halves; // float16 or bfloat16 if it is of those, which only the tile's own processor can widen
};

void pack_panels(const struct tile *tile, const struct unpacked *source, float *panels, int64_t panel_stride);

// What the tasks that pack a convolution's weights share.
struct packing {
    const struct conv_shape *shape;
    struct weight_format format;
    const struct tile *tile;
    const struct weight_matrix *weights;
    void *packed;
};

// The scales of float weights from a column on, or NULL.
static inline const float *scales_at(const struct weight_matrix *weights, int64_t column)
{
    return weights->scales.data ? (const float *)weights->scales.data + column : NULL;
}

// Runs tasks that pack `floats` in all, on several threads if that is enough to share.
void run_packing(struct pool *pool, int64_t floats, int64_t count, pool_task *task, void *argument);

#endif
