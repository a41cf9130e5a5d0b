// Max pooling of bytes. It has no zero point, so its padding holds 0.
#include "kernels/tuned/integer/driver.h"

enum { TASK_BYTES = 1 << 16 }; // of the staged input

static int64_t prepare(struct integer_plan *plan)
{
    return max_int(TASK_BYTES / plan->channels / volume(plan->window.stride), 1);
}

static double thread_bytes(const struct integer_plan *plan)
{
    return staging_bytes(plan, true);
}

static void run(struct integer_task *task)
{
    const struct integer_plan *plan = task->plan;
    struct staged staged = stage_windows(task, true);
    int64_t stride = plan->product.output.row_stride;
    struct byte_pooling pooling = {
        .rows = volume(task->box.count),
        .channels = plan->channels,
        .segments = staged.segments,
        .width = plan->window.kernel[WIDTH],
        .a = staged.rows,
        .offsets = staged.offsets,
        .output = (uint8_t *)task->output + box_row(&task->box, plan->window.output) * stride,
        .output_stride = stride,
    };
    plan->kernels->pool_max(&pooling);
}

const struct integer_method integer_max_pool = {NULL, NULL, prepare, thread_bytes, run};
