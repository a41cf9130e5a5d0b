// Measures peak arithmetic and copy bandwidth, each as the best of many short rounds.
#include "kernels/ceilings.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/thread_pool.h"
#include "kernels/tuned/integer/kernels.h"
#include "kernels/tuned/kernels.h"
#include "os/clock.h"

enum {
    MOST_THREADS = 256,
    LEAST_SIZE_LOG = 14, // 16 KiB: inside any L1 cache
    MOST_SIZE_LOG = 28,  // 256 MiB
    PAGE_BYTES = 4096,
    ARITHMETIC_ROUNDS = 200000, // about 0.4 ms, which dwarfs starting the workers
    LEAST_TASK_BYTES = 8 << 20,
    LEAST_TRIALS = 3,
    ARITHMETIC_NANOSECONDS = 40000000, // long enough for the clock rate to settle
    COPY_NANOSECONDS = 5000000,
};

enum arithmetic { ON_FLOATS, ON_INTEGERS, ON_BFLOAT16, ARITHMETIC_KINDS };

struct trial {
    enum arithmetic arithmetic;
    const struct kernels *kernels;
    const struct dot_kernels *dot;
    char *memory;      // for each thread, a source and then a target
    size_t half_bytes; // of each of those
    bool by_memcpy;    // memcpy writes large blocks past the cache, and a plain loop is faster on small ones
    _Atomic int64_t work;
};

static void do_arithmetic(void *argument, int64_t index, int thread)
{
    (void)index, (void)thread;
    struct trial *trial = argument;
    if (trial->arithmetic == ON_INTEGERS)
        trial->work += trial->dot->peak(ARITHMETIC_ROUNDS, &(int32_t){1});
    else if (trial->arithmetic == ON_BFLOAT16)
        trial->work += trial->kernels->peak_bfloat16(ARITHMETIC_ROUNDS, &(float){0.5f});
    else
        trial->work += trial->kernels->peak_arithmetic(ARITHMETIC_ROUNDS, &(float){0.5f});
}

static void do_copies(void *argument, int64_t index, int thread)
{
    (void)thread;
    struct trial *trial = argument;
    size_t bytes = trial->half_bytes, moved = 0;
    char *source = trial->memory + (size_t)index * 2 * bytes;
    for (; moved < LEAST_TASK_BYTES; moved += 2 * bytes) {
        if (trial->by_memcpy)
            memcpy(source + bytes, source, bytes);
        else
            trial->kernels->peak_copy((float *)(source + bytes), (float *)source,
                                      (int64_t)(bytes / sizeof(float)));
        __asm__ volatile("" : : : "memory"); // or the repeats could be left out
    }
    trial->work += (int64_t)moved;
}

static double best_rate(int threads, pool_task *task, struct trial *trial, int64_t nanoseconds)
{
    struct error error = {0};
    struct pool *pool = pool_create(threads, &error);
    error_clear(&error);
    struct target target = target_host();
    trial->kernels = kernels_for(&target);
    trial->dot =
        &BUILD_FOR(integer_kernels, target.isa)->dots[tile_table[best_tile(&target, INGOT_UINT8, 1)].dot];
    double best = 0;
    int64_t now = monotonic_nanoseconds(), deadline = now + nanoseconds;
    for (int i = 0; pool && (i < LEAST_TRIALS || now < deadline); i++) {
        int64_t begin = now;
        trial->work = 0;
        pool_run(pool, threads, task, trial);
        now = monotonic_nanoseconds();
        double rate = (double)trial->work * 1e9 / (double)max_int(now - begin, 1);
        best = rate > best ? rate : best;
    }
    pool_free(pool);
    return best;
}

static int measured_threads(int threads)
{
    return (int)min_int(max_int(threads, 1), MOST_THREADS);
}

double ceiling_flops(int threads, ingot_type operands)
{
    static _Atomic float known[MOST_THREADS][ARITHMETIC_KINDS];
    bool has_bfloat16 = operands == INGOT_BFLOAT16 && target_host().features & FEATURE_AVX512_BF16;
    enum arithmetic kind = has_bfloat16 ? ON_BFLOAT16 : operands == INGOT_UINT8 ? ON_INTEGERS : ON_FLOATS;
    threads = measured_threads(threads);
    _Atomic float *rate = &known[threads - 1][kind];
    if (*rate == 0)
        *rate = (float)best_rate(threads, do_arithmetic, &(struct trial){.arithmetic = kind},
                                 ARITHMETIC_NANOSECONDS);
    return *rate;
}

// The size that is measured for a working set is the power of two below it, within limits.
static int size_log(int64_t bytes)
{
    int log = LEAST_SIZE_LOG;
    while (log < MOST_SIZE_LOG && (int64_t)2 << log <= bytes)
        log++;
    return log;
}

static double measure_bandwidth(int threads, int64_t bytes)
{
    struct trial trial = {.half_bytes = (size_t)round_up(bytes / 2 / threads, PAGE_BYTES)};
    size_t total = trial.half_bytes * 2 * (size_t)threads;
    trial.memory = aligned_alloc(PAGE_BYTES, total);
    if (!trial.memory)
        return 0;
    memset(trial.memory, 1, total);
    double by_loop = best_rate(threads, do_copies, &trial, COPY_NANOSECONDS);
    trial.by_memcpy = true;
    double by_memcpy = best_rate(threads, do_copies, &trial, COPY_NANOSECONDS);
    free(trial.memory);
    return by_loop > by_memcpy ? by_loop : by_memcpy;
}

double ceiling_bandwidth(int threads, int64_t working_set_bytes)
{
    static _Atomic float known[MOST_THREADS][MOST_SIZE_LOG - LEAST_SIZE_LOG + 1];
    threads = measured_threads(threads);
    _Atomic float *rate = &known[threads - 1][size_log(working_set_bytes) - LEAST_SIZE_LOG];
    if (*rate == 0)
        *rate = (float)measure_bandwidth(threads, (int64_t)1 << size_log(working_set_bytes));
    return *rate;
}
