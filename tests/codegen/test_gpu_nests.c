// Maps and reductions on a GPU, against the evaluator and the plain interpreter.
#include <inttypes.h>
#include <math.h>

#include "kernels/fused/elements.h"
#include "layers.h"
#include "on_gpu.h"
#include "op_tables.h"
#include "plain.h"
#include "random_nests.h"
#include "testing.h"

enum { RANDOM_NESTS = 18, EVALUATOR = 0, ON_GPU = -1 };

static struct arena arena;

static int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static void assert_close(const struct sketch *sketch, struct outcome got, double relative, double absolute)
{
    struct outcome expected = run_sketch(sketch, EVALUATOR, 0);
    for (int k = 0; k < sketch->buffers.count; k++) {
        ingot_type type = sketch->buffers.items[k].type;
        for (int64_t i = 0; i < sketch->buffers.items[k].count; i++) {
            double a = element_as_double(type, got.buffers[k], i),
                   b = element_as_double(type, expected.buffers[k], i);
            double allowed = type == INGOT_FLOAT64 ? 1e-14 * fabs(b) : relative * fabs(b) + absolute;
            bool agree =
                type_is_float(type)
                    ? a == b || (isnan(a) && isnan(b)) || (isfinite(b) && fabs(a - b) <= allowed)
                    : element_as_int(type, got.buffers[k], i) == element_as_int(type, expected.buffers[k], i);
            if (!agree)
                fail_msg("buffer %d, element %" PRId64 ": %.17g, not %.17g", k, i, a, b);
        }
    }
}

static void keep_only_long(struct trial *trial)
{
    trial->code.variants[NEST_QUADS] = trial->code.variants[NEST_SINGLES] = NULL;
}

TEST(random_nests_match_the_plain_interpreter)
{
    const struct device *device = test_device();
    struct trial *trials[RANDOM_NESTS];
    int count = 0;
    for (uint64_t seed = first_seed(); count < RANDOM_NESTS; seed++) {
        struct sketch *sketch = random_sketch(&arena, seed);
        sketch_stream(sketch, seed % 3 != 0, seed % 2);
        trials[count] = trial_create(sketch, STEP_NESTS);
        count += !gpu_step_obstacle(device, &trials[count]->step);
    }
    compile_trials(trials, count);
    for (int i = 0; i < count; i++) {
        struct sketch *sketch = trials[i]->sketch;
        struct outcome expected = run_plainly(sketch);
        if (i % 6 == 5)
            keep_only_long(trials[i]);
        trials[i]->processors = IS_SIMULATED && i % 2 ? 128 : 1;
        for (int runs = IS_SIMULATED ? 1 : 2; runs > 0; runs--, trials[i]->processors *= 128)
            assert_same_values(sketch, run_trial(trials[i]), expected, ON_GPU);
    }
}

// OpenCL allows pow 16 units in the last place, which is 2e-6. The CPU's sigmoid may give no denormals.
TEST(every_op_means_what_it_does_on_the_cpu)
{
    const struct device *device = test_device();
    struct trial *trials[LANE_COUNT];
    int count = 0;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        trials[count] = trial_create(op_table(&arena, lane, true), STEP_NESTS);
        count += !gpu_step_obstacle(device, &trials[count]->step);
    }
    if (!count)
        skip(); // each table converts to float64
    compile_trials(trials, count);
    for (int i = 0; i < count; i++)
        assert_close(trials[i]->sketch, run_trial(trials[i]), 2e-6, 2e-38);
}

TEST(every_type_moves_as_it_does_on_the_cpu)
{
    const struct device *device = test_device();
    struct trial *trials[TYPE_COUNT];
    int count = 0;
    for (int type = 0; type < TYPE_COUNT; type++)
        if (!gpu_type_obstacle(device, type))
            trials[count++] = trial_create(type_round_trip(&arena, type, 1028), STEP_NESTS);
    assert_true(count > 20);
    compile_trials(trials, count);
    for (int i = 0; i < count; i++) {
        assert_same_values(trials[i]->sketch, run_trial(trials[i]),
                           run_sketch(trials[i]->sketch, EVALUATOR, 0), ON_GPU);
        assert_int_equal(trials[i]->variants, 1 << NEST_QUADS);
    }
}

// Layers take their sizes as dims, so one compiled layer serves every size but a single column.
static struct trial *resized(const struct trial *compiled, layer_maker *make, int64_t rows, int64_t columns)
{
    struct trial *trial = trial_create(make(&arena, rows, columns), STEP_NESTS);
    trial->code = compiled->code;
    return trial;
}

TEST(layers_are_right_at_every_tail_and_alignment)
{
    layer_maker *const makers[] = {gelu_layer, softmax_layer, norm_layer, column_sum_layer};
    static const int64_t sizes[][2] = {{1, 2},   {300, 3}, {70, 4},   {33, 7},   {9, 32}, {9, 33},
                                       {5, 100}, {3, 257}, {2, 1028}, {3, 2051}, {0, 5}};
    struct trial *compiled[COUNT_OF(makers)];
    for (int k = 0; k < COUNT_OF(makers); k++)
        compiled[k] = trial_create(makers[k](&arena, 2, 2), STEP_NESTS);
    compile_trials(compiled, COUNT_OF(makers));
    for (int k = 0; k < COUNT_OF(makers); k++) {
        for (int i = 0; i < 2 * COUNT_OF(sizes); i++) {
            struct trial *trial = resized(compiled[k], makers[k], sizes[i / 2][0], sizes[i / 2][1]);
            trial->skew = i % 2;
            assert_close(trial->sketch, run_trial(trial), 1e-5, makers[k] == column_sum_layer ? 1e-4 : 2e-6);
            bool quads = !trial->skew && sizes[i / 2][1] % QUAD == 0 && makers[k] != column_sum_layer;
            if (trial->launches)
                assert_int_equal(trial->variants, 1 << (quads ? NEST_QUADS : NEST_SINGLES));
        }
    }
}

TEST(a_reduction_takes_a_warp_a_block_or_two_stages_by_size)
{
    static const struct {
        layer_maker *make;
        int64_t rows, columns;
        int processors, team, launches;
    } cases[] = {
        {softmax_layer, 70, 8, 1, 2, 1},        {softmax_layer, 70, 256, 1, 32, 1},
        {softmax_layer, 20, 1028, 1, 128, 1},   {softmax_layer, 3, 4000, 132, 256, 1},
        {softmax_layer, 2, 9001, 132, 256, 3},  {softmax_layer, 1, 34000, 132, 256, 3},
        {column_sum_layer, 5, 2100, 1, 1, 1},   {column_sum_layer, 49, 100, 132, 8, 1},
        {column_sum_layer, 700, 40, 132, 8, 2}, {column_sum_layer, 5000, 3, 132, 64, 2},
    };
    struct trial *compiled[] = {trial_create(softmax_layer(&arena, 2, 2), STEP_NESTS),
                                trial_create(column_sum_layer(&arena, 2, 2), STEP_NESTS)};
    compile_trials(compiled, COUNT_OF(compiled));
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
        bool by_columns = cases[i / 2].make == column_sum_layer;
        struct trial *trial =
            resized(compiled[by_columns], cases[i / 2].make, cases[i / 2].rows, cases[i / 2].columns);
        trial->processors = cases[i / 2].processors;
        if (i % 2)
            keep_only_long(trial);
        assert_close(trial->sketch, run_trial(trial), 1e-5, by_columns ? 1e-3 : 0);
        if (i % 2)
            continue;
        struct gpu_grid grid = gpu_choose_grid(
            &(struct device){.processors = trial->processors}, trial->code.blocking->threads,
            &trial->sketch->nest, trial->sketch->dims.items, trial->variants & 1 << NEST_QUADS ? QUAD : 1);
        assert_int_equal(1 << grid.shift, cases[i / 2].team);
        assert_int_equal(trial->launches, cases[i / 2].launches);
    }
}

TEST(a_long_sum_keeps_its_accuracy)
{
    enum { ROWS = 1 << 20 };
    if (IS_SIMULATED)
        skip();
    struct trial *trial = trial_create(column_sum_layer(&arena, ROWS, 2), STEP_NESTS);
    float *input = trial->sketch->buffers.items[0].data;
    for (int i = 0; i < 2 * ROWS; i++)
        input[i] = 0.1F;
    compile_trials(&trial, 1);
    trial->processors = 1;
    const float *sums = run_trial(trial).buffers[1];
    assert_true(fabs(sums[1] / (ROWS * (double)0.1F) - 1) < 1e-5);
}

// output[row][column] = table[indices[row]][column], whose strides are dims.
static struct sketch *gather_rows(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride)
{
    enum { TABLE_ROWS = 11 };
    struct sketch *s = sketch_create(&arena, true, 2, 2, (int64_t[]){rows, columns}, 3);
    int table = sketch_buffer(s, INGOT_FLOAT32, TABLE_ROWS * row_stride + columns * column_stride);
    int indices = sketch_buffer(s, INGOT_INT64, rows),
        output = sketch_buffer(s, INGOT_FLOAT32, rows * columns);
    for (int64_t i = 0; i < s->buffers.items[table].count; i++)
        element_from_int(INGOT_FLOAT32, s->buffers.items[table].data, i, i);
    for (int64_t i = 0; i < rows; i++)
        element_from_int(INGOT_INT64, s->buffers.items[indices].data, i, i * 7 % 22 - TABLE_ROWS);
    struct access access = sketch_access(s, table, (int64_t[]){row_stride, column_stride}, 3);
    int stride_dim = access.strides[0].dim;
    ((struct amount *)access.strides)[0] = (struct amount){0, NO_OPERAND};
    sketch_stage(s, false);
    int index = add_instruction(s, INSTRUCTION_INDEX, LANE_I64, 1,
                                add_load(s, sketch_access(s, indices, (int64_t[]){1, 0}, 0), NO_OPERAND),
                                add_constant(s, LANE_I64, TABLE_ROWS));
    int stride = add_instruction(s, INSTRUCTION_DIM, LANE_I64, stride_dim, NO_OPERAND, NO_OPERAND);
    add_store(s, sketch_access(s, output, (int64_t[]){columns, 1}, 1), NO_OPERAND,
              add_load(s, access, add_op(s, SCALAR_MUL, index, stride, NO_OPERAND)));
    return s;
}

TEST(a_gather_takes_any_stride_and_reports_a_bad_index)
{
    struct trial *trials[] = {trial_create(gather_rows(30, 8, 8, 1), STEP_NESTS),
                              trial_create(gather_rows(30, 8, 9, 1), STEP_NESTS),
                              trial_create(gather_rows(30, 12, 1, 11), STEP_NESTS),
                              trial_create(gather_rows(30, 4, 1, 0), STEP_NESTS)};
    compile_trials(trials, COUNT_OF(trials));
    for (int i = 0; i < COUNT_OF(trials); i++) {
        assert_same_values(trials[i]->sketch, run_trial(trials[i]), run_plainly(trials[i]->sketch), ON_GPU);
        assert_int_equal(trials[i]->variants, 1 << NEST_QUADS);
        assert_int_equal(trials[i]->blamed, NONE);
    }
    element_from_int(INGOT_INT64, trials[0]->sketch->buffers.items[1].data, 17, (int64_t)1 << 40);
    assert_same_values(trials[0]->sketch, run_trial(trials[0]), run_plainly(trials[0]->sketch), ON_GPU);
    assert_int_equal(trials[0]->blamed, source_of_site(1));
}

// Two stages share the loops: one transposes, and the other reverses each row.
static struct sketch *transpose_and_reverse(int64_t rows, int64_t columns)
{
    struct sketch *s = sketch_create(&arena, true, 2, 2, (int64_t[]){rows, columns}, 3);
    int input = sketch_buffer(s, INGOT_INT16, rows * columns);
    for (int64_t i = 0; i < rows * columns; i++)
        element_from_int(INGOT_INT16, s->buffers.items[input].data, i, i);
    for (int stage = 0; stage < 2; stage++) {
        sketch_stage(s, false);
        struct access from =
            sketch_access(s, input, stage ? (int64_t[]){columns, -1} : (int64_t[]){1, rows}, 3);
        int offset = NO_OPERAND;
        if (stage)
            offset = add_op(s, SCALAR_SUB,
                            add_instruction(s, INSTRUCTION_DIM, LANE_I64, 1, NO_OPERAND, NO_OPERAND),
                            add_constant(s, LANE_I64, 1), NO_OPERAND);
        int value = add_load(s, from, offset);
        add_store(s,
                  sketch_access(s, sketch_buffer(s, INGOT_INT16, rows * columns), (int64_t[]){columns, 1}, 1),
                  NO_OPERAND, value);
    }
    return s;
}

TEST(a_map_may_go_across_rows_or_backwards)
{
    struct trial *trials[] = {trial_create(transpose_and_reverse(8, 8), STEP_NESTS),
                              trial_create(transpose_and_reverse(19, 36), STEP_NESTS),
                              trial_create(transpose_and_reverse(41, 301), STEP_NESTS)};
    compile_trials(trials, COUNT_OF(trials));
    for (int i = 0; i < COUNT_OF(trials); i++) {
        trials[i]->processors = 1;
        assert_same_values(trials[i]->sketch, run_trial(trials[i]), run_plainly(trials[i]->sketch), ON_GPU);
    }
}

// An argument is a pattern of the tests to run.
int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_nests_match_the_plain_interpreter),
        cmocka_unit_test(every_op_means_what_it_does_on_the_cpu),
        cmocka_unit_test(every_type_moves_as_it_does_on_the_cpu),
        cmocka_unit_test(layers_are_right_at_every_tail_and_alignment),
        cmocka_unit_test(a_reduction_takes_a_warp_a_block_or_two_stages_by_size),
        cmocka_unit_test(a_long_sum_keeps_its_accuracy),
        cmocka_unit_test(a_gather_takes_any_stride_and_reports_a_bad_index),
        cmocka_unit_test(a_map_may_go_across_rows_or_backwards),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
