// Matmul, convolution and pooling on a GPU, against the CPU's kernels. Values are small whole numbers, so
// that sums are exact in any order.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "on_gpu.h"
#include "testing.h"

enum { RESULT = 0, EVALUATOR = 0, ON_GPU = -1, MOST_TRIALS = 128 };

static struct arena arena;
static uint64_t random_state = 1;

static int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static int random_buffer(struct sketch *sketch, int64_t count)
{
    int buffer = sketch_buffer(sketch, INGOT_FLOAT32, count);
    for (int64_t i = 0; i < count; i++)
        ((float *)sketch->buffers.items[buffer].data)[i] = (float)random_below(&random_state, 7) - 3;
    return buffer;
}

// What a step does after its sums.
enum { BIAS = 1, RESIDUAL = 2, CLAMP = 4, NEST = 8, PACKED = 16 };

// The nest scales the result by a factor for each row, and stores it again transposed, plus its column.
static struct trial *start_trial(enum step_kind kind, int64_t rows, int64_t columns, unsigned extras)
{
    int64_t inner = rows % 2 ? 1 : 2;
    struct sketch *s = sketch_create(&arena, true, 3, 3, (int64_t[]){rows / inner, inner, columns}, 7);
    random_buffer(s, rows * columns);
    if (extras & NEST) {
        struct access result = sketch_access(s, RESULT, (int64_t[]){inner * columns, columns, 1}, 3);
        struct access factors = sketch_access(s, random_buffer(s, rows), (int64_t[]){inner, 1, 0}, 1);
        struct access turned =
            sketch_access(s, random_buffer(s, rows * columns), (int64_t[]){inner, 1, rows}, 5);
        sketch_stage(s, false);
        int value = add_op(s, SCALAR_MUL, add_load(s, result, NO_OPERAND), add_load(s, factors, NO_OPERAND),
                           NO_OPERAND);
        int column = add_instruction(s, INSTRUCTION_POSITION, LANE_I64, 2, NO_OPERAND, NO_OPERAND);
        column = add_instruction(s, INSTRUCTION_CONVERT, LANE_F32, 0, column, NO_OPERAND);
        add_store(s, result, NO_OPERAND, value);
        add_store(s, turned, NO_OPERAND, add_op(s, SCALAR_ADD, value, column, NO_OPERAND));
    }
    struct trial *trial = trial_create(s, kind);
    struct heavy_step *step = &trial->step.heavy;
    step->weights.place.buffer = step->residual.place.buffer = step->gate.place.buffer = NONE;
    step->low = extras & CLAMP ? -9 : -INFINITY;
    step->high = extras & CLAMP ? 30 : INFINITY;
    trial->bias = extras & BIAS ? random_buffer(s, columns) : NONE;
    return trial;
}

static float *data_of(const struct trial *trial, int buffer)
{
    return buffer == NONE ? NULL : trial->sketch->buffers.items[buffer].data;
}

static const int *dims_of(struct trial *trial, int count, const int64_t *values)
{
    int *dims = NEW_ARRAY(&arena, int, count);
    for (int i = 0; i < count; i++)
        dims[i] = trial_dim(trial, values[i]);
    return dims;
}

// With a `buffer` of NONE, it gets a new one.
static struct operand operand_of(struct trial *trial, int buffer, int rank, const int64_t *sizes,
                                 const int64_t *strides)
{
    int64_t span = 1;
    for (int i = 0; i < rank; i++)
        span += max_int(sizes[i] - 1, 0) * strides[i];
    return (struct operand){
        {buffer == NONE ? random_buffer(trial->sketch, span) : buffer, trial_dim(trial, 0)},
        INGOT_FLOAT32,
        rank,
        dims_of(trial, rank, sizes),
        dims_of(trial, rank, strides)};
}

// The CPU's kernel leaves its result in a copy of the trial, where the evaluator then runs the nest.
struct reference {
    struct sketch sketch;
    struct target target;
    struct machine machine;
    struct epilogue epilogue;
    float *result;
};

static struct reference *start_reference(const struct trial *trial)
{
    struct reference *reference = NEW(&arena, struct reference);
    struct sketch *copy = &reference->sketch;
    *copy = *trial->sketch;
    copy->buffers.items =
        arena_copy(&arena, copy->buffers.items, (size_t)copy->buffers.count * sizeof *copy->buffers.items);
    reference->result = NEW_ARRAY(&arena, float, copy->buffers.items[RESULT].count);
    copy->buffers.items[RESULT].data = reference->result;
    reference->target = target_host();
    reference->machine.target = &reference->target;
    reference->epilogue = (struct epilogue){
        .bias = data_of(trial, trial->bias), .low = trial->step.heavy.low, .high = trial->step.heavy.high};
    return reference;
}

struct suite {
    int count;
    struct trial *trials[MOST_TRIALS];
    struct outcome expected[MOST_TRIALS];
};

static void add_trial(struct suite *suite, struct trial *trial, const struct reference *reference)
{
    assert_true(suite->count < MOST_TRIALS);
    suite->trials[suite->count] = trial;
    suite->expected[suite->count++] = trial->step.nest_count ? run_sketch(&reference->sketch, EVALUATOR, 0)
                                                             : copy_buffers(&reference->sketch);
}

// Returns the variants that ran.
static unsigned run_suite(struct suite *suite)
{
    unsigned variants = 0;
    compile_trials(suite->trials, suite->count);
    for (int i = 0; i < suite->count; i++) {
        suite->trials[i]->skew = i % 2;
        assert_same_values(suite->trials[i]->sketch, run_trial(suite->trials[i]), suite->expected[i], i);
        variants |= suite->trials[i]->variants;
    }
    return variants;
}

// The sizes are chosen for the largest blocks. Smaller ones have other tiles, and so choose other variants.
static void assert_suite_runs(struct suite *suite, unsigned variants)
{
    unsigned ran = run_suite(suite);
    if (suite->trials[0]->code.blocking == gpu_blocking_within(INT32_MAX))
        assert_int_equal(ran, variants);
}

// Bit k of `repeats` broadcasts batch axis k. A matrix that is `turned` is stored by columns.
static struct matrix add_matrix(struct trial *trial, const struct matmul *matmul, int buffer, int64_t rows,
                                int64_t columns, bool turned, int64_t gap, unsigned repeats,
                                struct operand *operand)
{
    int rank = matmul->batches.rank + 2;
    struct matrix matrix = {.row_stride = turned ? 1 : columns + gap,
                            .column_stride = turned ? rows + gap : 1};
    int64_t sizes[MAX_RANK] = {0}, strides[MAX_RANK] = {0},
            step = turned ? (rows + gap) * columns : rows * (columns + gap);
    sizes[rank - 2] = rows;
    sizes[rank - 1] = columns;
    strides[rank - 2] = matrix.row_stride;
    strides[rank - 1] = matrix.column_stride;
    for (int i = rank - 3; i >= 0; i--) {
        sizes[i] = matmul->batches.along[i];
        strides[i] = matrix.batch_strides[i] = repeats >> i & 1 ? 0 : step;
        step *= repeats >> i & 1 ? 1 : sizes[i];
    }
    *operand = operand_of(trial, buffer, rank, sizes, strides);
    matrix.data = data_of(trial, operand->place.buffer);
    return matrix;
}

// The bits of `form` turn A, turn B and leave gaps between lines. The rest are the axes that B repeats along.
static void add_matmul(struct suite *suite, struct matmul matmul, unsigned form, unsigned extras,
                       int processors)
{
    int64_t rows = matmul.m, gap = form & 4 ? 3 : 0;
    for (int i = 0; i < matmul.batches.rank; i++)
        rows *= matmul.batches.along[i];
    struct trial *trial = start_trial(STEP_MATMUL, rows, matmul.n, extras);
    struct heavy_step *step = &trial->step.heavy;
    trial->processors = processors;
    matmul.a = add_matrix(trial, &matmul, NONE, matmul.m, matmul.k, form & 1, gap, 0, &step->input);
    matmul.b = add_matrix(trial, &matmul, NONE, matmul.k, matmul.n, form & 2, gap,
                          extras & PACKED ? ~0U : form >> 3, &step->weights);
    matmul.c = add_matrix(trial, &matmul, RESULT, matmul.m, matmul.n, false, 0, 0, &step->result);
    if (extras & RESIDUAL)
        matmul.residual =
            add_matrix(trial, &matmul, NONE, matmul.m, matmul.n, false, gap, form & 1, &step->residual);
    if (extras & PACKED) {
        trial->packed = random_buffer(trial->sketch, matmul.k * matmul.n);
        gpu_pack_matrix(matmul.k, matmul.n, matmul.b.data, sizeof(float), matmul.b.row_stride,
                        matmul.b.column_stride, NULL, data_of(trial, trial->packed), matmul.n);
        step->weights.place.buffer = NONE;
    }
    struct reference *reference = start_reference(trial);
    matmul.c.data = reference->result;
    matmul.epilogue = reference->epilogue;
    reference->machine.scratch =
        arena_alloc_data(&arena, matmul_scratch_bytes(&reference->target, &matmul, 1));
    matmul_run(&reference->machine, &matmul);
    add_trial(suite, trial, reference);
}

TEST(matmul_is_right_at_every_tail_and_stride)
{
    static const int64_t rows[] = {1, 3, 5, 8, 9, 63, 65}, columns[] = {1, 15, 33, 64, 67},
                         depths[] = {0, 1, 16, 21};
    struct suite suite = {0};
    for (unsigned i = 0; i < (IS_SIMULATED ? 16 : 70); i++) {
        struct matmul matmul = {.m = rows[i % 7], .n = columns[i % 5], .k = depths[(i + i / 8) % 4]};
        add_matmul(&suite, matmul, i % 8, (unsigned)random_below(&random_state, 32), 1);
    }
    assert_suite_runs(&suite, 1 << HEAVY_SMALL | 1 << HEAVY_THIN);
}

TEST(matmul_takes_large_tiles_or_splits_the_depth_by_size)
{
    struct suite suite = {0};
    add_matmul(&suite, (struct matmul){.m = 127, .n = 250, .k = 11}, 0, BIAS | RESIDUAL | CLAMP, 1);
    add_matmul(&suite, (struct matmul){.m = 128, .n = 113, .k = 17}, 7, BIAS, 1);
    assert_suite_runs(&suite, 1 << HEAVY_LARGE);
    suite.count = 0;
    for (unsigned extras = BIAS | RESIDUAL; extras < PACKED; extras += NEST) {
        add_matmul(&suite, (struct matmul){.m = 20, .n = 17, .k = 263, .batches = {1, {2}}}, 2, extras, 132);
        add_matmul(&suite, (struct matmul){.m = 2, .n = 40, .k = 700}, 0, extras | PACKED, 132);
    }
    assert_suite_runs(&suite, 1 << HEAVY_SMALL | 1 << HEAVY_THIN | 1 << HEAVY_SUM_SPLITS);
}

TEST(matmul_takes_any_batches)
{
    struct suite suite = {0};
    struct matmul two = {.m = 9, .n = 5, .k = 7, .batches = {2, {2, 3}}};
    for (unsigned repeats = 0; repeats < 4; repeats++) {
        two.m = repeats % 2 ? 9 : 1;
        add_matmul(&suite, two, repeats << 3, NEST | RESIDUAL, 1);
        add_matmul(&suite, two, repeats << 3 | 7, NEST | RESIDUAL, 1);
    }
    add_matmul(&suite, two, 0, PACKED | NEST, 1);
    two.batches.along[0] = 0;
    add_matmul(&suite, two, 0, 0, 1);
    // No two of these axes can be merged, and a kernel takes three.
    struct matmul five = {.m = 2, .n = 3, .k = 4, .batches = {5, {2, 2, 2, 2, 2}}};
    add_matmul(&suite, five, 10 << 3, NEST | RESIDUAL, 1);
    run_suite(&suite);
    assert_int_equal(suite.trials[suite.count - 2]->launches, 0);
    assert_int_equal(suite.trials[suite.count - 1]->launches, 4);
}

// The same along each of `axes` axes, but that the input is wider by one.
struct geometry {
    int axes;
    int64_t input, kernel, stride, dilation, pad_before, pad_after;
};

static struct window window_of(struct geometry g, bool rounds_up)
{
    struct window window = {0};
    for (int i = 0; i < WINDOW_AXES; i++) {
        struct geometry along = i < WINDOW_AXES - g.axes ? (struct geometry){0, 1, 1, 1, 1, 0, 0} : g;
        window.input[i] = along.input + (i == WINDOW_AXES - 1);
        window.kernel[i] = along.kernel;
        window.stride[i] = along.stride;
        window.dilation[i] = along.dilation;
        window.pad_before[i] = along.pad_before;
        window.pad_after[i] = along.pad_after;
        int64_t room =
            window.input[i] + along.pad_before + along.pad_after - (along.kernel - 1) * along.dilation - 1;
        window.output[i] = (room + (rounds_up ? along.stride - 1 : 0)) / along.stride + 1;
    }
    return window;
}

static struct images add_images(struct trial *trial, int buffer, int axes, const int64_t *extents,
                                int64_t batch, int64_t channels, bool planar, struct operand *operand)
{
    struct images images = {0};
    int64_t sizes[2 + WINDOW_AXES] = {batch, channels}, strides[2 + WINDOW_AXES] = {0},
                      step = planar ? 1 : channels;
    for (int i = 1; i <= axes; i++) {
        sizes[2 + axes - i] = extents[WINDOW_AXES - i];
        strides[2 + axes - i] = images.strides[WINDOW_AXES - i] = step;
        step *= extents[WINDOW_AXES - i];
    }
    strides[1] = images.channel_stride = planar ? step : 1;
    strides[0] = images.batch_stride = planar ? step * channels : step;
    *operand = operand_of(trial, buffer, 2 + axes, sizes, strides);
    images.data = data_of(trial, operand->place.buffer);
    return images;
}

static struct trial *window_trial(enum step_kind kind, const struct conv_shape *shape,
                                  struct geometry geometry, unsigned extras, struct images *input)
{
    const struct window *window = &shape->window;
    int64_t rows = shape->batch * window->output[0] * window->output[1] * window->output[2],
            pads[2 * WINDOW_AXES] = {0};
    struct trial *trial = start_trial(kind, rows, shape->output_channels, extras);
    struct heavy_step *step = &trial->step.heavy;
    step->shape = *shape;
    for (int i = 0; i < 2 * geometry.axes; i++)
        pads[i] = i < geometry.axes ? geometry.pad_before : geometry.pad_after;
    step->pads = dims_of(trial, 2 * geometry.axes, pads);
    *input = add_images(trial, NONE, geometry.axes, window->input, shape->batch, shape->input_channels,
                        kind == STEP_CONV && conv_takes_any_layout(shape), &step->input);
    add_images(trial, RESULT, geometry.axes, window->output, shape->batch, shape->output_channels, false,
               &step->result);
    if (extras & RESIDUAL)
        add_images(trial, NONE, geometry.axes, window->output, shape->batch, shape->output_channels, false,
                   &step->residual);
    return trial;
}

static void add_conv(struct suite *suite, struct conv_shape shape, struct geometry geometry, unsigned extras,
                     int processors)
{
    shape.window = window_of(geometry, false);
    struct conv conv = {
        .shape = shape, .output_stride = shape.output_channels, .residual_stride = shape.output_channels};
    struct trial *trial = window_trial(STEP_CONV, &shape, geometry, extras, &conv.input);
    trial->processors = processors;
    int64_t count = shape.window.kernel[0] * shape.window.kernel[1] * shape.window.kernel[2] *
                    (shape.input_channels / shape.groups) * shape.output_channels;
    int weights = random_buffer(trial->sketch, count);
    const float *scale = NULL;
    if (extras & PACKED) {
        scale = data_of(trial, random_buffer(trial->sketch, shape.output_channels));
        trial->packed = random_buffer(trial->sketch, count);
        gpu_pack_filters(&shape, data_of(trial, weights), scale, data_of(trial, trial->packed));
    } else {
        trial->step.heavy.weights.place = (struct place){weights, trial_dim(trial, 0)};
    }
    struct reference *reference = start_reference(trial);
    const struct target *target = &reference->target;
    // No Winograd form takes a stride, and its sums are not exact.
    struct conv_shape strided = shape;
    strided.window.stride[WINDOW_AXES - 1] +=
        shape.groups == 1 && geometry.kernel == 3 && geometry.stride == 1;
    conv.format = conv_choose(target, &strided);
    float *packed = arena_alloc_data(&arena, conv_packed_bytes(&shape, conv.format));
    conv_pack(NULL, &shape, conv.format,
              &(struct weight_matrix){data_of(trial, weights), .scales.data = scale}, packed);
    conv.packed = packed;
    conv.output = reference->result;
    conv.residual = data_of(trial, trial->step.heavy.residual.place.buffer);
    conv.epilogue = reference->epilogue;
    reference->machine.scratch = arena_alloc_data(&arena, conv_scratch_bytes(target, &conv, 1));
    conv_run(&reference->machine, &conv);
    add_trial(suite, trial, reference);
}

static const struct geometry geometries[] = {
    {2, 5, 1, 1, 1, 0, 0}, {2, 6, 3, 1, 1, 1, 1}, {2, 9, 3, 2, 1, 0, 1}, {1, 30, 4, 3, 2, 5, 2},
    {3, 3, 2, 1, 1, 1, 0}, {2, 7, 2, 2, 3, 2, 2}, {1, 2, 2, 1, 1, 3, 3},
};

TEST(convolution_is_right_for_every_window_and_grouping)
{
    // Batch, groups, input channels and output channels.
    static const int64_t layers[][4] = {{1, 1, 3, 20},   {2, 1, 9, 67}, {1, 2, 10, 34},
                                        {2, 13, 13, 13}, {1, 5, 5, 10}, {1, 3, 12, 9}};
    struct suite suite = {0};
    for (int i = 0; i < (IS_SIMULATED ? 12 : COUNT_OF(layers) * COUNT_OF(geometries)); i++) {
        const int64_t *layer = layers[i % COUNT_OF(layers)];
        struct conv_shape shape = {
            .batch = layer[0], .groups = layer[1], .input_channels = layer[2], .output_channels = layer[3]};
        add_conv(&suite, shape, geometries[i % COUNT_OF(geometries)],
                 (unsigned)random_below(&random_state, 32), 8);
    }
    assert_suite_runs(&suite, 1 << HEAVY_SMALL | 1 << HEAVY_WINDOWS);
}

TEST(convolution_takes_large_tiles_or_splits_the_depth_by_size)
{
    struct suite suite = {0};
    struct conv_shape wide = {.batch = 3, .groups = 1, .input_channels = 2, .output_channels = 120};
    struct conv_shape deep = {.batch = 1, .groups = 2, .input_channels = 62, .output_channels = 32};
    for (unsigned packed = 0; packed <= PACKED; packed += PACKED) {
        add_conv(&suite, wide, geometries[1], packed | BIAS, 1);
        add_conv(&suite, deep, geometries[2], packed | BIAS | RESIDUAL | CLAMP, 132);
    }
    assert_suite_runs(&suite, 1 << HEAVY_SMALL | 1 << HEAVY_LARGE | 1 << HEAVY_SUM_SPLITS);
}

TEST(pooling_is_right_for_every_window)
{
    struct suite suite = {0};
    for (int i = 0; i < 3 * COUNT_OF(geometries); i++) {
        struct geometry geometry = geometries[i / 3];
        struct conv_shape shape = {2, 1, 1 + i % 10, 1 + i % 10, window_of(geometry, i % 2)};
        struct pooling pooling = {.kind = i % 3,
                                  .batch = shape.batch,
                                  .channels = shape.input_channels,
                                  .window = shape.window,
                                  .output_stride = shape.output_channels};
        struct trial *trial = window_trial(STEP_POOL, &shape, geometry, i % 6 ? 0 : NEST, &pooling.input);
        trial->step.heavy.pooling = pooling.kind;
        data_of(trial, trial->step.heavy.input.place.buffer)[1] = NAN;
        struct reference *reference = start_reference(trial);
        pooling.output = reference->result;
        reference->machine.scratch = arena_alloc_data(&arena, pooling_scratch_bytes(&pooling, 1));
        pooling_run(&reference->machine, &pooling);
        add_trial(&suite, trial, reference);
    }
    assert_suite_runs(&suite, 1 << HEAVY_WINDOWS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matmul_is_right_at_every_tail_and_stride),
        cmocka_unit_test(matmul_takes_large_tiles_or_splits_the_depth_by_size),
        cmocka_unit_test(matmul_takes_any_batches),
        cmocka_unit_test(convolution_is_right_for_every_window_and_grouping),
        cmocka_unit_test(convolution_takes_large_tiles_or_splits_the_depth_by_size),
        cmocka_unit_test(pooling_is_right_for_every_window),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
