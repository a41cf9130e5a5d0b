// Says what a GPU can run, and packs weights for it.
#include "gpu/launch/support.h"

#include <string.h>

#include "kernels/builtin/numeric.h"

const char *gpu_type_obstacle(const struct device *device, ingot_type type)
{
    if (type == INGOT_FLOAT64 && !device->has_float64)
        return "the device has no float64 arithmetic";
    if (type != INGOT_BOOL && !type_is_float(type) && !type_is_integer(type))
        return "GPU kernels take only numbers and truth values";
    return NULL;
}

static const char *nest_obstacle(const struct device *device, const struct nest *nest)
{
    for (const struct stage *stage = nest->stages; stage < nest->stages + nest->stage_count; stage++) {
        for (int k = 0; k < stage->instruction_count; k++) {
            const struct instruction *instruction = &stage->instructions[k];
            if (instruction->lane == LANE_F64 && !device->has_float64)
                return gpu_type_obstacle(device, INGOT_FLOAT64);
            // Its threads would load an element again after one of them had stored it.
            if (!nest_is_map(nest) && instruction->kind == INSTRUCTION_STORE &&
                stage_loads(stage, instruction->access.buffer))
                return "a reduction cannot work in place on a GPU";
        }
    }
    return NULL;
}

const char *gpu_step_obstacle(const struct device *device, const struct step *step)
{
    if (step->kind == STEP_BUILTIN && step->builtin.kernel == &update_kernel)
        return NULL;
    if (step->kind != STEP_NESTS && step->kind != STEP_MATMUL && step->kind != STEP_CONV &&
        step->kind != STEP_POOL)
        return "there is no GPU kernel of its kind";
    if (step->kind == STEP_CONV && step->heavy.gate.place.buffer != NONE)
        return "a GPU's convolution takes no gate";
    const char *obstacle = NULL;
    for (int i = 0; i < step->nest_count && !obstacle; i++)
        obstacle = nest_obstacle(device, &step->nests[i].nest);
    return obstacle;
}

// A transpose goes this many columns at a time, so that the lines that it reads stay in the cache.
enum { PACKED_STRIP = 64 };

void gpu_pack_matrix(int64_t k, int64_t n, const void *weights, size_t element_bytes, int64_t row_stride,
                     int64_t column_stride, const float *scale, void *packed, int64_t packed_columns)
{
    int64_t strip = column_stride == 1 ? n : PACKED_STRIP;
    for (int64_t first = 0; first < n; first += strip) {
        for (int64_t row = 0; row < k; row++) {
            for (int64_t column = first; column < min_int(first + strip, n); column++) {
                const char *from = (const char *)weights +
                                   (row * row_stride + column * column_stride) * (int64_t)element_bytes;
                int64_t to = row * packed_columns + column;
                if (element_bytes == sizeof(uint16_t))
                    memcpy((uint16_t *)packed + to, from, sizeof(uint16_t));
                else
                    memcpy((float *)packed + to, from, sizeof(float));
                if (scale)
                    ((float *)packed)[to] *= scale[column];
            }
        }
    }
}

static int64_t count_taps(const struct conv_shape *shape)
{
    return shape->window.kernel[0] * shape->window.kernel[1] * shape->window.kernel[2];
}

void gpu_pack_filters(const struct conv_shape *shape, const void *weights, const float *scale, float *packed)
{
    int64_t taps = count_taps(shape), depth = shape->input_channels / shape->groups;
    int64_t n = shape->output_channels;
    for (int64_t tap = 0; tap < taps; tap++)
        gpu_pack_matrix(depth, n, (const char *)weights + tap * (int64_t)sizeof(float), sizeof(float), taps,
                        depth * taps, scale, packed + tap * depth * n, n);
}
