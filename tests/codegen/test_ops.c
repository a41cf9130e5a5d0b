// Every op, conversion and element type on awkward values: on every back end, and in vectors, tails and
// scalars.
#include <math.h>
#include <string.h>

#include "kernels/fused/elements.h"
#include "op_tables.h"
#include "testing.h"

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
                // These are Ingot's own too, so they may round the other way than libm's.
                if (lane == LANE_F64 && isfinite(wanted) &&
                    (op == SCALAR_EXP || op == SCALAR_LOG || op == SCALAR_SIGMOID))
                    allowed = 0x1p-52 * fabs(wanted);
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
