// The image operator in front of a model, through `ingot_options.preprocess`.
//
// The model's image input keeps its name, and becomes a sequence of uint8 tensors, one for each image:
//   [bytes]                  the contents of an image file
//   [height, width, 3]       a frame of RGB or BGR
//   [height * 3 / 2, width]  a frame of NV12
//
// These tensors join the graph, each named after that input, so `ingot_options.outputs` can ask for them:
//   NAME.pixels   what the model receives
//   NAME.errors   string [n]; why an image failed, or ""
//   NAME.crop     int64 [n, 4]; left, top, width and height
//   NAME.scale    float64 [n, 2]; x and y, as in ingot_placement
//   NAME.offset   float64 [n, 2]; likewise
//   NAME.padding  int64 [n, 4]; left, top, right and bottom
//   NAME.flipped  bool [n]
//
// A random crop or flip adds three optional int64 inputs: the scalars NAME.seed and NAME.epoch, and
// NAME.indices, with a number for each image. They default to `seed`, 0, and 0, 1, 2, ...
#ifndef INGOT_PREPROCESS_H
#define INGOT_PREPROCESS_H

#include <ingot/image.h>

#ifdef __cplusplus
extern "C" {
#endif

// Start from INGOT_PREPROCESS_INIT. Zero is every field's default, and fields are only added at the end.
typedef struct ingot_preprocess {
    size_t struct_size;
    // May be NULL. Size, layout, type and the number of channels come from the model's input where it fixes
    // them, and must not contradict it. If neither gives a size, the images of a run must come out alike.
    const ingot_image_options *image;
    const char *input; // NULL for the only input that can be an image
    int usual_resize;  // for a centre crop with no `resize` of its own, unless the result is larger than this
    // In place of a size: scale the short side to `short_side`, or less if the other would exceed
    // `long_side`.
    int short_side, long_side;
    int bgr_frames;  // frames of three channels are BGR
    int skip_errors; // a bad image gives zeros in place of failing the run; adds the output NAME.errors
    int placements;  // adds the outputs NAME.crop, NAME.scale, NAME.offset, NAME.padding and NAME.flipped
    uint64_t seed;
} ingot_preprocess;

#define INGOT_PREPROCESS_INIT INGOT_SIZED_INIT(ingot_preprocess)

// Describes the input that `options->preprocess`, which may be NULL, would feed, without compiling the model.
// Gives a JSON object, for ingot_free: name, type, layout, has_batch_axis, and batch, channels, height and
// width, each 0 if the model leaves it open.
INGOT_API ingot_status ingot_image_input(const char *path, const ingot_options *options, char **json);

#ifdef __cplusplus
}
#endif

#endif
