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
            const float *pixels = input + offsets[k];
            OPAQUE(k);
            OPAQUE(pixels);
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

// Adds a column of taps to a column of results, whose windows share all their lines but one with the next.
INLINE void add_column(vector sums[PLANAR_LINES], const float *pixels, int64_t pitch, const float *weights,
                       int64_t k, int64_t end, int64_t step)
{
    vector lines[PLANAR_LINES];
    UNROLL
    for (int i = 1; i < PLANAR_LINES; i++, pixels += pitch) {
        OPAQUE(pixels);
        lines[i] = vector_load(pixels);
    }
    for (int64_t line = 0; k < end; k += step, line += pitch) {
        vector weight = vector_splat(weights[k]);
        UNROLL
        for (int i = 0; i < PLANAR_LINES; i++) {
            lines[i] = i + 1 < PLANAR_LINES ? lines[i + 1] : vector_load(pixels + line);
            sums[i] = vector_accumulate(sums[i], weight, lines[i]);
        }
    }
}

// One filter has a load for each product, unless it keeps its lines. The last vector of a line may spill into
// the next, so it comes first.
static void convolve_by_columns(const struct planar_block *block)
{
    const struct planar_columns columns = *block->by_columns;
    const int64_t step = columns.skip * columns.pitch;
    for (int64_t x = (columns.length - 1) & -LANES; x >= 0; x -= LANES) {
        for (int64_t band = 0; band < block->positions; band += PLANAR_LINES * step) {
            for (int64_t start = band; start < min_int(band + step, block->positions);
                 start += columns.pitch) {
                vector sums[PLANAR_LINES];
                UNROLL
                for (int i = 0; i < PLANAR_LINES; i++)
                    sums[i] = vector_splat(0);
                for (int64_t first = 0; first < block->depth; first += columns.taps)
                    for (int64_t k = first; k < first + columns.count; k++)
                        add_column(sums, block->input + block->offsets[k] + start + x, step, block->weights,
                                   k, first + columns.taps, columns.count);
                UNROLL
                for (int i = 0; i < PLANAR_LINES; i++)
                    vector_store(block->sums + start + x + i * step, sums[i]);
            }
        }
    }
}

// A function for each count keeps the register allocator's problem small.
#define DEFINE_FILTERS(filters) \
    static void convolve_##filters(const struct planar_block *block) \
    { \
        convolve_filters(filters, block); \
    }

DEFINE_FILTERS(1)
DEFINE_FILTERS(2)
DEFINE_FILTERS(3)
DEFINE_FILTERS(4)
DEFINE_FILTERS(5)
DEFINE_FILTERS(6)

void ISA_NAME(convolve_planes)(const struct planar_block *block)
{
    static void (*const by_filters[PLANAR_FILTERS])(const struct planar_block *block) = {
        convolve_1, convolve_2, convolve_3, convolve_4, convolve_5, convolve_6};
    struct planar_block group = *block;
    for (int64_t i = 0; i < block->groups; i++) {
        group.input = block->input + i * block->group_stride;
        group.weights = block->weights + i * block->filters * block->depth;
        group.sums = block->sums + i * block->filters * block->sums_stride;
        (block->by_columns ? convolve_by_columns : by_filters[block->filters - 1])(&group);
    }
}

// ---- Passes over lines ----

// Every `step`th of `count` floats, where the step is 1, 2 or 4.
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
    int step;
    bool divides, finishes;
    const float *divisors, *addend;
    vector factor, bias, low, high;
};

// Vectors of `count` floats each, along a line or down the lines. `at` and `place` are the first one's column
// and its offset in the output.
INLINE void pass_vectors(const struct pass *pass, struct repeat run, int64_t count, const float *input,
                         float *output, int64_t place, int64_t at, int64_t at_step)
{
    // Only a line's last vector may not read past its last element.
    int64_t span = count > LANES ? (int64_t)pass->step * LANES : (count - 1) * pass->step + 1;
#pragma GCC unroll 1
    for (int64_t i = 0; i < run.count; i++, place += run.output, at += at_step) {
        vector x = load_spaced(pass->step, input + i * run.input, span);
        if (pass->divides)
            x /= vector_load_up_to(pass->divisors + at, count) * pass->factor;
        if (pass->finishes) {
            x += pass->bias;
            if (pass->addend)
                x += vector_load_up_to(pass->addend + place, count);
            x = vector_clamp(x, pass->low, pass->high);
        }
        vector_store_up_to(output + place, x, count);
    }
}

// Short lines are taken a column of vectors at a time, which makes the longer loop.
INLINE void pass_lines(struct pass pass, const struct lines *given, const struct results *results)
{
    struct lines lines = *given;
    if (!pass.divides && lines.lines.input == lines.length * pass.step &&
        lines.lines.output == lines.length) {
        lines.length *= lines.lines.count;
        lines.lines.count = 1;
    }
    const int64_t whole = (int64_t)((uint64_t)(lines.length - 1) / LANES), last = whole * LANES;
    const struct repeat along = {whole, (int64_t)pass.step * LANES, LANES};
    const bool by_lines = whole > lines.lines.count || whole >= 8;
    const struct repeat inner = by_lines ? along : lines.lines, outer = by_lines ? lines.lines : along;
    for (int64_t plane = 0; plane < lines.planes.count; plane++) {
        const float *input = lines.input + plane * lines.planes.input;
        int64_t place = plane * lines.planes.output;
        if (pass.finishes)
            pass.bias = vector_splat(results->bias ? results->bias[plane] : 0);
        for (int64_t i = 0; i < outer.count; i++)
            pass_vectors(&pass, inner, LANES + 1, input + i * outer.input, lines.output,
                         place + i * outer.output, by_lines ? 0 : i * LANES, by_lines ? LANES : 0);
        pass_vectors(&pass, lines.lines, min_int(lines.length - last, LANES), input + last * pass.step,
                     lines.output, place + last, last, 0);
    }
}

static void copy_one_by_one(const struct lines *lines)
{
    for (int64_t plane = 0; plane < lines->planes.count; plane++) {
        for (int64_t line = 0; line < lines->lines.count; line++) {
            const float *input = lines->input + plane * lines->planes.input + line * lines->lines.input;
            float *output = lines->output + plane * lines->planes.output + line * lines->lines.output;
            for (int64_t at = 0, length = lines->length, step = lines->step; at < length; at++) {
                OPAQUE(at); // or it is vectorised, to no avail
                output[at] = input[at * step];
            }
        }
    }
}

void ISA_NAME(copy_lines)(const struct lines *lines)
{
    if (lines->step == 1)
        pass_lines((struct pass){.step = 1}, lines, NULL);
    else if (lines->step == 2 && LANES > 4)
        pass_lines((struct pass){.step = 2}, lines, NULL);
    else if (lines->step == 4 && LANES > 4)
        pass_lines((struct pass){.step = 4}, lines, NULL);
    else
        copy_one_by_one(lines);
}

void ISA_NAME(divide_lines)(const struct lines *lines, const float *divisors, float factor)
{
    pass_lines((struct pass){1, .divides = true, .divisors = divisors, .factor = vector_splat(factor)}, lines,
               NULL);
}

void ISA_NAME(finish_lines)(const struct lines *lines, const struct results *results)
{
    pass_lines((struct pass){1, .finishes = true, .addend = results->addend,
                             .low = vector_splat(results->low), .high = vector_splat(results->high)},
               lines, results);
}
