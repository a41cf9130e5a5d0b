// The inner kernels of one instruction set, under names that end in its own.
#ifndef INGOT_KERNELS_TUNED_ISA_INNER_H
#define INGOT_KERNELS_TUNED_ISA_INNER_H

#include "kernels/tuned/isa/vector.h"
#include "kernels/tuned/kernels.h"

#define ISA_JOIN(name, isa) name##_##isa
#define ISA_EXPAND(name, isa) ISA_JOIN(name, isa)
#define ISA_NAME(name) ISA_EXPAND(name, INGOT_ISA)

void ISA_NAME(multiply)(const struct block *block);
void multiply_broad_avx2(const struct block *block);
void multiply_bfloat16_avx512(const struct block *block);
void ISA_NAME(multiply_halves)(ingot_type type, int width, const struct block *block);
void ISA_NAME(widen_rows)(ingot_type type, float *target, const void *source, int64_t stride, int64_t rows,
                          int64_t columns);
void round_row_avx512(float *target, const float *row, int64_t count);
void ISA_NAME(multiply_thin)(const struct thin_block *block);
void ISA_NAME(multiply_small)(const struct small_products *products);
float ISA_NAME(largest_magnitude)(const float *data, int64_t stride, int64_t rows, int64_t columns);
void ISA_NAME(scale_row)(float *target, const float *row, const float *factors, int64_t depth);
void ISA_NAME(scale_panel)(float *target, const float *panel, const float *factors, int64_t depth);
winograd_input ISA_NAME(winograd_input_2), ISA_NAME(winograd_input_4), ISA_NAME(winograd_input_line);
void ISA_NAME(winograd_output_2)(const struct winograd_tile *tile);
void ISA_NAME(winograd_output_4)(const struct winograd_tile *tile);
void ISA_NAME(winograd_output_line)(const struct winograd_tile *tile);
void ISA_NAME(add_energies)(const float *const pixels[PROBES], int64_t channels, float energies[PROBES]);
extern const struct slide_kernel ISA_NAME(slides)[];
void ISA_NAME(silu)(float *c, int64_t stride, int64_t rows, int64_t columns);
void ISA_NAME(pool_max)(const struct pooling_window *window);
void ISA_NAME(pool_average)(const struct pooling_window *window);
void ISA_NAME(convolve_planes)(const struct planar_block *block);
void ISA_NAME(copy_lines)(const struct lines *lines);
void ISA_NAME(divide_lines)(const struct lines *lines, const float *divisors, float factor);
void ISA_NAME(finish_lines)(const struct lines *lines, const struct results *results);
int64_t peak_bfloat16_avx512(int64_t rounds, float *data);
int64_t ISA_NAME(peak_arithmetic)(int64_t rounds, float *data);
void ISA_NAME(peak_copy)(float *target, const float *source, int64_t count);

// Hides where a value came from. Otherwise the compiler keeps a running copy of each address that follows
// from it, and most of those on the stack.
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
// Likewise, has fields read again where they are used.
#define RELOAD() __asm__ volatile("" ::: "memory")

INLINE void prefetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr): may pass the end
}

// Places a stride apart, of which five share an address through scaled indices. The address is an integer,
// since that of padding may lie outside any object.
struct walk {
    uintptr_t address, step, three_steps;
};

INLINE struct walk walk_from(const float *first, int64_t stride)
{
    uintptr_t step = (uintptr_t)stride * sizeof(float);
    return (struct walk){(uintptr_t)first, step, 3 * step};
}

// Each index is a constant, and they come in order from 0.
INLINE float *walk_to(struct walk *walk, int index)
{
    int steps = index == 0 ? 0 : (index - 1) % 4 + 1;
    if (steps == 1 && index > 1) {
        OPAQUE(walk->step);
        walk->address += 4 * walk->step;
        OPAQUE(walk->address);
    }
    OPAQUE(walk->step);
    uintptr_t offset = steps == 3 ? walk->three_steps : (uintptr_t)steps * walk->step;
    return (float *)(walk->address + offset); // NOLINT(performance-no-int-to-ptr)
}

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

// What a core can do at best, given enough independent sums to keep every unit busy. Returns the operations.
INLINE int64_t accumulate_in_registers(vector (*accumulate)(vector sum, vector a, vector b), int count,
                                       int64_t rounds, float *data)
{
    enum { MOST_SUMS = 24 };
    vector factor = vector_splat(*data), sums[MOST_SUMS];
    UNROLL
    for (int i = 0; i < count; i++)
        sums[i] = vector_splat(*data + (float)i);
    for (int64_t round = 0; round < rounds; round++) {
        UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = accumulate(sums[i], factor, factor);
    }
    UNROLL
    for (int i = 1; i < count; i++)
        sums[0] += sums[i];
    *data = sums[0][0];
    return rounds * count * LANES * 2;
}

// For rows that have just been stored.
INLINE void finish_rows(const struct results *results, int64_t rows, int64_t columns)
{
    if (results->silu)
        ISA_NAME(silu)(results->c, results->c_stride, rows, columns);
}

#endif
