// Chooses how to run a convolution, and hands it to that algorithm.
#include "kernels/tuned/conv.h"

#include <math.h>

enum {
    FEW_CHANNELS = 4, // in a group: up to here a tap is too short a segment for the GEMM
    // The cost model's constants, in cycles. docs/cpu-kernels.md explains them.
    FMAS_PER_CYCLE = 2,
    WEIGHT_BYTES_PER_CYCLE = 5,
    CYCLES_PER_POINT = 4,
    CYCLES_PER_SEGMENT = 7,
};

static const struct conv_algorithm *const algorithms[] = {
    [CONV_DIRECT] = &conv_direct,
    [CONV_GATHERED] = &conv_gathered,
    [CONV_WINOGRAD] = &conv_winograd,
    [CONV_SLIDING] = &conv_sliding,
};

bool conv_takes_any_layout(const struct conv_shape *shape)
{
    return shape->groups == 1 && shape->input_channels <= FEW_CHANNELS;
}

bool conv_takes_gate(const struct conv_shape *shape)
{
    return shape->groups == 1 && shape->input_channels > FEW_CHANNELS && volume(shape->window.kernel) == 1;
}

// For `count` products of `rows` rows, each with weights of its own that come from memory. Prefetching
// overlaps the arithmetic and the fetching, but imperfectly when they are about as long.
static double product_cycles(const struct target *target, const struct conv_shape *shape, double count,
                             double rows)
{
    double weights =
        count * (double)shape->input_channels * (double)round_up(shape->output_channels, target->lanes);
    double arithmetic = weights * rows / (target->lanes * FMAS_PER_CYCLE);
    return hypot(arithmetic, weights * sizeof(float) / WEIGHT_BYTES_PER_CYCLE);
}

static double winograd_cycles(const struct target *target, const struct conv_shape *shape, int variant)
{
    const int64_t *output = shape->window.output;
    int64_t side = winograd_side(variant);
    double points = (double)((side + 2) * (side + 2));
    double tiles = (double)(shape->batch * output[DEPTH] * divide_up(output[HEIGHT], side)) *
                   (double)divide_up(output[WIDTH], side);
    int64_t vectors =
        divide_up(shape->input_channels, target->lanes) + divide_up(shape->output_channels, target->lanes);
    return product_cycles(target, shape, points, tiles) + tiles * points * (double)vectors * CYCLES_PER_POINT;
}

enum slide_variant slide_variant_for(const struct target *target, const struct conv_shape *shape)
{
    int64_t inputs = shape->input_channels / shape->groups, outputs = shape->output_channels / shape->groups;
    if (inputs != outputs || inputs >= target->lanes || target->lanes % inputs != 0)
        return SLIDE_BROADCAST;
    return inputs == 1 ? SLIDE_DEPTHWISE : SLIDE_ROTATED;
}

// Compares the cycles for one pixel of one group. A product pays for a table of pointers to each tap. A slide
// has fewer sums to hide the FMA's latency, more loads if it goes tap by tap, and computes whole runs.
static bool suits_sliding(const struct target *target, const struct conv_shape *shape)
{
    const struct window *window = &shape->window;
    int64_t inputs = shape->input_channels / shape->groups, outputs = shape->output_channels / shape->groups;
    if (shape->groups == 1 || inputs == 0 || inputs > STAGED_CHANNELS)
        return false;
    if (inputs <= FEW_CHANNELS || slide_variant_for(target, shape) == SLIDE_ROTATED)
        return true;
    double fmas = (double)(inputs * divide_up(outputs, target->lanes)) / FMAS_PER_CYCLE;
    double width = (double)max_int(window->output[WIDTH], 1);
    bool by_lines = window->kernel[WIDTH] == 3 && window->stride[WIDTH] <= 2 && window->dilation[WIDTH] == 1;
    double sliding = fmas / (by_lines ? 0.75 : 0.5) * ceil(width / SLIDE_PIXELS) * SLIDE_PIXELS / width;
    return sliding < fmas / 0.9 + CYCLES_PER_SEGMENT;
}

struct weight_format conv_choose(const struct target *target, const struct conv_shape *nominal)
{
    int plain = plain_tile(target);
    if (suits_sliding(target, nominal))
        return (struct weight_format){CONV_SLIDING, plain, .variant = slide_variant_for(target, nominal)};
    if (nominal->input_channels <= FEW_CHANNELS * nominal->groups)
        return (struct weight_format){CONV_GATHERED, .tile = plain};
    struct weight_format best = {
        CONV_DIRECT,
        .tile = best_tile(target, INGOT_BFLOAT16, max_int(nominal->output_channels / nominal->groups, 1))};
    bool in_halves = best.tile >= 0;
    if (!in_halves)
        best = (struct weight_format){
            CONV_DIRECT, plain, .gates_weights = volume(nominal->window.output) > nominal->output_channels};
    if (nominal->groups != 1 || !suits_winograd(&nominal->window))
        return best;
    double least = product_cycles(target, nominal, in_halves ? 4.5 : 9,
                                  (double)nominal->batch * (double)volume(nominal->window.output));
    for (int variant = 0; variant < WINOGRAD_VARIANTS; variant++) {
        double cycles = winograd_cycles(target, nominal, variant);
        if (cycles < least) {
            least = cycles;
            best = (struct weight_format){CONV_WINOGRAD, plain, .variant = variant};
        }
    }
    return best;
}

size_t conv_packed_bytes(const struct conv_shape *shape, struct weight_format format)
{
    return (size_t)algorithms[format.algorithm]->packed_floats(shape, format) * sizeof(float);
}

void conv_pack(struct pool *pool, const struct conv_shape *shape, struct weight_format format,
               const struct weight_matrix *weights, void *packed)
{
    algorithms[format.algorithm]->pack(pool,
                                       &(struct packing){shape, format, tile_of(format), weights, packed});
}

static bool has_results(const struct conv_shape *shape)
{
    return shape->batch > 0 && shape->output_channels > 0 && volume(shape->window.output) > 0;
}

size_t conv_scratch_bytes(const struct target *target, const struct conv *conv, int threads)
{
    return has_results(&conv->shape)
               ? algorithms[conv->format.algorithm]->scratch_bytes(target, conv, threads)
               : 0;
}

void conv_run(const struct machine *machine, const struct conv *conv)
{
    if (has_results(&conv->shape))
        algorithms[conv->format.algorithm]->run(machine, conv);
}
