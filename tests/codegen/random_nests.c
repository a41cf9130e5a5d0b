// Draws nests of every kind at random.
#include "random_nests.h"

#include <stdlib.h>

#include "kernels/fused/elements.h"

enum { MOST_POSITIONS = 12000, TABLE_SIZE = 7, BOUND = 20 };

struct generator {
    uint64_t random;
    struct sketch *sketch;
    int64_t extents[MAX_LOOPS];
    bool inner;
    int ready_locals; // those put by earlier stages
    LIST(int) values;
};

static int below(struct generator *g, int limit)
{
    return (int)random_below(&g->random, limit);
}

#define PICK(g, array) ((array)[below(g, COUNT_OF(array))])

static enum lane random_lane(struct generator *g)
{
    static const enum lane lanes[] = {LANE_F32, LANE_F32, LANE_F32, LANE_F32, LANE_F32,
                                      LANE_I32, LANE_I32, LANE_I64, LANE_F64};
    return PICK(g, lanes);
}

static ingot_type random_type(struct generator *g)
{
    static const ingot_type types[] = {INGOT_FLOAT64, INGOT_INT64,   INGOT_INT32,    INGOT_INT32,
                                       INGOT_INT8,    INGOT_UINT8,   INGOT_BOOL,     INGOT_INT16,
                                       INGOT_UINT32,  INGOT_FLOAT16, INGOT_BFLOAT16, INGOT_FLOAT8_E5M2};
    return below(g, 3) ? INGOT_FLOAT32 : PICK(g, types);
}

static int in_lane(struct generator *g, int value, enum lane lane)
{
    if (g->sketch->instructions.items[value].lane == lane)
        return value;
    return add_instruction(g->sketch, INSTRUCTION_CONVERT, lane, 0, value, NO_OPERAND);
}

static int random_value(struct generator *g, enum lane lane)
{
    int back = below(g, 2) ? 0 : below(g, g->values.count);
    return in_lane(g, g->values.items[g->values.count - 1 - back], lane);
}

static int clamped(struct generator *g, int value, int bound)
{
    enum lane lane = g->sketch->instructions.items[value].lane;
    value = add_op(g->sketch, SCALAR_MIN, value, add_constant(g->sketch, lane, bound), NO_OPERAND);
    return add_op(g->sketch, SCALAR_MAX, add_constant(g->sketch, lane, -bound), value, NO_OPERAND);
}

static int loops_in_stage(const struct generator *g)
{
    return g->inner ? g->sketch->nest.loop_count : g->sketch->nest.outer_count;
}

// A new buffer, sometimes transposed, with gaps, or (for a load) broadcast. Offsets below `spread` fit
// between its elements.
static struct access random_access(struct generator *g, bool for_store, int spread)
{
    int loops = loops_in_stage(g), turn = below(g, 4) ? 0 : below(g, 4),
        vector = nest_vector_loop(&g->sketch->nest);
    if (g->sketch->nest.by_columns && loops && vector != NO_LOOP && below(g, 4))
        turn = vector + 1;
    int64_t strides[MAX_LOOPS] = {0}, step = spread, count = spread;
    for (int k = loops - 1; k >= 0; k--) {
        int loop = (k + turn) % loops;
        if (!for_store && !below(g, 5))
            continue;
        strides[loop] = step * (below(g, 8) ? 1 : 2);
        step = strides[loop] * max_int(g->extents[loop], 1);
        count += strides[loop] * max_int(g->extents[loop] - 1, 0);
    }
    for (int loop = 0; loop < loops; loop++)
        count = g->extents[loop] ? count : 0;
    int buffer = sketch_buffer(g->sketch, random_type(g), count);
    struct sketch_buffer made = g->sketch->buffers.items[buffer];
    for (int64_t i = 0; i < count; i++)
        element_from_int(made.type, made.data, i, made.type == INGOT_UINT32 ? below(g, 9) : below(g, 9) - 4);
    return sketch_access(g->sketch, buffer, strides, below(g, 2) ? 0 : (unsigned)below(g, 64));
}

static int random_offset(struct generator *g)
{
    int index = random_value(g, LANE_I64);
    if (below(g, 4))
        index = clamped(g, index, TABLE_SIZE - 1);
    return add_instruction(g->sketch, INSTRUCTION_INDEX, LANE_I64, 3, index,
                           add_constant(g->sketch, LANE_I64, TABLE_SIZE));
}

static int random_get(struct generator *g)
{
    int local = below(g, g->ready_locals);
    if (g->sketch->locals.items[local].kind == LOCAL_ELEMENT && !g->inner)
        return add_constant(g->sketch, LANE_F32, 1);
    return clamped(g, add_get(g->sketch, local), 10 * BOUND);
}

static int random_source(struct generator *g)
{
    struct sketch *sketch = g->sketch;
    int choice = below(g, 12);
    if (choice == 0)
        return add_constant(sketch, random_lane(g), below(g, 7) - 3);
    if (choice == 1 && loops_in_stage(g))
        return add_instruction(sketch, INSTRUCTION_POSITION, LANE_I64, below(g, loops_in_stage(g)),
                               NO_OPERAND, NO_OPERAND);
    if (choice == 2 && sketch->dims.count)
        return clamped(g,
                       add_instruction(sketch, INSTRUCTION_DIM, LANE_I64, below(g, sketch->dims.count),
                                       NO_OPERAND, NO_OPERAND),
                       99);
    if (choice == 3 && g->values.count) {
        int offset = random_offset(g);
        return add_load(sketch, random_access(g, false, TABLE_SIZE), offset);
    }
    if (choice < 8 && g->ready_locals)
        return random_get(g);
    return add_load(sketch, random_access(g, false, 1), NO_OPERAND);
}

static int random_op(struct generator *g)
{
    static const enum scalar_op ops[] = {SCALAR_ADD, SCALAR_ADD, SCALAR_SUB,
                                         SCALAR_MUL, SCALAR_MIN, SCALAR_MAX};
    struct sketch *sketch = g->sketch;
    enum lane lane = random_lane(g);
    int a = random_value(g, lane), b = in_lane(g, g->values.items[below(g, g->values.count)], lane);
    switch (below(g, 10)) {
    case 0:
        return add_op(sketch, SCALAR_ABS, a, NO_OPERAND, NO_OPERAND);
    case 1: {
        int truth = add_op(sketch, SCALAR_LESS, a, b, NO_OPERAND);
        return add_op(sketch, SCALAR_SELECT, truth, random_value(g, lane), b);
    }
    case 2:
        return add_instruction(sketch, INSTRUCTION_NARROW, LANE_I32, INGOT_INT4, in_lane(g, a, LANE_I32),
                               NO_OPERAND);
    default: {
        enum scalar_op op = PICK(g, ops);
        if (op == SCALAR_MUL)
            b = clamped(g, b, 2);
        return add_op(sketch, op, a, b, NO_OPERAND);
    }
    }
}

// In place, what the buffer held goes on being used after the store.
static void random_store(struct generator *g)
{
    int choice = below(g, 8), offset = choice == 0 ? random_offset(g) : NO_OPERAND;
    struct access access = random_access(g, true, choice == 0 ? TABLE_SIZE : 1);
    int before = choice == 1 || choice == 2 ? add_load(g->sketch, access, NO_OPERAND) : NO_OPERAND;
    int value = random_value(g, lane_of(access.type));
    if (before != NO_OPERAND) {
        value = add_op(g->sketch, SCALAR_ADD, before, value, NO_OPERAND);
        LIST_PUSH(g->sketch->arena, &g->values, before);
    }
    add_store(g->sketch, access, offset, value);
}

static void random_put(struct generator *g)
{
    static const enum local_kind kinds[] = {LOCAL_SUM,     LOCAL_SUM,     LOCAL_MAX,    LOCAL_MIN,
                                            LOCAL_PRODUCT, LOCAL_ELEMENT, LOCAL_ELEMENT};
    enum local_kind kind = g->inner ? PICK(g, kinds) : LOCAL_ROW;
    if (kind == LOCAL_ELEMENT && g->sketch->nest.by_columns)
        kind = LOCAL_SUM;
    enum lane lane = random_lane(g);
    int value = random_value(g, lane);
    if (kind == LOCAL_SUM || kind == LOCAL_PRODUCT)
        value = clamped(g, value, kind == LOCAL_SUM ? BOUND : 1);
    add_put(g->sketch, sketch_local(g->sketch, kind, lane), value);
}

static void random_stage(struct generator *g, bool inner, bool last)
{
    sketch_stage(g->sketch, inner);
    g->inner = inner;
    g->values.count = 0;
    g->ready_locals = g->sketch->locals.count;
    LIST_PUSH(g->sketch->arena, &g->values, g->ready_locals ? random_get(g) : random_source(g));
    for (int steps = 1 + below(g, 5); steps > 0; steps--) {
        LIST_PUSH(g->sketch->arena, &g->values, below(g, 2) ? random_source(g) : random_op(g));
        if (!below(g, 8))
            random_store(g);
    }
    LIST_PUSH(g->sketch->arena, &g->values, random_op(g));
    for (int puts = last ? 0 : 1 + below(g, 2); puts > 0; puts--)
        random_put(g);
    if (last)
        random_store(g);
}

struct sketch *random_sketch(struct arena *arena, uint64_t seed)
{
    static const int64_t lengths[] = {1, 3, 5, 8, 13, 16, 31, 32, 37, 64, 100, 197, 1024, 1100, 2051};
    static const int64_t others[] = {1, 2, 3, 3, 5, 7, 9, 70, 150};
    struct generator g = {.random = seed * 0x9e3779b97f4a7c15U};
    bool is_map = !below(&g, 3), by_columns = is_map || !below(&g, 3);
    int outer_count = below(&g, 10) ? 1 + below(&g, 3) : 0;
    int loop_count = outer_count + (is_map || !below(&g, 20) ? 0 : 1 + below(&g, 2));
    int vector = (by_columns ? outer_count : loop_count) - 1;
    int64_t length = PICK(&g, lengths), positions = length;
    for (int loop = loop_count - 1; loop >= 0; loop--) {
        g.extents[loop] = loop == vector ? length : min_int(PICK(&g, others), MOST_POSITIONS / positions);
        positions *= loop == vector ? 1 : g.extents[loop];
    }
    if (loop_count && !below(&g, 12))
        g.extents[below(&g, loop_count)] = 0;
    g.sketch = sketch_create(arena, by_columns, outer_count, loop_count, g.extents, (unsigned)below(&g, 32));
    int stages = is_map ? 1 : 2 + below(&g, 3);
    for (int k = 0; k < stages; k++)
        random_stage(&g, !is_map && (k == stages - 2 || below(&g, 2)), k == stages - 1);
    return g.sketch;
}

uint64_t first_seed(void)
{
    const char *seed = getenv("INGOT_TEST_SEED");
    return seed ? 1000 * strtoull(seed, NULL, 10) : 0;
}
