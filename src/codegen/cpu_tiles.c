// Rewrites a nest to work on tiles, and prints the code that fills and empties them.
#include "codegen/cpu_tiles.h"

#include "codegen/cpu_plan.h"

enum {
    TILE_BYTES = 8192,
    WIDEST_TILE = 512,
    MOST_LOCALS = 8,     // which are on the stack too
    LEAST_WIDTH = 4,     // that a transpose moves as a vector
    FEW_ELEMENTS = 64,   // that move one by one in less time than a call takes
    HEAVY_BODY = 14,     // in additions: then idle lanes cost more than transposing does
    CLASHING_PITCH = 256 // in bytes: rows that are a multiple of this apart share a few sets of the cache
};

static bool may_reach(struct amount amount, int64_t least)
{
    return amount.dim != NO_OPERAND || amount.constant >= least;
}

static bool is_apart(struct amount stride)
{
    return !amount_is(stride, 0) && !amount_is(stride, 1);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared
#define EACH_INSTRUCTION(nest, one) \
    for (const struct stage *stage = (nest)->stages; stage < (nest)->stages + (nest)->stage_count; stage++) \
        for (const struct instruction *one = stage->instructions; \
             (one) < stage->instructions + stage->instruction_count; (one)++)
// NOLINTEND(bugprone-macro-parentheses)

bool rows_may_join(const struct nest *nest)
{
    int columns = nest->loop_count - 1;
    bool may_join = nest_is_map(nest) && columns > 0, in_place = false;
    EACH_INSTRUCTION(nest, one)
    {
        may_join &= one->kind != INSTRUCTION_POSITION;
        if (!may_join || !is_access(one))
            continue;
        const struct amount *strides = one->access.strides;
        may_join = one->operands[0] == NO_OPERAND && !is_apart(strides[columns]) &&
                   amount_is(strides[columns], 0) == amount_is(strides[columns - 1], 0);
        in_place |= one->kind == INSTRUCTION_STORE && stage_loads(stage, one->access.buffer);
    }
    return may_join && in_place;
}

// Whether to take vectors across the rows. An index that is read once for a row would then be read for each
// element.
static bool has_short_rows(const struct nest *nest)
{
    int last = nest->loop_count - 1, cost = 0;
    int64_t length = nest->extents[last].constant;
    if (may_reach(nest->extents[last], SHORT_REDUCTION) || length < 1)
        return false;
    bool goes_across = false;
    EACH_INSTRUCTION(nest, one)
    {
        if (is_access(one) && one->operands[0] != NO_OPERAND)
            return false;
        goes_across |= is_access(one) && is_apart(one->access.strides[last]);
        cost += one->kind == INSTRUCTION_SCALAR ? scalar_ops[one->op].cost : 0;
    }
    if (!may_reach(nest->extents[last - 1], goes_across && nest->by_columns ? length : SHORT_LOOP / 2))
        return false;
    if (!nest->by_columns)
        return length < SHORT_LOOP || length % (SHORT_LOOP / 2);
    if (length > 1 && rows_may_join(nest))
        return false;
    return length < (goes_across ? SHORT_LOOP : cost >= HEAVY_BODY ? SHORT_LOOP / 2 : LEAST_WIDTH);
}

static enum tile_order choose_order(const struct nest *nest)
{
    int last = nest->loop_count - 1;
    if (last < 1 || nest->local_count > MOST_LOCALS)
        return NO_TILES;
    bool is_map = nest_is_map(nest), has_one_inner_loop = nest->outer_count == last;
    if ((is_map || (has_one_inner_loop && !nest->by_columns)) && has_short_rows(nest))
        return TILES_OF_SHORT_ROWS;
    if (is_map)
        return may_reach(nest->extents[last - 1], 2) && may_reach(nest->extents[last], LEAST_WIDTH)
                   ? TILES_OF_ROWS
                   : NO_TILES;
    return nest->by_columns && has_one_inner_loop && nest->extents[last].constant > 1 &&
                   !may_reach(nest->extents[last], SHORT_LOOP)
               ? TILES_OF_INNER_LOOP
               : NO_TILES;
}

static const struct amount *last_two_swapped(struct arena *arena, const struct amount *amounts, int count)
{
    struct amount *swapped = arena_copy(arena, amounts, (size_t)count * sizeof *amounts);
    swapped[count - 2] = amounts[count - 1];
    swapped[count - 1] = amounts[count - 2];
    return swapped;
}

static bool is_same_access(const struct access *a, const struct access *b, int loop_count)
{
    bool same = a->buffer == b->buffer && a->type == b->type;
    for (int i = 0; i < loop_count; i++)
        same &= a->strides[i].dim == b->strides[i].dim && a->strides[i].constant == b->strides[i].constant;
    return same;
}

// Gives it the tile of an earlier stage's load, or a new one. One shuffle takes every second 4-byte element.
static void take_tile(struct tiling *tiling, struct instruction *one, const struct amount *tile_strides)
{
    int count = tiling->nest.loop_count, k = 0;
    bool is_stored = one->kind == INSTRUCTION_STORE;
    struct access *access = &one->access;
    if (one->operands[0] != NO_OPERAND || !amount_is(access->strides[count - 1], 1) ||
        !is_apart(access->strides[count - 2]) ||
        (!is_stored && amount_is(access->strides[count - 2], 2) && type_size(access->type) == 4))
        return;
    while (k < tiling->count && (is_stored || tiling->tiles[k].is_stored ||
                                 !is_same_access(&tiling->tiles[k].access, access, count)))
        k++;
    if (k == MOST_TILES)
        return;
    tiling->tiles[k] = (struct tile){*access, is_stored};
    tiling->count += k == tiling->count;
    *access = (struct access){.buffer = tiling->nest.buffer_count + k, access->type, tile_strides};
}

static void choose_sides(struct tiling *tiling)
{
    int64_t size = tiling->nest.local_count ? 4 : 1;
    for (int k = 0; k < tiling->count; k++)
        size = max_int(size, (int64_t)type_size(tiling->tiles[k].access.type));
    struct amount rows = tiling->nest.extents[tiling->nest.loop_count - 1];
    tiling->height = may_reach(rows, SHORT_REDUCTION) ? (size < 4 ? 64 : 32) : (int)rows.constant;
    tiling->width = (int)min_int(TILE_BYTES / size / tiling->height & -WIDEST_VECTOR, WIDEST_TILE);
}

struct tiling plan_tiles(struct arena *arena, const struct nest *nest)
{
    const struct tiling none = {.nest = *nest};
    struct tiling tiling = {.order = choose_order(nest), .nest = *nest};
    if (tiling.order == NO_TILES)
        return none;
    int count = nest->loop_count;
    bool swaps = tiling.order == TILES_OF_ROWS;
    struct amount *tile_strides = NEW_ARRAY(arena, struct amount, count);
    struct stage *stages = arena_copy(arena, nest->stages, (size_t)nest->stage_count * sizeof *stages);
    tiling.nest.by_columns = true;
    tiling.nest.outer_count = count - 1;
    tiling.nest.stages = stages;
    tiling.nest.extents = swaps ? last_two_swapped(arena, nest->extents, count) : nest->extents;
    for (struct stage *stage = stages; stage < stages + nest->stage_count; stage++) {
        struct instruction *all =
            arena_copy(arena, stage->instructions, (size_t)stage->instruction_count * sizeof *all);
        stage->instructions = all;
        stage->inner |= nest_is_map(nest);
        for (struct instruction *one = all; one < all + stage->instruction_count; one++) {
            if (swaps && one->kind == INSTRUCTION_POSITION && one->index >= count - 2)
                one->index = 2 * count - 3 - one->index;
            if (swaps && is_access(one))
                one->access.strides = last_two_swapped(arena, one->access.strides, count);
            one->access.stream.constant &= swaps; // short rows would not fill their cache lines
            if (stage->inner && is_access(one))
                take_tile(&tiling, one, tile_strides);
        }
    }
    if (!tiling.count && tiling.order != TILES_OF_SHORT_ROWS)
        return none;
    choose_sides(&tiling);
    for (int loop = 0; loop < count; loop++)
        tile_strides[loop] =
            (struct amount){loop == count - 1 ? tiling.width : loop == count - 2, NO_OPERAND};
    return tiling;
}

// The present tile's first element, and the step to the next along the side on which they are not adjacent.
static const char *corner(struct arena *arena, const struct nest *nest, const struct access *access)
{
    const char *columns = spell_amount(arena, access->strides[nest->loop_count - 2]);
    const char *rows = spell_amount(arena, access->strides[nest->loop_count - 1]);
    return arena_format(arena, "(u%d *)b%d + (%s + first * %s + begin * %s), %s",
                        8 * (int)type_size(access->type), access->buffer,
                        spell_offset(arena, access->strides, nest->loop_count - 2, NO_LOOP), rows, columns,
                        amount_is(access->strides[nest->loop_count - 2], 1) ? rows : columns);
}

// The next tile is further along the rows, or else below.
static const char *next_tile(struct arena *arena, const struct tiling *tiling, const struct tile *tile)
{
    if (tile->is_stored || tiling->order != TILES_OF_ROWS)
        return "0";
    return arena_format(arena, "end + %d <= column_end ? %d * %s : %d", tiling->width, tiling->width,
                        spell_amount(arena, tile->access.strides[tiling->nest.loop_count - 2]),
                        tiling->height);
}

// Between a tile's own memory and `other`, which is spelled as corner() does.
static const char *transpose_arguments(struct arena *arena, const struct tiling *tiling,
                                       const struct tile *tile, const char *other, const char *height,
                                       const char *width)
{
    const char *own = corner(arena, &tiling->nest, &tile->access);
    return tile->is_stored ? arena_format(arena, "%s, %s, %s, %s", own, other, width, height)
                           : arena_format(arena, "%s, %s, %s, %s", other, own, height, width);
}

static void print_transpose(struct code *code, const struct tiling *tiling, const struct tile *tile,
                            const char *other)
{
    struct arena *arena = code->text.arena;
    int bits = 8 * (int)type_size(tile->access.type);
    code_line(code, "transpose_%su%d(%s, %s);", bits == 32 && tiling->height >= WIDEST_VECTOR ? "large_" : "",
              bits, transpose_arguments(arena, tiling, tile, other, "last - first", "end - begin"),
              next_tile(arena, tiling, tile));
}

static void print_transposes(struct code *code, const struct tiling *tiling, bool stored)
{
    for (int k = 0; k < tiling->count; k++) {
        if (tiling->tiles[k].is_stored == stored)
            print_transpose(code, tiling, &tiling->tiles[k],
                            arena_format(code->text.arena, "tile%d, %d", k, tiling->width));
    }
}

static void print_direct_transpose(struct code *code, const struct tiling *tiling)
{
    const struct nest *nest = &tiling->nest;
    const struct stage *stage = nest->stages;
    if (tiling->count != 1 || nest->stage_count != 1 || stage->instruction_count != 2 ||
        !only_moves(&stage->instructions[0], &stage->instructions[1]))
        return;
    const struct tile *tile = tiling->tiles;
    const struct instruction *other = &stage->instructions[!tile->is_stored];
    if (other->operands[0] != NO_OPERAND || !amount_is(other->access.strides[nest->loop_count - 2], 1) ||
        other->access.buffer == tile->access.buffer)
        return;
    bool always = tile->is_stored || tiling->height < SHORT_LOOP / 2;
    // Squares of 16 floats write whole lines, and so mind only a pitch that leaves a set or two.
    int size = (int)type_size(tile->access.type);
    code_open(code, "if (%d || %s %% (%d * (%d && LANES == %d ? 8 : 1)))", always,
              spell_amount(code->text.arena, other->access.strides[nest->loop_count - 1]),
              CLASHING_PITCH / size, size == 4, WIDEST_VECTOR);
    struct arena *arena = code->text.arena;
    const char *place = corner(arena, nest, &other->access);
    const struct amount *sides = &nest->extents[nest->loop_count - 2];
    if (!may_reach(sides[0], SHORT_LOOP) && !may_reach(sides[1], SHORT_LOOP) &&
        sides[0].constant * sides[1].constant <= FEW_ELEMENTS) {
        const char *width = spell_amount(arena, sides[0]), *height = spell_amount(arena, sides[1]);
        code_line(code, "if (end - begin == %s && last - first == %s) TRANSPOSE_FEW(%s); else", width, height,
                  transpose_arguments(arena, tiling, tile, place, height, width));
    }
    print_transpose(code, tiling, tile, place);
    code_line(code, "continue;");
    code_close(code);
}

// A buffer starts where the nest's first element would lie, which is outside the tile. So its address is
// worked out as an integer, of which the compiler assumes nothing.
void print_tile_loads(struct code *code, const struct tiling *tiling)
{
    print_direct_transpose(code, tiling);
    for (int k = 0; k < tiling->count; k++) {
        int size = (int)type_size(tiling->tiles[k].access.type);
        code_line(code, "_Alignas(64) u%d tile%d[%d];", 8 * size, k, tiling->height * tiling->width);
        code_line(code, "void *const b%d = (void *)((__UINTPTR_TYPE__)tile%d - %d * (first * %d + begin));",
                  tiling->nest.buffer_count + k, k, size, tiling->width);
    }
    print_transposes(code, tiling, false);
}

void print_tile_stores(struct code *code, const struct tiling *tiling)
{
    print_transposes(code, tiling, true);
}
