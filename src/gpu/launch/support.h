// What has a GPU form, and how weights are laid out for it.
//
// Every map, row, matmul, convolution, pooling and update has one, with its epilogue, if the device takes the
// types in it. Chains, gates and other built-in kernels have none. Operands have the layouts that the CPU's
// kernels take.
#ifndef INGOT_GPU_LAUNCH_SUPPORT_H
#define INGOT_GPU_LAUNCH_SUPPORT_H

#include "runtime/device.h"
#include "runtime/program.h"

// Why the device cannot compute with such elements, or NULL.
const char *gpu_type_obstacle(const struct device *device, ingot_type type);

// Why a planned step cannot run on the device, or NULL.
const char *gpu_step_obstacle(const struct device *device, const struct step *step);

// Packed weights are a dense row-major matrix with a column for each column or channel of the result, which
// is multiplied by its `scale` unless that is NULL. `weights` need not be aligned.
//
// A matmul's are k x n. Merged ones lie side by side: `packed` points at a part's first column, and
// `packed_columns` counts those of all parts. Elements have 4 bytes, or 2 and then no scale.
void gpu_pack_matrix(int64_t k, int64_t n, const void *weights, size_t element_bytes, int64_t row_stride,
                     int64_t column_stride, const float *scale, void *packed, int64_t packed_columns);

// A convolution's have a row for each input channel of a group, within each tap. `weights` is dense
// [output channels, input channels / groups, kernel...].
void gpu_pack_filters(const struct conv_shape *shape, const void *weights, const float *scale, float *packed);

#endif
