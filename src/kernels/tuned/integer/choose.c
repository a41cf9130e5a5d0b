// Chooses how to run an integer product.
#include "kernels/tuned/integer/driver.h"

enum {
    // Times its share of the direct product's time. With fewer, the transforms cost more than they save.
    LEAST_WINOGRAD_CHANNELS = 64,
    // Winograd's weights are 8 times as large, so they must serve this many tiles while they are fetched.
    LEAST_WINOGRAD_TILES = 12,
};

static bool has_zeros(const struct conv_shape *shape, const struct weight_matrix *weights)
{
    for (int64_t column = 0; weights && column < shape->output_channels; column++)
        if (weight_zero(weights, column) != 0)
            return true;
    return !weights;
}

// Of the direct product's time.
static double winograd_share(int tile)
{
    return 1 - format_work_saved((struct weight_format){INTEGER_WINOGRAD, .tile = tile}, NULL);
}

static bool winograd_pays(int tile, const struct conv_shape *shape)
{
    const struct window *window = &shape->window;
    if (shape->groups != 1 || !suits_winograd(window) || tile_table[tile].has_slow_pairs)
        return false;
    int64_t tiles =
        divide_up(window->output[HEIGHT], TILE_SIDE) * divide_up(window->output[WIDTH], TILE_SIDE);
    double filled =
        (double)(window->output[HEIGHT] * window->output[WIDTH]) / (double)tiles / (TILE_SIDE * TILE_SIDE);
    return (double)min_int(shape->input_channels, shape->output_channels) >=
               LEAST_WINOGRAD_CHANNELS * winograd_share(tile) &&
           tiles >= LEAST_WINOGRAD_TILES && winograd_share(tile) / filled < 0.75;
}

// In a direct product, groups narrower than a vector would leave lanes idle, so they share one.
static int groups_to_merge(int tile, const struct conv_shape *shape)
{
    int64_t columns = max_int(shape->output_channels / shape->groups, 1);
    int64_t merged = max_int(tile_table[tile].lanes / columns, 1);
    while (shape->groups % merged != 0)
        merged--;
    return (int)merged;
}

struct weight_format integer_choose(const struct target *target, const struct conv_shape *nominal,
                                    const struct weight_matrix *weights)
{
    if (weights && weights->block)
        return blockwise_choose(target, nominal, weights);
    int tile = best_tile(target, INGOT_UINT8, nominal->output_channels);
    struct weight_format format = {INTEGER_DIRECT, tile, .merged_groups = 1,
                                   .has_zeros = has_zeros(nominal, weights)};
    if (depthwise_takes(nominal))
        format.algorithm = INTEGER_DEPTHWISE;
    else if (grouped_takes(nominal, format))
        format.algorithm = INTEGER_GROUPED;
    else if (weights && winograd_pays(tile, nominal) && winograd_is_exact(nominal, weights))
        format.algorithm = INTEGER_WINOGRAD;
    else
        format.merged_groups = groups_to_merge(tile, nominal);
    return format;
}

// In multiply-adds of the float32 tile. It must save twice what it costs, since it also costs precision.
bool integer_pays(const struct target *target, const struct conv_shape *nominal)
{
    enum { INPUT_COST = 16, RESULT_COST = 4, MARGIN = 2 };
    int tile = best_tile(target, INGOT_UINT8, nominal->output_channels);
    double results = (double)nominal->output_channels * (double)volume(nominal->window.output);
    double inputs = (double)nominal->input_channels * (double)volume(nominal->window.input);
    double work = results * (double)nominal->input_channels / (double)nominal->groups *
                  (double)volume(nominal->window.kernel);
    double as_floats = work * (1 - format_work_saved(conv_choose(target, nominal), &nominal->window));
    double as_bytes = work * (winograd_pays(tile, nominal) ? winograd_share(tile) : 1) /
                      tile_table[tile].speed * groups_to_merge(tile, nominal);
    return as_floats - as_bytes > MARGIN * (INPUT_COST * inputs + RESULT_COST * results);
}

int integer_fast_magnitude(const struct target *target)
{
    enum { FOR_SHORT_RUNS = 20 }; // one run in 25 of normal inputs then has an outlier
    bool is_x86 = target->isa == ISA_AVX2 || target->isa == ISA_AVX512;
    return is_x86 && tile_table[best_tile(target, INGOT_UINT8, 1)].dot == DOT_WIDENED ? FOR_SHORT_RUNS : 0;
}

struct weight_format integer_max_pool_format(const struct target *target)
{
    struct target plain = {.isa = target->isa};
    return (struct weight_format){INTEGER_MAX_POOL, best_tile(&plain, INGOT_UINT8, 1), .merged_groups = 1};
}
