// Winograd's input and output transforms, across channels. F(2,3) interpolates at 0, 1, -1 and infinity;
// F(4,3) at 2 and -2 as well. winograd.c transforms the weights to match.
#include "cpu/isa/inner.h"

INLINE void spread_line(int side, const vector *d, vector *points)
{
    if (side == 2) {
        points[0] = d[0] - d[2];
        points[1] = d[1] + d[2];
        points[2] = d[2] - d[1];
        points[3] = d[3] - d[1];
        return;
    }
    vector two = vector_splat(2), minus_two = vector_splat(-2);
    vector four = vector_splat(4), minus_four = vector_splat(-4);
    vector even_1 = vector_fma(minus_four, d[2], d[4]), odd_1 = vector_fma(minus_four, d[1], d[3]);
    vector even_2 = d[4] - d[2], odd_2 = d[3] - d[1];
    points[0] = vector_fma(four, d[0] - d[2], even_2);
    points[1] = even_1 + odd_1;
    points[2] = even_1 - odd_1;
    points[3] = vector_fma(two, odd_2, even_2);
    points[4] = vector_fma(minus_two, odd_2, even_2);
    points[5] = vector_fma(minus_four, odd_2, d[5] - d[3]);
}

INLINE void collect_line(int side, const vector *points, vector *pixels)
{
    vector even_1 = points[1] + points[2], odd_1 = points[1] - points[2];
    if (side == 2) {
        pixels[0] = points[0] + even_1;
        pixels[1] = odd_1 + points[3];
        return;
    }
    vector even_2 = points[3] + points[4], odd_2 = points[3] - points[4];
    pixels[0] = points[0] + even_1 + even_2;
    pixels[1] = vector_fma(vector_splat(2), odd_2, odd_1);
    pixels[2] = vector_fma(vector_splat(4), even_2, even_1);
    pixels[3] = vector_fma(vector_splat(8), odd_2, odd_1) + points[5];
}

INLINE void spread_patch(int side, const float *const *patch, int64_t channel, int64_t count, float *points,
                         int64_t point_stride)
{
    int span = side + 2;
    vector half_way[MAX_PATCH_SIDE][MAX_PATCH_SIDE], line[MAX_PATCH_SIDE], spread[MAX_PATCH_SIDE];
    UNROLL
    for (int y = 0; y < span; y++) {
        UNROLL
        for (int x = 0; x < span; x++)
            line[x] = vector_load_up_to(patch[y * span + x] + channel, count);
        spread_line(side, line, half_way[y]);
    }
    points += channel;
    UNROLL
    for (int x = 0; x < span; x++) {
        UNROLL
        for (int y = 0; y < span; y++)
            line[y] = half_way[y][x];
        spread_line(side, line, spread);
        UNROLL
        for (int y = 0; y < span; y++, points += point_stride)
            vector_store(points, spread[y]);
    }
}

INLINE void transform_input(int side, const float *const *patch, int64_t channels, float *points,
                            int64_t point_stride)
{
    int64_t channel = 0;
    for (; channel + LANES <= channels; channel += LANES)
        spread_patch(side, patch, channel, LANES, points, point_stride);
    if (channel < channels)
        spread_patch(side, patch, channel, channels - channel, points, point_stride);
}

// Points are in order of x, then y.
INLINE void collect_tile(int side, const struct winograd_tile *tile, int64_t channel, int64_t count)
{
    int span = side + 2;
    vector half_way[MAX_PATCH_SIDE][MAX_PATCH_SIDE], line[MAX_PATCH_SIDE], pixels[MAX_PATCH_SIDE];
    const float *points = tile->points + channel;
    UNROLL
    for (int x = 0; x < span; x++) {
        UNROLL
        for (int y = 0; y < span; y++, points += tile->point_stride)
            line[y] = vector_load(points);
        collect_line(side, line, half_way[x]);
    }
    vector bias = load_bias(&tile->results, channel, count);
    for (int y = 0; y < tile->height; y++) {
        UNROLL
        for (int x = 0; x < span; x++)
            line[x] = half_way[x][y];
        collect_line(side, line, pixels);
        UNROLL
        for (int x = 0; x < side; x++)
            if (x < tile->width)
                store_result(&tile->results, y * tile->image_width + x, channel, pixels[x] + bias, count);
    }
}

// The copy tells the compiler that no store changes it.
INLINE void transform_output(int side, struct winograd_tile tile)
{
    int64_t channel = 0;
    for (; channel + LANES <= tile.channels; channel += LANES)
        collect_tile(side, &tile, channel, LANES);
    if (channel < tile.channels)
        collect_tile(side, &tile, channel, tile.channels - channel);
}

void ISA_NAME(winograd_input_2)(const float *const *patch, int64_t channels, float *points,
                                int64_t point_stride)
{
    transform_input(2, patch, channels, points, point_stride);
}

void ISA_NAME(winograd_input_4)(const float *const *patch, int64_t channels, float *points,
                                int64_t point_stride)
{
    transform_input(4, patch, channels, points, point_stride);
}

void ISA_NAME(winograd_output_2)(const struct winograd_tile *tile)
{
    transform_output(2, *tile);
}

void ISA_NAME(winograd_output_4)(const struct winograd_tile *tile)
{
    transform_output(4, *tile);
}
