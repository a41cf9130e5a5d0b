// Max and average pooling against naive ones.
#include <math.h>
#include <stdio.h>

#include "kernels/harness.h"
#include "kernels/tuned/window.h"

static void run(void *pooling, const struct target *target, struct pool *pool)
{
    pooling_run(&(struct machine){target, pool, guarded(pooling_scratch_bytes(pooling, pool_threads(pool)))},
                pooling);
}

static void run_planar(void *pooling, const struct target *target, struct pool *pool)
{
    void *scratch = guarded(planar_pooling_scratch_bytes(pooling, pool_threads(pool)));
    planar_pooling_run(&(struct machine){target, pool, scratch}, pooling);
}

static double expect(const struct pooling *pooling, int64_t row, int64_t channel)
{
    const struct window *window = &pooling->window;
    double largest = -INFINITY, sum = 0, inside = 0, padded = 0;
    for (int64_t tap = 0; tap < volume(window->kernel); tap++) {
        int64_t at[WINDOW_AXES], offset;
        if (locate_tap(window, &pooling->input, row, tap, at, &offset)) {
            double x = pooling->input.data[offset + channel * pooling->input.channel_stride];
            largest = x > largest || isnan(x) ? x : largest;
            sum += x;
            inside++;
        }
        bool is_padded = true;
        for (int axis = 0; axis < WINDOW_AXES; axis++)
            is_padded = is_padded && at[axis] < window->input[axis] + window->pad_after[axis];
        padded += is_padded;
    }
    if (pooling->kind == POOLING_MAX)
        return largest;
    return sum / (pooling->kind == POOLING_AVERAGE ? inside : padded);
}

static struct pooling make(enum pooling_kind kind, int64_t batch, int64_t channels, struct window window)
{
    return (struct pooling){.kind = kind,
                            .batch = batch,
                            .channels = channels,
                            .window = window,
                            .input = random_images(batch, channels, window.input, false),
                            .output_stride = channels + random_between(0, 2)};
}

static struct pooling make_planar(enum pooling_kind kind, int64_t batch, int64_t channels,
                                  struct window window)
{
    const int64_t *size = window.input;
    struct images input = {random_floats(batch * channels * volume(size)),
                           channels * volume(size),
                           {size[HEIGHT] * size[WIDTH], size[WIDTH], 1},
                           .channel_stride = volume(size)};
    return (struct pooling){kind, batch, channels, window, input, .output_stride = 0};
}

static void check(struct pooling pooling)
{
    int64_t rows = pooling.batch * volume(pooling.window.output), columns = pooling.channels;
    struct trial trial = {.rows = rows, .columns = columns, .run = run, .subject = &pooling};
    trial.tolerance = pooling.kind == POOLING_MAX ? 0 : 1e-6;
    trial.output_floats =
        rows > 0 && pooling.output_stride ? (rows - 1) * pooling.output_stride + columns : 0;
    pooling.output = trial.output = guarded((size_t)trial.output_floats * sizeof(float));
    trial.row_offsets = even_offsets(rows, pooling.output_stride);
    trial.epilogue = &pooling.epilogue;
    double *expected = guarded((size_t)(rows * columns) * sizeof(double));
    for (int64_t i = 0; i < rows * columns; i++)
        expected[i] = expect(&pooling, i / columns, i % columns);
    trial.expected = expected;
    if (pooling.output_stride == 0 && columns > 0) {
        trial.run = run_planar;
        make_channels_first(&trial, pooling.batch, &pooling.window);
        pooling.output = trial.output;
    }
    snprintf(trial.description, sizeof trial.description, "kind %d, %ld channels, %ld pixels", pooling.kind,
             (long)columns, (long)rows);
    run_trial(&trial);
}

TEST(random_windows)
{
    for (int i = 0; i < 135; i++)
        check(make(i % 3, random_between(1, 2), 1 + i % 19, random_window(1 + i / 3 % 3)));
}

TEST(random_windows_channels_first)
{
    for (int i = 0; i < 135; i++)
        check(make_planar(i % 3, random_between(1, 2), 1 + i % 5, random_window(1 + i / 3 % 3)));
}

TEST(channels_first_in_several_blocks)
{
    for (int kind = POOLING_MAX; kind <= POOLING_AVERAGE_PADDED; kind++) {
        for (int64_t stride = 1; stride <= 5; stride++)
            check(make_planar(kind, 1, 2, square_window(1, 9001, 5, stride, 2)));
        check(make_planar(kind, 1, 2, square_window(2, 90, 7, 1, 3)));
        check(make_planar(kind, 2, 40, square_window(2, 19, 3, 2, 1)));
        check(make_planar(kind, 1, 9, square_window(3, 12, 3, 1, 1)));
    }
}

TEST(large_and_empty)
{
    for (int kind = POOLING_MAX; kind <= POOLING_AVERAGE_PADDED; kind++) {
        check(make(kind, 1, 123, square_window(2, 23, 3, 2, 1)));
        check(make(kind, 2, 70, square_window(2, 9, 9, 1, 0)));
        check(make(kind, 1, 37, square_window(2, 14, 7, 1, 3)));
        check(make(kind, 0, 8, square_window(2, 9, 3, 1, 0)));
        check(make(kind, 1, 0, square_window(2, 9, 3, 1, 0)));
    }
}

TEST(nan_wins_from_any_place_in_the_window)
{
    struct pooling pooling = make(POOLING_MAX, 1, 11, square_window(2, 5, 3, 1, 0));
    float *centre =
        (float *)pooling.input.data + 2 * (pooling.input.strides[HEIGHT] + pooling.input.strides[WIDTH]);
    centre[0] = centre[10] = NAN;
    check(pooling);
    pooling = make_planar(POOLING_MAX, 1, 2, square_window(2, 5, 3, 1, 0));
    ((float *)pooling.input.data)[12] = NAN;
    check(pooling);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_windows),
        cmocka_unit_test(random_windows_channels_first),
        cmocka_unit_test(channels_first_in_several_blocks),
        cmocka_unit_test(large_and_empty),
        cmocka_unit_test(nan_wins_from_any_place_in_the_window),
    };
    return cmocka_run_group_tests(tests, start_pools, stop_pools);
}
