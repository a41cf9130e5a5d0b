// Makes the nests that apply every op and move every element type.
#include "op_tables.h"

#include <math.h>

#include "kernels/fused/elements.h"

const ingot_type lane_types[] = {INGOT_FLOAT32, INGOT_FLOAT64, INGOT_INT32, INGOT_INT64, INGOT_UINT64};

const double floats[] = {0,    -0.0, 1,    -1,   0.5,  2.5,  -3.5,  7,        1e-40,     1e-20, 88.5,
                         -100, 3e9,  -3e9, 1e19, 2e19, 3e38, -1e30, INFINITY, -INFINITY, NAN};
const int64_t integers[] = {0,  1,  -1, 2,  -2,        3,         -3,        7,         -7,        8,    -8,
                            31, 32, 63, 64, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 123456789, -1000};

bool applies(enum scalar_op op, enum lane lane)
{
    return (type_is_float(lane_types[lane]) ? scalar_ops[op].floats : scalar_ops[op].integers) != SUPPORT_NO;
}

struct sketch *op_table(struct arena *arena, enum lane lane, bool first_varies)
{
    struct sketch *s = sketch_create(arena, true, 2, 2, (int64_t[]){VALUES, VALUES}, 0);
    sketch_buffer(s, lane_types[lane], VALUES);
    struct sketch_buffer values = s->buffers.items[0];
    for (int i = 0; i < VALUES; i++) {
        if (type_is_float(values.type))
            element_from_double(values.type, values.data, i, floats[i]);
        else
            element_from_int(values.type, values.data, i, integers[i]);
    }
    sketch_stage(s, false);
    int a = add_load(s, sketch_access(s, 0, (int64_t[]){!first_varies, first_varies}, 0), NO_OPERAND);
    int b = add_load(s, sketch_access(s, 0, (int64_t[]){first_varies, !first_varies}, 0), NO_OPERAND);
    const int64_t strides[] = {first_varies ? 1 : VALUES, first_varies ? VALUES : 1};
    for (int op = 0; op < SCALAR_OP_COUNT + LANE_COUNT; op++) {
        int result;
        if (op >= SCALAR_OP_COUNT) {
            result = add_instruction(s, INSTRUCTION_CONVERT, op - SCALAR_OP_COUNT, 0, a, NO_OPERAND);
        } else if (!applies(op, lane)) {
            sketch_buffer(s, INGOT_INT32, 0);
            continue;
        } else if (op == SCALAR_SELECT) {
            result = add_op(s, op, add_op(s, SCALAR_LESS, a, b, NO_OPERAND), a, b);
        } else {
            result = add_op(s, op, a, scalar_ops[op].operand_count > 1 ? b : NO_OPERAND, NO_OPERAND);
        }
        int buffer = sketch_buffer(s, lane_types[s->instructions.items[result].lane], PAIRS);
        add_store(s, sketch_access(s, buffer, strides, 0), NO_OPERAND, result);
    }
    return s;
}

struct sketch *type_round_trip(struct arena *arena, ingot_type type, int64_t count)
{
    struct sketch *s = sketch_create(arena, true, 1, 1, &count, 1);
    const ingot_type types[] = {type, lane_types[lane_of(type)], lane_types[lane_of(type)], type};
    struct access accesses[4];
    uint64_t random = type;
    for (int k = 0; k < 4; k++) {
        accesses[k] = sketch_access(s, sketch_buffer(s, types[k], count), (int64_t[]){1}, 0);
        for (size_t i = 0; i < (size_t)count * type_size(types[k]); i++)
            ((uint8_t *)s->buffers.items[k].data)[i] = (uint8_t)random_below(&random, 256);
    }
    for (int i = 0; i < VALUES; i++)
        element_from_double(types[2], s->buffers.items[2].data, i, floats[i]);
    sketch_stage(s, false);
    add_store(s, accesses[1], NO_OPERAND, add_load(s, accesses[0], NO_OPERAND));
    add_store(s, accesses[3], NO_OPERAND, add_load(s, accesses[2], NO_OPERAND));
    return s;
}
