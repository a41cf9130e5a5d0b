// Rounds float weights to signed bytes, with a scale for each column.
#include <float.h>

#include "kernels/tuned/integer.h"
#include "kernels/tuned/pack.h"

enum { STEPS = 127, SIGN_BIT = INT32_MIN };

// The weights in the order of their memory: lines of elements, which are a column's or one of each column.
struct lines {
    const void *data;
    int64_t count, length, line_stride, stride;
    bool across; // a line has one element of each column
};

static quad load_some(const void *data, int64_t first, int64_t stride, int64_t count)
{
    if (stride == 1 && count >= QUAD)
        return load_quad(data, first);
    quad x = {0};
    for (int64_t i = 0; i < min_int(count, QUAD); i++)
        x[i] = load_weight(data, first + i * stride);
    return x;
}

// As their bits, in which magnitudes have the same order, and NaN comes after infinity.
static quad_lanes larger(quad_lanes most, quad x)
{
    quad_lanes bits = (quad_lanes)x & ~SIGN_BIT, is_larger = bits > most;
    return (bits & is_larger) | (most & ~is_larger);
}

static void find_largest(const struct lines *lines, float *largest)
{
    for (int64_t line = 0; line < lines->count; line++) {
        quad_lanes most = {0};
        for (int64_t i = 0; i < lines->length; i += QUAD) {
            int64_t left = lines->length - i;
            if (lines->across)
                most = (quad_lanes)load_some(largest, i, 1, left);
            most = larger(most, load_some(lines->data, line * lines->line_stride + i * lines->stride,
                                          lines->stride, left));
            if (lines->across)
                memcpy(largest + i, &most, left >= QUAD ? sizeof most : (size_t)left * sizeof(float));
        }
        for (int lane = 1; lane < QUAD && !lines->across; lane++)
            most[0] = most[lane] > most[0] ? most[lane] : most[0];
        if (!lines->across)
            memcpy(largest + line, &most, sizeof(float));
    }
}

bool integer_quantize(const struct weight_matrix *weights, int64_t depth, int64_t columns, int8_t *bytes,
                      float *scales)
{
    struct lines lines = {weights->data,           columns, depth, weights->column_stride,
                          weights->channel_stride, false};
    if (weights->column_stride == 1)
        lines = (struct lines){weights->data, depth, columns, weights->channel_stride, 1, true};
    memset(scales, 0, (size_t)columns * sizeof *scales);
    find_largest(&lines, scales);
    for (int64_t column = 0; column < columns; column++) {
        if (!(scales[column] <= FLT_MAX))
            return false;
        scales[column] = scales[column] / STEPS > FLT_MIN ? scales[column] / STEPS : FLT_MIN;
    }
    for (int64_t line = 0; line < lines.count; line++, bytes += lines.length) {
        for (int64_t i = 0; i < lines.length; i += QUAD) {
            int64_t left = lines.length - i;
            quad x = load_some(lines.data, line * lines.line_stride + i * lines.stride, lines.stride, left);
            // Adding this leaves the nearest integer in the low bits.
            quad_lanes rounded =
                (quad_lanes)(x / (lines.across ? load_some(scales, i, 1, left) : (quad){0} + scales[line]) +
                             0x1.8p23F);
            const int8_t four[QUAD] = {(int8_t)rounded[0], (int8_t)rounded[1], (int8_t)rounded[2],
                                       (int8_t)rounded[3]};
            if (left >= QUAD)
                memcpy(bytes + i, four, QUAD);
            else
                memcpy(bytes + i, four, (size_t)left);
        }
    }
    return true;
}
