// The sizes of a loop nest.
#include "kernels/fused/nest.h"

#include <inttypes.h>
#include <math.h>

enum lane lane_of(ingot_type type)
{
    switch (type) {
    case INGOT_FLOAT64:
        return LANE_F64;
    case INGOT_INT64:
    case INGOT_UINT32:
        return LANE_I64;
    case INGOT_UINT64:
        return LANE_U64;
    default:
        return type_is_float(type) ? LANE_F32 : LANE_I32;
    }
}

static int64_t count_positions(const struct nest *nest, const int64_t *dims, int begin, int end)
{
    uint64_t count = 1; // beside an extent of 0, the others may be vast
    for (int loop = begin; loop < end; loop++)
        count *= (uint64_t)amount_value(nest->extents[loop], dims);
    return (int64_t)count;
}

bool nest_is_idle(const struct nest *nest, const int64_t *dims)
{
    int empty = 0;
    while (empty < nest->loop_count && amount_value(nest->extents[empty], dims) != 0)
        empty++;
    return empty < nest->outer_count || (empty < nest->loop_count && !nest->stores_rows);
}

int nest_row_loops(const struct nest *nest)
{
    return nest->by_columns && nest->outer_count ? nest->outer_count - 1 : nest->outer_count;
}

int nest_vector_loop(const struct nest *nest)
{
    if (nest->by_columns)
        return nest->outer_count - 1;
    return nest->loop_count > nest->outer_count ? nest->loop_count - 1 : NO_LOOP;
}

int64_t nest_rows(const struct nest *nest, const int64_t *dims)
{
    return count_positions(nest, dims, 0, nest_row_loops(nest));
}

int64_t nest_columns(const struct nest *nest, const int64_t *dims)
{
    return count_positions(nest, dims, nest_row_loops(nest), nest->outer_count);
}

int64_t nest_inner_positions(const struct nest *nest, const int64_t *dims)
{
    return count_positions(nest, dims, nest->outer_count, nest->loop_count);
}

size_t nest_scratch_bytes(const struct nest *nest, const int64_t *dims)
{
    if (nest->by_columns)
        return (size_t)nest->local_count * COLUMN_LOCAL_BYTES;
    int64_t bytes = 0;
    for (int i = 0; i < nest->local_count; i++) {
        if (nest->locals[i].kind != LOCAL_ELEMENT)
            continue;
        int64_t pitch = round_up(max_int(nest_inner_positions(nest, dims), 1), WIDEST_VECTOR);
        // Enough for a group of any shorter rows too, since a chain skips the columns that a mask hides.
        int64_t elements = max_int(min_int(GROUP_ROWS * pitch, GROUP_ELEMENTS), pitch);
        bytes += elements * lane_size(nest->locals[i].lane) + 64;
    }
    return (size_t)bytes;
}

enum scalar_op reduction_op(enum local_kind kind)
{
    static const enum scalar_op ops[] = {[LOCAL_SUM] = SCALAR_ADD,
                                         [LOCAL_PRODUCT] = SCALAR_MUL,
                                         [LOCAL_MAX] = SCALAR_MAX,
                                         [LOCAL_MIN] = SCALAR_MIN};
    return ops[kind];
}

union lane_value reduction_start(enum local_kind kind, enum lane lane)
{
    static const union lane_value starts[][LANE_COUNT] = {
        [LOCAL_PRODUCT] = {{.f32 = 1}, {.f64 = 1}, {.i32 = 1}, {.i64 = 1}, {.u64 = 1}},
        [LOCAL_MAX] =
            {{.f32 = -INFINITY}, {.f64 = -INFINITY}, {.i32 = INT32_MIN}, {.i64 = INT64_MIN}, {.u64 = 0}},
        [LOCAL_MIN] = {{.f32 = INFINITY},
                       {.f64 = INFINITY},
                       {.i32 = INT32_MAX},
                       {.i64 = INT64_MAX},
                       {.u64 = UINT64_MAX}}};
    return starts[kind][lane];
}

int instruction_operand_count(const struct instruction *instruction)
{
    static const int of_kind[] = {
        [INSTRUCTION_CONVERT] = 1, [INSTRUCTION_NARROW] = 1, [INSTRUCTION_INDEX] = 2,
        [INSTRUCTION_LOAD] = 1,    [INSTRUCTION_STORE] = 2,  [INSTRUCTION_PUT] = 1};
    return instruction->kind == INSTRUCTION_SCALAR ? scalar_ops[instruction->op].operand_count
                                                   : of_kind[instruction->kind];
}

bool fail_index(struct error *error, int64_t index, int64_t extent)
{
    if (extent < 0)
        return fail(error, INGOT_BAD_INPUT, "%s", element_fault_text((enum element_fault)(-extent)));
    return fail(error, INGOT_BAD_INPUT,
                "index %" PRId64 " is out of range for an axis of size %" PRId64 ": expected %" PRId64
                " to %" PRId64,
                index, extent, -extent, extent - 1);
}
