// Chooses how to run an integer product.
#include "kernels/tuned/integer/driver.h"

enum {
    // Times its share of the direct product's time. With fewer, the transforms cost more than they save.
    LEAST_WINOGRAD_CHANNELS = 64,
    // Winograd's weights are 8 times as large, so they must serve this many tiles while they are fetched.
    LEAST_WINOGRAD_TILES = 12,
};

static bool has_zeros(const struct conv_shape *shape, const struct integer_weights *weights)
{
    for (int64_t column = 0; weights && column < shape->output_channels; column++)
        if (weight_zero(weights, column) != 0)
            return true;
    return !weights;
}

// An instruction does half as much on 16-bit numbers as on bytes, unless those are widened too.
static double winograd_share(const struct integer_tile *tile)
{
    return (tile->dot == DOT_WIDENED ? 1.0 : 2.0) * POINTS / (9 * TILE_SIDE * TILE_SIDE);
}

static bool suits_winograd(const struct integer_tile *tile, const struct conv_shape *shape)
{
    const struct window *window = &shape->window;
    for (int axis = HEIGHT; axis <= WIDTH; axis++)
        if (window->kernel[axis] != 3 || window->stride[axis] != 1 || window->dilation[axis] != 1)
            return false;
    int64_t tiles =
        divide_up(window->output[HEIGHT], TILE_SIDE) * divide_up(window->output[WIDTH], TILE_SIDE);
    double filled =
        (double)(window->output[HEIGHT] * window->output[WIDTH]) / (double)tiles / (TILE_SIDE * TILE_SIDE);
    bool pairs_are_slow = tile->isa == ISA_NEON && tile->dot != DOT_WIDENED;
    return shape->groups == 1 && window->kernel[DEPTH] == 1 && !pairs_are_slow &&
           (double)min_int(shape->input_channels, shape->output_channels) >=
               LEAST_WINOGRAD_CHANNELS * winograd_share(tile) &&
           tiles >= LEAST_WINOGRAD_TILES && winograd_share(tile) / filled < 0.75;
}

// Groups narrower than a vector would leave lanes idle, so they share one.
static int groups_to_merge(const struct integer_tile *tile, const struct conv_shape *shape)
{
    int64_t columns = max_int(shape->output_channels / shape->groups, 1);
    int64_t merged = max_int(tile->lanes / columns, 1);
    while (shape->groups % merged != 0)
        merged--;
    return (int)merged;
}

struct integer_format integer_choose(const struct target *target, const struct conv_shape *nominal,
                                     const struct integer_weights *weights)
{
    struct integer_format format = {.algorithm = INTEGER_DIRECT,
                                    .tile = best_integer_tile(target),
                                    .merged_groups = 1,
                                    .has_zeros = has_zeros(nominal, weights)};
    const struct integer_tile *tile = &integer_tiles[format.tile];
    if (depthwise_takes(nominal))
        format.algorithm = INTEGER_DEPTHWISE;
    else if (weights && suits_winograd(tile, nominal) && winograd_is_exact(nominal, weights))
        format.algorithm = INTEGER_WINOGRAD;
    else
        format.merged_groups = groups_to_merge(tile, nominal);
    return format;
}

// In multiply-adds of the float32 tile. It must save twice what it costs, since it also costs precision.
bool integer_pays(const struct target *target, const struct conv_shape *nominal)
{
    enum { INPUT_COST = 16, RESULT_COST = 4, MARGIN = 2 };
    const struct integer_tile *tile = &integer_tiles[best_integer_tile(target)];
    double results = (double)nominal->output_channels * (double)volume(nominal->window.output);
    double inputs = (double)nominal->input_channels * (double)volume(nominal->window.input);
    double work = results * (double)nominal->input_channels / (double)nominal->groups *
                  (double)volume(nominal->window.kernel);
    double as_floats = work * (1 - conv_flops_saved(conv_choose(target, nominal)));
    double as_bytes = work * (suits_winograd(tile, nominal) ? winograd_share(tile) : 1) / tile->speed *
                      groups_to_merge(tile, nominal);
    return as_floats - as_bytes > MARGIN * (INPUT_COST * inputs + RESULT_COST * results);
}

struct integer_format integer_max_pool_format(const struct target *target)
{
    struct target plain = {.isa = target->isa};
    return (struct integer_format){
        .algorithm = INTEGER_MAX_POOL, .tile = best_integer_tile(&plain), .merged_groups = 1};
}

const char *integer_format_name(struct integer_format format)
{
    static const char *const names[] = {[INTEGER_DIRECT] = "8-bit direct",
                                        [INTEGER_DEPTHWISE] = "8-bit depthwise",
                                        [INTEGER_WINOGRAD] = "8-bit winograd F(4,3)",
                                        [INTEGER_MAX_POOL] = "8-bit max pooling"};
    static const char *const blockwise[2][2] = {
        {"4-bit blockwise, 8-bit rows", "4-bit blockwise, float32 rows"},
        {"8-bit blockwise, 8-bit rows", "8-bit blockwise, float32 rows"}};
    return format.algorithm == INTEGER_BLOCKWISE ? blockwise[format.bits / 8][format.has_float_rows]
                                                 : names[format.algorithm];
}

const char *integer_tile_name(struct integer_format format)
{
    return integer_tiles[format.tile].name;
}

unsigned integer_format_features(struct integer_format format)
{
    return integer_tiles[format.tile].features;
}

double integer_work_saved(struct integer_format format)
{
    return format.algorithm == INTEGER_WINOGRAD ? 1 - winograd_share(&integer_tiles[format.tile]) : 0;
}
