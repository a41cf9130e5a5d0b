// Turns 3x3 filters into Winograd's points, and back.
#include "kernels/tuned/winograd_weights.h"

#include <float.h>

int64_t winograd_packed_floats(const struct conv_shape *shape, struct weight_format format)
{
    return winograd_points(format.variant) * shape->input_channels *
           round_up(shape->output_channels, tile_of(format)->columns);
}

static inline void spread_taps(int variant, quad a, quad b, quad c, quad *points)
{
    points[0] = a;
    if (variant == WINOGRAD_2) {
        points[1] = (a + c + b) * 0.5F;
        points[2] = (a + c - b) * 0.5F;
        points[3] = c;
        return;
    }
    quad even = a * 0.25F + c;
    points[0] *= 0.25F;
    points[1] = (a + c + b) * (-1.0F / 6);
    points[2] = (a + c - b) * (-1.0F / 6);
    points[3] = (even + b * 0.5F) * (1.0F / 6);
    points[4] = (even - b * 0.5F) * (1.0F / 6);
    points[5] = c;
}

// From [3][3][quads] to a row of the panel for each point, in order of x, then y.
static void spread_filter(int variant, const quad *taps, int64_t quads, quad *points, int64_t point_stride)
{
    int64_t span = winograd_side(variant) + 2;
    quad half_way[MAX_TILE_COLUMNS / QUAD][3][MAX_PATCH_SIDE], line[MAX_TILE_COLUMNS / QUAD][MAX_PATCH_SIDE];
    for (int64_t i = 0; i < quads; i++)
        for (int64_t y = 0; y < 3; y++)
            spread_taps(variant, taps[3 * y * quads + i], taps[(3 * y + 1) * quads + i],
                        taps[(3 * y + 2) * quads + i], half_way[i][y]);
    for (int64_t x = 0; x < span; x++) {
        for (int64_t i = 0; i < quads; i++)
            spread_taps(variant, half_way[i][0][x], half_way[i][1][x], half_way[i][2][x], line[i]);
        for (int64_t y = 0; y < span; y++, points += point_stride)
            for (int64_t i = 0; i < quads; i++)
                points[i] = line[i][y];
    }
}

static void pack_panel(void *argument, int64_t panel, int thread)
{
    (void)thread;
    enum { FILTERS = 4 }; // transposed together
    const struct packing *packing = argument;
    int64_t width = packing->tile->columns, quads = width / QUAD, channels = packing->shape->input_channels;
    int64_t column = panel * width;
    quad *points =
        (quad *)((float *)packing->packed + column * channels * winograd_points(packing->format.variant));
    struct unpacked source = {
        .columns = min_int(width, packing->shape->output_channels - column),
        .row_stride = 1,
        .column_stride = channels * 9,
        .scale = scales_at(packing->weights, column),
    };
    for (int64_t channel = 0; channel < channels; channel += FILTERS) {
        quad taps[FILTERS * 9 * MAX_TILE_COLUMNS / QUAD];
        int64_t filters = min_int(FILTERS, channels - channel);
        source.data = weights_at(packing->weights->data, (column * channels + channel) * 9);
        source.rows = filters * 9;
        pack_panels(packing->tile, &source, (float *)taps, 0);
        for (int64_t i = 0; i < filters; i++)
            spread_filter(packing->format.variant, taps + i * 9 * quads, quads,
                          points + (channel + i) * quads, channels * quads);
    }
}

void winograd_pack(struct pool *pool, struct packing *packing)
{
    run_packing(pool, winograd_packed_floats(packing->shape, packing->format),
                divide_up(packing->shape->output_channels, packing->tile->columns), pack_panel, packing);
}

// ---- Back to filters ----

// Undoes spread_taps(), from the first three points and the last. The outer taps come back exactly, and so
// does a middle one of 0.
static inline void collect_taps(int variant, const quad *points, quad *taps)
{
    taps[0] = variant == WINOGRAD_2 ? points[0] : points[0] * 4;
    taps[1] = variant == WINOGRAD_2 ? points[1] - points[2] : (points[2] - points[1]) * 3;
    taps[2] = points[3];
}

typedef int32_t quad_bits __attribute__((vector_size(sizeof(quad))));

static inline quad magnitude(quad x)
{
    return (quad)((quad_bits)x & INT32_MAX);
}

// The centre is the middle tap along both axes, so the others' rounding hides whether it was 0. That matters
// to an outlier under it.
static inline quad round_centre(const quad *taps)
{
    quad sum = {0};
    for (int i = 0; i < TAPS; i++)
        sum += magnitude(taps[i]);
    quad centre = taps[TAPS / 2];
    return (quad)((quad_bits)centre & ~(quad_bits)(magnitude(centre) < sum * (2 * FLT_EPSILON)));
}

static void collect_filter(int variant, const quad *points, int64_t point_stride, quad *taps)
{
    int64_t span = winograd_side(variant) + 2;
    const int64_t used[] = {0, 1, 2, span - 1};
    quad half_way[4][3], line[4];
    for (int x = 0; x < 4; x++) {
        for (int y = 0; y < 4; y++)
            line[y] = points[(used[x] * span + used[y]) * point_stride];
        collect_taps(variant, line, half_way[x]);
    }
    for (int64_t y = 0; y < 3; y++) {
        for (int x = 0; x < 4; x++)
            line[x] = half_way[x][y];
        collect_taps(variant, line, taps + 3 * y);
    }
    taps[TAPS / 2] = round_centre(taps);
}

void winograd_unpack(const struct conv *conv, struct range channels, struct range columns, float *panels)
{
    int variant = conv->format.variant;
    int64_t width = tile_of(conv->format)->columns, all = conv->shape.input_channels;
    int64_t floats = (channels.end - channels.begin) * width; // of one tap
    for (int64_t column = columns.begin; column < columns.end; column += width, panels += TAPS * floats) {
        const float *points = conv->packed + column * all * winograd_points(variant) + channels.begin * width;
        for (int64_t i = 0; i < floats; i += QUAD) {
            quad taps[TAPS];
            collect_filter(variant, (const quad *)(points + i), all * width / QUAD, taps);
            for (int64_t tap = 0; tap < TAPS; tap++)
                store_quad(panels + tap * floats + i, taps[tap]);
        }
    }
}
