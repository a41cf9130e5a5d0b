// Copies the input under a box of windows, with its padding, so that the kernels meet no edge and no stride.
#include <string.h>

#include "kernels/tuned/integer/driver.h"

// One axis of the copy. Windows that overlap share their places. Others have a place for each tap.
struct staged_axis {
    bool is_shared;
    int64_t places, window_step, tap_step;
};

static struct staged_axis stage_axis(const struct window *window, int axis, int64_t windows)
{
    int64_t kernel = window->kernel[axis], stride = window->stride[axis], dilation = window->dilation[axis];
    int64_t span = (windows - 1) * stride + (kernel - 1) * dilation + 1;
    // The taps of a segment must be adjacent.
    if (span <= windows * kernel && (axis != WIDTH || dilation == 1 || kernel == 1))
        return (struct staged_axis){true, span, stride, dilation};
    return (struct staged_axis){false, windows * kernel, kernel, 1};
}

// The input coordinate that a place stands for. It may lie outside the input.
static int64_t source_of(const struct integer_task *task, int axis, const struct staged_axis *staged,
                         int64_t place)
{
    const struct window *window = &task->plan->window;
    int64_t first = task->box.first[axis];
    if (staged->is_shared)
        return input_at(window, axis, first, 0) + place;
    return input_at(window, axis, first + place / window->kernel[axis], place % window->kernel[axis]);
}

static bool stays_in_place(const struct integer_plan *plan)
{
    const struct window *window = &plan->window;
    for (int axis = DEPTH; axis <= WIDTH; axis++)
        if (window->kernel[axis] != 1 || window->pad_before[axis] != 0 ||
            !is_inside(window, axis, input_at(window, axis, window->output[axis] - 1, 0)))
            return false;
    return !plan->product.input_scale && plan->product.input.column_stride == 1 && plan->channels > 0 &&
           plan->channels % WORD_BYTES == 0;
}

double staged_copy_bytes(const struct integer_plan *plan, bool must_copy)
{
    if (!must_copy && stays_in_place(plan))
        return 0;
    double bytes = (double)plan->channels;
    for (int axis = DEPTH; axis <= WIDTH; axis++)
        bytes *= (double)stage_axis(&plan->window, axis, plan->largest.count[axis]).places;
    return bytes + LINE_BYTES;
}

double staging_bytes(const struct integer_plan *plan, bool must_copy)
{
    const int64_t *kernel = plan->window.kernel;
    return room_for(staged_copy_bytes(plan, must_copy)) +
           room_for((double)volume(plan->largest.count) * sizeof(void *)) +
           room_for((double)kernel[DEPTH] * (double)kernel[HEIGHT] * sizeof(int64_t));
}

static void copy_pixels(const struct integer_plan *plan, uint8_t *target, const uint8_t *source,
                        int64_t count)
{
    int64_t channels = plan->channels;
    int64_t step = plan->product.input.row_stride, channel_stride = plan->product.input.column_stride;
    if (channel_stride == 1 && step == channels) {
        memcpy(target, source, (size_t)(count * channels));
    } else if (channel_stride == 1) {
        for (int64_t i = 0; i < count; i++)
            memcpy(target + i * channels, source + i * step, (size_t)channels);
    } else if (step == 1) {
        plan->kernels->interleave(target, source, count, channels, channel_stride);
    } else {
        for (int64_t i = 0; i < count; i++)
            plan->kernels->interleave(target + i * channels, source + i * step, 1, channels, channel_stride);
    }
}

// Copies `count` adjacent pixels from `x` on. A NULL line is padding.
static void copy_run(const struct integer_task *task, uint8_t *target, const uint8_t *line, int64_t x,
                     int64_t count)
{
    const struct integer_plan *plan = task->plan;
    int64_t begin = line ? min_int(max_int(-x, 0), count) : count, channels = plan->channels;
    int64_t end = max_int(min_int(plan->window.input[WIDTH] - x, count), begin);
    if (begin > 0)
        memset(target, task->zero, (size_t)(begin * channels));
    if (end > begin)
        copy_pixels(plan, target + begin * channels, line + (x + begin) * plan->product.input.row_stride,
                    end - begin);
    if (end < count)
        memset(target + end * channels, task->zero, (size_t)((count - end) * channels));
}

// A matrix's rows are the pixels of one line, with no padding.
static void quantize_box(const struct integer_task *task, uint8_t *target)
{
    const struct integer_plan *plan = task->plan;
    int64_t step = plan->product.input.row_stride, channels = plan->channels;
    const float *source = (const float *)task->input + task->box.first[WIDTH] * step;
    for (int64_t row = 0; row < task->box.count[WIDTH]; row++)
        plan->kernels->quantize(target + row * channels, source + row * step, channels,
                                *plan->product.input_scale, task->zero);
}

static void copy_box(const struct integer_task *task, const struct staged_axis *axes, uint8_t *target)
{
    const struct integer_plan *plan = task->plan;
    const struct window *window = &plan->window;
    const struct staged_axis *across = &axes[WIDTH];
    int64_t run = across->is_shared              ? across->places
                  : window->dilation[WIDTH] == 1 ? window->kernel[WIDTH]
                                                 : 1;
    for (int64_t plane = 0; plane < axes[DEPTH].places; plane++) {
        int64_t z = source_of(task, DEPTH, &axes[DEPTH], plane);
        for (int64_t place = 0; place < axes[HEIGHT].places; place++) {
            int64_t y = source_of(task, HEIGHT, &axes[HEIGHT], place);
            const uint8_t *line = NULL;
            if (is_inside(window, DEPTH, z) && is_inside(window, HEIGHT, y) && window->input[WIDTH] > 0)
                line = task->input + z * plan->product.plane_stride + y * plan->product.line_stride;
            for (int64_t i = 0; i < across->places; i += run, target += run * plan->channels)
                copy_run(task, target, line, source_of(task, WIDTH, across, i), run);
        }
    }
}

struct staged stage_windows(struct integer_task *task, bool must_copy)
{
    const struct integer_plan *plan = task->plan;
    const struct window *window = &plan->window;
    const struct box *box = &task->box;
    struct staged staged = {.segments = window->kernel[DEPTH] * window->kernel[HEIGHT]};
    staged.rows = take_memory(task, volume(box->count) * (int64_t)sizeof *staged.rows);
    staged.offsets = take_memory(task, staged.segments * (int64_t)sizeof *staged.offsets);
    const uint8_t *corner;
    int64_t down, across; // from window to window
    if (!must_copy && stays_in_place(plan)) {
        down = window->stride[HEIGHT] * plan->product.line_stride;
        across = window->stride[WIDTH] * plan->product.input.row_stride;
        corner = task->input + box->first[DEPTH] * window->stride[DEPTH] * plan->product.plane_stride +
                 box->first[HEIGHT] * down + box->first[WIDTH] * across;
        staged.offsets[0] = 0;
    } else {
        struct staged_axis axes[WINDOW_AXES];
        for (int axis = DEPTH; axis <= WIDTH; axis++)
            axes[axis] = stage_axis(window, axis, box->count[axis]);
        int64_t line = axes[WIDTH].places * plan->channels, plane = axes[HEIGHT].places * line;
        staged.copy_bytes = axes[DEPTH].places * plane;
        corner = staged.copy = take_memory(task, staged.copy_bytes + LINE_BYTES);
        if (plan->channels > 0 && plan->product.input_scale)
            quantize_box(task, staged.copy);
        else if (plan->channels > 0)
            copy_box(task, axes, staged.copy);
        down = axes[HEIGHT].window_step * line;
        across = axes[WIDTH].window_step * plan->channels;
        for (int64_t z = 0, i = 0; z < window->kernel[DEPTH]; z++)
            for (int64_t y = 0; y < window->kernel[HEIGHT]; y++)
                staged.offsets[i++] = z * axes[DEPTH].tap_step * plane + y * axes[HEIGHT].tap_step * line;
    }
    const uint8_t **row = staged.rows;
    for (int64_t y = 0; y < box->count[HEIGHT]; y++)
        for (int64_t x = 0; x < box->count[WIDTH]; x++)
            *row++ = corner + y * down + x * across;
    return staged;
}

void move_windows(const struct integer_task *task, struct staged *staged, const void *recoded, int size)
{
    for (int64_t row = 0, rows = volume(task->box.count); row < rows; row++)
        staged->rows[row] = (const uint8_t *)recoded + (staged->rows[row] - staged->copy) * size;
    for (int64_t segment = 0; segment < staged->segments; segment++)
        staged->offsets[segment] *= size;
}
