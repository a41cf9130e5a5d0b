// Cuts a window into parts, and turns their filters into Winograd's points, and back.
#include "kernels/tuned/winograd_weights.h"

#include <float.h>

enum { MOST_WINOGRAD_TAPS = 128 }; // a panel of whole filters is on the stack

// ---- The cut ----

static int64_t count_sets(int64_t places, int64_t size, int64_t step)
{
    int64_t span = max_int(size * step, 1); // of sets that interleave
    return places / span * step + min_int(places % span, step);
}

static void set_teeth(struct comb *comb, int axis, int64_t places, int64_t size, int64_t step)
{
    comb->size[axis] = size;
    comb->step[axis] = step;
    comb->places[axis] = places;
    comb->sets[axis] = count_sets(places, size, step);
}

// F(4,3) takes 6 products for a part, where 4 results take 4 for each tap.
static bool axis_gains(const struct window *window, int axis)
{
    int64_t parts = count_sets(window->kernel[axis], PART_SIDE, phases_of(window, axis).period);
    return 6 * parts < 4 * window->kernel[axis];
}

static int axis_of_line(const struct window *window)
{
    return axis_gains(window, WIDTH) ? WIDTH : axis_gains(window, HEIGHT) ? HEIGHT : DEPTH;
}

bool winograd_takes(const struct window *window, int variant)
{
    if (volume(window->kernel) > MOST_WINOGRAD_TAPS)
        return false;
    bool both_gain = axis_gains(window, HEIGHT) && axis_gains(window, WIDTH);
    return variant == WINOGRAD_LINE ? !both_gain && axis_gains(window, axis_of_line(window)) : both_gain;
}

struct winograd_cut winograd_cut(const struct conv_shape *shape, int variant)
{
    const struct window *window = &shape->window;
    bool is_line = variant == WINOGRAD_LINE;
    int64_t side = variant == WINOGRAD_2 ? 2 : 4;
    struct winograd_cut cut = {.across = is_line ? axis_of_line(window) : WIDTH,
                               .height = is_line ? 1 : side + 2,
                               .width = side + 2,
                               .inputs = shape->input_channels / shape->groups,
                               .outputs = shape->output_channels / shape->groups};
    cut.down = cut.across == HEIGHT ? DEPTH : HEIGHT;
    for (int axis = 0; axis < WINDOW_AXES; axis++) {
        bool is_transformed = axis == cut.across || (axis == cut.down && !is_line);
        struct phases phases = is_transformed ? phases_of(window, axis) : (struct phases){1, 1};
        set_teeth(&cut.tiles, axis, window->output[axis], is_transformed ? side : 1, phases.skip);
        set_teeth(&cut.parts, axis, window->kernel[axis], is_transformed ? PART_SIDE : 1, phases.period);
    }
    cut.depth = volume(cut.parts.sets) * cut.inputs;
    return cut;
}

// ---- Filters to points ----

int64_t winograd_packed_floats(const struct conv_shape *shape, struct weight_format format)
{
    struct winograd_cut cut = winograd_cut(shape, format.variant);
    return shape->groups * cut.height * cut.width * cut.depth *
           round_up(cut.outputs, tile_of(format)->columns);
}

static inline void spread_taps(int64_t span, quad a, quad b, quad c, quad *points)
{
    points[0] = a;
    if (span == 4) {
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

// From a row of the panel for each tap to one for each point, in order of x, then y.
static void spread_filter(const struct winograd_cut *cut, const quad *taps[][PART_SIDE], int64_t quads,
                          quad *points, int64_t point_stride)
{
    quad half_way[MAX_TILE_COLUMNS / QUAD][3][MAX_PATCH_SIDE], line[MAX_TILE_COLUMNS / QUAD][MAX_PATCH_SIDE];
    int64_t span = cut->width, lines = cut->parts.size[cut->down];
    for (int64_t i = 0; i < quads; i++)
        for (int64_t y = 0; y < lines; y++)
            spread_taps(span, taps[y][0][i], taps[y][1][i], taps[y][2][i], half_way[i][y]);
    for (int64_t x = 0; x < span; x++) {
        for (int64_t i = 0; i < quads; i++) {
            line[i][0] = half_way[i][0][x];
            if (lines > 1)
                spread_taps(span, half_way[i][0][x], half_way[i][1][x], half_way[i][2][x], line[i]);
        }
        for (int64_t y = 0; y < cut->height; y++, points += point_stride)
            for (int64_t i = 0; i < quads; i++)
                points[i] = line[i][y];
    }
}

// The rows of a part's taps, among those of a whole filter. The taps that it lacks are 0.
static void find_taps(const struct winograd_cut *cut, const struct set *part, const quad *filter,
                      int64_t quads, const quad *taps[][PART_SIDE])
{
    static const quad none[MAX_TILE_COLUMNS / QUAD];
    const int64_t *kernel = cut->parts.places, *step = cut->parts.step;
    const int64_t strides[WINDOW_AXES] = {kernel[HEIGHT] * kernel[WIDTH] * quads, kernel[WIDTH] * quads,
                                          quads};
    for (int axis = 0; axis < WINDOW_AXES; axis++)
        filter += part->first[axis] * strides[axis];
    for (int64_t y = 0; y < PART_SIDE; y++)
        for (int64_t x = 0; x < PART_SIDE; x++)
            taps[y][x] = y < part->count[cut->down] && x < part->count[cut->across]
                             ? filter + y * step[cut->down] * strides[cut->down] +
                                   x * step[cut->across] * strides[cut->across]
                             : none;
}

static void pack_panel(void *argument, int64_t panel, int thread)
{
    (void)thread;
    const struct packing *packing = argument;
    const struct winograd_cut cut = winograd_cut(packing->shape, packing->format.variant);
    int64_t width = packing->tile->columns, quads = width / QUAD, taps = volume(cut.parts.places);
    int64_t panels = divide_up(cut.outputs, width), column = panel % panels * width;
    int64_t output = panel / panels * cut.outputs + column;
    quad *points = (quad *)packing->packed + panel * cut.height * cut.width * cut.depth * quads;
    struct unpacked source = {
        .columns = min_int(width, cut.outputs - column),
        .row_stride = 1,
        .column_stride = cut.inputs * taps,
        .scale = scales_at(packing->weights, output),
    };
    int64_t together = min_int(QUAD, MOST_WINOGRAD_TAPS / taps); // filters that are transposed at once
    for (int64_t channel = 0; channel < cut.inputs; channel += together) {
        quad filters[MOST_WINOGRAD_TAPS * MAX_TILE_COLUMNS / QUAD];
        int64_t count = min_int(together, cut.inputs - channel);
        source.data = weights_at(packing->weights->data, (output * cut.inputs + channel) * taps);
        source.rows = count * taps;
        pack_panels(packing->tile, &source, (float *)filters, 0);
        struct cursor at = {0};
        for (int64_t row = channel; !at.image; row += cut.inputs, cursor_advance(&at, cut.parts.sets, 1)) {
            struct set part = set_at(&cut.parts, &at);
            for (int64_t i = 0; i < count; i++) {
                const quad *rows[PART_SIDE][PART_SIDE];
                find_taps(&cut, &part, filters + i * taps * quads, quads, rows);
                spread_filter(&cut, rows, quads, points + (row + i) * quads, cut.depth * quads);
            }
        }
    }
}

void winograd_pack(struct pool *pool, struct packing *packing)
{
    const struct conv_shape *shape = packing->shape;
    run_packing(pool, winograd_packed_floats(shape, packing->format),
                shape->groups * divide_up(shape->output_channels / shape->groups, packing->tile->columns),
                pack_panel, packing);
}

// ---- Back to filters ----

// Undoes spread_taps(), from the first three points and the last. The outer taps come back exactly, and so
// does a middle one of 0.
static inline void collect_taps(int64_t span, const quad *points, quad *taps)
{
    taps[0] = span == 4 ? points[0] : points[0] * 4;
    taps[1] = span == 4 ? points[1] - points[2] : (points[2] - points[1]) * 3;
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

static void collect_filter(const struct winograd_cut *cut, const quad *points, int64_t point_stride,
                           quad *taps)
{
    int64_t span = cut->width;
    const int64_t used[] = {0, 1, 2, span - 1};
    quad half_way[4][3], line[4];
    if (cut->height == 1) {
        for (int x = 0; x < 4; x++)
            line[x] = points[used[x] * point_stride];
        collect_taps(span, line, taps);
        return;
    }
    for (int x = 0; x < 4; x++) {
        for (int y = 0; y < 4; y++)
            line[y] = points[(used[x] * span + used[y]) * point_stride];
        collect_taps(span, line, half_way[x]);
    }
    for (int64_t y = 0; y < 3; y++) {
        for (int x = 0; x < 4; x++)
            line[x] = half_way[x][y];
        collect_taps(span, line, taps + 3 * y);
    }
    taps[TAPS / 2] = round_centre(taps);
}

void winograd_unpack(const struct winograd_cut *cut, const struct set *part, int64_t width,
                     const float *points, int64_t channels, int64_t columns, float *panels)
{
    int64_t across = part->count[cut->across], count = part->count[cut->down] * across;
    int64_t floats = channels * width; // of one tap
    for (int64_t column = 0; column < columns; column += width, panels += count * floats) {
        const float *panel = points + column * cut->depth * cut->height * cut->width;
        for (int64_t i = 0; i < floats; i += QUAD) {
            quad taps[TAPS];
            collect_filter(cut, (const quad *)(panel + i), cut->depth * width / QUAD, taps);
            for (int64_t tap = 0; tap < count; tap++)
                store_quad(panels + tap * floats + i, taps[tap / across * PART_SIDE + tap % across]);
        }
    }
}
