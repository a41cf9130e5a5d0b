// RoiAlign: pools bilinear samples of regions of images into grids of one size.
#ifndef INGOT_KERNELS_BUILTIN_ROI_ALIGN_H
#define INGOT_KERNELS_BUILTIN_ROI_ALIGN_H

#include "kernels/builtin/builtin.h"

struct roi_align_parameters {
    int64_t sampling_ratio; // samples along each side of a bin; if not positive, one for each pixel
    float scale;            // from the regions' coordinates to pixels
    bool takes_maximum, half_pixel;
};

// Inputs: float32 images [batch, height, width, channels], float32 regions [count, 4] as x1, y1, x2, y2, and
// each region's image as int64 [count]. Output: float32 [count, rows, columns, channels].
extern const struct builtin_kernel roi_align_kernel;

#endif
