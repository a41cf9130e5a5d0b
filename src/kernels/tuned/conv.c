// Chooses how to run a convolution, and hands it to that algorithm.
#include "kernels/tuned/conv.h"

#include <math.h>

#include "kernels/tuned/winograd_weights.h"

enum {
    FEW_CHANNELS = 4, // in a group: up to here a tap is too short a segment for the GEMM
    // The cost model's constants, in cycles. docs/internals/cpu-kernels.md outlines it.
    FMAS_PER_CYCLE = 2,
    WEIGHT_BYTES_PER_CYCLE = 5,
    CYCLES_PER_POINT = 4,
    CYCLES_PER_POINTER = 2,
    CYCLES_PER_ROW = 5,
    CYCLES_PER_PATCH = 60,
    CYCLES_PER_RUN = 120,
};

static const struct conv_algorithm *const algorithms[] = {
    [CONV_DIRECT] = &conv_direct,   [CONV_GATHERED] = &conv_gathered, [CONV_WINOGRAD] = &conv_winograd,
    [CONV_SLIDING] = &conv_sliding, [CONV_PLANAR] = &conv_planar,
};

bool conv_takes_any_layout(const struct conv_shape *shape)
{
    return shape->groups == 1 && shape->input_channels <= FEW_CHANNELS;
}

bool conv_takes_gate(const struct conv_shape *shape)
{
    return shape->groups == 1 && shape->input_channels > FEW_CHANNELS && volume(shape->window.kernel) == 1;
}

enum slide_variant slide_variant_for(const struct target *target, const struct conv_shape *shape)
{
    int64_t inputs = shape->input_channels / shape->groups, outputs = shape->output_channels / shape->groups;
    if (inputs != outputs || inputs >= target->lanes || target->lanes % inputs != 0)
        return SLIDE_BROADCAST;
    return inputs == 1 ? SLIDE_DEPTHWISE : SLIDE_ROTATED;
}

// ---- The cost model ----

// The two overlap, but imperfectly when they are about as long.
double with_fetching(double arithmetic, double weights)
{
    double fetching = weights * sizeof(float) / WEIGHT_BYTES_PER_CYCLE;
    return sqrt(arithmetic * arithmetic + fetching * fetching);
}

// From a sample of the results, if they are many.
static double share_along(const struct window *window, int axis)
{
    enum { SAMPLES = 256 };
    int64_t samples = max_int(min_int(window->output[axis], SAMPLES), 1), inside = 0;
    for (int64_t i = 0; i < samples; i++) {
        struct range taps = taps_inside(window, axis, (2 * i + 1) * window->output[axis] / (2 * samples));
        inside += taps.end - taps.begin;
    }
    return (double)inside / (double)(samples * window->kernel[axis]);
}

double share_inside(const struct window *window)
{
    return share_along(window, DEPTH) * share_along(window, HEIGHT) * share_along(window, WIDTH);
}

// What the estimates share. Channels are those of a group.
struct sizes {
    const struct target *target;
    const struct conv_shape *shape;
    double groups, inputs, input_vectors, output_vectors, taps, pixels;
};

// For `count` products of `rows` rows in each group, each with weights of its own. A tile of one vector has
// too few sums to hide the FMA's latency.
static double product_cycles(const struct sizes *sizes, double count, double rows)
{
    double steps = sizes->groups * count * sizes->inputs;
    return with_fetching(steps * rows * fmax(sizes->output_vectors, 1.5) / FMAS_PER_CYCLE,
                         steps * sizes->output_vectors * sizes->target->lanes);
}

static double direct_cycles(const struct sizes *sizes, struct weight_format format)
{
    const struct window *window = &sizes->shape->window;
    double taps = tile_of(format)->operands == INGOT_BFLOAT16 ? sizes->taps / 2 : sizes->taps;
    double row = CYCLES_PER_ROW + sizes->output_vectors + CYCLES_PER_POINTER * sizes->taps;
    if (format.algorithm == CONV_GATHERED) { // overlapping windows share their columns
        double copied = window->dilation[WIDTH] > 1
                            ? 1
                            : fmin((double)window->stride[WIDTH] / (double)window->kernel[WIDTH], 1);
        row = 2 * CYCLES_PER_ROW + sizes->output_vectors + copied * sizes->taps * sizes->inputs;
    } else if (format.variant == DIRECT_SKIPPING) { // each tap has its own runs of rows, and stores its sums
        double run = fmax((double)window->output[WIDTH] * share_along(window, WIDTH), 1);
        taps *= share_inside(window);
        row += sizes->taps + taps * (CYCLES_PER_ROW + 3 * sizes->output_vectors + CYCLES_PER_RUN / run);
        taps *= 1 + 2 / run;
    }
    return product_cycles(sizes, taps, sizes->pixels) + sizes->groups * sizes->pixels * row;
}

static double winograd_cycles(const struct sizes *sizes, int variant)
{
    struct winograd_cut cut = winograd_cut(sizes->shape, variant);
    double points = (double)(cut.height * cut.width), parts = (double)volume(cut.parts.sets);
    double tiles = (double)sizes->shape->batch * (double)volume(cut.tiles.sets);
    double vectors = parts * (sizes->input_vectors + 1) + sizes->output_vectors + 1;
    return product_cycles(sizes, points * parts, tiles) +
           sizes->groups * tiles * (points * vectors * CYCLES_PER_POINT + (parts + 1) * CYCLES_PER_PATCH);
}

// A slide has fewer sums to hide the FMA's latency, more loads if it goes tap by tap, and computes whole
// runs.
static double sliding_cycles(const struct sizes *sizes, enum slide_variant variant)
{
    const struct window *window = &sizes->shape->window;
    int64_t kernel = window->kernel[WIDTH], lanes = sizes->target->lanes,
            columns = sizes->shape->output_channels;
    bool by_lines = (kernel == 3 || (variant == SLIDE_DEPTHWISE && (kernel == 5 || kernel == 7))) &&
                    window->stride[WIDTH] <= 2 && window->dilation[WIDTH] == 1;
    double vectors = variant == SLIDE_BROADCAST ? sizes->groups * sizes->output_vectors
                                                : (double)divide_up(columns, lanes);
    double tap = by_lines ? 0.67 : variant == SLIDE_DEPTHWISE ? 1.4 : 1;
    double pixel =
        vectors * (sizes->taps * sizes->inputs * tap + CYCLES_PER_ROW) + sizes->taps * (by_lines ? 0.4 : 1.7);
    if (variant != SLIDE_DEPTHWISE) // it is staged
        pixel +=
            sizes->taps * (by_lines ? 0.5 : 1.5) * (double)divide_up(sizes->shape->input_channels, lanes);
    double width = (double)max_int(window->output[WIDTH], 1);
    return sizes->pixels * (pixel + CYCLES_PER_ROW) * ceil(width / SLIDE_PIXELS) * SLIDE_PIXELS / width;
}

struct candidate {
    struct weight_format format;
    double cycles;
};

static void consider(struct candidate *best, struct weight_format format, double cycles)
{
    if (cycles < best->cycles)
        *best = (struct candidate){format, cycles};
}

static struct candidate choose(const struct target *target, const struct conv_shape *shape)
{
    int64_t inputs = shape->input_channels / shape->groups, outputs = shape->output_channels / shape->groups;
    const struct sizes sizes = {target,
                                shape,
                                (double)shape->groups,
                                (double)inputs,
                                (double)divide_up(inputs, target->lanes),
                                (double)divide_up(outputs, target->lanes),
                                (double)volume(shape->window.kernel),
                                (double)shape->batch * (double)volume(shape->window.output)};
    int plain = plain_tile(target), in_halves = best_tile(target, INGOT_BFLOAT16, max_int(outputs, 1));
    struct candidate best = {.cycles = INFINITY};
    if (shape->groups > 1 && inputs > 0 && inputs <= STAGED_CHANNELS) {
        enum slide_variant variant = slide_variant_for(target, shape);
        consider(&best, (struct weight_format){CONV_SLIDING, plain, .variant = variant},
                 sliding_cycles(&sizes, variant));
        if (inputs <= FEW_CHANNELS)
            return best;
    }
    struct weight_format direct = {inputs <= FEW_CHANNELS ? CONV_GATHERED : CONV_DIRECT, .tile = plain};
    if (direct.algorithm == CONV_DIRECT && in_halves >= 0)
        direct.tile = in_halves;
    else if (direct.algorithm == CONV_DIRECT)
        direct.gates_weights = volume(shape->window.output) > shape->output_channels;
    consider(&best, direct, direct_cycles(&sizes, direct));
    if (direct.algorithm == CONV_GATHERED || sizes.taps == 1)
        return best;
    struct weight_format skipping = {CONV_DIRECT, plain, .variant = DIRECT_SKIPPING};
    consider(&best, skipping, direct_cycles(&sizes, skipping));
    for (int variant = 0; variant < WINOGRAD_VARIANTS; variant++)
        if (winograd_takes(&shape->window, variant))
            consider(&best, (struct weight_format){CONV_WINOGRAD, plain, .variant = variant},
                     winograd_cycles(&sizes, variant));
    return best;
}

struct weight_format conv_choose(const struct target *target, const struct conv_shape *nominal)
{
    return choose(target, nominal).format;
}

double conv_cycles(const struct target *target, const struct conv_shape *nominal)
{
    return choose(target, nominal).cycles;
}

// ---- Running ----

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
