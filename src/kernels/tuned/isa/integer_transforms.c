// The input and output transforms of Winograd's F(4,3) in integers, with Lavin and Gray's matrices.
#include "kernels/tuned/isa/integers.h"

INLINE void transform_input(const halves *d, int64_t step, halves *points, int64_t point_step)
{
    halves even = d[4 * step] - d[2 * step], odd = (d[3 * step] - d[step]) * 2;
    halves far_even = d[4 * step] - d[2 * step] * 4, far_odd = d[3 * step] - d[step] * 4;
    points[0] = (d[0] - d[2 * step]) * 4 + even;
    points[point_step] = far_even + far_odd;
    points[2 * point_step] = far_even - far_odd;
    points[3 * point_step] = even + odd;
    points[4 * point_step] = even - odd;
    points[5 * point_step] = d[5 * step] - d[3 * step] - odd * 2;
}

// Only the second row of the transform has a sum other than 0, so only one point sees the centring.
void ISA_NAME(integer_winograd_input)(const struct integer_patch *patch)
{
    enum { CENTRED_POINT = PATCH_SIDE + 1, CENTRED_BY = 6 * 6 * CENTRE };
    int64_t channels = patch->channels, line_stride = patch->line_stride, point_stride = patch->point_stride;
    for (int64_t channel = 0; channel < channels; channel += 2L * LANES) {
        halves half[POINTS];
        UNROLL
        for (int64_t x = 0; x < PATCH_SIDE; x++) {
            halves column[PATCH_SIDE];
            UNROLL
            for (int64_t y = 0; y < PATCH_SIDE; y++)
                column[y] = widen_to_halves(patch->corner + y * line_stride + x * channels + channel);
            transform_input(column, 1, half + x, PATCH_SIDE);
        }
        int16_t *target = patch->points + channel;
        UNROLL
        for (int64_t y = 0; y < PATCH_SIDE; y++) {
            halves points[PATCH_SIDE];
            transform_input(half + y * PATCH_SIDE, 1, points, 1);
            UNROLL
            for (int x = 0; x < PATCH_SIDE; x++, target += point_stride)
                store_words(target, (words)(y * PATCH_SIDE + x == CENTRED_POINT ? points[x] - CENTRED_BY
                                                                                : points[x]));
        }
    }
}

INLINE void transform_output(const unsigned_words *m, unsigned_words *results, int64_t step)
{
    unsigned_words near_even = m[1] + m[2], near_odd = m[1] - m[2], far_even = m[3] + m[4],
                   far_odd = m[3] - m[4];
    results[0] = m[0] + near_even + far_even;
    results[step] = near_odd + far_odd * 2;
    results[2 * step] = near_even + far_even * 4;
    results[3 * step] = near_odd + far_odd * 8 + m[5] * 2;
}

void ISA_NAME(integer_winograd_output)(const struct integer_points *points)
{
    const uint32_t ninth = 0x38e38e39; // times 9, this is 1 in 32 bits
    int64_t point_stride = points->point_stride, line_stride = points->line_stride;
    for (int64_t column = 0; column < points->columns; column += LANES) {
        unsigned_words half[TILE_SIDE * PATCH_SIDE];
        const int32_t *source = points->points + column;
        UNROLL
        for (int y = 0; y < PATCH_SIDE; y++) {
            unsigned_words line[PATCH_SIDE];
            UNROLL
            for (int x = 0; x < PATCH_SIDE; x++, source += point_stride)
                line[x] = (unsigned_words)load_words(source);
            transform_output(line, half + y, PATCH_SIDE);
        }
        words start = load_words(points->start + column);
        int32_t *sums = points->sums + column;
        UNROLL
        for (int64_t x = 0; x < TILE_SIDE; x++) {
            unsigned_words results[TILE_SIDE];
            transform_output(half + x * PATCH_SIDE, results, 1);
            UNROLL
            for (int64_t y = 0; y < TILE_SIDE; y++)
                store_words(sums + y * line_stride + x * BLOCK_COLUMNS,
                            ((words)(results[y] * ninth) >> 6) + start);
        }
    }
}
