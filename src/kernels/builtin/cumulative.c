// Running sums and products along an axis.
#include <math.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"
#include "kernels/fused/prelude.h"

// `length` steps, each over `width` adjacent elements.
struct scan {
    int64_t first, length, width, stride;
    int exclusive;
};

static f64 log_add_f64(f64 a, f64 b)
{
    f64 peak = max_f64(a, b);
    return isfinite(peak) ? peak + log1p(exp(-fabs(a - b))) : peak;
}

#define DEFINE_SCAN(op, lane, identity) \
    static void scan_##op##_##lane(struct scan scan, const void *input, void *output) \
    { \
        const lane *x = input; \
        __typeof__(lane) *y = output; \
        for (int64_t j = scan.first; j < scan.first + scan.width; j++) \
            y[j] = scan.exclusive ? (identity) : x[j]; \
        int64_t lag = scan.exclusive ? scan.stride : 0; \
        lane total = y[scan.first]; \
        for (int64_t i = 1, at = scan.first + scan.stride; i < scan.length; i++, at += scan.stride) { \
            y[at] = total = op##_##lane(total, x[at - lag]); \
            for (int64_t j = at + 1; j < at + scan.width; j++) \
                y[j] = op##_##lane(y[j - scan.stride], x[j - lag]); \
        } \
    }
DEFINE_SCAN(add, f32, 0)
DEFINE_SCAN(add, f64, 0)
DEFINE_SCAN(add, i64, 0)
DEFINE_SCAN(mul, f32, 1)
DEFINE_SCAN(mul, f64, 1)
DEFINE_SCAN(mul, i64, 1)
DEFINE_SCAN(log_add, f64, -INFINITY)

static void scan_row(const struct builtin_call *call, int64_t row, void *scratch)
{
    static void (*const scans[][3])(struct scan, const void *, void *) = {
        [COMBINE_ADD] = {scan_add_f64, scan_add_f32, scan_add_i64},
        [COMBINE_MUL] = {scan_mul_f64, scan_mul_f32, scan_mul_i64},
        [COMBINE_LOG_ADD] = {scan_log_add_f64},
    };
    (void)scratch;
    const struct accumulation *how = call->parameters;
    const ingot_tensor *x = &call->inputs[0];
    int64_t length = x->shape[how->axis];
    int64_t width = count_between(x, how->axis + 1, x->rank);
    struct scan scan = {(row * length + (how->reverse ? length - 1 : 0)) * width, length, width,
                        how->reverse ? -width : width, how->exclusive};
    int lane = x->type == INGOT_INT64 ? 2 : x->type == INGOT_FLOAT32;
    scans[how->combination][lane](scan, x->data, call->outputs[0].data);
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *x = &call->inputs[0];
    int axis = ((const struct accumulation *)call->parameters)->axis;
    struct row_work work = {element_count(x) ? count_between(x, 0, axis) : 0,
                            (double)count_between(x, axis, x->rank), 0};
    return for_each_row(call, work, scan_row, error);
}

const struct builtin_kernel cumulative_kernel = {"cumulative", run, FOLD_ALWAYS};
