// RoiAlign on channels-last images.
#include <inttypes.h>
#include <math.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"
#include "kernels/fused/prelude.h"

// Beyond this many pixels, float32 cannot tell one sample's place from the next.
#define MAX_COORDINATE 0x1p22F

// The samples of one bin along one axis. Only those from `first` to before `end` can touch the image.
struct samples {
    float start, length;
    int64_t count, first, end, size;
};

struct neighbors {
    int64_t at[2];
    float weight[2];
};

static struct samples samples_of(const struct roi_align_parameters *parameters, const float *region,
                                 int64_t bin, int64_t bins, int64_t size)
{
    float shift = parameters->half_pixel ? 0.5F : 0;
    float start = region[0] * parameters->scale - shift;
    float length = region[2] * parameters->scale - shift - start;
    length = (parameters->half_pixel || length > 1 ? length : 1) / (float)bins;
    struct samples samples = {start + (float)bin * length, length, parameters->sampling_ratio, 0, 0, size};
    if (samples.count <= 0)
        samples.count = max_int((int64_t)ceilf(length), 0);
    samples.end = samples.count;
    if (parameters->sampling_ratio <= 0 && samples.count > 1) {
        float step = length / (float)samples.count;
        samples.first = max_int((int64_t)((-3 - samples.start) / step) - 1, 0);
        samples.end = min_int((int64_t)(((float)size + 2 - samples.start) / step) + 1, samples.count);
    }
    return samples;
}

// False for a sample more than a pixel outside the image, which counts as 0.
static inline bool find_neighbors(const struct samples *samples, int64_t index, struct neighbors *neighbors)
{
    float place = samples->start + ((float)index + 0.5F) * samples->length / (float)samples->count;
    if (place < -1 || place > (float)samples->size || samples->size == 0)
        return false;
    int64_t last = samples->size - 1;
    place = place > 0 ? place : 0;
    int64_t low = min_int((int64_t)place, last);
    float fraction = low == last ? 0 : place - (float)low;
    *neighbors = (struct neighbors){{low, min_int(low + 1, last)}, {1 - fraction, fraction}};
    return true;
}

// A sample's four neighbours.
struct corners {
    const float *pixels[4];
    float weights[4];
};

// ONNX's maximum is over the four weighted neighbours of each sample, not over the samples.
static void take_maximum(float *restrict bin, const struct corners *corners, int64_t channels)
{
    for (int k = 0; k < 4; k++) {
        for (int64_t c = 0; c < channels; c++) {
            float number = corners->pixels[k][c], term = corners->weights[k] * number;
            bin[c] = term > bin[c] || isnan(number) ? term : bin[c];
        }
    }
}

static void add_sample(float *restrict bin, const struct corners *corners, int64_t channels)
{
    const float *const *pixel = corners->pixels, *weight = corners->weights;
    int64_t c = 0;
    for (; c + LANES <= channels; c += LANES) {
        vector_f32 sample = weight[0] * load_float32(pixel[0] + c) + weight[1] * load_float32(pixel[1] + c) +
                            weight[2] * load_float32(pixel[2] + c) + weight[3] * load_float32(pixel[3] + c);
        store_float32(bin + c, load_float32(bin + c) + sample);
    }
    for (; c < channels; c++)
        bin[c] += weight[0] * pixel[0][c] + weight[1] * pixel[1][c] + weight[2] * pixel[2][c] +
                  weight[3] * pixel[3][c];
}

static struct corners corners_of(const struct neighbors *y, const struct neighbors *x, const float *image,
                                 int64_t width, int64_t channels)
{
    struct corners corners;
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) {
        corners.pixels[k] = image + (y->at[k / 2] * width + x->at[k % 2]) * channels;
        corners.weights[k] = y->weight[k / 2] * x->weight[k % 2];
    }
    return corners;
}

static void pool_bin(const struct builtin_call *call, float *bin, const float *image,
                     const struct samples *rows, const struct samples *columns)
{
    bool takes_maximum = ((const struct roi_align_parameters *)call->parameters)->takes_maximum;
    int64_t channels = call->inputs[0].shape[3];
    for (int64_t c = 0; c < channels; c++)
        bin[c] = takes_maximum ? -INFINITY : 0;
    int64_t taken = 0;
    for (int64_t i = rows->first; i < rows->end && columns->size > 0; i++) {
        struct neighbors y, x;
        if (!find_neighbors(rows, i, &y))
            continue;
        if (is_cancelled(4 * channels * (columns->end - columns->first)))
            return;
        for (int64_t j = columns->first; j < columns->end; j++) {
            if (!find_neighbors(columns, j, &x))
                continue;
            taken++;
            struct corners corners = corners_of(&y, &x, image, columns->size, channels);
            if (takes_maximum)
                take_maximum(bin, &corners, channels);
            else
                add_sample(bin, &corners, channels);
        }
    }
    int64_t count = max_int(rows->count * columns->count, 1);
    for (int64_t c = 0; c < channels; c++) {
        if (!takes_maximum)
            bin[c] /= (float)count;
        else if (taken < count && bin[c] < 0)
            bin[c] = 0;
    }
}

static void align_region(const struct builtin_call *call, int64_t index, void *scratch)
{
    (void)scratch;
    const struct roi_align_parameters *parameters = call->parameters;
    const int64_t *in = call->inputs[0].shape;
    const int64_t *out = call->outputs[0].shape;
    const float *region = (const float *)call->inputs[1].data + 4 * index;
    int64_t batch_index = ((const int64_t *)call->inputs[2].data)[index];
    const float *image = (const float *)call->inputs[0].data + batch_index * in[1] * in[2] * in[3];
    float *bin = (float *)call->outputs[0].data + index * out[1] * out[2] * out[3];
    for (int64_t i = 0; i < out[1]; i++) {
        struct samples rows = samples_of(parameters, region + 1, i, out[1], in[1]);
        for (int64_t j = 0; j < out[2]; j++, bin += out[3]) {
            if (is_cancelled(out[3]))
                return;
            struct samples columns = samples_of(parameters, region, j, out[2], in[2]);
            pool_bin(call, bin, image, &rows, &columns);
        }
    }
}

static bool run_roi_align(const struct builtin_call *call, struct error *error)
{
    const struct roi_align_parameters *parameters = call->parameters;
    const float *regions = call->inputs[1].data;
    const int64_t *images = call->inputs[2].data;
    const int64_t *out = call->outputs[0].shape;
    int64_t batch = call->inputs[0].shape[0];
    for (int64_t i = 0; i < out[0]; i++) {
        if (images[i] < 0 || images[i] >= batch)
            return fail(error, INGOT_BAD_INPUT, "index %" PRId64 " is out of range for a batch of %" PRId64,
                        images[i], batch);
        for (int64_t j = 4 * i; j < 4 * i + 4; j++)
            if (!(fabsf(regions[j] * parameters->scale) <= MAX_COORDINATE))
                return fail(error, INGOT_BAD_INPUT,
                            "region %" PRId64 " has the coordinate %g, and the limit is %.0f pixels", i,
                            (double)regions[j], (double)MAX_COORDINATE);
    }
    struct row_work work = {element_count(call->outputs) ? out[0] : 0,
                            4.0 * (double)(out[1] * out[2] * out[3]), 0};
    return for_each_row(call, work, align_region, error);
}

const struct builtin_kernel roi_align_kernel = {"roi-align", run_roi_align, FOLD_NEVER};
