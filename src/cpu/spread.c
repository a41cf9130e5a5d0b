// Spreads a heavy kernel's tasks over threads, in a known floating-point state.
#include "cpu/spread.h"

// About 3 microseconds. With less to do, a second thread loses more in cache misses than it gains.
enum { WORK_PER_THREAD = 150000 };

#if defined(__x86_64__)

enum { FLUSHING_STATE = 0x9fc0 }; // MXCSR: flush to zero, denormals are zero, exceptions masked

static uint64_t get_state(void)
{
    return __builtin_ia32_stmxcsr();
}

static void set_state(uint64_t state)
{
    __builtin_ia32_ldmxcsr((unsigned)state);
}

#elif defined(__aarch64__)

enum { FLUSHING_STATE = 1 << 24 }; // FPCR: flush to zero

static uint64_t get_state(void)
{
    uint64_t state;
    __asm__ volatile("mrs %0, fpcr" : "=r"(state));
    return state;
}

static void set_state(uint64_t state)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(state) : "memory");
}

#else

enum { FLUSHING_STATE = 0 }; // C has no way to ask for it

static uint64_t get_state(void)
{
    return 0;
}

static void set_state(uint64_t state)
{
    (void)state;
}

#endif

int threads_for(const struct pool *pool, double work)
{
    int threads = pool_threads(pool);
    double deserved = work / WORK_PER_THREAD;
    return deserved >= threads ? threads : (int)max_int((int64_t)deserved, 1);
}

struct flushed {
    pool_task *task;
    void *argument;
};

static void run_flushed(void *argument, int64_t index, int thread)
{
    const struct flushed *flushed = argument;
    uint64_t state = get_state();
    set_state(FLUSHING_STATE);
    flushed->task(flushed->argument, index, thread);
    set_state(state);
}

void spread(struct pool *pool, int threads, int64_t count, pool_task *task, void *argument)
{
    pool_run(threads > 1 ? pool : NULL, count, run_flushed, &(struct flushed){task, argument});
}
