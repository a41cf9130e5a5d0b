// Chooses how to run a convolution, and hands it to that algorithm.
#include "kernels/tuned/conv.h"

#include <math.h>

#include "kernels/tuned/pack.h"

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

static bool suits_winograd(const struct conv_shape *shape)
{
    const struct window *window = &shape->window;
    for (int axis = HEIGHT; axis <= WIDTH; axis++)
        if (window->kernel[axis] != 3 || window->stride[axis] != 1 || window->dilation[axis] != 1)
            return false;
    return shape->groups == 1 && window->kernel[DEPTH] == 1;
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

struct conv_format conv_choose(const struct target *target, const struct conv_shape *nominal)
{
    if (suits_sliding(target, nominal))
        return (struct conv_format){.algorithm = CONV_SLIDING, .variant = slide_variant_for(target, nominal)};
    if (nominal->input_channels <= FEW_CHANNELS * nominal->groups)
        return (struct conv_format){.algorithm = CONV_GATHERED};
    struct conv_format best = {.algorithm = CONV_DIRECT,
                               .gates_weights = volume(nominal->window.output) > nominal->output_channels};
    bool in_halves =
        target->allows_bfloat16 && nominal->output_channels / nominal->groups >= LEAST_BFLOAT16_COLUMNS;
    if (in_halves)
        best = (struct conv_format){.algorithm = CONV_DIRECT, .variant = TILE_BFLOAT16};
    if (!suits_winograd(nominal))
        return best;
    double least = product_cycles(target, nominal, in_halves ? 4.5 : 9,
                                  (double)nominal->batch * (double)volume(nominal->window.output));
    for (int variant = 0; variant < WINOGRAD_VARIANTS; variant++) {
        double cycles = winograd_cycles(target, nominal, variant);
        if (cycles < least) {
            least = cycles;
            best = (struct conv_format){.algorithm = CONV_WINOGRAD, .variant = variant};
        }
    }
    return best;
}

bool conv_is_bfloat16(struct conv_format format)
{
    return format.algorithm == CONV_DIRECT && format.variant == TILE_BFLOAT16;
}

const char *conv_format_name(struct conv_format format)
{
    switch (format.algorithm) {
    case CONV_WINOGRAD:
        return format.variant == WINOGRAD_4 ? "winograd F(4,3)" : "winograd F(2,3)";
    case CONV_SLIDING:
        return format.variant == SLIDE_DEPTHWISE ? "depthwise" : "grouped";
    case CONV_GATHERED:
        return "gathered";
    default:
        return conv_is_bfloat16(format) ? "direct in bfloat16" : "direct";
    }
}

double conv_flops_saved(struct conv_format format)
{
    double side = (double)winograd_side(format.variant);
    return format.algorithm == CONV_WINOGRAD ? 1 - (side + 2) * (side + 2) / (9 * side * side) : 0;
}

size_t conv_packed_bytes(const struct target *target, const struct conv_shape *shape,
                         struct conv_format format)
{
    return (size_t)algorithms[format.algorithm]->packed_floats(target, shape, format.variant) * sizeof(float);
}

void conv_pack(const struct target *target, struct pool *pool, const struct conv_shape *shape,
               struct conv_format format, const void *weights, const float *scale, float *packed)
{
    struct conv_packing packing = {target, shape, format.variant, weights, scale, packed};
    algorithms[format.algorithm]->pack(pool, &packing);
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
