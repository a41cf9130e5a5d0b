// Spreads a built-in kernel's rows over threads.
#include "kernels/builtin/rows.h"

#include <math.h>

#include "kernels/spread.h"

enum {
    STEP_WORK = 16, // a scalar step, in the GEMM's multiply-adds
    PARTS_PER_THREAD = 4,
};

struct row_job {
    const struct builtin_call *call;
    struct row_work work;
    row_function *function;
    int64_t parts;
    char *scratch;
};

static void run_part(void *argument, int64_t part, int thread)
{
    const struct row_job *job = argument;
    char *scratch = job->scratch + thread * job->work.scratch_bytes;
    int64_t end = part_start(job->work.rows, job->parts, part + 1);
    int64_t work = (int64_t)fmin(job->work.steps + 1, MUCH_WORK);
    int64_t row = part_start(job->work.rows, job->parts, part);
    for (; row < end && !is_cancelled(work); row++)
        job->function(job->call, row, scratch);
}

bool for_each_row(const struct builtin_call *call, struct row_work work, row_function *function,
                  struct error *error)
{
    int threads = threads_for(call->pool, (double)work.rows * work.steps * STEP_WORK);
    int64_t parts = min_int(work.rows, threads > 1 ? (int64_t)threads * PARTS_PER_THREAD : 1);
    work.scratch_bytes = round_up(work.scratch_bytes, LINE_BYTES);
    size_t bytes = (size_t)(work.scratch_bytes * (parts > 1 ? pool_threads(call->pool) : parts));
    struct row_job job = {call, work, function, parts, builtin_scratch(call, bytes, error)};
    if (job.scratch)
        pool_run(parts > 1 ? call->pool : NULL, parts, run_part, &job);
    return job.scratch != NULL;
}
