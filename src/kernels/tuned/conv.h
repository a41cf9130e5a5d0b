// The ways to run a convolution. conv.c chooses among them.
#ifndef INGOT_KERNELS_TUNED_CONV_H
#define INGOT_KERNELS_TUNED_CONV_H

#include "kernels/tuned/kernels.h"
#include "kernels/tuned/pack.h"
#include "kernels/tuned/window.h"

// `run` is called only when there are results.
struct conv_algorithm {
    int64_t (*packed_floats)(const struct conv_shape *shape, struct weight_format format);
    void (*pack)(struct pool *pool, struct packing *packing);
    size_t (*scratch_bytes)(const struct target *target, const struct conv *conv, int threads);
    void (*run)(const struct machine *machine, const struct conv *conv);
};

extern const struct conv_algorithm conv_direct, conv_gathered, conv_winograd, conv_sliding, conv_planar;

enum direct_variant { DIRECT_PLAIN, DIRECT_SKIPPING }; // the second multiplies no padding

double share_inside(const struct window *window); // of all the taps of all the results

// The cycles of some arithmetic with so many weights, which come from memory.
double with_fetching(double arithmetic, double weights);

// For groups of 1 to STAGED_CHANNELS input channels.
enum slide_variant slide_variant_for(const struct target *target, const struct conv_shape *shape);

static inline struct results conv_results(const struct conv *conv)
{
    return (struct results){
        .c = conv->output,
        .bias = conv->epilogue.bias,
        .addend = conv->residual,
        .c_stride = conv->output_stride,
        .addend_stride = conv->residual_stride,
        .low = conv->epilogue.low,
        .high = conv->epilogue.high,
        .silu = conv->silu,
    };
}

#endif
