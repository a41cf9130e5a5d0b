// What the tests of the heavy kernels share: guarded memory, seeded numbers, and a trial on every machine.
#ifndef INGOT_TESTS_CPU_HARNESS_H
#define INGOT_TESTS_CPU_HARNESS_H

#include "base/arena.h"
#include "kernels/tuned/heavy.h"
#include "testing.h"

enum { MOST_SHARERS = 3 };

// Memory that ends where an unreadable page starts, with guard bytes before it. It is full of NaNs.
void *guarded(size_t bytes);
float *random_floats(int64_t count);                        // guarded, from -1 to 1
const void *misaligned(const float *floats, int64_t count); // a guarded copy at an odd address
void release_guarded(void);                                 // checks and frees all of it

int64_t random_between(int64_t low, int64_t high); // both included

struct trial {
    int64_t rows, columns;
    const double *expected; // [rows][columns]
    double tolerance;       // relative to the largest expected value
    float *output;
    int64_t output_floats;
    const int64_t *row_offsets; // in the output
    struct epilogue *epilogue;  // gets the hook
    void (*run)(void *subject, const struct target *target, struct pool *pool);
    void *subject;
    char description[256];
};

// On each instruction set and on 1, 2 and 3 threads: the results are as expected and have the same bits,
// nothing between them is written, and the hook sees each exactly once, when it is finished.
void run_trial(struct trial *trial);

// Turns a trial with a row for each pixel into one with a new, dense, channels-first output.
void make_channels_first(struct trial *trial, int64_t batch, const struct window *window);

int64_t *even_offsets(int64_t rows, int64_t stride);
void random_epilogue(struct epilogue *epilogue, int64_t columns);
double apply_epilogue(const struct epilogue *epilogue, double sum, int64_t column);

// A window over the last `axes` axes, the same on each.
struct window square_window(int axes, int64_t input, int64_t kernel, int64_t stride, int64_t pad);
struct window random_window(int axes);
void fit_output(struct window *window, bool rounds_up);

// Random images, with gaps between pixels and lines.
struct images random_images(int64_t batch, int64_t channels, const int64_t *sizes, bool channels_first);

// Where a tap of a row's window lies, as coordinates and as an offset. False outside the input.
bool locate_tap(const struct window *window, const struct images *images, int64_t row, int64_t tap,
                int64_t *at, int64_t *offset);

extern struct pool *pools[MOST_SHARERS]; // of 1, 2 and 3 threads
int start_pools(void **state);
int stop_pools(void **state);

#endif
