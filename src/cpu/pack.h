// Packing: the right-hand matrix of a product, as panels of [rows][tile_columns] padded with zeros.
#ifndef INGOT_CPU_PACK_H
#define INGOT_CPU_PACK_H

#include <string.h>

#include "cpu/heavy.h"

// Packing serves any target from any processor, so it works in the vectors that all of them have.
typedef float quad __attribute__((vector_size(16)));
enum { QUAD = 4, MAX_TILE_COLUMNS = 64 };

// Weights lie in a mapped file, at any alignment.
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
};

void pack_panels(const struct target *target, const struct unpacked *source, float *panels,
                 int64_t panel_stride);

// Runs tasks that pack `floats` in all, on several threads if that is enough to share.
void run_packing(struct pool *pool, int64_t floats, int64_t count, pool_task *task, void *argument);

#endif
