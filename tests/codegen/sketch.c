// Building nests for tests.
#include "sketch.h"

#include "kernels/fused/elements.h"

int64_t random_below(uint64_t *state, int64_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*state >> 33) % (uint64_t)limit);
}

static const struct amount *amounts(struct sketch *sketch, const int64_t *values, unsigned symbolic)
{
    struct amount *result = NEW_ARRAY(sketch->arena, struct amount, sketch->nest.loop_count);
    for (int k = 0; k < sketch->nest.loop_count; k++) {
        result[k] = (struct amount){values[k], NO_OPERAND};
        if (symbolic >> k & 1) {
            result[k] = (struct amount){0, sketch->nest.dim_count++};
            LIST_PUSH(sketch->arena, &sketch->dims, values[k]);
        }
    }
    return result;
}

struct sketch *sketch_create(struct arena *arena, bool by_columns, int outer_count, int loop_count,
                             const int64_t *extents, unsigned symbolic)
{
    struct sketch *sketch = NEW(arena, struct sketch);
    sketch->arena = arena;
    sketch->nest =
        (struct nest){.by_columns = by_columns, .outer_count = outer_count, .loop_count = loop_count};
    sketch->nest.extents = amounts(sketch, extents, symbolic);
    return sketch;
}

struct access sketch_access(struct sketch *sketch, int buffer, const int64_t *strides, unsigned symbolic)
{
    return (struct access){.buffer = buffer,
                           .type = sketch->buffers.items[buffer].type,
                           .strides = amounts(sketch, strides, symbolic)};
}

int sketch_buffer(struct sketch *sketch, ingot_type type, int64_t count)
{
    void *data = arena_alloc(sketch->arena, (size_t)count, type_size(type));
    LIST_PUSH(sketch->arena, &sketch->buffers, (struct sketch_buffer){type, count, data});
    return sketch->nest.buffer_count++;
}

int sketch_local(struct sketch *sketch, enum local_kind kind, enum lane lane)
{
    LIST_PUSH(sketch->arena, &sketch->locals, (struct local){kind, lane});
    sketch->nest.locals = sketch->locals.items;
    return sketch->nest.local_count++;
}

void sketch_stream(struct sketch *sketch, bool streams, bool at_run_time)
{
    struct amount mark = {streams, NO_OPERAND};
    if (at_run_time) {
        mark = (struct amount){1, sketch->nest.dim_count++};
        LIST_PUSH(sketch->arena, &sketch->dims, streams);
    }
    for (int i = 0; i < sketch->stages.count; i++) {
        struct instruction *instructions = (struct instruction *)sketch->stages.items[i].instructions;
        for (int k = 0; k < sketch->stages.items[i].instruction_count; k++)
            instructions[k].access.stream = mark;
    }
}

void sketch_stage(struct sketch *sketch, bool inner)
{
    LIST_PUSH(sketch->arena, &sketch->stages, (struct stage){.inner = inner});
    sketch->nest.stages = sketch->stages.items;
    sketch->nest.stage_count++;
    sketch->instructions.count = sketch->instructions.capacity = 0;
}

int add_instruction(struct sketch *sketch, enum instruction_kind kind, enum lane lane, int index, int a,
                    int b)
{
    LIST_PUSH(
        sketch->arena, &sketch->instructions,
        (struct instruction){.kind = kind, .lane = lane, .index = index, .operands = {a, b, NO_OPERAND}});
    struct stage *stage = &sketch->stages.items[sketch->stages.count - 1];
    stage->instructions = sketch->instructions.items;
    return stage->instruction_count++;
}

int add_constant(struct sketch *sketch, enum lane lane, double value)
{
    static const ingot_type types[] = {INGOT_FLOAT32, INGOT_FLOAT64, INGOT_INT32, INGOT_INT64, INGOT_UINT64};
    int k = add_instruction(sketch, INSTRUCTION_CONSTANT, lane, 0, NO_OPERAND, NO_OPERAND);
    element_from_double(types[lane], &sketch->instructions.items[k].constant, 0, value);
    return k;
}

int add_op(struct sketch *sketch, enum scalar_op op, int a, int b, int c)
{
    bool compares = op == SCALAR_EQUAL || op == SCALAR_LESS || op == SCALAR_LESS_EQUAL;
    enum lane lane = compares ? LANE_I32 : sketch->instructions.items[op == SCALAR_SELECT ? b : a].lane;
    int k = add_instruction(sketch, INSTRUCTION_SCALAR, lane, 0, a, b);
    sketch->instructions.items[k].op = op;
    sketch->instructions.items[k].operands[2] = c;
    return k;
}

int add_load(struct sketch *sketch, struct access access, int offset)
{
    int k = add_instruction(sketch, INSTRUCTION_LOAD, lane_of(access.type), 0, offset, NO_OPERAND);
    sketch->instructions.items[k].access = access;
    return k;
}

int add_store(struct sketch *sketch, struct access access, int offset, int value)
{
    int k = add_instruction(sketch, INSTRUCTION_STORE, lane_of(access.type), 0, offset, value);
    sketch->instructions.items[k].access = access;
    return k;
}

int add_get(struct sketch *sketch, int local)
{
    return add_instruction(sketch, INSTRUCTION_GET, sketch->locals.items[local].lane, local, NO_OPERAND,
                           NO_OPERAND);
}

int add_put(struct sketch *sketch, int local, int value)
{
    return add_instruction(sketch, INSTRUCTION_PUT, sketch->locals.items[local].lane, local, value,
                           NO_OPERAND);
}
