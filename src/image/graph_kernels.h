// The image operator as built-in kernels. Their images are a list of boxes, as <ingot/preprocess.h> has them.
#ifndef INGOT_IMAGE_GRAPH_KERNELS_H
#define INGOT_IMAGE_GRAPH_KERNELS_H

#include <ingot/image.h>

#include "kernels/builtin/builtin.h"

// The parameters of both.
struct image_parameters {
    ingot_image_options options; // settled
    int short_side, long_side;
    bool bgr_frames, skip_errors;
    bool is_fed; // the images are the list that a run's caller gave, and not a tensor within the model
    uint64_t seed;
    int64_t fixed_batch; // if several devices split it, which then check it; otherwise 0
};

static inline bool draws_samples(const ingot_image_options *options)
{
    return options->crop == INGOT_CROP_RANDOM || options->flip;
}

// Where each part of an image's placement starts in its row.
enum { PLACED_CROP = 0, PLACED_SCALE = 4, PLACED_OFFSET = 6, PLACED_PADDING = 8, PLACED_FLIP = 12 };
enum { PLACED_COLUMNS = PLACED_FLIP + 1 };

// Both take the images and, if they draw samples, the optionals seed, epoch and indices.
// -> int64 [2]: the height and width, for options that leave them to the images
extern const struct builtin_kernel measure_images_kernel;
// -> pixels, float64 [n, PLACED_COLUMNS], string [n]
enum { PIXELS, PLACEMENTS, ERRORS };
extern const struct builtin_kernel prepare_images_kernel;

#endif
