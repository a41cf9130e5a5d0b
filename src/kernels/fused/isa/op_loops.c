// The evaluator's loops for ops, conversions and reductions.
#include "kernels/fused/evaluator/loops.h"
#include "kernels/fused/prelude.h"

_Static_assert(MOST_TILE_PADDING % LANES == 0, "a padded row is whole vectors");

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types

// Runs `statement` for every `step`th column i. In it, result, a, b and c point to the views' rows.
#define DEFINE_LOOP(name, operands, step, statement) \
    static void name(const struct view *views, int64_t rows, int64_t columns) \
    { \
        const struct view to = views[0], first = views[1], second = views[operands > 1 ? 2 : 1], \
                          third = views[operands]; \
        char *result = to.data; \
        const char *a = first.data, *b = second.data, *c = third.data; \
        for (; rows > 0; rows--) { \
            for (int64_t i = 0; i < columns; i += step) \
                statement; \
            (void)b; \
            (void)c; \
            result += to.pitch; \
            a += first.pitch; \
            b += second.pitch; \
            c += third.pitch; \
        } \
    }

#define ONE(lane, row) ((lane *)row)[i]
#define MANY(lane, row) (*(unaligned_##lane *)((lane *)row + i))

// The result's lane type is that of the value, which for a comparison is not the operands'.
#define SCALAR_LOOP(name, operands, value) \
    DEFINE_LOOP(name, operands, 1, ONE(__typeof__(value), result) = value)
#define VECTOR_LOOP(name, operands, value) \
    DEFINE_LOOP(name, operands, LANES, MANY(f32, result) = (vector_f32)value)

#define SCALAR_1(op, lane) SCALAR_LOOP(loop_##op##_##lane, 1, op##_##lane(ONE(lane, a)))
#define SCALAR_2(op, lane) SCALAR_LOOP(loop_##op##_##lane, 2, op##_##lane(ONE(lane, a), ONE(lane, b)))
#define SCALAR_3(op, lane) \
    SCALAR_LOOP(loop_##op##_##lane, 3, op##_##lane(ONE(i32, a), ONE(lane, b), ONE(lane, c)))
#define VECTOR_1(op, lane) VECTOR_LOOP(loop_##op##_##lane, 1, vector_##op##_##lane(MANY(lane, a)))
#define VECTOR_2(op, lane) \
    VECTOR_LOOP(loop_##op##_##lane, 2, vector_##op##_##lane(MANY(lane, a), MANY(lane, b)))
#define VECTOR_3(op, lane) \
    VECTOR_LOOP(loop_##op##_##lane, 3, vector_##op##_##lane(MANY(i32, a), MANY(lane, b), MANY(lane, c)))

// These keep their arguments only where the table of ops gives some support.
#define IF_NO(...)
#define IF_SCALAR(...) __VA_ARGS__
#define IF_VECTOR(...) __VA_ARGS__

#define DEFINE_OP(id, op, operands, floats, integers, cost) \
    IF_##floats(floats##_##operands(op, f32) SCALAR_##operands(op, f64)) \
        IF_##integers(integers##_##operands(op, i32) SCALAR_##operands(op, i64) SCALAR_##operands(op, u64))
SCALAR_OPS(DEFINE_OP)

// `value` is in terms of the vector `x` and of `same`, which holds the other operand's single column.
#define DEFINE_WITH_ONE_COLUMN(name, single, value) \
    static void name(const struct view *views, int64_t rows, int64_t columns) \
    { \
        const struct view to = views[0], one = views[1 + single], many = views[2 - single]; \
        for (int64_t row = 0; row < rows; row++) { \
            f32 *result = view_row(to, row); \
            const f32 *from = view_row(many, row); \
            const vector_f32 same = splat_f32(*(const f32 *)view_row(one, row)); \
            for (int64_t i = 0; i < columns; i += LANES) { \
                vector_f32 x = load_float32(from + i); \
                store_float32(result + i, (vector_f32)value); \
            } \
        } \
    }

#define ONE_COLUMN_LOOPS(X) \
    X(ADD, add) X(SUB, sub) X(MUL, mul) X(DIV, div) X(MIN, min) X(MAX, max) X(LESS, less)
#define DEFINE_BOTH_SIDES(id, op) \
    DEFINE_WITH_ONE_COLUMN(loop_same_##op, 0, vector_##op##_f32(same, x)) \
    DEFINE_WITH_ONE_COLUMN(loop_##op##_same, 1, vector_##op##_f32(x, same))
ONE_COLUMN_LOOPS(DEFINE_BOTH_SIDES)

#define DEFINE_CONVERSIONS(to, FROM_F32, FROM_I32) \
    FROM_F32(to##_from, f32) \
    SCALAR_1(to##_from, f64) \
    FROM_I32(to##_from, i32) \
    SCALAR_1(to##_from, i64) \
    SCALAR_1(to##_from, u64)
DEFINE_CONVERSIONS(f32, SCALAR_1, VECTOR_1)
DEFINE_CONVERSIONS(f64, SCALAR_1, SCALAR_1)
DEFINE_CONVERSIONS(i32, VECTOR_1, SCALAR_1)
DEFINE_CONVERSIONS(i64, SCALAR_1, SCALAR_1)
DEFINE_CONVERSIONS(u64, SCALAR_1, SCALAR_1)

DEFINE_LOOP(repeat_f32, 1, LANES, MANY(f32, result) = splat_f32(*(const f32 *)a))
DEFINE_LOOP(repeat_i32, 1, LANES, MANY(i32, result) = splat_i32(*(const i32 *)a))
DEFINE_LOOP(repeat_f64, 1, 1, ONE(f64, result) = *(const f64 *)a)
DEFINE_LOOP(repeat_i64, 1, 1, ONE(i64, result) = *(const i64 *)a)

DEFINE_LOOP(add_to_doubles, 1, 4, *(four_doubles *)&ONE(f64, result) += FOUR_WIDENED(&ONE(f32, a)))

#define DEFINE_SCALAR_FOLD(op, lane) \
    static void rows_##op##_##lane(const struct view *views, int64_t rows, int64_t columns) \
    { \
        for (int64_t row = 0; row < rows; row++) { \
            lane *result = view_row(views[0], row), total = *result; \
            const lane *from = view_row(views[1], row); \
            for (int64_t i = 0; i < columns; i++) \
                total = op##_##lane(from[i], total); \
            *result = total; \
        } \
    }

// Four partial results hide the op's latency.
#define DEFINE_VECTOR_FOLD(op, start, total) \
    static void rows_##op##_f32(const struct view *views, int64_t rows, int64_t columns) \
    { \
        const vector_f32 neutral = splat_f32(start); \
        const int64_t width = LANES; \
        for (int64_t row = 0; row < rows; row++) { \
            const f32 *from = view_row(views[1], row), *end = from + columns; \
            vector_f32 a = neutral, b = neutral, c = neutral, d = neutral; \
            for (; end - from >= 4 * width; from += 4 * width) { \
                a = vector_##op##_f32(load_float32(from), a); \
                b = vector_##op##_f32(load_float32(from + width), b); \
                c = vector_##op##_f32(load_float32(from + 2 * width), c); \
                d = vector_##op##_f32(load_float32(from + 3 * width), d); \
            } \
            for (; end - from >= width; from += width) \
                a = vector_##op##_f32(load_float32(from), a); \
            if (from < end) \
                b = vector_##op##_f32( \
                    vector_select_f32(first_lanes(end - from), load_float32(from), neutral), b); \
            a = vector_##op##_f32(vector_##op##_f32(a, b), vector_##op##_f32(c, d)); \
            total *result = view_row(views[0], row); \
            *result = op##_##total(fold_##op##_f32(a), *result); \
        } \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_VECTOR_FOLD(add, 0, f64)
DEFINE_VECTOR_FOLD(mul, 1, f32)
DEFINE_VECTOR_FOLD(min, __builtin_inff(), f32)
DEFINE_VECTOR_FOLD(max, -__builtin_inff(), f32)

#define DEFINE_SCALAR_FOLDS(lane) \
    DEFINE_SCALAR_FOLD(add, lane) \
    DEFINE_SCALAR_FOLD(mul, lane) \
    DEFINE_SCALAR_FOLD(min, lane) \
    DEFINE_SCALAR_FOLD(max, lane)
DEFINE_SCALAR_FOLDS(f64)
DEFINE_SCALAR_FOLDS(i32)
DEFINE_SCALAR_FOLDS(i64)
DEFINE_SCALAR_FOLDS(u64)

#define OP_ENTRY(id, op, LANE, lane) [LANE_##LANE][SCALAR_##id] = loop_##op##_##lane,
#define OP_ENTRIES(id, op, operands, floats, integers, cost) \
    IF_##floats(OP_ENTRY(id, op, F32, f32) OP_ENTRY(id, op, F64, f64)) \
        IF_##integers(OP_ENTRY(id, op, I32, i32) OP_ENTRY(id, op, I64, i64) OP_ENTRY(id, op, U64, u64))
#define FIRST_ENTRY(id, op) [SCALAR_##id] = loop_same_##op,
#define SECOND_ENTRY(id, op) [SCALAR_##id] = loop_##op##_same,
#define CONVERSIONS(to) \
    loop_##to##_from_f32, loop_##to##_from_f64, loop_##to##_from_i32, loop_##to##_from_i64, \
        loop_##to##_from_u64
#define FOLDS(lane) \
    [SCALAR_ADD] = rows_add_##lane, [SCALAR_MUL] = rows_mul_##lane, [SCALAR_MIN] = rows_min_##lane, \
    [SCALAR_MAX] = rows_max_##lane

const struct op_loops WITH_ISA(op_loops, INGOT_ISA) = {
    .padding = LANES > LEAST_TILE_PADDING ? LANES : LEAST_TILE_PADDING,
    .op = {SCALAR_OPS(OP_ENTRIES)},
    .op_with_one_column = {{ONE_COLUMN_LOOPS(FIRST_ENTRY)}, {ONE_COLUMN_LOOPS(SECOND_ENTRY)}},
    .convert =
        {{CONVERSIONS(f32)}, {CONVERSIONS(f64)}, {CONVERSIONS(i32)}, {CONVERSIONS(i64)}, {CONVERSIONS(u64)}},
    .repeat = {repeat_f32, repeat_f64, repeat_i32, repeat_i64, repeat_i64},
    .fold = {{FOLDS(f32)}, {FOLDS(f64)}, {FOLDS(i32)}, {FOLDS(i64)}, {FOLDS(u64)}},
    .add_to_doubles = add_to_doubles,
};
