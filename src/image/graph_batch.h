// What the image operator's built-in kernels share: their list of images, and their way with failures.
#ifndef INGOT_IMAGE_GRAPH_BATCH_H
#define INGOT_IMAGE_GRAPH_BATCH_H

#include "image/graph_kernels.h"
#include "image/image.h"

struct image_batch;
typedef bool image_work(const struct image_batch *batch, int64_t index, ingot_placement *placed,
                        struct error *error);

struct image_batch {
    const struct builtin_call *call;
    ingot_image_options options; // with the result's size
    image_work *work;
    struct error *errors;
};

static inline int64_t image_count(const struct builtin_call *call)
{
    return call->inputs[0].shape[0];
}

bool image_batch_start(struct image_batch *batch, const struct builtin_call *call, int64_t height,
                       int64_t width, struct error *error);
bool image_batch_item(const struct image_batch *batch, int64_t index, ingot_image *image,
                      ingot_sample *sample, struct error *error);

// Does the work for each image on the call's pool, and writes the outputs PLACEMENTS and ERRORS.
bool image_batch_run(struct image_batch *batch, image_work *work, struct error *error);

#endif
