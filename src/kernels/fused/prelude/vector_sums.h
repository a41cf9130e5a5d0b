// F32 sums of many columns at once, kept short by carrying them into doubles.
// Both arrays have room for `count` rounded up to whole vectors.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_VECTOR_SUMS_H
#define INGOT_KERNELS_FUSED_PRELUDE_VECTOR_SUMS_H

typedef f32 four_floats __attribute__((vector_size(16), aligned(4), may_alias));
typedef f64 four_doubles __attribute__((vector_size(32), aligned(8), may_alias));
#define FOUR_WIDENED(from) ((four_doubles){(from)[0], (from)[1], (from)[2], (from)[3]})

SHARED void start_sums(f32 *sums, f64 *totals, i64 count)
{
    for (i64 i = 0; i < count; i += LANES) {
        __builtin_memset(sums + i, 0, LANES * sizeof *sums);
        __builtin_memset(totals + i, 0, LANES * sizeof *totals);
    }
}

SHARED void carry_sums(f32 *sums, f64 *totals, i64 count)
{
    for (i64 i = 0; i < count; i += 4) {
        *(four_doubles *)(totals + i) += FOUR_WIDENED(sums + i);
        *(four_floats *)(sums + i) = (four_floats){0};
    }
}

// Leaves the results in `sums`.
SHARED void finish_sums(f32 *sums, const f64 *totals, i64 count)
{
    for (i64 i = 0; i < count; i += 4) {
        four_doubles total = *(const four_doubles *)(totals + i) + FOUR_WIDENED(sums + i);
        *(four_floats *)(sums + i) = __builtin_convertvector(total, four_floats);
    }
}

#endif
