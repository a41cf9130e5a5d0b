// Spreads a heavy kernel's tasks over threads.
#ifndef INGOT_KERNELS_SPREAD_H
#define INGOT_KERNELS_SPREAD_H

#include "kernels/tuned/heavy.h"

// The threads that `work` deserves, counted in multiply-adds at the GEMM's speed.
int threads_up_to(int threads, double work);

static inline int threads_for(const struct pool *pool, double work)
{
    return threads_up_to(pool_threads(pool), work);
}

// pool_run, with denormals flushed and rounding to nearest in each task. One thread means the caller alone.
void spread(struct pool *pool, int threads, int64_t count, pool_task *task, void *argument);
// The same in any state of float_state.h.
void spread_in(uint64_t float_state, struct pool *pool, int threads, int64_t count, pool_task *task,
               void *argument);

// Where part `index` starts when `total` is cut into `parts` that differ by 1 at most.
static inline int64_t part_start(int64_t total, int64_t parts, int64_t index)
{
    return index * (total / parts) + min_int(index, total % parts);
}

// Reports finished rows and columns, if there is a hook.
static inline void call_hook(const struct epilogue *epilogue, int thread, int64_t row, int64_t rows,
                             int64_t column, int64_t columns)
{
    if (epilogue->hook)
        epilogue->hook(epilogue->hook_argument, thread, row, row + rows, column, column + columns);
}

#endif
