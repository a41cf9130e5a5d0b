// Max and average pooling against naive ones.
#include <math.h>
#include <stdio.h>

#include "kernels/harness.h"
#include "kernels/tuned/window.h"

static void run(void *pooling, const struct target *target, struct pool *pool)
{
    pooling_run(&(struct machine){target, pool, NULL}, pooling);
}

static double expect(const struct pooling *pooling, int64_t row, int64_t channel)
{
    const struct window *window = &pooling->window;
    double largest = -INFINITY, sum = 0, inside = 0, padded = 0;
    for (int64_t tap = 0; tap < volume(window->kernel); tap++) {
        int64_t at[WINDOW_AXES], offset;
        if (locate_tap(window, &pooling->input, row, tap, at, &offset)) {
            double x = pooling->input.data[offset + channel];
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

static void check(struct pooling pooling)
{
    int64_t rows = pooling.batch * volume(pooling.window.output), columns = pooling.channels;
    struct trial trial = {.rows = rows, .columns = columns, .run = run, .subject = &pooling};
    trial.tolerance = pooling.kind == POOLING_MAX ? 0 : 1e-6;
    trial.output_floats = rows > 0 ? (rows - 1) * pooling.output_stride + columns : 0;
    pooling.output = trial.output = guarded((size_t)trial.output_floats * sizeof(float));
    trial.row_offsets = even_offsets(rows, pooling.output_stride);
    trial.epilogue = &pooling.epilogue;
    double *expected = guarded((size_t)(rows * columns) * sizeof(double));
    for (int64_t i = 0; i < rows * columns; i++)
        expected[i] = expect(&pooling, i / columns, i % columns);
    trial.expected = expected;
    snprintf(trial.description, sizeof trial.description, "kind %d, %ld channels, %ld pixels", pooling.kind,
             (long)columns, (long)rows);
    run_trial(&trial);
}

TEST(random_windows)
{
    for (int i = 0; i < 135; i++)
        check(make(i % 3, random_between(1, 2), 1 + i % 19, random_window(1 + i / 3 % 3)));
}

TEST(large_and_empty)
{
    for (int kind = POOLING_MAX; kind <= POOLING_AVERAGE_PADDED; kind++) {
        check(make(kind, 1, 123, square_window(2, 23, 3, 2, 1)));
        check(make(kind, 2, 70, square_window(2, 9, 9, 1, 0)));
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
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_windows),
        cmocka_unit_test(large_and_empty),
        cmocka_unit_test(nan_wins_from_any_place_in_the_window),
    };
    return cmocka_run_group_tests(tests, start_pools, stop_pools);
}
