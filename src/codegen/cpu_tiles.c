// Rewrites a transposing map to read tiles, and prints the code that fills them.
#include "codegen/cpu_tiles.h"

// A narrower or lower map gains nothing.
enum { LEAST_SIDE = 8 };

// A typical L1, in elements.
enum { L1_WAYS = 8, L1_WAY = 1024, L1_LINE = 16 };

static bool may_reach(struct amount amount, int64_t least)
{
    return amount.dim != NO_OPERAND || amount.constant >= least;
}

// Whether the lines that one row reads are known to be still in L1 for the next. Then gathering lanes is a
// quarter faster than tiles. A stride with a large power of two in it reaches few of the cache's sets.
static bool stays_in_cache(struct amount stride, struct amount columns)
{
    if (stride.dim != NO_OPERAND || columns.dim != NO_OPERAND)
        return false;
    int64_t spacing = min_int(max_int(stride.constant & -stride.constant, L1_LINE), L1_WAY);
    return columns.constant <= L1_WAY / spacing * L1_WAYS;
}

static bool goes_across(const struct nest *nest, const struct instruction *load, int row_loop)
{
    return load->kind == INSTRUCTION_LOAD && load->operands[0] == NO_OPERAND &&
           type_size(load->access.type) == 4 && amount_is(load->access.strides[row_loop], 1) &&
           may_reach(load->access.strides[row_loop + 1], LEAST_SIDE) &&
           !stays_in_cache(load->access.strides[row_loop + 1], nest->extents[row_loop + 1]);
}

struct tiling plan_tiles(struct arena *arena, const struct nest *nest)
{
    struct tiling tiling = {.nest = *nest};
    int row_loop = nest->loop_count - 2;
    if (!nest_is_map(nest) || nest->stage_count != 1 || row_loop < 0 ||
        !may_reach(nest->extents[row_loop], LEAST_SIDE) ||
        !may_reach(nest->extents[row_loop + 1], LEAST_SIDE))
        return tiling;

    struct amount *strides = NEW_ARRAY(arena, struct amount, nest->loop_count);
    for (int loop = 0; loop < nest->loop_count; loop++)
        strides[loop] = (struct amount){loop == row_loop ? TILE_WIDTH : loop > row_loop, NO_OPERAND};
    struct stage *stage = arena_copy(arena, nest->stages, sizeof *stage);
    struct instruction *instructions =
        arena_copy(arena, stage->instructions, (size_t)stage->instruction_count * sizeof *instructions);
    stage->instructions = instructions;
    tiling.nest.stages = stage;
    for (int k = 0; k < stage->instruction_count && tiling.count < MOST_TILES; k++) {
        if (!goes_across(nest, &instructions[k], row_loop))
            continue;
        tiling.sources[tiling.count] = instructions[k].access;
        instructions[k].access.buffer = nest->buffer_count + tiling.count++;
        instructions[k].access.strides = strides;
    }
    return tiling;
}

// A buffer starts where the map's first element would lie, which is outside the tile. So its address is
// worked out as an integer, of which the compiler assumes nothing.
void print_tiles(struct code *code, const struct tiling *tiling)
{
    struct arena *arena = code->text.arena;
    int columns = tiling->nest.loop_count - 1;
    for (int k = 0; k < tiling->count; k++) {
        const struct access *source = &tiling->sources[k];
        const char *stride = spell_amount(arena, source->strides[columns]);
        code_line(code, "f32 tile%d[%d] __attribute__((aligned(64)));", k, TILE_HEIGHT * TILE_WIDTH);
        code_line(code, "transpose(tile%d, %d, (f32 *)b%d + (%s + begin * %s), %s, height, end - begin);", k,
                  TILE_WIDTH, source->buffer, spell_offset(arena, source->strides, columns, NO_LOOP), stride,
                  stride);
        code_line(code, "void *const b%d = (void *)((__UINTPTR_TYPE__)tile%d - 4 * (p%d * %d + begin));",
                  tiling->nest.buffer_count + k, k, columns - 1, TILE_WIDTH);
    }
}
