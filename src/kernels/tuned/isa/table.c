// The table through which portable code reaches this instruction set's kernels.
#include "kernels/tuned/isa/inner.h"

const struct kernels ISA_NAME(kernels) = {
    .multiply[FMA_PLAIN] = ISA_NAME(multiply),
#ifdef INGOT_ISA_AVX2
    .multiply[FMA_BROAD] = multiply_broad_avx2,
#elif defined(INGOT_ISA_AVX512)
    .multiply[FMA_BFLOAT16] = multiply_bfloat16_avx512,
    .round_row = round_row_avx512,
    .peak_bfloat16 = peak_bfloat16_avx512,
#endif
    .multiply_thin = ISA_NAME(multiply_thin),
    .multiply_small = ISA_NAME(multiply_small),
    .largest_magnitude = ISA_NAME(largest_magnitude),
    .multiply_halves = ISA_NAME(multiply_halves),
    .widen_rows = ISA_NAME(widen_rows),
    .scale_row = ISA_NAME(scale_row),
    .scale_panel = ISA_NAME(scale_panel),
    .winograd_inputs = {[WINOGRAD_2] = ISA_NAME(winograd_input_2),
                        [WINOGRAD_4] = ISA_NAME(winograd_input_4),
                        [WINOGRAD_LINE] = ISA_NAME(winograd_input_line)},
    .winograd_outputs = {[WINOGRAD_2] = ISA_NAME(winograd_output_2),
                         [WINOGRAD_4] = ISA_NAME(winograd_output_4),
                         [WINOGRAD_LINE] = ISA_NAME(winograd_output_line)},
    .add_energies = ISA_NAME(add_energies),
    .slides = ISA_NAME(slides),
    .silu = ISA_NAME(silu),
    .pool_max = ISA_NAME(pool_max),
    .pool_average = ISA_NAME(pool_average),
    .convolve_planes = ISA_NAME(convolve_planes),
    .copy_lines = ISA_NAME(copy_lines),
    .divide_lines = ISA_NAME(divide_lines),
    .finish_lines = ISA_NAME(finish_lines),
    .peak_arithmetic = ISA_NAME(peak_arithmetic),
    .peak_copy = ISA_NAME(peak_copy),
};
