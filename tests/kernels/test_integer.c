// The 8-bit kernels against plain loops, with every tile that this processor runs.
#include <math.h>
#include <string.h>

#include "kernels/harness.h"
#include "kernels/tuned/integer.h"
#include "kernels/tuned/window.h"

enum filling { RANDOM, EXTREMES, HIGHEST, LOWEST };

struct subject {
    struct integer_product product;
    struct weight_matrix weights;
    int64_t rows;
    bool packs_blind; // as for weights that come with the run
};

static uint8_t *make_bytes(int64_t count, enum filling filling, uint8_t flip)
{
    uint8_t *bytes = guarded((size_t)count);
    for (int64_t i = 0; i < count; i++) {
        int64_t byte = filling == RANDOM     ? random_between(0, 255)
                       : filling == EXTREMES ? 255 * random_between(0, 1)
                                             : 255L * (filling == HIGHEST);
        bytes[i] = (uint8_t)byte ^ flip;
    }
    return bytes;
}

static void make_input(struct integer_product *product, enum filling filling, bool channels_first)
{
    const struct conv_shape *shape = &product->shape;
    int64_t *strides[] = {&product->plane_stride, &product->line_stride, &product->input.row_stride};
    int64_t gaps = random_between(0, 2) == 0, stride = channels_first ? 1 : shape->input_channels + gaps,
            last = 0;
    for (int axis = WIDTH; axis >= DEPTH; axis--) {
        *strides[axis] = stride;
        last += (shape->window.input[axis] - 1) * stride;
        stride = stride * shape->window.input[axis] + gaps;
    }
    product->input.column_stride = channels_first ? stride : 1;
    product->input.batch_strides[0] = channels_first ? stride * shape->input_channels : stride;
    last += (shape->input_channels - 1) * product->input.column_stride +
            (shape->batch - 1) * product->input.batch_strides[0];
    bool is_empty = shape->batch * shape->input_channels * volume(shape->window.input) == 0;
    product->input.data = make_bytes(is_empty ? 0 : last + 1, filling, 0);
}

static struct subject make_subject(struct conv_shape shape, enum filling input, enum filling weights,
                                   bool zeros)
{
    struct subject subject = {.product = {.shape = shape, .batches = {1, {shape.batch}}},
                              .rows = shape.batch * volume(shape.window.output)};
    // For each image, or for all.
    subject.product.zero =
        (struct matrix){make_bytes(shape.batch + 1, RANDOM, 0), 0, 0, {random_between(0, 1)}};
    subject.product.requantization.type = INGOT_INT32;
    make_input(&subject.product, input, shape.groups != shape.input_channels && random_between(0, 3) == 0);
    int64_t taps = volume(shape.window.kernel), depth = shape.input_channels / shape.groups * taps;
    bool is_signed = random_between(0, 1), across = taps == 1 && random_between(0, 1);
    uint8_t flip = is_signed ? 128 : 0, *zero = make_bytes(shape.output_channels, RANDOM, 0);
    if (!zeros)
        memset(zero, 128 ^ flip, (size_t)shape.output_channels);
    subject.weights =
        (struct weight_matrix){make_bytes(depth * shape.output_channels, weights, flip), across ? 1 : depth,
                               across ? shape.output_channels : taps, is_signed,
                               .zeros = {zero, .column_stride = random_between(0, 1)}};
    return subject;
}

static int number_at(const struct weight_matrix *weights, const void *data, int64_t place)
{
    return weights->is_signed ? ((const int8_t *)data)[place] : ((const uint8_t *)data)[place];
}

static int32_t expected_sum(const struct subject *subject, int64_t row, int64_t column)
{
    const struct integer_product *product = &subject->product;
    const struct weight_matrix *weights = &subject->weights;
    const struct conv_shape *shape = &product->shape;
    struct images images = {
        .batch_stride = product->input.batch_strides[0],
        .strides = {product->plane_stride, product->line_stride, product->input.row_stride}};
    int64_t channels = shape->input_channels / shape->groups,
            sum = product->offset ? product->offset[column] : 0;
    int64_t first = column / (shape->output_channels / shape->groups) * channels, at[WINDOW_AXES], offset;
    int64_t pixels = volume(shape->window.output);
    const uint8_t *zeros = product->zero.data;
    int zero =
        zeros ? zeros[row / pixels * product->zero.batch_strides[0] + row % pixels * product->zero.row_stride]
              : 0;
    for (int64_t tap = 0; tap < volume(shape->window.kernel); tap++) {
        bool inside = locate_tap(&shape->window, &images, row, tap, at, &offset);
        for (int64_t channel = 0; channel < channels && inside; channel++) {
            int x = ((const uint8_t *)
                         product->input.data)[offset + (first + channel) * product->input.column_stride];
            if (product->format.algorithm == INTEGER_MAX_POOL) {
                sum = max_int(sum, x);
                continue;
            }
            int weight = number_at(weights, weights->data,
                                   column * weights->column_stride + channel * weights->channel_stride + tap);
            sum += (int64_t)(x - zero) *
                   (weight - number_at(weights, weights->zeros.data, column * weights->zeros.column_stride));
        }
    }
    return (int32_t)sum;
}

static double round_as(struct rounding rounding, double x)
{
    return fmin(fmax(nearbyint(fmin(fmax(x, rounding.low), rounding.high)), -rounding.zero),
                255 - rounding.zero);
}

// The tests' factors have so few bits that float32 makes no error.
static double expected_result(const struct subject *subject, int64_t row, int64_t column)
{
    const struct integer_product *product = &subject->product;
    const struct requantization *how = &product->requantization;
    double x = expected_sum(subject, row, column);
    if (how->type == INGOT_INT32 || product->format.algorithm == INTEGER_MAX_POOL)
        return x;
    int64_t place = row * product->residual.row_stride + column;
    x *= ((const float *)product->scale.data)[column * product->scale.column_stride];
    x *= product->row_scale.data ? ((const float *)product->row_scale.data)[row] : 1;
    x += product->bias ? product->bias[column] : 0;
    if (how->type == INGOT_FLOAT32)
        return fmin(
            fmax(x + (product->residual.data ? ((const float *)product->residual.data)[place] : 0), how->low),
            how->high);
    x = round_as(how->first, x / how->step);
    if (!how->rounds_twice)
        return x + how->first.zero;
    double other =
        product->residual.data ? ((const uint8_t *)product->residual.data)[place] - how->residual_zero : 0;
    return round_as(how->second, x * how->factor + other * how->residual_factor) + how->second.zero;
}

static void keep_block(void *argument, int thread, void *origin, int64_t row_begin, int64_t row_end,
                       int64_t column_begin, int64_t column_end)
{
    (void)thread;
    const struct matrix *output = argument;
    for (int64_t row = row_begin; row < row_end; row++)
        memcpy((int32_t *)output->data + row * output->row_stride + column_begin,
               displaced(origin, (uintptr_t)(row * BLOCK_COLUMNS + column_begin) * sizeof(int32_t)),
               (size_t)(column_end - column_begin) * sizeof(int32_t));
}

static struct matrix dense(const struct subject *subject, void *data, int64_t stride)
{
    return (struct matrix){data, stride, 1, {volume(subject->product.shape.window.output) * stride}};
}

static void run_and_compare(const struct subject *subject, const struct target *target, int threads,
                            const double *expected)
{
    struct integer_product product = subject->product;
    ingot_type type = product.requantization.type;
    int64_t columns = product.shape.output_channels, stride = columns + random_between(0, 1);
    int64_t count = subject->rows ? (subject->rows - 1) * stride + columns : 0;
    struct matrix output = dense(subject, guarded((size_t)count * type_size(type)), stride);
    product.hook = type != INGOT_UINT8 && random_between(0, 3) == 0 ? keep_block : NULL;
    product.hook_argument = &output;
    product.output = product.hook ? (struct matrix){0} : output;
    struct machine machine = {target, pools[threads - 1],
                              guarded(integer_scratch_bytes(target, &product, threads))};
    integer_run(&machine, &product);
    for (int64_t i = 0; i < count; i++) {
        double got = type == INGOT_UINT8   ? (double)((uint8_t *)output.data)[i]
                     : type == INGOT_INT32 ? (double)((int32_t *)output.data)[i]
                                           : (double)((float *)output.data)[i];
        if (i % stride >= columns)
            assert_int_equal(((uint8_t *)output.data)[(size_t)i * type_size(type)], 0xff);
        else if (got != expected[i / stride * columns + i % stride])
            fail_msg("%s, %s, %d threads: row %ld of %ld, column %ld of %ld is %.9g, not %.9g",
                     target_full_name(target), format_name(product.format), threads, i / stride,
                     subject->rows, i % stride, columns, got, expected[i / stride * columns + i % stride]);
    }
}

// Returns the algorithm of the last tile.
static enum algorithm check(struct subject subject)
{
    static const char *const levels[] = {"portable",    "avx2", "avx-vnni",     "avx512",
                                         "avx512-vnni", "neon", "neon-dotprod", "neon-i8mm"};
    struct integer_product *product = &subject.product;
    int64_t columns = product->shape.output_channels;
    bool pools_bytes = product->format.algorithm == INTEGER_MAX_POOL;
    double *expected = guarded((size_t)(subject.rows * columns) * sizeof *expected);
    for (int64_t i = 0; i < subject.rows * columns; i++)
        expected[i] = expected_result(&subject, i / columns, i % columns);
    for (int64_t i = 0; i < subject.rows * columns && product->table; i++)
        expected[i] = product->table[(int)expected[i]];
    for (int level = 0; level < COUNT_OF(levels); level++) {
        struct target target;
        assert_true(target_named(levels[level], &target));
        if (!target_runs_here(&target) || (IS_EMULATED && target.isa != target_host().isa))
            continue;
        product->format = pools_bytes ? integer_max_pool_format(&target)
                                      : integer_choose(&target, &product->shape,
                                                       subject.packs_blind ? NULL : &subject.weights);
        if (!pools_bytes) {
            product->packed.data = guarded(integer_packed_bytes(&product->shape, product->format));
            integer_pack(pools[1], &product->shape, product->format, &subject.weights, product->packed.data);
        }
        run_and_compare(&subject, &target, 1, expected);
        run_and_compare(&subject, &target, (int)random_between(2, MOST_SHARERS), expected);
    }
    release_guarded();
    return product->format.algorithm;
}

static struct conv_shape matrices(int64_t batch, int64_t m, int64_t k, int64_t n)
{
    return (struct conv_shape){batch, 1, k, n, square_window(1, m, 1, 1, 0)};
}

static int cases(int count)
{
    return IS_EMULATED ? count / 4 : count;
}

TEST(products_of_every_height_and_width)
{
    for (int i = 0; i < cases(280); i++) {
        struct conv_shape shape = matrices(1 + i % 2, 1 + i % 13, random_between(0, 40), 1 + i * 7 % 139);
        struct subject subject = make_subject(shape, RANDOM, RANDOM, i % 3 == 0);
        subject.packs_blind = i % 5 == 0;
        if (i % 4 == 0)
            subject.product.zero = dense(&subject, make_bytes(subject.rows, RANDOM, 0), 1);
        check(subject);
    }
    check(make_subject(matrices(2, 401, 64, 70), RANDOM, RANDOM, true));
    check(make_subject(matrices(1, 49, 256, 300), RANDOM, RANDOM, false));
    check(make_subject(matrices(1, 1, 36, 1104), RANDOM, RANDOM, true));
    check(make_subject(matrices(0, 3, 4, 5), RANDOM, RANDOM, false));
}

TEST(no_sum_saturates)
{
    for (enum filling input = EXTREMES; input <= LOWEST; input++) {
        for (enum filling weights = EXTREMES; weights <= LOWEST; weights++) {
            check(make_subject(matrices(1, 7, 3000, 20), input, weights, random_between(0, 1)));
            check(make_subject(matrices(1, 1, 3004, 90), input, weights, random_between(0, 1)));
            check(make_subject((struct conv_shape){1, 1, 20, 20, square_window(2, 3, 3, 1, 0)}, input,
                               weights, false));
            check(make_subject((struct conv_shape){1, 20, 20, 20, square_window(2, 6, 5, 1, 2)}, input,
                               weights, false));
            check(make_subject((struct conv_shape){1, 20, 20, 20, square_window(2, 6, 3, 1, 1)}, input,
                               weights, true));
        }
    }
}

// Most runs of the input are small enough for 16-bit sums, some by the narrowest margin, and some just fail.
// Others have several outliers, as far from the centre as a byte can be.
static void draw_near(uint8_t *input, int64_t count, int centre)
{
    static const int runs[][8] = {{90, 0, 0, 0, 0, 0, 8},
                                  {32, 32, 32, 32, 32, 32, 32, 31},
                                  {32, 32, 32, 32, 32, 32, 32, 33},
                                  {33, 33, 33, 33, 33, 33, 33, 33},
                                  {63, 63, 63, 63, 63, 63, 63, 63},
                                  {64, 63},
                                  {65, 64},
                                  {127, 127},
                                  {128},
                                  {127, -127, 64, 63, 127},
                                  {127, -128},
                                  {255, -255, 255, 255, 0, 0, 0, -255}};
    for (int64_t k = 0; k < count; k += 16) {
        for (int half = 0; half < 2; half++) {
            int64_t kind = random_between(0, 150), sign = random_between(0, 1) ? 1 : -1;
            for (int64_t i = 0; i < 8; i++) {
                int64_t step = kind < COUNT_OF(runs) ? sign * runs[kind][i] : random_between(-9, 9);
                input[k + 2 * i + half] = (uint8_t)min_int(max_int(centre + step, 0), 255);
            }
        }
    }
}

// The centre is known exactly where each row has a zero point of its own.
TEST(short_sums_are_exact_up_to_their_bound)
{
    for (int i = 0; i < cases(64); i++) {
        int64_t depth = 16 * random_between(1, 6);
        struct conv_shape shape = i % 3 ? matrices(1, random_between(1, 60), depth, random_between(100, 200))
                                        : (struct conv_shape){1, 1, depth, 70, square_window(2, 7, 3, 1, 1)};
        if (i % 7 < 2)
            shape = matrices(1, 1, depth, i % 2 ? 1168 : random_between(512, 600));
        struct subject subject = make_subject(shape, RANDOM, (enum filling)(i % 4), i % 5 == 0);
        struct integer_product *product = &subject.product;
        uint8_t *input = make_bytes(subject.rows * depth, RANDOM, 0);
        uint8_t *zeros = make_bytes(subject.rows, i % 7 ? RANDOM : EXTREMES, 0);
        product->input = (struct matrix){input, depth, 1, {0}};
        product->line_stride = depth * shape.window.input[WIDTH];
        product->zero = (struct matrix){zeros, i % 3 == 1, 0, {0}};
        for (int64_t row = 0; row < subject.rows; row++)
            draw_near(input + row * depth, depth, zeros[row * product->zero.row_stride]);
        check(subject);
    }
}

// Smaller weights let the inputs be larger. A sum is largest where the two are in proportion, and a pair's
// where its weights are the only ones. One column of one run has such weights, and rows pass the bounds by
// every margin. The others hold the centre.
TEST(short_sums_heed_the_size_of_the_weights)
{
    enum { RAMP = 130, ROWS = 2 * RAMP + 20, INPUTS = 64, COLUMNS = 130 };
    for (int i = 0; i < cases(24); i++) {
        struct subject subject = make_subject(matrices(1, ROWS, INPUTS, COLUMNS), RANDOM, RANDOM, false);
        int centre = (const int[]){0, 20, 63, 64, 65, 128}[i % 6], terms = 2 << i / 6 % 3;
        int64_t column = random_between(0, COLUMNS - 1), first = 16 * random_between(0, 3) + i % 2;
        int8_t *weights = memset(guarded((size_t)INPUTS * COLUMNS), 1, (size_t)INPUTS * COLUMNS), zero = 0;
        uint8_t *input = memset(guarded((size_t)ROWS * INPUTS), centre, (size_t)ROWS * INPUTS);
        int8_t weight = (int8_t)(terms == 2 ? -128 : i % 4 < 2 ? 100 : -70);
        for (int64_t k = first; k < first + 2L * terms; k += 2) {
            weights[column * INPUTS + k] = weight;
            for (int64_t row = 0; row < RAMP; row++)
                input[row * INPUTS + k] = (uint8_t)min_int(centre + row, UINT8_MAX);
        }
        subject.weights = (struct weight_matrix){weights, INPUTS, 1, true, .zeros = {&zero}};
        subject.product.input = (struct matrix){input, INPUTS, 1, {0}};
        check(subject);
    }
}

TEST(convolutions_of_any_window)
{
    for (int i = 0; i < cases(200); i++) {
        int64_t groups = i % 3 ? 1 : random_between(2, 6);
        struct conv_shape shape = {random_between(1, 2), groups, groups * random_between(0, 9),
                                   groups * random_between(1, i % 2 ? 4 : 20), random_window(1 + i % 7 % 3)};
        check(make_subject(shape, RANDOM, RANDOM, i % 4 == 0));
    }
    check(
        make_subject((struct conv_shape){1, 1, 3, 32, square_window(2, 90, 7, 2, 3)}, RANDOM, RANDOM, false));
    check(make_subject((struct conv_shape){2, 1, 16, 70, square_window(2, 29, 1, 2, 0)}, RANDOM, RANDOM,
                       false));
    check(
        make_subject((struct conv_shape){1, 1, 8, 24, square_window(1, 900, 5, 1, 2)}, RANDOM, RANDOM, true));
}

TEST(depthwise_convolutions)
{
    for (int i = 0; i < cases(120); i++) {
        int64_t channels = random_between(2, 100);
        struct window window = i % 8 ? random_window(1 + i % 3) : square_window(2, 37, 3, 1 + i / 8 % 2, 1);
        struct conv_shape shape = {random_between(1, 2), channels, channels, channels, window};
        assert_int_equal(check(make_subject(shape, RANDOM, RANDOM, i % 5 == 0)), INTEGER_DEPTHWISE);
    }
}

TEST(narrow_groups)
{
    for (int i = 0; i < cases(100); i++) {
        int64_t width = 4 << i % 4, groups = random_between(2, 140 / width);
        struct window window = i % 7 ? random_window(1 + i % 3) : square_window(2, 13, 3, 1 + i % 2, 1);
        struct conv_shape shape = {random_between(1, 2), groups, groups * width, groups * width, window};
        enum algorithm algorithm =
            check(make_subject(shape, i % 5 ? RANDOM : EXTREMES, i % 3 ? RANDOM : EXTREMES, i % 9 < 3));
        assert_true(algorithm == INTEGER_GROUPED || width > 8);
    }
}

static bool host_has_winograd(void)
{
    return target_host().isa != ISA_NEON || !target_host().features;
}

TEST(winograd_is_exact_up_to_its_bound)
{
    enum { MOST_CHANNELS = 227 }; // of weights that are all -128
    for (int i = 0; i < cases(12); i++) {
        struct conv_shape shape = {1 + i % 2, 1, random_between(32, 50), random_between(32, 80),
                                   square_window(2, i % 4 ? 15 + i : 55, 3, 1, i % 3)};
        check(make_subject(shape, i % 2 ? RANDOM : EXTREMES, i % 3 ? RANDOM : EXTREMES, false));
    }
    for (enum filling input = EXTREMES; input <= LOWEST; input++) {
        struct conv_shape shape = {1, 1, MOST_CHANNELS, 32, square_window(2, 16, 3, 1, 1)};
        assert_int_equal(check(make_subject(shape, input, LOWEST, false)) == INTEGER_WINOGRAD,
                         host_has_winograd());
        shape.input_channels++;
        assert_int_equal(check(make_subject(shape, input, LOWEST, false)), INTEGER_DIRECT);
    }
}

TEST(max_pooling)
{
    for (int i = 0; i < cases(80); i++) {
        int64_t channels = random_between(1, 80);
        struct conv_shape shape = {random_between(1, 2), channels, channels, channels,
                                   random_window(1 + i % 3)};
        struct subject subject = make_subject(shape, RANDOM, RANDOM, false);
        subject.product.format.algorithm = INTEGER_MAX_POOL;
        subject.product.requantization.type = INGOT_UINT8;
        subject.product.zero = (struct matrix){0};
        check(subject);
    }
}

static float *whole_floats(int64_t count, int64_t low, int64_t high, float unit)
{
    float *floats = guarded((size_t)count * sizeof *floats);
    for (int64_t i = 0; i < count; i++)
        floats[i] = (float)random_between(low, high) * unit;
    return floats;
}

static struct rounding random_rounding(void)
{
    return (struct rounding){random_between(0, 1) ? -INFINITY : -7.5F,
                             random_between(0, 1) ? INFINITY : 60.25F, (int)random_between(0, 255)};
}

TEST(sums_become_floats_and_bytes)
{
    for (int i = 0; i < cases(200); i++) {
        int64_t columns = 1 + i * 5 % 131;
        struct conv_shape shape = matrices(2, random_between(1, 30), 3, columns);
        if (i % 5 < 2)
            shape = (struct conv_shape){2, columns, columns, columns,
                                        square_window(2, i % 25 ? random_between(3, 9) : 52, 3,
                                                      random_between(1, 2), random_between(0, 2))};
        if (i % 5 == 2 && columns % 4 == 0)
            shape = (struct conv_shape){2, columns / 4, columns, columns, square_window(2, 9, 1, 1, 0)};
        struct subject subject = make_subject(shape, RANDOM, RANDOM, false);
        struct integer_product *product = &subject.product;
        bool to_bytes = i % 2;
        int32_t *offset = guarded((size_t)columns * sizeof *offset);
        for (int64_t column = 0; column < columns; column++)
            offset[column] = (int32_t)random_between(-999, 999);
        product->table = to_bytes && i % 3 == 1 ? make_bytes(256, RANDOM, 0) : NULL;
        product->offset = i % 3 ? offset : NULL;
        product->scale = (struct matrix){whole_floats(columns, -3, 3, 0x1p-8F), 0, i % 7 > 0, {0}};
        product->bias = random_between(0, 1) ? whole_floats(columns, -9, 9, 0.25F) : NULL;
        if (!to_bytes && random_between(0, 1))
            product->row_scale = dense(&subject, whole_floats(subject.rows, 1, 4, 1), 1);
        if (random_between(0, 1))
            product->residual = dense(&subject,
                                      to_bytes ? (void *)make_bytes(subject.rows * columns, RANDOM, 0)
                                               : whole_floats(subject.rows * columns, -9, 9, 0.5F),
                                      columns);
        product->requantization = (struct requantization){to_bytes ? INGOT_UINT8 : INGOT_FLOAT32,
                                                          i % 4 ? -INFINITY : -20,
                                                          i % 6 ? INFINITY : 30,
                                                          i % 11 ? 2 : 0x1p-40F,
                                                          random_rounding(),
                                                          random_rounding(),
                                                          product->residual.data || i % 3 == 0,
                                                          0.75F,
                                                          product->residual.data ? 1.5F : 0,
                                                          (int)random_between(0, 255)};
        check(subject);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_of_every_height_and_width),
        cmocka_unit_test(no_sum_saturates),
        cmocka_unit_test(convolutions_of_any_window),
        cmocka_unit_test(depthwise_convolutions),
        cmocka_unit_test(narrow_groups),
        cmocka_unit_test(winograd_is_exact_up_to_its_bound),
        cmocka_unit_test(max_pooling),
        cmocka_unit_test(short_sums_are_exact_up_to_their_bound),
        cmocka_unit_test(short_sums_heed_the_size_of_the_weights),
        cmocka_unit_test(sums_become_floats_and_bytes),
    };
    return cmocka_run_group_tests(tests, start_pools, stop_pools);
}
