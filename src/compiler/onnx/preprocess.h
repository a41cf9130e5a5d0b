// The image operator in front of a model: one more node, which everything after the reader sees as any other.
#ifndef INGOT_COMPILER_ONNX_PREPROCESS_H
#define INGOT_COMPILER_ONNX_PREPROCESS_H

#include <ingot/preprocess.h>

#include "compiler/onnx/model.h"
#include "image/graph_kernels.h"

#define OWN_DOMAIN "ingot"

// An input that can be an image. A size of 0 is one that the model leaves open.
struct image_input {
    const struct onnx_port *port;
    ingot_layout layout;
    bool has_batch_axis;
    int64_t batch, channels, height, width;
};

// What the node PrepareImages carries in place of attributes.
struct image_preparation {
    struct image_parameters parameters;
    struct image_input input;
};

// The node's outputs.
enum { IMAGE_PIXELS, IMAGE_ERRORS, IMAGE_CROP, IMAGE_SCALE, IMAGE_OFFSET, IMAGE_PADDING, IMAGE_FLIPPED };

// The options have been copied by the API. Throws unless there is just one such input.
struct image_input find_image_input(struct arena *arena, const struct onnx_model *model,
                                    const ingot_options *options);

// For these, options->preprocess has been through choose_preparation(). They throw if it does not fit.
const struct image_preparation *fit_preparation(struct arena *arena, const struct onnx_model *model,
                                                const ingot_options *options);
// The model itself if the options have no `preprocess`, and otherwise a copy that shares its weights.
const struct onnx_model *add_preprocess(struct arena *arena, const struct onnx_model *model,
                                        const ingot_options *options);

// Of a model that add_preprocess() gave, or NULL if it takes no images.
const struct image_preparation *preparation_of(const struct onnx_model *model);

#endif
