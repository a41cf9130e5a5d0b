// The discrete Fourier transform of any length in n log n, in float64.
//
// A length with only small prime factors takes Stockham's passes, which need no reordering. Any other becomes
// a convolution with a chirp (Bluestein's method), done by transforms whose length is a power of two.
#include <math.h>
#include <string.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"

enum { LARGEST_RADIX = 13 };

// A complex number.
typedef double pair __attribute__((vector_size(16), aligned(8)));

static pair conjugate(pair a)
{
    return a * (pair){1, -1};
}

static pair times_minus_i(pair a)
{
    return (pair){a[1], -a[0]};
}

static pair product(pair a, pair b)
{
    return a * b[0] - times_minus_i(a) * b[1];
}

// exp(-2 pi i part / whole)
static pair rotation(int64_t part, int64_t whole)
{
    double angle = -2 * M_PI * (double)part / (double)whole;
    return (pair){cos(angle), sin(angle)};
}

// ---- Lengths with small factors ----

// 0 if it has no small factor.
static int next_radix(int64_t length)
{
    if (length % 4 == 0)
        return 4;
    for (int radix = 2; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0)
            return radix;
    return 0;
}

// The length of the transforms that do the work.
static int64_t working_length(int64_t length)
{
    int64_t rest = length;
    while (rest > 1 && next_radix(rest))
        rest /= next_radix(rest);
    if (rest <= 1)
        return length;
    int64_t power = 1;
    while (power < 2 * length - 1)
        power *= 2;
    return power;
}

// A transform of `radix` points that lie `gap` apart. roots[j * gap] is the jth root of unity.
static inline __attribute__((always_inline)) void butterfly(int radix, const pair *x, int64_t gap,
                                                            const pair *roots, pair *y)
{
    if (radix == 2) {
        y[0] = x[0] + x[gap];
        y[1] = x[0] - x[gap];
    } else if (radix == 4) {
        pair even = x[0] + x[2 * gap];
        pair odd = x[gap] + x[3 * gap];
        pair turned = times_minus_i(x[gap] - x[3 * gap]);
        y[0] = even + odd;
        y[1] = x[0] - x[2 * gap] + turned;
        y[2] = even - odd;
        y[3] = x[0] - x[2 * gap] - turned;
    } else {
        y[0] = x[0];
#pragma GCC unroll 2
        for (int k = 1; k <= radix / 2; k++) {
            pair cosines = x[0];
            pair sines = {0};
#pragma GCC unroll 2
            for (int j = 1; j <= radix / 2; j++) {
                pair root = roots[j * k % radix * gap];
                cosines += (x[j * gap] + x[(radix - j) * gap]) * root[0];
                sines += (x[j * gap] - x[(radix - j) * gap]) * root[1];
            }
            y[0] += x[k * gap] + x[(radix - k) * gap];
            y[k] = cosines - times_minus_i(sines);
            y[radix - k] = cosines + times_minus_i(sines);
        }
    }
}

// Splits each of `stride` interleaved transforms into `radix` shorter ones.
static inline __attribute__((always_inline)) void split(int radix, int64_t length, int64_t stride,
                                                        const pair *roots, const pair *from, pair *to)
{
    int64_t gap = length / radix;
    for (int64_t start = 0; start < gap; start += stride) {
        for (int64_t i = 0; i < stride; i++) {
            pair points[LARGEST_RADIX];
            butterfly(radix, from + start + i, gap, roots, points);
            to[start * radix + i] = points[0];
#pragma GCC unroll 4
            for (int k = 1; k < radix; k++)
                to[start * radix + k * stride + i] = product(points[k], roots[start * k]);
        }
    }
}

// `buffers` holds two signals, and `signal` is one of them. Returns the one that holds its transform.
static pair *transform(int64_t length, const pair *roots, pair *buffers, pair *signal)
{
    for (int64_t stride = 1; stride < length;) {
        pair *to = signal == buffers ? buffers + length : buffers;
        int radix = next_radix(length / stride);
        if (radix == 4) // the common ones get loops of their own
            split(4, length, stride, roots, signal, to);
        else if (radix == 2)
            split(2, length, stride, roots, signal, to);
        else if (radix == 3)
            split(3, length, stride, roots, signal, to);
        else if (radix == 5)
            split(5, length, stride, roots, signal, to);
        else
            split(radix, length, stride, roots, signal, to);
        signal = to;
        stride *= radix;
    }
    return signal;
}

// ---- Tables ----

struct tables {
    int64_t length, working;
    pair *roots;          // [working]
    pair *filter, *chirp; // [working] and [length], if those differ
};

int64_t fourier_table_pairs(int64_t length)
{
    int64_t working = working_length(length);
    return working == length ? length : 2 * working + length;
}

static struct tables tables_in(const ingot_tensor *tensor, int64_t length)
{
    struct tables tables = {length, working_length(length), tensor->data, NULL, NULL};
    if (tables.working != length) {
        tables.filter = tables.roots + tables.working;
        tables.chirp = tables.filter + tables.working;
    }
    return tables;
}

static size_t signal_buffer_bytes(const struct builtin_call *call)
{
    return 2 * (size_t)working_length(call->dims[0]) * sizeof(pair);
}

static bool fill_tables(const struct builtin_call *call, struct error *error)
{
    struct tables tables = tables_in(&call->outputs[0], call->dims[0]);
    for (int64_t i = 0; i < tables.working; i++)
        tables.roots[i] = rotation(i, tables.working);
    if (!tables.chirp)
        return true;
    pair *buffers = builtin_scratch(call, signal_buffer_bytes(call), error);
    if (!buffers)
        return false;
    memset(buffers, 0, (size_t)tables.working * sizeof *buffers);
    for (int64_t i = 0, square = 0; i < tables.length; i++) {
        tables.chirp[i] = rotation(square, 2 * tables.length);
        buffers[i] = conjugate(tables.chirp[i]) / (double)tables.working;
        buffers[(tables.working - i) % tables.working] = buffers[i];
        square = (square + 2 * i + 1) % (2 * tables.length);
    }
    memcpy(tables.filter, transform(tables.working, tables.roots, buffers, buffers),
           (size_t)tables.working * sizeof *buffers);
    return true;
}

const struct builtin_kernel fourier_tables_kernel = {"fourier_tables", fill_tables, FOLD_ALWAYS};

// ---- Rows ----

// An inverse transform is the conjugate of the transform of the conjugate, here and below.
static pair *transform_by_chirp(const struct tables *tables, pair *buffers)
{
    for (int64_t i = 0; i < tables->length; i++)
        buffers[i] = product(buffers[i], tables->chirp[i]);
    pair *signal = transform(tables->working, tables->roots, buffers, buffers);
    for (int64_t i = 0; i < tables->working; i++)
        signal[i] = conjugate(product(signal[i], tables->filter[i]));
    signal = transform(tables->working, tables->roots, buffers, signal);
    for (int64_t i = 0; i < tables->length; i++)
        signal[i] = product(conjugate(signal[i]), tables->chirp[i]);
    return signal;
}

static void read_signal(const struct builtin_call *call, int64_t row, int64_t working, pair *signal)
{
    const struct fourier_direction *direction = call->parameters;
    const ingot_tensor x = call->inputs[0];
    int64_t length = call->dims[0];
    int64_t parts = size_from_end(&x, 1);
    int64_t first = row * size_from_end(&x, 2) * parts;
    int64_t used = min_int(size_from_end(&x, 2), direction->mirrored ? length / 2 + 1 : length);
    double sign = direction->inverse ? -1 : 1;
    for (int64_t i = 0; i < used; i++)
        signal[i] =
            (pair){real_at(&x, first + i * parts), parts == 2 ? sign * real_at(&x, first + 2 * i + 1) : 0};
    memset(signal + used, 0, (size_t)(working - used) * sizeof *signal);
    for (int64_t i = 1; direction->mirrored && i < used; i++)
        signal[length - i] = conjugate(signal[i]);
}

static void transform_row(const struct builtin_call *call, int64_t row, void *scratch)
{
    struct tables tables = tables_in(&call->inputs[1], call->dims[0]);
    read_signal(call, row, tables.working, scratch);
    const pair *spectrum = tables.chirp ? transform_by_chirp(&tables, scratch)
                                        : transform(tables.length, tables.roots, scratch, scratch);
    bool inverse = ((const struct fourier_direction *)call->parameters)->inverse;
    pair scale = (pair){1, inverse ? -1 : 1} / (inverse ? (double)tables.length : 1);
    const ingot_tensor y = call->outputs[0];
    int64_t bins = size_from_end(&y, 2);
    int64_t parts = size_from_end(&y, 1);
    for (int64_t i = 0; i < bins; i++) {
        pair bin = spectrum[i] * scale;
        set_real(&y, (row * bins + i) * parts, bin[0]);
        if (parts == 2)
            set_real(&y, (row * bins + i) * parts + 1, bin[1]);
    }
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *y = &call->outputs[0];
    int64_t bytes = (int64_t)signal_buffer_bytes(call);
    struct row_work work = {count_between(y, 0, y->rank - 2), (double)bytes, bytes};
    return for_each_row(call, work, transform_row, error);
}

const struct builtin_kernel fourier_kernel = {"fourier", run, FOLD_IF_SMALL};
