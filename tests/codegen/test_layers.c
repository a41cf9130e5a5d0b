// Hand-built nests on every back end, against the layers' formulas in double.
#include <math.h>
#include <string.h>

#include "codegen/cpu_nest.h"
#include "kernels/fused/elements.h"
#include "layers.h"
#include "plain.h"
#include "testing.h"

enum { ROWS = 11 };

typedef double formula(const struct sketch *sketch, const float *row, int64_t columns, int64_t column);

static double softmax(const struct sketch *sketch, const float *row, int64_t columns, int64_t column)
{
    (void)sketch;
    double sum = 0;
    for (int64_t i = 0; i < columns; i++)
        sum += exp((double)row[i] - row[column]);
    return 1 / sum;
}

static double norm(const struct sketch *sketch, const float *row, int64_t columns, int64_t column)
{
    (void)sketch;
    double mean = 0, variance = 0;
    for (int64_t i = 0; i < columns; i++)
        mean += row[i] / (double)columns;
    for (int64_t i = 0; i < columns; i++)
        variance += (row[i] - mean) * (row[i] - mean) / (double)columns;
    return (row[column] - mean) / sqrt(variance + 1e-5);
}

static double gelu(const struct sketch *sketch, const float *row, int64_t columns, int64_t column)
{
    (void)columns;
    double x = (double)row[column] + ((const float *)sketch->buffers.items[2].data)[column];
    return x * (1 + erf(x / sqrt(2))) / 2;
}

static void check_layer(layer_maker *make, formula *expected, double absolute)
{
    static const int64_t widths[] = {1, 7, 21, 32, 64, 197, 384, 1030};
    struct arena arena = {0};
    struct sketch *sketches[COUNT_OF(widths)];
    for (int k = 0; k < COUNT_OF(widths); k++)
        sketches[k] = make(&arena, ROWS, widths[k]);
    compile_sketches(sketches, COUNT_OF(widths));
    for (int k = 0; k < COUNT_OF(widths); k++) {
        const float *x = sketches[k]->buffers.items[0].data;
        for (int back_end = 0; back_end < back_end_count(); back_end++) {
            const float *y = run_sketch(sketches[k], back_end, 0).buffers[1];
            for (int64_t i = 0; i < ROWS * widths[k]; i++) {
                double wanted =
                    expected(sketches[k], x + i / widths[k] * widths[k], widths[k], i % widths[k]);
                assert_true(fabs(y[i] - wanted) <= 1e-6 * fabs(wanted) + absolute);
            }
            assert_splits_agree(sketches[k], back_end);
        }
    }
    arena_free(&arena);
}

TEST(softmax_matches_its_formula)
{
    check_layer(softmax_layer, softmax, 0);
}

TEST(layer_norm_matches_its_formula)
{
    check_layer(norm_layer, norm, 3e-7);
}

// 1 + erf(x) cancels for negative x, which leaves erf's absolute error times x / 2.
TEST(gelu_matches_its_formula)
{
    check_layer(gelu_layer, gelu, 1.5e-6);
}

// The widths give rows of every alignment, with and without tails, and runs too short to stream.
TEST(cache_hints_change_no_bits)
{
    enum { MARKS = 4 }; // never, off at run time, always, on at run time
    static const int64_t widths[] = {7, 64, 72, 516, 2064, 16389};
    layer_maker *const makers[] = {softmax_layer, square_layer};
    struct arena arena = {0};
    struct sketch *sketches[COUNT_OF(makers) * COUNT_OF(widths) * MARKS];
    for (int k = 0; k < COUNT_OF(sketches); k++) {
        sketches[k] = makers[k / MARKS % 2](&arena, 4, widths[k / MARKS / 2]);
        sketch_stream(sketches[k], k & 2, k & 1);
        const char *source = print_cpu_nest(&arena, &sketches[k]->nest);
        assert_int_equal(strstr(source, "store_streaming") != NULL, k % MARKS != 0);
        assert_int_equal(strstr(source, "finish_streaming") != NULL, k % MARKS != 0);
    }
    compile_sketches(sketches, COUNT_OF(sketches));
    for (int k = 0; k < COUNT_OF(sketches); k++) {
        for (int back_end = 0; back_end < back_end_count(); back_end++) {
            assert_same_values(sketches[k], run_sketch(sketches[k], back_end, k % MARKS == 3),
                               run_sketch(sketches[k - k % MARKS], back_end, 0), back_end);
        }
    }
    arena_free(&arena);
}

// y = x transposed, plus the row's number, for each of two images.
static struct sketch *transposing_map(struct arena *arena, int64_t rows, int64_t columns, bool symbolic)
{
    int64_t size = rows * columns;
    struct sketch *s = sketch_create(arena, true, 3, 3, (int64_t[]){2, rows, columns}, symbolic ? 7 : 0);
    int x = sketch_buffer(s, INGOT_INT32, 2 * size), y = sketch_buffer(s, INGOT_INT32, 2 * size);
    for (int32_t i = 0; i < 2 * size; i++) // as floats, these are signalling NaNs
        ((int32_t *)s->buffers.items[x].data)[i] = 0x7f800001 + 7 * i;
    sketch_stage(s, false);
    int value = add_load(s, sketch_access(s, x, (int64_t[]){size, 1, rows}, symbolic ? 5 : 0), NO_OPERAND);
    int row = add_instruction(s, INSTRUCTION_POSITION, LANE_I64, 1, NO_OPERAND, NO_OPERAND);
    row = add_instruction(s, INSTRUCTION_CONVERT, LANE_I32, 0, row, NO_OPERAND);
    add_store(s, sketch_access(s, y, (int64_t[]){size, columns, 1}, symbolic ? 3 : 0), NO_OPERAND,
              add_op(s, SCALAR_ADD, value, row, NO_OPERAND));
    sketch_stream(s, true, true);
    return s;
}

TEST(a_transposing_map_goes_by_tiles)
{
    static const int64_t sizes[][2] = {{128, 131}, {64, 128}, {1, 1}, {3, 200}, {197, 3}, {33, 65}, {0, 9}};
    struct arena arena = {0};
    struct sketch *sketches[COUNT_OF(sizes)];
    for (int k = 0; k < COUNT_OF(sizes); k++) {
        sketches[k] = transposing_map(&arena, sizes[k][0], sizes[k][1], k > 0);
        assert_non_null(strstr(print_cpu_nest(&arena, &sketches[k]->nest), "transpose_"));
    }
    compile_sketches(sketches, COUNT_OF(sizes));
    for (int k = 0; k < COUNT_OF(sizes); k++) {
        for (int back_end = 0; back_end < back_end_count(); back_end++) {
            assert_same_values(sketches[k], run_sketch(sketches[k], back_end, 0), run_plainly(sketches[k]),
                               back_end);
            assert_splits_agree(sketches[k], back_end);
        }
    }
    arena_free(&arena);
}

// A copy whose last two loops change places, with `gap` unused elements after each row that it writes.
static struct sketch *transposing_copy(struct arena *arena, ingot_type type, int64_t rows, int64_t columns,
                                       int64_t gap, bool symbolic)
{
    int64_t size = rows * columns, pitch = columns + gap;
    struct sketch *s = sketch_create(arena, true, 2, 2, (int64_t[]){rows, columns}, symbolic ? 3 : 0);
    int x = sketch_buffer(s, type, size), y = sketch_buffer(s, type, rows * pitch - gap);
    for (int64_t i = 0; i < size; i++)
        element_from_int(type, s->buffers.items[x].data, i, i % 251);
    sketch_stage(s, false);
    int value = add_load(s, sketch_access(s, x, (int64_t[]){1, rows}, symbolic ? 2 : 0), NO_OPERAND);
    add_store(s, sketch_access(s, y, (int64_t[]){pitch, 1}, 1), NO_OPERAND, value);
    return s;
}

// Vectors run past a short side, which must touch nothing outside the buffers, and no gap.
TEST(elements_of_any_size_are_transposed_at_any_shape)
{
    static const ingot_type types[] = {INGOT_UINT8, INGOT_UINT16, INGOT_FLOAT32, INGOT_INT64};
    static const int64_t sides[] = {1, 2, 3, 5, 15, 17, 64, 131};
    enum { SIDES = COUNT_OF(sides), SHAPES = SIDES * SIDES };
    struct arena arena = {0};
    struct sketch *sketches[COUNT_OF(types) * (SHAPES + 6)];
    int count = 0;
    for (int k = 0; k < COUNT_OF(types); k++) {
        for (int i = 0; i < SHAPES; i++)
            sketches[count++] =
                transposing_copy(&arena, types[k], sides[i / SIDES], sides[i % SIDES], 0, true);
        for (int i = 0; i < 6; i++)
            sketches[count++] = transposing_copy(&arena, types[k], i < 4 ? 70 : 7, 2 + i / 2, i % 2, false);
    }
    compile_sketches(sketches, count);
    for (int k = 0; k < count; k++) {
        for (int back_end = 1; back_end < back_end_count(); back_end += 2)
            for (uint64_t split = 0; split < 2; split++)
                assert_same_values(sketches[k], run_sketch(sketches[k], back_end, split),
                                   run_plainly(sketches[k]), back_end);
    }
    arena_free(&arena);
}

// Adding 0.1 a million times in float alone is 1% out.
TEST(long_sums_stay_accurate)
{
    enum { LENGTH = 1000003, COLUMNS = 3 };
    struct arena arena = {0};
    struct sketch *sketches[] = {row_sum_layer(&arena, COLUMNS, LENGTH),
                                 column_sum_layer(&arena, LENGTH, COLUMNS)};
    compile_sketches(sketches, 2);
    for (int k = 0; k < 2; k++) {
        for (int i = 0; i < LENGTH * COLUMNS; i++)
            ((float *)sketches[k]->buffers.items[0].data)[i] = 0.1F;
        for (int back_end = 0; back_end < back_end_count(); back_end++) {
            const float *sums = run_sketch(sketches[k], back_end, 0).buffers[1];
            for (int i = 0; i < COLUMNS; i++)
                assert_true(fabs(sums[i] / (LENGTH * (double)0.1F) - 1) < 1e-6);
        }
    }
    arena_free(&arena);
}

// Row r has its NaN in column r.
TEST(a_nan_anywhere_in_a_row_reaches_its_max_and_min)
{
    enum { SIZE = 43 };
    struct arena arena = {0};
    struct sketch *sketches[4];
    for (int k = 0; k < 4; k++) {
        sketches[k] = (k % 2 ? row_sum_layer : column_sum_layer)(&arena, SIZE, SIZE);
        sketches[k]->locals.items[0].kind = k / 2 ? LOCAL_MAX : LOCAL_MIN;
        for (int i = 0; i < SIZE; i++)
            ((float *)sketches[k]->buffers.items[0].data)[i * SIZE + i] = NAN;
    }
    compile_sketches(sketches, 4);
    for (int k = 0; k < 4; k++) {
        for (int back_end = 0; back_end < back_end_count(); back_end++) {
            const float *results = run_sketch(sketches[k], back_end, 0).buffers[1];
            for (int i = 0; i < SIZE; i++)
                assert_true(isnan(results[i]));
        }
    }
    arena_free(&arena);
}

TEST(a_bad_index_is_clamped_and_recorded)
{
    enum { WIDTH = 9, TABLE_ROWS = 5, SITE = 42 };
    static const int64_t ids[] = {-1, -5, 2, 5}, rows_read[] = {4, 0, 2, 4};
    struct arena arena = {0};
    struct sketch *s = sketch_create(&arena, true, 2, 2, (int64_t[]){COUNT_OF(ids), WIDTH}, 0);
    int table = sketch_buffer(s, INGOT_FLOAT32, (int64_t)TABLE_ROWS * WIDTH);
    int indices = sketch_buffer(s, INGOT_INT64, COUNT_OF(ids));
    int output = sketch_buffer(s, INGOT_FLOAT32, (int64_t)COUNT_OF(ids) * WIDTH);
    s->buffers.items[indices].data = (void *)ids;
    for (int i = 0; i < TABLE_ROWS * WIDTH; i++)
        ((float *)s->buffers.items[table].data)[i] = (float)i;
    sketch_stage(s, false);
    int id = add_load(s, sketch_access(s, indices, (int64_t[]){1, 0}, 0), NO_OPERAND);
    id = add_instruction(s, INSTRUCTION_INDEX, LANE_I64, SITE, id, add_constant(s, LANE_I64, TABLE_ROWS));
    int offset = add_op(s, SCALAR_MUL, id, add_constant(s, LANE_I64, WIDTH), NO_OPERAND);
    int value = add_load(s, sketch_access(s, table, (int64_t[]){0, 1}, 0), offset);
    add_store(s, sketch_access(s, output, (int64_t[]){WIDTH, 1}, 0), NO_OPERAND, value);
    compile_sketches(&s, 1);

    for (int back_end = 0; back_end < back_end_count(); back_end++) {
        struct outcome outcome = run_sketch(s, back_end, 0);
        assert_memory_equal(&outcome.fault, (&(struct fault){1, SITE, 5, TABLE_ROWS}), sizeof(struct fault));
        for (int i = 0; i < COUNT_OF(ids) * WIDTH; i++)
            assert_int_equal(((float *)outcome.buffers[output])[i], rows_read[i / WIDTH] * WIDTH + i % WIDTH);
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(softmax_matches_its_formula),
        cmocka_unit_test(layer_norm_matches_its_formula),
        cmocka_unit_test(gelu_matches_its_formula),
        cmocka_unit_test(cache_hints_change_no_bits),
        cmocka_unit_test(a_transposing_map_goes_by_tiles),
        cmocka_unit_test(elements_of_any_size_are_transposed_at_any_shape),
        cmocka_unit_test(long_sums_stay_accurate),
        cmocka_unit_test(a_nan_anywhere_in_a_row_reaches_its_max_and_min),
        cmocka_unit_test(a_bad_index_is_clamped_and_recorded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
