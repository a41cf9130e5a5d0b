// Launches a map or a reduction: picks its variant, and shares its positions among threads.
//
// The thresholds follow from a GPU's limits. None has been tuned by timing.
#include <stdlib.h>

#include "gpu/launch/code.h"

enum {
    WARP = 32,
    RESIDENT_THREADS = 2048, // that a multiprocessor holds
    MAP_TURNS = 4,           // of a thread's loop, once the device is full
    TEAM_TURNS = 8,          // more than this call for a larger team
    MOST_TURNS = 512,        // bounds the rounding error of a thread's float32 sum
    MOST_SHARES = 4096,
    TRANSPOSING_SHIFT = 3, // eight floats fill a sector of memory
    SHORT_LIMIT = 1 << 30  // leaves 32-bit positions room to step past an end
};

// Whether a load runs along the last loop of the rows and across the columns.
static bool transposes(const struct nest *nest, const int64_t *dims)
{
    int last = nest->loop_count - 1;
    for (int k = 0; last > 0 && k < nest->stages->instruction_count; k++) {
        const struct instruction *load = &nest->stages->instructions[k];
        if (load->kind == INSTRUCTION_LOAD && amount_value(load->access.strides[last - 1], dims) == 1 &&
            amount_value(load->access.strides[last], dims) > 1)
            return amount_value(nest->extents[last - 1], dims) >= 1 << TRANSPOSING_SHIFT;
    }
    return false;
}

static struct gpu_grid map_grid(const struct device *device, int threads, const struct nest *nest,
                                const int64_t *dims, int width)
{
    struct gpu_grid grid = {.units = nest_rows(nest, dims), .length = nest_columns(nest, dims)};
    int64_t pieces = grid.length / width, full = (int64_t)device->processors * RESIDENT_THREADS;
    int64_t turns = max_int(min_int(min_int(grid.units * pieces / full, pieces / WARP), MAP_TURNS), 1);
    grid.shares = turns == 1 ? pieces : round_up(divide_up(pieces, turns), WARP);
    grid.shift = transposes(nest, dims) ? TRANSPOSING_SHIFT : 0;
    grid.unit_blocks = divide_up(round_up(grid.units, 1 << grid.shift) * grid.shares, threads);
    return grid;
}

struct gpu_grid gpu_choose_grid(const struct device *device, int threads, const struct nest *nest,
                                const int64_t *dims, int width)
{
    if (nest_is_map(nest))
        return map_grid(device, threads, nest, dims, width);
    struct gpu_grid grid = {.units = nest_rows(nest, dims) * nest_columns(nest, dims),
                            .length = nest_inner_positions(nest, dims),
                            .phase = EVERY_PHASE};
    int64_t pieces = grid.length / width, full = (int64_t)device->processors * RESIDENT_THREADS;
    // A warp lies along memory: along a row, or else across the columns.
    int64_t least = nest->by_columns ? 1 : min_int(pieces, WARP);
    int64_t most = threads / (nest->by_columns ? min_int(grid.units, WARP) : 1);
    int64_t team = 1;
    while (2 * team <= most && (team < least || (team < pieces && grid.units * team < full) ||
                                pieces > team * (nest->by_columns ? MOST_TURNS : TEAM_TURNS))) {
        team *= 2;
        grid.shift++;
    }
    grid.unit_blocks = divide_up(grid.units * team, threads);
    int64_t turns = divide_up(pieces, team);
    grid.shares = max_int(divide_up(turns, MOST_TURNS), 1);
    // A second launch pays only if the first would leave multiprocessors idle for long.
    if (grid.unit_blocks < device->processors && turns > (int64_t)4 * TEAM_TURNS)
        grid.shares = max_int(grid.shares, min_int(full / threads / grid.unit_blocks, turns / TEAM_TURNS));
    grid.shares = min_int(grid.shares, MOST_SHARES);
    return grid;
}

static bool is_short(const struct nest *nest, const struct access *access, const int64_t *dims)
{
    double span = 0;
    for (int loop = 0; loop < nest->loop_count; loop++)
        span += (double)llabs(amount_value(access->strides[loop], dims)) *
                (double)max_int(amount_value(nest->extents[loop], dims) - 1, 1);
    return span < SHORT_LIMIT;
}

static bool is_aligned(const struct nest *nest, const struct access *access,
                       const struct gpu_arguments *arguments, enum device_kind kind)
{
    uint64_t start = (uint64_t)arguments->offsets[access->buffer];
    if (kind == DEVICE_CUDA)
        start += (uintptr_t)arguments->memories[STREAM_MEMORIES + access->buffer];
    for (int loop = 0; loop < nest_vector_loop(nest); loop++)
        if (amount_value(access->strides[loop], arguments->dims) % QUAD &&
            amount_value(nest->extents[loop], arguments->dims) > 1)
            return false;
    return start % (QUAD * type_size(access->type)) == 0;
}

static enum nest_variant choose_variant(const struct device *device, const struct nest *nest,
                                        const struct gpu_code *code, const struct gpu_arguments *arguments)
{
    const int64_t *dims = arguments->dims;
    bool quads =
        code->variants[NEST_QUADS] && amount_value(nest->extents[nest_vector_loop(nest)], dims) % QUAD == 0;
    bool short_enough = nest_rows(nest, dims) * nest_columns(nest, dims) < SHORT_LIMIT &&
                        nest_inner_positions(nest, dims) < SHORT_LIMIT;
    for (const struct stage *stage = nest->stages; stage < nest->stages + nest->stage_count; stage++) {
        for (int k = 0; k < stage->instruction_count; k++) {
            const struct instruction *instruction = &stage->instructions[k];
            if (!is_access(instruction))
                continue;
            short_enough &= is_short(nest, &instruction->access, dims);
            if (quads && access_is_quad(nest, instruction))
                quads = is_aligned(nest, &instruction->access, arguments, device->kind);
        }
    }
    if (short_enough && quads)
        return NEST_QUADS;
    return short_enough && code->variants[NEST_SINGLES] ? NEST_SINGLES : NEST_LONG;
}

// Each launch ends with a reduction, and leaves its blocks' results in the scratch for the later ones.
static bool launch_phases(struct gpu_stream *stream, const struct nest *nest, struct gpu_arguments *arguments,
                          void *kernel, struct error *error)
{
    struct gpu_grid *grid = arguments->head;
    size_t bytes = (size_t)(nest->local_count * grid->units * grid->shares) * sizeof(union lane_value);
    if (bytes && !gpu_stream_scratch(stream, bytes, &arguments->memories[0], error))
        return false;
    bool loops = false;
    grid->phase = 0;
    for (int i = 0; i < nest->stage_count; i++) {
        loops |= nest->stages[i].inner;
        if (i + 1 < nest->stage_count && !stage_reduces(nest, &nest->stages[i]))
            continue;
        if (!gpu_enqueue(stream, arguments, kernel, grid->unit_blocks * (loops ? grid->shares : 1), error))
            return false;
        loops = false;
        grid->phase++;
    }
    return true;
}

bool gpu_launch_nest(struct gpu_stream *stream, const struct gpu_call *call, int index, struct error *error)
{
    const struct nest *nest = &call->step->nests[index].nest;
    struct gpu_arguments arguments;
    if (!gpu_gather_arguments(stream, call, &call->step->nests[index], &arguments, error))
        return false;
    if (nest_rows(nest, arguments.dims) <= 0 || nest_columns(nest, arguments.dims) <= 0)
        return true;
    enum nest_variant variant = choose_variant(stream->device, nest, &call->code[index], &arguments);
    void *kernel = call->code[index].variants[variant];
    struct gpu_grid *grid = arguments.head;
    *grid = gpu_choose_grid(stream->device, arguments.launch.threads, nest, arguments.dims,
                            variant == NEST_QUADS ? QUAD : 1);
    if (!nest_is_map(nest) && grid->shares > 1)
        return launch_phases(stream, nest, &arguments, kernel, error);
    return gpu_enqueue(stream, &arguments, kernel, grid->unit_blocks, error);
}
