// The inner kernels of one instruction set, under names that end in its own.
#ifndef INGOT_CPU_ISA_INNER_H
#define INGOT_CPU_ISA_INNER_H

#include "cpu/isa/vector.h"
#include "cpu/kernels.h"

#define ISA_JOIN(name, isa) name##_##isa
#define ISA_EXPAND(name, isa) ISA_JOIN(name, isa)
#define ISA_NAME(name) ISA_EXPAND(name, INGOT_ISA)

void ISA_NAME(multiply)(const struct block *block);
void ISA_NAME(multiply_thin)(const struct thin_row *row);
void ISA_NAME(scale_row)(float *target, const float *row, const float *factors, int64_t depth);
void ISA_NAME(scale_panel)(float *target, const float *panel, const float *factors, int64_t depth);
winograd_input ISA_NAME(winograd_input_2), ISA_NAME(winograd_input_4);
void ISA_NAME(winograd_output_2)(const struct winograd_tile *tile);
void ISA_NAME(winograd_output_4)(const struct winograd_tile *tile);
extern const struct depthwise_kernel ISA_NAME(depthwise_kernels)[DEPTHWISE_KERNELS];
void ISA_NAME(pool_max)(const struct pooling_window *window);
void ISA_NAME(pool_average)(const struct pooling_window *window);
int64_t ISA_NAME(peak_arithmetic)(int64_t rounds, float *data);
void ISA_NAME(peak_copy)(float *target, const float *source, int64_t count);

INLINE vector load_bias(const struct results *results, int64_t column, int64_t count)
{
    return results->bias ? vector_load_up_to(results->bias + column, count) : vector_splat(0);
}

// Finishes up to a vector of sums that already hold their bias.
INLINE void store_result(const struct results *results, int64_t row, int64_t column, vector sum,
                         int64_t count)
{
    if (results->addend)
        sum += vector_load_up_to(results->addend + row * results->addend_stride + column, count);
    sum = vector_clamp(sum, vector_splat(results->low), vector_splat(results->high));
    vector_store_up_to(results->c + row * results->c_stride + column, sum, count);
}

#endif
