// The linker drops what nothing refers to, such as the built-in kernels that no step names. But the executor
// and the kernel table refer to every way of running a step, so those references are listed here, to be cut.
// A symbol that is missing from the list only makes libraries larger.
#include "export/parts.h"

#include "kernels/tuned/conv.h"
#include "kernels/tuned/product.h"

enum part {
    PART_NEVER = 0,
    PART_CONTROL = 1 << 0,
    PART_HEAVY = 1 << 1,
    PART_MATMUL_CHAIN = 1 << 2,
    PART_BANDS = 1 << 3,
    PART_CONV = 1 << 4,
    PART_WINOGRAD = 1 << 5,
    PART_SLIDING = 1 << 6,
    PART_POOLING = 1 << 7,
    PART_INTEGER = 1 << 8,
    PART_BFLOAT16 = 1 << 9,
    PART_BUILTIN = 1 << 10,
    PART_HALVES = 1 << 11,
    PART_THIN = 1 << 12,
    PART_PLANAR_CONV = 1 << 13,
    PART_PLANAR_POOLING = 1 << 14,
    PART_SMALL = 1 << 15
};

enum { MOST_SYMBOLS = 7 };

static const struct {
    enum part part;
    const char *symbols[MOST_SYMBOLS];
    const char *isa_symbols[MOST_SYMBOLS]; // without the instruction set's name
} references[] = {
    {PART_NEVER, {"evaluate_nest", "evaluator_scratch_bytes"}, {"peak_arithmetic", "peak_copy"}},
    {PART_CONTROL, {"run_if", "run_loop", "place_results", "control_bytes", "control_free"}, {0}},
    {PART_HEAVY, {"run_heavy"}, {0}},
    {PART_MATMUL_CHAIN, {"run_chain"}, {0}},
    {PART_BANDS, {"run_bands"}, {0}},
    {PART_CONV, {"conv_run", "conv_scratch_bytes", "conv_pack", "conv_packed_bytes"}, {0}},
    {PART_WINOGRAD,
     {"conv_winograd"},
     {"winograd_input_2", "winograd_input_4", "winograd_output_2", "winograd_output_4", "winograd_input_line",
      "winograd_output_line", "add_energies"}},
    {PART_SLIDING, {"conv_sliding"}, {"slides"}},
    {PART_POOLING, {"pooling_run", "pooling_scratch_bytes"}, {"pool_max", "pool_average"}},
    {PART_PLANAR_CONV, {"conv_planar"}, {"convolve_planes", "finish_lines"}},
    {PART_PLANAR_POOLING, {"planar_pooling_run", "planar_pooling_scratch_bytes"}, {"divide_lines"}},
    {PART_PLANAR_CONV | PART_PLANAR_POOLING, {0}, {"copy_lines"}},
    {PART_BFLOAT16, {0}, {"multiply_bfloat16", "round_row", "peak_bfloat16"}},
    {PART_HALVES, {0}, {"multiply_halves", "widen_rows"}},
    {PART_THIN, {0}, {"multiply_thin", "largest_magnitude"}},
    {PART_SMALL, {0}, {"multiply_small"}},
    {PART_INTEGER, {"run_integer"}, {0}},
    {PART_BUILTIN, {"run_builtin"}, {0}},
};

static unsigned algorithm_parts(struct weight_format format)
{
    switch (format.algorithm) {
    case CONV_DIRECT:
    case CONV_GATHERED:
        return 0;
    case CONV_WINOGRAD:
        return PART_WINOGRAD;
    case CONV_SLIDING:
        return PART_SLIDING;
    case CONV_PLANAR:
        return PART_PLANAR_CONV;
    default:
        return PART_WINOGRAD | PART_SLIDING;
    }
}

static unsigned matmul_parts(const struct heavy_step *step)
{
    enum { MOST_LANES = 16 };
    int64_t k = step->shape.input_channels, n = step->shape.output_channels;
    return (step->format.halves ? PART_HALVES : 0) | (!step->packed || n <= NARROW_COLUMNS ? PART_SMALL : 0) |
           (!step->packed || suits_dots(MOST_LANES, k, n) ? PART_THIN : 0);
}

static void note_sources(struct parts *parts, const struct source_set *sources)
{
    parts->used |= PART_BUILTIN | PART_THIN | PART_SMALL; // some multiply matrices
    parts->builtin |= sources == &builtin_sources;
    parts->images |= sources == &image_sources;
}

void note_parts(struct parts *parts, const struct step *step)
{
    if (step_is_integer(step))
        parts->used |= PART_HEAVY | PART_INTEGER | PART_HALVES;
    else if (step->kind == STEP_MATMUL)
        parts->used |= PART_HEAVY | matmul_parts(&step->heavy);
    else if (step->kind == STEP_CONV)
        parts->used |= PART_HEAVY | PART_CONV | algorithm_parts(step->heavy.format);
    else if (step->kind == STEP_POOL)
        parts->used |= PART_HEAVY | PART_POOLING |
                       (step->heavy.format.algorithm == CONV_PLANAR ? PART_PLANAR_POOLING : 0);
    else if (step->kind == STEP_CHAIN)
        parts->used |= step->chain.links->kind == STEP_CONV ? PART_BANDS : PART_MATMUL_CHAIN;
    else if (step->kind == STEP_BUILTIN)
        note_sources(parts, find_kernel_symbol(step->builtin.kernel)->sources);
    else if (step_program_count(step))
        parts->used |= PART_CONTROL;
}

struct words unused_symbols(struct arena *arena, struct parts parts, const struct target *target)
{
    struct words symbols = {.arena = arena};
    parts.used |= target->allows_bfloat16 || target->isa != ISA_AVX512 ? PART_BFLOAT16 : 0;
    for (int row = 0; row < COUNT_OF(references); row++) {
        for (int i = 0; i < MOST_SYMBOLS && !(parts.used & references[row].part); i++) {
            if (references[row].symbols[i])
                add_word(&symbols, "%s", references[row].symbols[i]);
            if (references[row].isa_symbols[i])
                add_word(&symbols, "%s_%s", references[row].isa_symbols[i], target->name);
        }
    }
    return symbols;
}

const struct kernel_symbol *find_kernel_symbol(const struct builtin_kernel *kernel)
{
    for (const struct kernel_symbol *row = kernel_symbols; row->kernel; row++)
        if (row->kernel == kernel)
            return row;
    throw_error(INGOT_INTERNAL, "the kernel '%s' is not among the runtime's sources", kernel->name);
}
