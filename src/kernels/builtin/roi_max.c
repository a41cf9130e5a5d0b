// The maximum in each bin of each region of interest.
#include <inttypes.h>
#include <math.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"

enum { REGION = 5 }; // image, left, top, right, bottom

struct span {
    int64_t begin, end;
};

// NaN gives 0.
static int64_t within(float coordinate, int64_t size)
{
    return coordinate > 0 ? min_int((int64_t)fminf(coordinate, (float)size), size) : 0;
}

// The pixels of one bin along axis 2 or 3.
static struct span bin_span(const struct builtin_call *call, int64_t region, int axis, int64_t bin)
{
    float scale = *(const float *)call->parameters;
    int64_t corner = region * REGION + (axis == 2 ? 2 : 1);
    float first = roundf((float)real_at(&call->inputs[1], corner) * scale);
    float last = roundf((float)real_at(&call->inputs[1], corner + 2) * scale);
    float length = fmaxf(last - first + 1, 1) / (float)call->outputs[0].shape[axis];
    int64_t size = call->inputs[0].shape[axis];
    return (struct span){within(first + floorf((float)bin * length), size),
                         within(first + ceilf((float)(bin + 1) * length), size)};
}

// 0 for a bin with no pixel.
static double bin_maximum(const ingot_tensor *x, int64_t plane, struct span rows, struct span columns)
{
    if (rows.begin >= rows.end || columns.begin >= columns.end)
        return 0;
    double peak = -INFINITY;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        for (int64_t column = columns.begin; column < columns.end; column++) {
            double value = real_at(x, (plane * x->shape[2] + row) * x->shape[3] + column);
            peak = value > peak || isnan(value) ? value : peak;
        }
    }
    return peak;
}

static void pool_region(const struct builtin_call *call, int64_t region, void *scratch)
{
    (void)scratch;
    const ingot_tensor *y = &call->outputs[0];
    int64_t channels = y->shape[1];
    int64_t bins = y->shape[2] * y->shape[3];
    int64_t image = (int64_t)real_at(&call->inputs[1], region * REGION);
    for (int64_t bin = 0; bin < bins && !is_cancelled(MUCH_WORK); bin++) {
        struct span rows = bin_span(call, region, 2, bin / y->shape[3]);
        struct span columns = bin_span(call, region, 3, bin % y->shape[3]);
        for (int64_t channel = 0; channel < channels; channel++)
            set_real(y, (region * channels + channel) * bins + bin,
                     bin_maximum(&call->inputs[0], image * channels + channel, rows, columns));
    }
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *y = &call->outputs[0];
    int64_t images = call->inputs[0].shape[0];
    for (int64_t region = 0; region < y->shape[0]; region++) {
        double image = real_at(&call->inputs[1], region * REGION);
        if (!(image >= 0 && image < (double)images))
            return fail(error, INGOT_BAD_INPUT, "image %g is out of range for a batch of %" PRId64, image,
                        images);
    }
    struct row_work work = {element_count(y) ? y->shape[0] : 0, 16.0 * (double)count_between(y, 1, 4), 0};
    return for_each_row(call, work, pool_region, error);
}

const struct builtin_kernel roi_max_kernel = {"roi_max", run, FOLD_IF_SMALL};
