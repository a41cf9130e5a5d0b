// Kernels on channels-first images, whose vectors lie along the width.
#include "kernels/tuned/isa/inner.h"

// ---- Convolution ----

// The tile of a matrix product, with filters for rows and positions for columns.
INLINE void convolve_filters(int filters, const struct planar_block *block)
{
    enum { MOST_VECTORS = 4 };
    const int vectors = filters <= PLANAR_FILTERS / 2 ? MOST_VECTORS : TILE_VECTORS;
    for (int64_t position = 0; position < block->positions; position += (int64_t)vectors * LANES) {
        vector sums[PLANAR_FILTERS][MOST_VECTORS];
        const float *weights[PLANAR_FILTERS], *input = block->input + position;
        UNROLL
        for (int filter = 0; filter < filters; filter++) {
            weights[filter] = block->weights + filter * block->depth;
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[filter][v] = vector_splat(0);
        }
        const int32_t *offsets = block->offsets;
        for (int64_t k = 0, depth = block->depth; k < depth; k++) {
            OPAQUE(k);
            const float *pixels = input + offsets[k];
            // Whichever operand has fewer vectors is held, so that all fits in 16 registers.
            UNROLL
            for (int i = 0; i < filters * vectors; i++) {
                int filter = filters < vectors ? i % filters : i / vectors;
                int64_t v = filters < vectors ? i / filters : i % vectors;
                sums[filter][v] = vector_accumulate(sums[filter][v], vector_splat(weights[filter][k]),
                                                    vector_load(pixels + v * LANES));
            }
        }
        float *target = block->sums + position;
        const int64_t stride = block->sums_stride;
        UNROLL
        for (int filter = 0; filter < filters; filter++) {
            UNROLL
            for (int64_t v = 0; v < vectors; v++)
                vector_store(target + filter * stride + v * LANES, sums[filter][v]);
        }
    }
}

void ISA_NAME(convolve_planes)(const struct planar_block *block)
{
    UNROLL
    for (int filters = 1; filters <= PLANAR_FILTERS; filters++)
        if (block->filters == filters)
            convolve_filters(filters, block);
}

// ---- Passes over lines ----

// Every `step`th of `count` floats, where the step is 1, 2 or 4. There may be none.
INLINE vector load_spaced(int step, const float *source, int64_t count)
{
    vector x[4];
    UNROLL
    for (int64_t i = 0; i < step; i++)
        x[i] = i == 0 || count > i * LANES ? vector_load_up_to(source + i * LANES, count - i * LANES) : x[0];
    if (step == 4)
        return vector_evens(vector_evens(x[0], x[1]), vector_evens(x[2], x[3]));
    return step == 2 ? vector_evens(x[0], x[1]) : x[0];
}

// What a pass does to each vector, besides moving it.
struct pass {
    int step; // 0 for any
    bool divides, finishes;
    const float *divisors, *addend;
    vector factor, bias, low, high;
};

INLINE vector apply(const struct pass *pass, vector x, int64_t at, int64_t count)
{
    if (pass->divides)
        return x / (vector_load_up_to(pass->divisors + at, count) * pass->factor);
    if (!pass->finishes)
        return x;
    x += pass->bias;
    if (pass->addend)
        x += vector_load_up_to(pass->addend + at, count);
    return vector_clamp(x, pass->low, pass->high);
}

INLINE void pass_line(const struct pass *pass, const struct lines *lines, const float *input, float *output)
{
    const int64_t length = lines->length, step = pass->step;
    int64_t at = 0;
    if (step == 0) {
#pragma GCC unroll 4
        for (; at < length; at++) {
            OPAQUE(at); // or it is vectorised, to no avail
            output[at] = input[at * lines->step];
        }
        return;
    }
    for (; at + LANES + (step > 1) <= length; at += LANES)
        vector_store(output + at,
                     apply(pass, load_spaced(pass->step, input + at * step, step * LANES), at, LANES));
    if (at < length) {
        vector x = load_spaced(pass->step, input + at * step, (length - at - 1) * step + 1);
        vector_store_up_to(output + at, apply(pass, x, at, length - at), length - at);
    }
}

INLINE void pass_lines(struct pass pass, const struct lines *given, const struct results *results)
{
    const struct lines lines = *given;
    const float *addend = pass.finishes ? results->addend : NULL;
    for (int64_t plane = 0; plane < lines.planes.count; plane++) {
        if (pass.finishes)
            pass.bias = vector_splat(results->bias ? results->bias[plane] : 0);
        for (int64_t line = 0; line < lines.lines.count; line++) {
            int64_t offset = plane * lines.planes.output + line * lines.lines.output;
            pass.addend = addend ? addend + offset : NULL;
            pass_line(&pass, &lines, lines.input + plane * lines.planes.input + line * lines.lines.input,
                      lines.output + offset);
        }
    }
}

void ISA_NAME(copy_lines)(const struct lines *lines)
{
    if (lines->step == 1)
        pass_lines((struct pass){.step = 1}, lines, NULL);
    else if (lines->step == 2)
        pass_lines((struct pass){.step = 2}, lines, NULL);
    else if (lines->step == 4)
        pass_lines((struct pass){.step = 4}, lines, NULL);
    else
        pass_lines((struct pass){.step = 0}, lines, NULL);
}

void ISA_NAME(divide_lines)(const struct lines *lines, const float *divisors, float factor)
{
    pass_lines((struct pass){1, .divides = true, .divisors = divisors, .factor = vector_splat(factor)}, lines,
               NULL);
}

void ISA_NAME(finish_lines)(const struct lines *lines, const struct results *results)
{
    pass_lines((struct pass){1, .finishes = true, .low = vector_splat(results->low),
                             .high = vector_splat(results->high)},
               lines, results);
}
