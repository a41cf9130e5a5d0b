// Winograd's input and output transforms, across channels. F(2,3) interpolates at 0, 1, -1 and infinity;
// F(4,3) at 2 and -2 as well. winograd_weights.c transforms the weights to match.
#include "kernels/tuned/isa/inner.h"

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

// Returns the energy of each lane.
INLINE vector spread_patch(int side, const struct winograd_patch *patch, int64_t channel, int64_t count)
{
    int span = side + 2;
    vector half_way[MAX_PATCH_SIDE][MAX_PATCH_SIDE], line[MAX_PATCH_SIDE], spread[MAX_PATCH_SIDE];
    uintptr_t offset = (uintptr_t)channel * sizeof(float), ahead = offset + patch->ahead * sizeof(float);
    OPAQUE(offset);
    OPAQUE(ahead);
    vector energies[2] = {0}; // one would make each pixel wait for the last
    UNROLL
    for (int y = 0; y < span; y++) {
        UNROLL
        for (int x = 0; x < span; x++) {
            const float *pixel = patch->pixels[y * span + x];
            line[x] = vector_load_up_to((const float *)((const char *)pixel + offset), count);
            energies[x % 2] = vector_accumulate(energies[x % 2], line[x], line[x]);
            if (x >= 2)
                prefetch((uintptr_t)pixel + ahead);
        }
        spread_line(side, line, half_way[y]);
    }
    vector energy = energies[0] + energies[1];
    struct walk points = walk_from(patch->points + channel, patch->point_stride);
    UNROLL
    for (int x = 0; x < span; x++) {
        UNROLL
        for (int y = 0; y < span; y++)
            line[y] = half_way[y][x];
        spread_line(side, line, spread);
        UNROLL
        for (int y = 0; y < span; y++)
            vector_store(walk_to(&points, x * span + y), spread[y]);
    }
    return energy;
}

INLINE float transform_input(int side, const struct winograd_patch *patch)
{
    vector energy = vector_splat(0);
    int64_t channel = 0;
    for (; channel + LANES <= patch->channels; channel += LANES)
        energy += spread_patch(side, patch, channel, LANES);
    if (channel < patch->channels)
        energy += spread_patch(side, patch, channel, patch->channels - channel);
    return vector_sum(energy);
}

// Of a tile that is as wide as any, and a whole vector.
INLINE void store_line(int side, const struct winograd_tile *tile, int64_t row, int64_t channel,
                       vector *pixels)
{
    const struct results *results = &tile->results;
    if (results->addend) {
        struct walk addend = walk_from(results->addend + row * results->addend_stride + channel,
                                       tile->pixel_rows * results->addend_stride);
        UNROLL
        for (int x = 0; x < side; x++) {
            const float *place = walk_to(&addend, x);
            pixels[x] += vector_load(place);
            prefetch((uintptr_t)place + tile->ahead * results->addend_stride * sizeof(float));
        }
    }
    struct walk c =
        walk_from(results->c + row * results->c_stride + channel, tile->pixel_rows * results->c_stride);
    uintptr_t ahead = tile->ahead * results->c_stride * sizeof(float);
    UNROLL
    for (int x = 0; x < side; x++) {
        float *place = walk_to(&c, x);
        vector_store(place, vector_clamp(pixels[x], vector_splat(results->low), vector_splat(results->high)));
        prefetch((uintptr_t)place + ahead);
    }
}

INLINE void store_pixels(int side, const struct winograd_tile *tile, int64_t row, int64_t channel,
                         vector *pixels)
{
    int64_t count = tile->channels - channel;
    if (__builtin_expect(tile->width == side && count >= LANES, 1)) {
        store_line(side, tile, row, channel, pixels);
        return;
    }
    UNROLL
    for (int x = 0; x < side; x++)
        if (x < tile->width)
            store_result(&tile->results, row + x * tile->pixel_rows, channel, pixels[x], count);
}

// Points are in order of x, then y. Every pixel takes point (1, 1) once, so that one carries the bias.
INLINE void collect_tile(int side, const struct winograd_tile *tile, int64_t channel)
{
    int span = side + 2;
    int64_t count = tile->channels - channel;
    vector half_way[MAX_PATCH_SIDE][MAX_PATCH_SIDE], line[MAX_PATCH_SIDE], pixels[MAX_PATCH_SIDE];
    struct walk points = walk_from(tile->points + channel, tile->point_stride);
    UNROLL
    for (int x = 0; x < span; x++) {
        UNROLL
        for (int y = 0; y < span; y++)
            line[y] = vector_load(walk_to(&points, x * span + y));
        if (x == 1)
            line[1] += load_bias(&tile->results, channel, count);
        collect_line(side, line, half_way[x]);
    }
    for (int y = 0; y < tile->height; y++) {
        UNROLL
        for (int x = 0; x < span; x++)
            line[x] = half_way[x][y];
        collect_line(side, line, pixels);
        store_pixels(side, tile, y * tile->line_rows, channel, pixels);
    }
}

INLINE void transform_output(int side, const struct winograd_tile *tile)
{
    for (int64_t channel = 0; channel < tile->channels; channel += LANES) {
        OPAQUE(channel);
        collect_tile(side, tile, channel);
    }
}

float ISA_NAME(winograd_input_2)(const struct winograd_patch *patch)
{
    return transform_input(2, patch);
}

float ISA_NAME(winograd_input_4)(const struct winograd_patch *patch)
{
    return transform_input(4, patch);
}

void ISA_NAME(winograd_output_2)(const struct winograd_tile *tile)
{
    transform_output(2, tile);
}

void ISA_NAME(winograd_output_4)(const struct winograd_tile *tile)
{
    transform_output(4, tile);
}

float ISA_NAME(winograd_input_line)(const struct winograd_patch *patch)
{
    vector energies[2] = {0};
    for (int64_t channel = 0; channel < patch->channels; channel += LANES) {
        vector line[MAX_PATCH_SIDE], spread[MAX_PATCH_SIDE];
        UNROLL
        for (int x = 0; x < MAX_PATCH_SIDE; x++) {
            line[x] = vector_load_up_to(patch->pixels[x] + channel, patch->channels - channel);
            energies[x % 2] = vector_fma(line[x], line[x], energies[x % 2]);
        }
        spread_line(4, line, spread);
        UNROLL
        for (int x = 0; x < MAX_PATCH_SIDE; x++)
            vector_store(patch->points + x * patch->point_stride + channel, spread[x]);
    }
    return vector_sum(energies[0] + energies[1]);
}

void ISA_NAME(winograd_output_line)(const struct winograd_tile *tile)
{
    for (int64_t channel = 0; channel < tile->channels; channel += LANES) {
        vector line[MAX_PATCH_SIDE], pixels[MAX_PATCH_SIDE];
        UNROLL
        for (int x = 0; x < MAX_PATCH_SIDE; x++)
            line[x] = vector_load(tile->points + x * tile->point_stride + channel);
        line[1] += load_bias(&tile->results, channel, tile->channels - channel);
        collect_line(4, line, pixels);
        store_pixels(4, tile, 0, channel, pixels);
    }
}

INLINE void add_squares(const float *const pixels[PROBES], int64_t channel, int64_t count,
                        vector sums[PROBES])
{
    UNROLL
    for (int i = 0; i < PROBES; i++) {
        vector x = vector_load_up_to(pixels[i] + channel, count);
        sums[i] = vector_fma(x, x, sums[i]);
    }
}

void ISA_NAME(add_energies)(const float *const pixels[PROBES], int64_t channels, float energies[PROBES])
{
    vector sums[PROBES] = {0};
    int64_t channel = 0;
    for (; channel + LANES <= channels; channel += LANES)
        add_squares(pixels, channel, LANES, sums);
    if (channel < channels)
        add_squares(pixels, channel, channels - channel, sums);
    UNROLL
    for (int i = 0; i < PROBES; i++)
        energies[i] += vector_sum(sums[i]);
}
