// What Resize and Upsample come to, once their attributes and sizes have been read.
#ifndef INGOT_COMPILER_ONNX_RESIZING_H
#define INGOT_COMPILER_ONNX_RESIZING_H

#include "compiler/onnx/interpolation.h"

enum transform {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    HALF_PIXEL_FOR_NEAREST,
    CROP
};
enum rounding { HALF_DOWN, HALF_UP, DOWN, UP, UP_WHEN_SHRINKING };

struct resized_axis {
    const struct dim *from, *to; // `to` is NULL for an axis that is not listed
    struct value *scale;
    bool by_size;                        // the scale is to / from, rounded
    int64_t factor;                      // the scale if it is known to be whole, and otherwise 0
    struct value *crop_start, *crop_end; // as fractions of the axis
};

struct resize {
    struct builder *builder;
    enum interpolation mode;
    enum transform transform;
    enum rounding rounding;
    bool antialias, exclude_outside;
    double cubic_coefficient, extrapolation;
    ingot_type real; // of places and weights
    int listed_count, listed[MAX_RANK];
    struct resized_axis axes[MAX_RANK];
};

const struct dim *whole_part(struct lowering *op, struct value *number); // of a float scalar, as a size
struct value *resize_axes(struct lowering *op, const struct resize *resize, struct value *x);

#endif
