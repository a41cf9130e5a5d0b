// Every convolution algorithm against a naive one in double precision, and the choice among them.
#include <math.h>
#include <stdio.h>

#include "kernels/harness.h"
#include "kernels/tuned/winograd_weights.h"

struct subject {
    struct conv conv;
    const void *weights;
    const float *scale;
};

static void run(void *argument, const struct target *target, struct pool *pool)
{
    const struct subject *subject = argument;
    struct conv conv = subject->conv;
    if (conv.format.algorithm == CONV_SLIDING) // the variant depends on the lanes
        conv.format.variant = slide_variant_for(target, &conv.shape);
    struct conv_shape unsized = {0, conv.shape.groups, conv.shape.input_channels, conv.shape.output_channels,
                                 conv.shape.window};
    for (int axis = 0; axis < WINDOW_AXES; axis++)
        unsized.window.input[axis] = unsized.window.output[axis] = unsized.window.pad_before[axis] = 0;
    conv.format.tile = plain_tile(target);
    float *packed = guarded((size_t)round_up((int64_t)conv_packed_bytes(&unsized, conv.format), 64));
    conv_pack(pool, &unsized, conv.format,
              &(struct weight_matrix){subject->weights, .scales.data = subject->scale}, packed);
    conv.packed = packed;
    void *scratch = guarded(conv_scratch_bytes(target, &conv, pool_threads(pool)));
    conv_run(&(struct machine){target, pool, scratch}, &conv);
}

static void expect_row(const struct subject *subject, const float *weights, int64_t row, double *sums)
{
    const struct conv *conv = &subject->conv;
    const struct conv_shape *shape = &conv->shape;
    int64_t taps = volume(shape->window.kernel), inputs = shape->input_channels / shape->groups;
    const float *gate =
        conv->gate ? conv->gate + row / volume(shape->window.output) * conv->gate_stride : NULL;
    for (int64_t output = 0; output < shape->output_channels; output++)
        sums[output] = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t at[WINDOW_AXES], offset;
        if (!locate_tap(&shape->window, &conv->input, row, tap, at, &offset))
            continue;
        for (int64_t output = 0; output < shape->output_channels; output++) {
            int64_t first = output / (shape->output_channels / shape->groups) * inputs;
            for (int64_t input = 0; input < inputs; input++)
                sums[output] += (double)weights[(output * inputs + input) * taps + tap] *
                                (gate ? gate[input] : 1) *
                                conv->input.data[offset + (first + input) * conv->input.channel_stride];
        }
    }
    for (int64_t output = 0; output < shape->output_channels; output++) {
        double sum = sums[output] * (subject->scale ? subject->scale[output] : 1);
        int64_t pixels = volume(shape->window.output), place = row * conv->residual_stride + output;
        if (conv->format.algorithm == CONV_PLANAR)
            place = (row / pixels * shape->output_channels + output) * pixels + row % pixels;
        sum += conv->residual ? conv->residual[place] : 0;
        sum = apply_epilogue(&conv->epilogue, sum, output);
        sums[output] = conv->silu ? sum / (1 + exp(-sum)) : sum;
    }
}

enum input_kind { CHANNELS_LAST, CHANNELS_FIRST, GATED };

static void check_format(struct conv_shape shape, struct weight_format format, enum input_kind kind)
{
    int64_t rows = shape.batch * volume(shape.window.output), columns = shape.output_channels;
    int64_t weight_count = columns * (shape.input_channels / shape.groups) * volume(shape.window.kernel);
    const float *weights = random_floats(weight_count);
    struct subject subject = {.conv = {.shape = shape, .format = format},
                              .weights = misaligned(weights, weight_count)};
    subject.scale = random_between(0, 1) ? random_floats(columns) : NULL;
    struct conv *conv = &subject.conv;
    conv->input =
        random_images(shape.batch, shape.input_channels, shape.window.input, kind == CHANNELS_FIRST);
    if (kind == GATED) {
        conv->gate_stride = random_between(0, 2) ? shape.input_channels + 1 : 0;
        conv->gate = random_floats((shape.batch - 1) * conv->gate_stride + shape.input_channels);
    }
    conv->output_stride = columns + random_between(0, 2);
    conv->residual_stride = columns + random_between(0, 2);
    if (rows > 0 && random_between(0, 1))
        conv->residual = random_floats((rows - 1) * conv->residual_stride + columns);
    random_epilogue(&conv->epilogue, columns);
    conv->silu = random_between(0, 2) == 0;
    if (format.algorithm == CONV_WINOGRAD) // the tolerance is relative to the sums, which this would hide
        conv->epilogue.high = 1000;

    struct trial trial = {
        .rows = rows, .columns = columns, .tolerance = 1e-5, .run = run, .subject = &subject};
    trial.output_floats = rows > 0 ? (rows - 1) * conv->output_stride + columns : 0;
    conv->output = trial.output = guarded((size_t)trial.output_floats * sizeof(float));
    trial.row_offsets = even_offsets(rows, conv->output_stride);
    trial.epilogue = &conv->epilogue;
    double *expected = guarded((size_t)(rows * columns) * sizeof(double));
    for (int64_t row = 0; row < rows; row++)
        expect_row(&subject, weights, row, expected + row * columns);
    trial.expected = expected;
    if (format.algorithm == CONV_PLANAR) {
        make_channels_first(&trial, shape.batch, &shape.window);
        conv->output = trial.output;
    }
    snprintf(trial.description, sizeof trial.description, "%s, %ld to %ld channels in %ld groups, %ld pixels",
             format_name(format), (long)shape.input_channels, (long)columns, (long)shape.groups, (long)rows);
    run_trial(&trial);
}

static struct weight_format choose(struct conv_shape shape)
{
    struct target target = target_for(ISA_AVX2);
    return conv_choose(&target, &shape);
}

static void check(struct conv_shape shape)
{
    check_format(shape, choose(shape), CHANNELS_LAST);
    if (conv_takes_any_layout(&shape))
        check_format(shape, choose(shape), CHANNELS_FIRST);
}

TEST(random_windows_and_groups)
{
    for (int i = 0; i < 120; i++) {
        int64_t groups = random_between(0, 1) ? 1 : random_between(2, 3);
        check((struct conv_shape){random_between(1, 2), groups, groups * random_between(1, 10),
                                  groups * random_between(1, 20), random_window(1 + i % 3)});
    }
}

TEST(direct_in_several_blocks)
{
    check((struct conv_shape){1, 1, 70, 70, square_window(2, 20, 3, 2, 1)});
    check((struct conv_shape){1, 1, 530, 20, square_window(2, 6, 2, 1, 1)});
    check((struct conv_shape){2, 1, 24, 40, square_window(2, 19, 1, 1, 0)});
    check((struct conv_shape){1, 1, 40, 90, square_window(2, 19, 1, 2, 0)});
    check((struct conv_shape){1, 2, 12, 20, square_window(2, 16, 7, 1, 3)});
}

TEST(gates_on_rows_and_on_weights)
{
    for (int i = 0; i < 2; i++) {
        struct weight_format format = {.algorithm = CONV_DIRECT, .gates_weights = i};
        check_format((struct conv_shape){3, 1, 21, 24, square_window(2, 19, 1, 1, 0)}, format, GATED);
        check_format((struct conv_shape){2, 1, 16, 300, square_window(2, 9, 1, 2, 0)}, format, GATED);
        check_format((struct conv_shape){2, 1, 1030, 90, square_window(2, 4, 1, 1, 0)}, format, GATED);
        check_format((struct conv_shape){2, 1, 512, 70, square_window(1, 5, 1, 1, 0)}, format, GATED);
    }
}

TEST(stems)
{
    check((struct conv_shape){2, 1, 3, 24, square_window(2, 33, 7, 2, 3)});
    check((struct conv_shape){1, 1, 3, 20, square_window(2, 30, 3, 2, 0)});
    check((struct conv_shape){1, 1, 3, 40, square_window(2, 48, 16, 16, 0)});
    check((struct conv_shape){1, 1, 4, 9, square_window(2, 30, 13, 5, 4)});
    check((struct conv_shape){2, 1, 2, 9, square_window(1, 1500, 700, 128, 64)});
    struct window tall = square_window(2, 3, 2, 1, 1);
    tall.input[HEIGHT] = 310;
    tall.kernel[HEIGHT] = 300;
    fit_output(&tall, false);
    check((struct conv_shape){1, 1, 2, 9, tall});
}

TEST(padding_is_skipped)
{
    struct weight_format format = {CONV_DIRECT, .variant = DIRECT_SKIPPING};
    for (int i = 0; i < 30; i++)
        check_format(
            (struct conv_shape){random_between(1, 2), 1 + i % 2, 12, 2 + 2 * i, random_window(1 + i % 3)},
            format, CHANNELS_LAST);
    check_format((struct conv_shape){1, 1, 530, 70, square_window(2, 2, 3, 1, 1)}, format, CHANNELS_LAST);
}

static void check_planar(int64_t groups, int64_t inputs, int64_t outputs, struct window window)
{
    check_format((struct conv_shape){random_between(1, 2), groups, groups * inputs, groups * outputs, window},
                 (struct weight_format){.algorithm = CONV_PLANAR},
                 random_between(0, 1) ? CHANNELS_FIRST : CHANNELS_LAST);
}

TEST(channels_first)
{
    for (int i = 0; i < 90; i++)
        check_planar(random_between(1, 3), random_between(1, 9), 1 + i % 14, random_window(1 + i % 3));
    for (int64_t stride = 1; stride <= 5; stride++)
        check_planar(1, 2, stride, square_window(1, 7001, 7, stride, 3));
    for (int64_t side = 3; side < 64; side += 4) // a lone filter goes down the columns
        check_planar(3, random_between(1, 2), 1,
                     square_window(2, side, random_between(3, 7), random_between(1, 2), 3));
    for (int64_t dilation = 2; dilation <= 5; dilation++) {
        struct window window = square_window(2, 13 * dilation + 1, 5, 1 + dilation % 2, 2 * dilation);
        window.dilation[HEIGHT] = window.dilation[WIDTH] = dilation;
        window.input[HEIGHT] *= 3;
        fit_output(&window, false);
        check_planar(2, 1, 1, window);
    }
    check_planar(1, 2, 1, square_window(3, 14, 3, 1, 1));
    check_planar(37, 1, 1, square_window(2, 15, 3, 1, 1));
    check_planar(2, 1, 1, square_window(2, 70, 5, 1, 2));
    check_planar(1, 5, 13, square_window(2, 75, 3, 2, 1));
    check_planar(1, 300, 14, square_window(2, 17, 1, 1, 0));
}

TEST(winograd_for_any_window)
{
    for (int variant = 0; variant < WINOGRAD_VARIANTS; variant++) {
        for (int i = 0; i < 40;) {
            struct window window = random_window(1 + (int)random_between(0, 2));
            window.kernel[random_between(0, 2)] += random_between(0, 4);
            fit_output(&window, false);
            if (!winograd_takes(&window, variant) || volume(window.output) == 0)
                continue;
            int64_t groups = i++ % 4 ? 1 : 2;
            check_format((struct conv_shape){random_between(1, 2), groups, groups * random_between(5, 18),
                                             groups * i, window},
                         (struct weight_format){CONV_WINOGRAD, .variant = variant}, CHANNELS_LAST);
        }
    }
    struct window dilated = square_window(1, 700, 7, 1, 15);
    dilated.dilation[WIDTH] = 5;
    fit_output(&dilated, false);
    check_format((struct conv_shape){1, 1, 200, 70, dilated},
                 (struct weight_format){CONV_WINOGRAD, .variant = WINOGRAD_LINE}, CHANNELS_LAST);
}

TEST(winograd_at_every_edge)
{
    for (int variant = WINOGRAD_2; variant <= WINOGRAD_4; variant++) {
        for (int i = 0; i < 30; i++) {
            struct window window = random_window(i % 5 == 0 ? 3 : 2);
            window.kernel[DEPTH] = 1;
            for (int axis = HEIGHT; axis <= WIDTH; axis++) {
                window.kernel[axis] = 3;
                window.stride[axis] = window.dilation[axis] = 1;
            }
            fit_output(&window, false);
            check_format((struct conv_shape){random_between(1, 2), 1, random_between(5, 18), 1 + i, window},
                         (struct weight_format){CONV_WINOGRAD, .variant = variant}, CHANNELS_LAST);
        }
    }
}

TEST(winograd_in_several_blocks)
{
    for (int variant = 0; variant < WINOGRAD_VARIANTS; variant++) {
        struct weight_format format = {CONV_WINOGRAD, .variant = variant};
        check_format((struct conv_shape){2, 1, 16, 24, square_window(2, 26, 3, 1, 1)}, format, CHANNELS_LAST);
        check_format((struct conv_shape){1, 1, 40, 150, square_window(2, 9, 3, 1, 1)}, format, CHANNELS_LAST);
        check_format((struct conv_shape){1, 1, 1030, 9, square_window(2, 5, 3, 1, 1)}, format, CHANNELS_LAST);
    }
}

TEST(depthwise)
{
    for (int64_t kernel = 3; kernel <= 7; kernel += 2) {
        for (int64_t stride = 1; stride <= 2; stride++) {
            for (int64_t pad = 0; pad <= kernel / 2; pad++) {
                int64_t channels = random_between(2, 35);
                check((struct conv_shape){2, channels, channels, channels,
                                          square_window(2, random_between(7, 32), kernel, stride, pad)});
            }
        }
    }
    for (int i = 0; i < 45; i++) {
        int64_t channels = random_between(2, 20);
        check((struct conv_shape){random_between(1, 2), channels, channels, channels,
                                  random_window(1 + i % 3)});
    }
    check((struct conv_shape){1, 1035, 1035, 1035, square_window(2, 8, 3, 1, 1)});
}

static void check_groups(int64_t groups, int64_t inputs, int64_t outputs, struct window window)
{
    check_format((struct conv_shape){random_between(1, 2), groups, groups * inputs, groups * outputs, window},
                 (struct weight_format){.algorithm = CONV_SLIDING}, CHANNELS_LAST);
}

TEST(groups_that_slide)
{
    static const int64_t widths[][2] = {{2, 2}, {4, 4}, {8, 8},  {16, 16}, {32, 32}, {1, 2},
                                        {1, 9}, {3, 3}, {4, 16}, {12, 5},  {17, 35}};
    for (int i = 0; i < COUNT_OF(widths); i++) {
        int64_t inputs = widths[i][0], outputs = widths[i][1], most = 2 + 64 / max_int(inputs, outputs);
        for (int64_t stride = 1; stride <= 2; stride++) {
            struct window window = square_window(2, 3, 3, stride, random_between(0, 2));
            window.input[WIDTH] = random_between(7, 20) * stride;
            fit_output(&window, false);
            check_groups(stride == 1 ? most : most - 1, inputs, outputs, window);
        }
        for (int axes = 1; axes <= WINDOW_AXES; axes++)
            check_groups(random_between(2, most), inputs, outputs, random_window(axes));
    }
}

TEST(silu_is_accurate_and_keeps_the_limits)
{
    enum { COUNT = 100003 };
    const float edges[] = {NAN, -INFINITY, INFINITY, 3e38F, -3e38F, -200, 0};
    for (int isa = IS_EMULATED ? (int)target_host().isa : 0; isa <= (int)target_host().isa; isa++) {
        struct target target = target_for((enum isa)isa);
        float *x = random_floats(COUNT), *y = guarded(COUNT * sizeof *y);
        for (int i = 0; i < COUNT; i++)
            y[i] = x[i] = i < COUNT_OF(edges) ? edges[i] : x[i] * (i % 2 ? 80.0F : 4.0F);
        kernels_for(&target)->silu(y, COUNT, 1, COUNT);
        assert_true(isnan(y[0]) && isnan(y[1]) && y[2] == x[2] && y[3] == x[3]);
        assert_true(y[4] == 0 && y[5] == 0 && y[6] == 0);
        double worst = 0;
        for (int i = COUNT_OF(edges); i < COUNT; i++)
            if (x[i] != 0)
                worst = fmax(worst, fabs(y[i] * (1 + exp(-(double)x[i])) / x[i] - 1));
        print_message("%s: relative error %.2g\n", target.name, worst);
        assert_true(worst < 1e-6);
        release_guarded();
    }
}

TEST(empty_sizes)
{
    check((struct conv_shape){0, 1, 8, 8, square_window(2, 8, 3, 1, 1)});
    check((struct conv_shape){1, 1, 0, 8, square_window(2, 8, 3, 1, 1)});
    check((struct conv_shape){1, 1, 8, 0, square_window(2, 8, 3, 1, 1)});
}

TEST(the_choice_weighs_tiles_against_weights)
{
    struct window large = square_window(2, 40, 3, 1, 1), small = square_window(2, 6, 3, 1, 1);
    struct window point = square_window(2, 1, 3, 1, 1), strided = square_window(2, 40, 3, 2, 1);
    assert_string_equal(format_name(choose((struct conv_shape){1, 1, 96, 96, large})), "winograd F(4,3)");
    assert_string_equal(format_name(choose((struct conv_shape){1, 1, 600, 600, small})), "winograd F(2,3)");
    assert_string_equal(
        format_name(choose((struct conv_shape){32, 1, 600, 600, square_window(2, 8, 3, 1, 1)})),
        "winograd F(4,3)");
    assert_string_equal(format_name(choose((struct conv_shape){1, 1, 600, 600, point})),
                        "direct, skipping padding");
    assert_string_equal(format_name(choose((struct conv_shape){1, 1, 96, 96, strided})), "direct");
    assert_string_equal(format_name(choose((struct conv_shape){1, 96, 96, 96, large})), "depthwise");
    assert_string_equal(format_name(choose((struct conv_shape){1, 1, 3, 96, large})), "gathered");
    assert_string_equal(format_name(choose((struct conv_shape){1, 12, 96, 96, strided})), "grouped");
    assert_string_equal(format_name(choose((struct conv_shape){1, 96, 96, 192, large})), "grouped");
    assert_string_equal(format_name(choose((struct conv_shape){1, 3, 96, 96, strided})), "direct");
    assert_string_equal(format_name(choose((struct conv_shape){1, 3, 96, 96, large})), "winograd F(4,3)");
    assert_string_equal(
        format_name(choose((struct conv_shape){1, 1, 96, 96, square_window(1, 900, 7, 1, 3)})),
        "winograd F(4,3) along one axis");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_windows_and_groups),
        cmocka_unit_test(direct_in_several_blocks),
        cmocka_unit_test(gates_on_rows_and_on_weights),
        cmocka_unit_test(stems),
        cmocka_unit_test(padding_is_skipped),
        cmocka_unit_test(channels_first),
        cmocka_unit_test(winograd_for_any_window),
        cmocka_unit_test(winograd_at_every_edge),
        cmocka_unit_test(winograd_in_several_blocks),
        cmocka_unit_test(depthwise),
        cmocka_unit_test(groups_that_slide),
        cmocka_unit_test(silu_is_accurate_and_keeps_the_limits),
        cmocka_unit_test(empty_sizes),
        cmocka_unit_test(the_choice_weighs_tiles_against_weights),
    };
    return cmocka_run_group_tests(tests, start_pools, stop_pools);
}
