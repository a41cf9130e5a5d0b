// Running sums and products along an axis.
#include <math.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"
#include "kernels/fused/prelude.h"

enum { CHAINS = 4, TASK_ELEMENTS = 4096 };

// Rows of `length` steps, each over `width` adjacent elements.
struct scan {
    int64_t first, rows, length, width, stride;
    int exclusive;
};

static f64 log_add_f64(f64 a, f64 b)
{
    f64 peak = max_f64(a, b);
    return isfinite(peak) ? peak + log1p(exp(-fabs(a - b))) : peak;
}

typedef f32 some_f32 __attribute__((vector_size(16), aligned(4), may_alias));
typedef f64 some_f64 __attribute__((vector_size(16), aligned(8), may_alias));
typedef u64 some_u64 __attribute__((vector_size(16), aligned(8), may_alias));

#define ADD(a, b) ((a) + (b))
#define MUL(a, b) ((a) * (b))

// Each sum waits for the one before, so rows of single elements are taken several at a time. Past the last,
// it is taken again.
// `some` is a vector of the lane, or for a rare op the lane itself, which makes the least code.
#define DEFINE_SCAN(name, op, lane, some, identity) \
    static void chains_##name(struct scan scan, const lane *x, __typeof__(lane) *y) \
    { \
        for (int64_t row = 0; row < scan.rows; row += CHAINS) { \
            int64_t starts[CHAINS], lag = scan.exclusive ? scan.stride : 0; \
            lane totals[CHAINS]; \
            _Pragma("GCC unroll 4") for (int c = 0; c < CHAINS; c++) \
            { \
                starts[c] = scan.first + min_int(row + c, scan.rows - 1) * scan.length; \
                y[starts[c]] = totals[c] = scan.exclusive ? (identity) : x[starts[c]]; \
            } \
            for (int64_t at = scan.stride; at != scan.length * scan.stride; at += scan.stride) { \
                _Pragma("GCC unroll 4") for (int c = 0; c < CHAINS; c++) totals[c] = \
                    op(totals[c], x[starts[c] + at - lag]); \
                _Pragma("GCC unroll 4") for (int c = 0; c < CHAINS; c++) y[starts[c] + at] = totals[c]; \
            } \
        } \
    } \
    static void scan_##name(struct scan scan, const void *input, void *output) \
    { \
        const lane *x = input; \
        __typeof__(lane) *y = output; \
        if (sizeof(some) > sizeof(*x) && scan.width == 1 && scan.rows > 1) { \
            chains_##name(scan, x, y); \
            return; \
        } \
        const int64_t lag = scan.exclusive ? scan.stride : 0, together = sizeof(some) / sizeof(*x); \
        const int64_t lone = scan.width - scan.width % together; /* from here on, they are taken singly */ \
        for (int64_t row = 0, at = scan.first; row < scan.rows; \
             at = scan.first + ++row * scan.length * scan.width) { \
            for (int64_t j = at; j < at + scan.width; j++) \
                y[j] = scan.exclusive ? (identity) : x[j]; \
            lane total = y[at + scan.width - 1]; \
            for (int64_t i = 1; i < scan.length; i++) { \
                int64_t j = at += scan.stride; \
                for (; j < at + lone; j += together) \
                    *(some *)&y[j] = op(*(some *)&y[j - scan.stride], *(const some *)&x[j - lag]); \
                for (; j < at + scan.width - 1; j++) \
                    y[j] = op(y[j - scan.stride], x[j - lag]); \
                if (lone < scan.width) \
                    y[j] = total = op(total, x[j - lag]); \
            } \
        } \
    }
DEFINE_SCAN(add_f32, ADD, f32, some_f32, 0)
DEFINE_SCAN(add_f64, ADD, f64, some_f64, 0)
DEFINE_SCAN(add_u64, ADD, u64, some_u64, 0)
DEFINE_SCAN(mul_f32, MUL, f32, f32, 1)
DEFINE_SCAN(mul_f64, MUL, f64, f64, 1)
DEFINE_SCAN(mul_u64, MUL, u64, u64, 1)
DEFINE_SCAN(log_add_f64, log_add_f64, f64, f64, -INFINITY)

// A task takes several rows, unless they are wide.
static int64_t rows_of_task(const ingot_tensor *x, int axis)
{
    int64_t rows = divide_up(TASK_ELEMENTS, count_between(x, axis, x->rank));
    return count_between(x, axis + 1, x->rank) == 1 ? round_up(rows, CHAINS) : rows;
}

static void scan_rows(const struct builtin_call *call, int64_t task, void *scratch)
{
    static void (*const scans[][3])(struct scan, const void *, void *) = {
        [COMBINE_ADD] = {scan_add_f64, scan_add_f32, scan_add_u64},
        [COMBINE_MUL] = {scan_mul_f64, scan_mul_f32, scan_mul_u64},
        [COMBINE_LOG_ADD] = {scan_log_add_f64},
    };
    (void)scratch;
    const struct accumulation *how = call->parameters;
    const ingot_tensor *x = &call->inputs[0];
    int64_t length = x->shape[how->axis], width = count_between(x, how->axis + 1, x->rank);
    int64_t rows = rows_of_task(x, how->axis), row = task * rows;
    struct scan scan = {(row * length + (how->reverse ? length - 1 : 0)) * width,
                        min_int(rows, count_between(x, 0, how->axis) - row),
                        length,
                        width,
                        how->reverse ? -width : width,
                        how->exclusive};
    int lane = x->type == INGOT_INT64 ? 2 : x->type == INGOT_FLOAT32;
    scans[how->combination][lane](scan, x->data, call->outputs[0].data);
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *x = &call->inputs[0];
    if (element_count(x) == 0)
        return true;
    int axis = ((const struct accumulation *)call->parameters)->axis;
    int64_t tasks = divide_up(count_between(x, 0, axis), rows_of_task(x, axis));
    return for_each_row(call, (struct row_work){tasks, (double)element_count(x) / (double)tasks, 0},
                        scan_rows, error);
}

const struct builtin_kernel cumulative_kernel = {"cumulative", run, FOLD_ALWAYS};
