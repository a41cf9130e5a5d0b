// Spreads a heavy kernel's tasks over threads, in a known floating-point state.
#include "kernels/spread.h"

#include "kernels/float_state.h"

// About 3 microseconds. With less to do, a second thread loses more in cache misses than it gains.
enum { WORK_PER_THREAD = 150000 };

int threads_up_to(int threads, double work)
{
    double deserved = work / WORK_PER_THREAD;
    return deserved >= threads ? threads : (int)max_int((int64_t)deserved, 1);
}

struct job {
    uint64_t float_state;
    pool_task *task;
    void *argument;
};

static void run_in_state(void *argument, int64_t index, int thread)
{
    const struct job *job = argument;
    uint64_t state = get_float_state();
    set_float_state(job->float_state);
    job->task(job->argument, index, thread);
    set_float_state(state);
}

void spread_in(uint64_t float_state, struct pool *pool, int threads, int64_t count, pool_task *task,
               void *argument)
{
    pool_run(threads > 1 ? pool : NULL, count, run_in_state, &(struct job){float_state, task, argument});
}

void spread(struct pool *pool, int threads, int64_t count, pool_task *task, void *argument)
{
    spread_in(FLUSHING_STATE, pool, threads, count, task, argument);
}
