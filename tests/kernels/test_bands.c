// Chains of convolutions, run band by band, against naive ones that each run whole; and their cost model.
#include <stdio.h>

#include "kernels/harness.h"
#include "kernels/tuned/bands.h"
#include "kernels/tuned/window.h"

struct layer {
    int64_t channels; // 0 for depthwise
    int64_t kernel, stride, pad, dilation;
};

struct subject {
    struct banded_convs convs;
    const float *weights[MAX_BANDED_CONVS];
    struct epilogue watcher; // the trial's hook
};

static float shift_of(int64_t row)
{
    return (float)(row % 13) / 16;
}

// An inner link's hook, whose effect shows if a row is missed, seen twice or misplaced.
static void shift_rows(int64_t channels, float *origin, int64_t row_begin, int64_t row_end,
                       int64_t column_begin, int64_t column_end)
{
    for (int64_t row = row_begin; row < row_end; row++)
        for (int64_t column = column_begin; column < column_end; column++)
            *(float *)displaced(origin, (uintptr_t)(row * channels + column) * sizeof(float)) +=
                shift_of(row);
}

struct watched_link {
    int64_t channels;
    const struct epilogue *watcher; // of the last
};

static void see_rows(void *argument, int thread, void *origin, int64_t row_begin, int64_t row_end,
                     int64_t column_begin, int64_t column_end)
{
    const struct watched_link *link = argument;
    if (link->watcher)
        link->watcher->hook(link->watcher->hook_argument, thread, row_begin, row_end, column_begin,
                            column_end);
    else
        shift_rows(link->channels, origin, row_begin, row_end, column_begin, column_end);
}

static void run(void *argument, const struct target *target, struct pool *pool)
{
    struct subject *subject = argument;
    struct banded_convs convs = subject->convs;
    struct watched_link watched[MAX_BANDED_CONVS];
    convs.hook = see_rows;
    for (int link = 0; link < convs.count; link++) {
        struct conv *conv = &convs.links[link];
        conv->format.tile = plain_tile(target);
        float *packed = guarded((size_t)round_up((int64_t)conv_packed_bytes(&conv->shape, conv->format), 64));
        conv_pack(NULL, &conv->shape, conv->format, &(struct weight_matrix){.data = subject->weights[link]},
                  packed);
        conv->packed = packed;
        bool is_last = link == convs.count - 1;
        watched[link] =
            (struct watched_link){conv->shape.output_channels, is_last ? &subject->watcher : NULL};
        conv->epilogue.hook_argument = &watched[link];
    }
    void *scratch = guarded(bands_scratch_bytes(target, &convs, pool_threads(pool)));
    bands_run(&(struct machine){target, pool, scratch}, &convs);
}

static double naive_result(const struct conv *conv, const struct images *input, const float *weights,
                           int64_t row, int64_t output)
{
    const struct conv_shape *shape = &conv->shape;
    int64_t taps = volume(shape->window.kernel), inputs = shape->input_channels / shape->groups;
    int64_t first = output / (shape->output_channels / shape->groups) * inputs;
    int64_t image = row / volume(shape->window.output), at[WINDOW_AXES], offset;
    double sum = conv->residual ? conv->residual[row * conv->residual_stride + output] : 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        if (!locate_tap(&shape->window, input, row, tap, at, &offset))
            continue;
        for (int64_t i = 0; i < inputs; i++)
            sum += (double)weights[(output * inputs + i) * taps + tap] *
                   input->data[offset + (first + i) * input->channel_stride] *
                   (conv->gate ? conv->gate[image * conv->gate_stride + i] : 1);
    }
    return apply_epilogue(&conv->epilogue, sum, output);
}

static const double *naive_chain(const struct subject *subject)
{
    struct images input = subject->convs.links[0].input;
    double *results = NULL;
    for (int link = 0; link < subject->convs.count; link++) {
        const struct conv *conv = &subject->convs.links[link];
        const int64_t *size = conv->shape.window.output;
        int64_t channels = conv->shape.output_channels, count = conv->shape.batch * volume(size) * channels;
        results = guarded((size_t)count * (sizeof(double) + 2 * sizeof(float)));
        float *shifted = (float *)(results + count);
        for (int64_t i = 0; i < count; i++) {
            results[i] = naive_result(conv, &input, subject->weights[link], i / channels, i % channels);
            shifted[i] = (float)results[i] + shift_of(i / channels);
        }
        input = (struct images){.data = shifted,
                                .batch_stride = volume(size) * channels,
                                .strides = {0, size[WIDTH] * channels, channels},
                                .channel_stride = 1};
    }
    return results;
}

static struct banded_convs describe(int64_t batch, int64_t channels, int64_t height, int64_t width,
                                    const struct layer *layers, int count)
{
    struct target target = target_for(ISA_AVX2);
    struct banded_convs convs = {.count = count};
    for (int link = 0; link < count; link++) {
        struct layer layer = layers[link];
        struct window window = square_window(2, width, layer.kernel, layer.stride, layer.pad);
        window.input[HEIGHT] = height;
        window.dilation[HEIGHT] = window.dilation[WIDTH] = layer.dilation;
        fit_output(&window, false);
        struct conv *conv = &convs.links[link];
        conv->shape = (struct conv_shape){batch, layer.channels ? 1 : channels, channels,
                                          layer.channels ? layer.channels : channels, window};
        conv->format = conv_choose(&target, &conv->shape);
        channels = conv->shape.output_channels;
        height = window.output[HEIGHT];
        width = window.output[WIDTH];
    }
    return convs;
}

static void check(struct banded_convs convs)
{
    struct subject subject = {.convs = convs};
    struct conv *first = subject.convs.links, *last = first + convs.count - 1;
    for (int link = 0; link < convs.count; link++) {
        const struct conv_shape *shape = &first[link].shape;
        assert_true(bands_take(shape, first[link].format));
        subject.weights[link] = random_floats(shape->output_channels * shape->input_channels / shape->groups *
                                              volume(shape->window.kernel));
        first[link].epilogue.bias = random_floats(shape->output_channels);
        first[link].epilogue.low = -20;
        first[link].epilogue.high = 30;
    }
    int64_t batch = first->shape.batch, inputs = first->shape.input_channels;
    first->input =
        random_images(batch, inputs, first->shape.window.input, conv_takes_any_layout(&first->shape));
    if (conv_takes_gate(&first->shape) && first->shape.window.pad_before[WIDTH] == 0) {
        first->gate = random_floats(batch * inputs);
        first->gate_stride = inputs;
    }
    int64_t rows = batch * volume(last->shape.window.output), columns = last->shape.output_channels;
    last->output_stride = last->residual_stride = columns + 1;
    last->residual = random_floats(rows * last->residual_stride);
    struct trial trial = {.rows = rows,
                          .columns = columns,
                          .expected = naive_chain(&subject),
                          .tolerance = 1e-5,
                          .output_floats = rows * last->output_stride,
                          .row_offsets = even_offsets(rows, last->output_stride),
                          .epilogue = &subject.watcher,
                          .run = run,
                          .subject = &subject};
    last->output = trial.output = guarded((size_t)trial.output_floats * sizeof(float));
    snprintf(trial.description, sizeof trial.description, "%d links, %ld pixels", convs.count, (long)rows);
    run_trial(&trial);
}

TEST(expand_depthwise_project)
{
    for (int64_t kernel = 3; kernel <= 5; kernel += 2) {
        for (int64_t stride = 1; stride <= 2; stride++) {
            struct layer layers[] = {{20, 1, 1, 0, 1}, {0, kernel, stride, kernel / 2, 1}, {7, 1, 1, 0, 1}};
            check(describe(stride, 6, 67, 17 * kernel, layers, 3));
        }
    }
}

TEST(a_stem_and_two_blocks)
{
    struct layer layers[] = {{8, 3, 2, 1, 1},  {0, 3, 1, 1, 1}, {5, 1, 1, 0, 1},
                             {18, 1, 1, 0, 1}, {0, 3, 2, 1, 1}, {6, 1, 1, 0, 1}};
    check(describe(1, 3, 150, 70, layers, 6));
}

// Strides that skip lines, padding that is deeper than a window, and images too low to share.
TEST(random_windows)
{
    for (int i = 0; i < 40; i++) {
        struct layer layers[3];
        for (int link = 0; link < 3; link++)
            layers[link] =
                (struct layer){random_between(0, 1) * random_between(2, 9), 1 << random_between(0, 2),
                               random_between(1, 3), 0, random_between(1, 2)};
        for (int link = 0; link < 3; link++)
            layers[link].pad = layers[link].kernel - 1 + random_between(0, 2);
        check(describe(random_between(1, 3), random_between(2, 7), i % 4 ? random_between(20, 90) : 2,
                       random_between(1, 60), layers, 3));
    }
}

TEST(an_empty_batch)
{
    check(describe(0, 6, 9, 9, (struct layer[]){{8, 1, 1, 0, 1}, {0, 3, 1, 1, 1}}, 2));
}

TEST(the_cost_model_weighs_results_and_weights_against_the_cache)
{
    struct target target = target_for(ISA_AVX2);
    target.l2_bytes = 1 << 19;
    struct layer narrow[] = {{100, 1, 1, 0, 1}, {0, 3, 1, 1, 1}},
                 wide[] = {{900, 1, 1, 0, 1}, {0, 3, 1, 1, 1}};
    struct banded_convs large = describe(1, 20, 90, 90, narrow, 2), small = describe(1, 20, 9, 9, narrow, 2);
    struct banded_convs heavy = describe(1, 200, 20, 20, wide, 2);
    assert_true(bands_pay_after(&target, &large.links->shape) && bands_fit(&target, &large));
    assert_false(bands_pay_after(&target, &small.links->shape));
    assert_false(bands_fit(&target, &heavy));
    struct conv winograd = describe(1, 64, 40, 40, (struct layer[]){{64, 3, 1, 1, 1}}, 1).links[0];
    assert_false(bands_take(&winograd.shape, winograd.format));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expand_depthwise_project),
        cmocka_unit_test(a_stem_and_two_blocks),
        cmocka_unit_test(random_windows),
        cmocka_unit_test(an_empty_batch),
        cmocka_unit_test(the_cost_model_weighs_results_and_weights_against_the_cache),
    };
    return cmocka_run_group_tests(tests, start_pools, stop_pools);
}
