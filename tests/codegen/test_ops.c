// Every op, conversion and element type on awkward values: on every back end, and in vectors, tails and
// scalars.
#include <math.h>
#include <string.h>

#include "runtime/elements.h"
#include "sketch.h"
#include "testing.h"

static const ingot_type lane_types[] = {INGOT_FLOAT32, INGOT_FLOAT64, INGOT_INT32, INGOT_INT64, INGOT_UINT64};

static const struct {
    int operands;
    enum scalar_domain domain;
} ops[] = {
#define X(id, name, operands, domain, cost) {operands, domain},
    SCALAR_OPS(X)
#undef X
};

static const double floats[] = {0,    -0.0, 1,    -1,   0.5,  2.5,  -3.5,  7,        1e-40,     1e-20, 88.5,
                                -100, 3e9,  -3e9, 1e19, 2e19, 3e38, -1e30, INFINITY, -INFINITY, NAN};
static const int64_t integers[] = {0,  1,         -1,        2,         -2,        3,         -3,
                                   7,  -7,        8,         -8,        31,        32,        63,
                                   64, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 123456789, -1000};
enum { VALUES = COUNT_OF(floats), PAIRS = VALUES * VALUES };
_Static_assert(COUNT_OF(integers) == VALUES, "both lists fill the same nests");

static bool applies(enum scalar_op op, enum lane lane)
{
    return ops[op].domain & (type_is_float(lane_types[lane]) ? ON_FLOATS : ON_INTEGERS);
}

// Buffer 1 + op holds op(values[i], values[j]) at [i][j], and the conversions of values[i] follow. With
// `first_varies`, i runs along the vector loop; without, the unary ops are hoisted from it.
static struct sketch *op_table(struct arena *arena, enum lane lane, bool first_varies)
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
            result = add_op(s, op, a, ops[op].operands > 1 ? b : NO_OPERAND, NO_OPERAND);
        }
        int buffer = sketch_buffer(s, lane_types[s->instructions.items[result].lane], PAIRS);
        add_store(s, sketch_access(s, buffer, strides, 0), NO_OPERAND, result);
    }
    return s;
}

struct tables {
    struct arena arena;
    struct sketch *sketches[2 * LANE_COUNT];
    struct outcome outcomes[LANE_COUNT]; // from the last back end
};

static struct tables tables;

static int make_tables(void **state)
{
    (void)state;
    for (int k = 0; k < 2 * LANE_COUNT; k++)
        tables.sketches[k] = op_table(&tables.arena, k % LANE_COUNT, k < LANE_COUNT);
    compile_sketches(tables.sketches, 2 * LANE_COUNT);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        tables.outcomes[lane] = run_sketch(tables.sketches[lane], back_end_count() - 1, 0);
    return 0;
}

static int free_tables(void **state)
{
    (void)state;
    arena_free(&tables.arena);
    return 0;
}

TEST(a_result_is_the_same_in_any_form)
{
    for (int k = 0; k < 2 * LANE_COUNT; k++) {
        for (int back_end = 0; back_end < back_end_count(); back_end++) {
            struct outcome expected = run_sketch(tables.sketches[k % LANE_COUNT], back_end / 2 * 2, 0);
            assert_same_values(tables.sketches[k], run_sketch(tables.sketches[k], back_end, 3), expected,
                               back_end);
        }
    }
}

static double float_result(enum lane lane, int op, int i, int j)
{
    return element_as_double(tables.sketches[lane]->buffers.items[1 + op].type,
                             tables.outcomes[lane].buffers[1 + op], i * VALUES + j);
}

static double expected_float(enum scalar_op op, double a, double b)
{
    static double (*const functions[SCALAR_OP_COUNT])(double) = {
        [SCALAR_ABS] = fabs,    [SCALAR_FLOOR] = floor, [SCALAR_CEIL] = ceil,   [SCALAR_ROUND] = rint,
        [SCALAR_SQRT] = sqrt,   [SCALAR_EXP] = exp,     [SCALAR_EXPM1] = expm1, [SCALAR_LOG] = log,
        [SCALAR_LOG1P] = log1p, [SCALAR_ERF] = erf,     [SCALAR_TANH] = tanh,   [SCALAR_SIN] = sin,
        [SCALAR_COS] = cos,     [SCALAR_TAN] = tan,     [SCALAR_ASIN] = asin,   [SCALAR_ACOS] = acos,
        [SCALAR_ATAN] = atan,   [SCALAR_SINH] = sinh,   [SCALAR_COSH] = cosh,   [SCALAR_ASINH] = asinh,
        [SCALAR_ACOSH] = acosh, [SCALAR_ATANH] = atanh};
    const double others[SCALAR_OP_COUNT] = {[SCALAR_ADD] = a + b,
                                            [SCALAR_SUB] = a - b,
                                            [SCALAR_MUL] = a * b,
                                            [SCALAR_DIV] = a / b,
                                            [SCALAR_SIGMOID] = 1 / (1 + exp(-a)),
                                            [SCALAR_REM] = fmod(a, b),
                                            [SCALAR_POW] = pow(a, b),
                                            [SCALAR_MIN] = isunordered(a, b) ? NAN : fmin(a, b),
                                            [SCALAR_MAX] = isunordered(a, b) ? NAN : fmax(a, b),
                                            [SCALAR_NEG] = -a,
                                            [SCALAR_EQUAL] = -(a == b),
                                            [SCALAR_LESS] = -(a < b),
                                            [SCALAR_LESS_EQUAL] = -(a <= b),
                                            [SCALAR_SELECT] = a < b ? a : b};
    return functions[op] ? functions[op](a) : others[op];
}

TEST(float_ops_match_libm)
{
    for (int lane = LANE_F32; lane <= LANE_F64; lane++) {
        const void *values = tables.sketches[lane]->buffers.items[0].data;
        for (int op = 0; op < SCALAR_OP_COUNT; op++) {
            for (int k = 0; k < PAIRS && applies(op, lane); k++) {
                double wanted = expected_float(op, element_as_double(lane_types[lane], values, k / VALUES),
                                               element_as_double(lane_types[lane], values, k % VALUES));
                double got = float_result(lane, op, k / VALUES, k % VALUES);
                wanted = lane == LANE_F32 ? (float)wanted : wanted;
                double allowed = lane == LANE_F32 && isfinite(wanted) ? 5e-7 * fabs(wanted) : 0;
                allowed +=
                    lane == LANE_F32 && (op == SCALAR_EXP || op == SCALAR_SIGMOID) ? 2e-38 : 0; // may be 0
                if (!(got == wanted || (isnan(got) && isnan(wanted)) || fabs(got - wanted) <= allowed))
                    fail_msg("lane %d, op %d, pair %d: %g, not %g", lane, op, k, got, wanted);
            }
        }
    }
}

static int64_t integer_result(enum lane lane, int op, int64_t a, int64_t b)
{
    int i = 0, j = 0;
    while (integers[i] != a)
        i++;
    while (integers[j] != b)
        j++;
    return element_as_int(tables.sketches[lane]->buffers.items[1 + op].type,
                          tables.outcomes[lane].buffers[1 + op], i * VALUES + j);
}

TEST(integer_ops_are_defined_everywhere)
{
    static const struct {
        enum scalar_op op;
        int64_t a, b, result;
    } cases[] = {{SCALAR_DIV, 8, -3, -2},
                 {SCALAR_DIV, -7, 2, -3},
                 {SCALAR_DIV, 7, 0, 0},
                 {SCALAR_REM, -7, 3, -1},
                 {SCALAR_REM, 7, 0, 0},
                 {SCALAR_FLOOR_DIV, -7, 2, -4},
                 {SCALAR_FLOOR_DIV, -8, 2, -4},
                 {SCALAR_FLOOR_DIV, -7, 0, 0},
                 {SCALAR_MOD, -7, 3, 2},
                 {SCALAR_MOD, 7, -3, -2},
                 {SCALAR_MOD, -7, 0, 0},
                 {SCALAR_POW, -3, 3, -27},
                 {SCALAR_POW, 0, 0, 1},
                 {SCALAR_POW, 2, -1, 0},
                 {SCALAR_POW, -1, -3, -1},
                 {SCALAR_POW, -1, -2, 1},
                 {SCALAR_POW, 0, -1, 0},
                 {SCALAR_POW, 2, 64, 0},
                 {SCALAR_SHIFT_LEFT, 3, 2, 12},
                 {SCALAR_SHIFT_LEFT, 1, 64, 0},
                 {SCALAR_SHIFT_LEFT, 1, -1, 0},
                 {SCALAR_SHIFT_RIGHT, -8, 1, -4},
                 {SCALAR_SHIFT_RIGHT, -8, 64, -1},
                 {SCALAR_SHIFT_RIGHT, 8, -1, 0},
                 {SCALAR_AND, 7, -2, 6},
                 {SCALAR_OR, 8, 3, 11},
                 {SCALAR_XOR, 7, 2, 5},
                 {SCALAR_NOT, 7, 0, -8},
                 {SCALAR_ABS, -7, 0, 7},
                 {SCALAR_LESS, -1, 1, -1}};
    for (int lane = LANE_I32; lane <= LANE_I64; lane++) {
        for (int k = 0; k < COUNT_OF(cases); k++)
            assert_int_equal(integer_result(lane, cases[k].op, cases[k].a, cases[k].b), cases[k].result);
        int64_t least = lane == LANE_I32 ? INT32_MIN : INT64_MIN;
        assert_int_equal(integer_result(lane, SCALAR_DIV, least, -1), least);
        assert_int_equal(integer_result(lane, SCALAR_MOD, least, -1), 0);
        assert_int_equal(integer_result(lane, SCALAR_ADD, -(least + 1), 1), least);
    }
    assert_int_equal(integer_result(LANE_U64, SCALAR_DIV, -1, 2), INT64_MAX);
    assert_int_equal(integer_result(LANE_U64, SCALAR_SHIFT_RIGHT, -1, 63), 1);
    assert_int_equal(integer_result(LANE_U64, SCALAR_LESS, -1, 1), 0);
    assert_int_equal(integer_result(LANE_I64, SCALAR_OP_COUNT + LANE_I32, INT64_MAX, 0), -1);
}

TEST(floats_saturate_into_integers)
{
    static const double lows[] = {[LANE_I32] = -0x1p31, [LANE_I64] = -0x1p63, [LANE_U64] = 0};
    static const double highs[] = {[LANE_I32] = INT32_MAX, [LANE_I64] = 0x1p63, [LANE_U64] = 0x1p64};
    for (int from = LANE_F32; from <= LANE_F64; from++) {
        for (int to = LANE_I32; to <= LANE_U64; to++) {
            for (int i = 0; i < VALUES; i++) {
                double value = from == LANE_F32 ? (float)floats[i] : floats[i];
                double wanted = isnan(value) ? 0 : fmin(fmax(trunc(value), lows[to]), highs[to]);
                assert_true(float_result(from, SCALAR_OP_COUNT + to, i, 0) == wanted);
            }
        }
    }
}

// Widens buffer 0 into 1, and narrows buffer 2 into 3. The inputs are random bits.
static struct sketch *type_round_trip(struct arena *arena, ingot_type type, int64_t count)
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

TEST(every_type_moves_as_single_elements_do)
{
    enum { COUNT = 4099 };
    struct sketch *sketches[TYPE_COUNT];
    int count = 0;
    for (int type = 0; type < TYPE_COUNT; type++) {
        if (type_is_float(type) || type_is_integer(type) || type == INGOT_BOOL)
            sketches[count++] = type_round_trip(&tables.arena, type, COUNT);
    }
    compile_sketches(sketches, count);
    for (int k = 0; k < count; k++) {
        ingot_type type = sketches[k]->buffers.items[0].type, wide = lane_types[lane_of(type)];
        struct outcome expected = copy_buffers(sketches[k]);
        for (int i = 0; i < COUNT; i++) {
            union lane_value value = element_as_lane(type, expected.buffers[0], i);
            memcpy((char *)expected.buffers[1] + i * type_size(wide), &value, type_size(wide));
            if (type_is_float(type))
                element_from_double(type, expected.buffers[3], i,
                                    element_as_double(wide, expected.buffers[2], i));
            else
                element_from_int(type, expected.buffers[3], i, element_as_int(wide, expected.buffers[2], i));
        }
        for (int back_end = 0; back_end < back_end_count(); back_end++)
            assert_same_values(sketches[k], run_sketch(sketches[k], back_end, 5), expected, back_end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_is_the_same_in_any_form),
        cmocka_unit_test(float_ops_match_libm),
        cmocka_unit_test(integer_ops_are_defined_everywhere),
        cmocka_unit_test(floats_saturate_into_integers),
        cmocka_unit_test(every_type_moves_as_single_elements_do),
    };
    return cmocka_run_group_tests(tests, make_tables, free_tables);
}
