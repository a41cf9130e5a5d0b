// Spreads a built-in kernel's rows over threads, and tells it when to stop.
#include "kernels/builtin/rows.h"

#include "kernels/spread.h"

enum {
    STEP_WORK = 16, // a scalar step, in the GEMM's multiply-adds
    PARTS_PER_THREAD = 4,
};

bool is_cancelled(const struct builtin_call *call)
{
    return supervisor_must_stop(call->supervisor);
}

struct row_job {
    const struct builtin_call *call;
    struct row_work work;
    row_function *function;
    int64_t parts;
};

static int64_t count_parts(const struct builtin_call *call, struct row_work work)
{
    int threads = threads_for(call->machine.pool, (double)work.rows * work.steps * STEP_WORK);
    return min_int(work.rows, threads > 1 ? (int64_t)threads * PARTS_PER_THREAD : 1);
}

size_t rows_scratch_bytes(const struct builtin_call *call, struct row_work work)
{
    int64_t parts = count_parts(call, work);
    return (size_t)(round_up(work.scratch_bytes, LINE_BYTES) *
                    (parts > 1 ? pool_threads(call->machine.pool) : parts));
}

static void run_part(void *argument, int64_t part, int thread)
{
    const struct row_job *job = argument;
    char *scratch = job->call->machine.scratch;
    if (thread > 0 && job->work.scratch_bytes > 0)
        scratch += thread * round_up(job->work.scratch_bytes, LINE_BYTES);
    int64_t end = part_start(job->work.rows, job->parts, part + 1);
    int64_t period = turns_for_each_look(job->work.steps);
    int64_t row = part_start(job->work.rows, job->parts, part);
    for (; row < end && !is_cancelled_at(job->call, row, period); row++)
        job->function(job->call, row, scratch);
}

void for_each_row(const struct builtin_call *call, struct row_work work, row_function *function)
{
    struct row_job job = {call, work, function, count_parts(call, work)};
    pool_run(job.parts > 1 ? call->machine.pool : NULL, job.parts, run_part, &job);
}
