// Depthwise convolution. A word holds one pixel and channel of several lines, so that one instruction takes a
// column of the window.
//
// The packed weights are sum(w - zw) for each channel, then for each block of channels its words:
// [stacks of lines][width][BLOCK_COLUMNS].
#include <string.h>

#include "kernels/tuned/integer/driver.h"

enum {
    RUN_PIXELS = BLOCK_ROWS,
    MOST_PLACES = 1024,   // under a run's windows
    TASK_BYTES = 1 << 17, // of results
};

bool depthwise_takes(const struct conv_shape *shape)
{
    const struct window *window = &shape->window;
    return shape->groups > 1 && shape->input_channels == shape->groups &&
           shape->output_channels == shape->groups &&
           RUN_PIXELS * window->stride[WIDTH] + window->kernel[WIDTH] * window->dilation[WIDTH] <=
               MOST_PLACES;
}

static int64_t count_stacks(const struct conv_shape *shape, struct weight_format format)
{
    return divide_up(shape->window.kernel[DEPTH] * shape->window.kernel[HEIGHT], numbers_in_word(format));
}

static int64_t words_of_channel(const struct conv_shape *shape, struct weight_format format)
{
    return count_stacks(shape, format) * shape->window.kernel[WIDTH];
}

static size_t packed_bytes(const struct packing *packing)
{
    int64_t words = 1 + words_of_channel(packing->shape, packing->format);
    return (size_t)(round_up(packing->shape->groups, BLOCK_COLUMNS) * words * WORD_BYTES);
}

static void pack(struct pool *pool, struct packing *packing)
{
    (void)pool;
    const struct conv_shape *shape = packing->shape;
    int64_t width = shape->window.kernel[WIDTH], words = words_of_channel(shape, packing->format);
    int lines = numbers_in_word(packing->format), bits = 32 / lines;
    uint32_t *sums = memset(packing->packed, 0, packed_bytes(packing));
    for (int64_t channel = 0; channel < shape->groups; channel++) {
        int64_t place = channel % BLOCK_COLUMNS;
        uint32_t *first = sums + round_up(shape->groups, BLOCK_COLUMNS) + (channel - place) * words + place;
        for (int64_t tap = 0; tap < volume(shape->window.kernel); tap++) {
            int64_t line = tap / width;
            uint32_t weight = (uint32_t)(weight_at(packing->weights, channel, 0, tap) -
                                         weight_zero(packing->weights, channel));
            sums[channel] += weight;
            first[(line / lines * width + tap % width) * BLOCK_COLUMNS] |= (weight & ((1U << bits) - 1))
                                                                           << line % lines * bits;
        }
    }
}

static int64_t prepare(struct integer_plan *plan)
{
    return max_int(TASK_BYTES / plan->channels, BLOCK_ROWS);
}

static int64_t count_places(const struct window *window, int64_t pixels)
{
    return (pixels - 1) * window->stride[WIDTH] + (window->kernel[WIDTH] - 1) * window->dilation[WIDTH] + 1;
}

static int64_t table_bytes(const struct integer_plan *plan)
{
    int64_t lines = count_stacks(&plan->product.shape, plan->product.format) * WORD_BYTES;
    return plan->largest.count[HEIGHT] * lines * (int64_t)sizeof(void *);
}

static int64_t words_bytes(const struct integer_plan *plan)
{
    return count_places(&plan->window, RUN_PIXELS) * BLOCK_COLUMNS * WORD_BYTES;
}

static double thread_bytes(const struct integer_plan *plan)
{
    return 2 * BLOCK_BYTES + (double)words_bytes(plan) + room_for((double)table_bytes(plan));
}

// For the run's pixels from `x` on, in each line of the box.
static void aim_run(const struct integer_task *task, struct depthwise_run *run, const uint8_t **table,
                    int64_t x)
{
    const struct integer_product *product = &task->plan->product;
    const struct window *window = &task->plan->window;
    int64_t first = input_at(window, WIDTH, x, 0), places = count_places(window, run->pixels);
    run->before = min_int(max_int(-first, 0), places);
    run->inside = max_int(min_int(window->input[WIDTH] - first, places) - run->before, 0);
    run->after = places - run->before - run->inside;
    int64_t start = (first + run->before) * run->step;
    bool by_pairs = numbers_in_word(product->format) == 2;
    for (int64_t row = 0; row < task->box.count[HEIGHT]; row++, table += run->stacks * WORD_BYTES) {
        for (int64_t tap_z = 0, i = 0; tap_z < window->kernel[DEPTH]; tap_z++) {
            int64_t z = input_at(window, DEPTH, task->box.first[DEPTH], tap_z);
            for (int64_t tap_y = 0; tap_y < window->kernel[HEIGHT]; tap_y++, i++) {
                int64_t y = input_at(window, HEIGHT, task->box.first[HEIGHT] + row, tap_y);
                bool inside = run->inside > 0 && is_inside(window, DEPTH, z) && is_inside(window, HEIGHT, y);
                table[by_pairs ? 2 * i - i % 2 : i] =
                    inside ? task->input + z * product->plane_stride + y * product->line_stride + start
                           : NULL;
            }
        }
    }
}

static void run(struct integer_task *task)
{
    const struct integer_plan *plan = task->plan;
    const struct integer_product *product = &plan->product;
    int64_t lines = task->box.count[HEIGHT], pixels = task->box.count[WIDTH];
    bool by_pairs = numbers_in_word(product->format) == 2;
    int32_t *block = take_memory(task, BLOCK_BYTES);
    const uint8_t **table = memset(take_memory(task, table_bytes(plan)), 0, (size_t)table_bytes(plan));
    const int32_t *weight_sums = (const int32_t *)task->packed;
    struct column_terms terms;
    struct depthwise_run run = {
        .height = plan->window.kernel[DEPTH] * plan->window.kernel[HEIGHT],
        .width = plan->window.kernel[WIDTH],
        .stride = plan->window.stride[WIDTH],
        .dilation = plan->window.dilation[WIDTH],
        .stacks = count_stacks(&product->shape, product->format),
        .step = product->input.row_stride,
        .zero = task->zero,
        .words = take_memory(task, words_bytes(plan)),
        .sums = take_memory(task, BLOCK_BYTES),
    };
    int64_t run_pixels = divide_up(pixels, divide_up(pixels, RUN_PIXELS));
    int64_t run_rows = run_pixels < pixels ? 1 : product->hook ? BLOCK_ROWS / pixels : lines;
    for (int64_t x = 0; x < pixels; x += run.pixels) {
        run.pixels = min_int(run_pixels, pixels - x);
        aim_run(task, &run, table, task->box.first[WIDTH] + x);
        for (run.channel = task->column_begin; run.channel < task->column_end; run.channel += BLOCK_COLUMNS) {
            if (is_cancelled(MUCH_WORK))
                return;
            run.channels = min_int(BLOCK_COLUMNS, task->column_end - run.channel);
            run.weights =
                weight_sums + round_up(plan->columns, BLOCK_COLUMNS) + run.channel * run.stacks * run.width;
            find_terms(task, run.channel, run.channels, weight_sums,
                       task->zero - (by_pairs ? 0 : input_shift(plan->tile)), &terms);
            for (int64_t y = 0; y < lines; y += run.rows) {
                int64_t row = box_row(&task->box, plan->window.output) + y * pixels + x;
                run.rows = min_int(run_rows, lines - y);
                run.lines = table + y * run.stacks * WORD_BYTES;
                run.to = destination_at(task, &terms, block, row, run.channel);
                (by_pairs ? plan->kernels->depthwise_pairs : plan->dot->depthwise)(&run);
                report_block(task, block, row, run.rows * run.pixels, run.channel, run.channels);
            }
        }
    }
}

const struct integer_method integer_depthwise = {packed_bytes, pack, prepare, thread_bytes, run};
