// The image operator in front of a model, through `ingot_options.preprocess`, and the names of its classes.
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

// A field of ingot_image_options replaces a config's value unless it is zero. With its flag, a zero does too.
enum {
    INGOT_OVERRIDE_CROP = 1,
    INGOT_OVERRIDE_INTERPOLATION = 2,
    INGOT_OVERRIDE_MEAN = 4,
    INGOT_OVERRIDE_CHANNELS = 8,
    INGOT_OVERRIDE_ROUNDING = 16,  // center_rounds_down
    INGOT_OVERRIDE_PASS_ORDER = 32 // horizontal_first
};

// Start from INGOT_PREPROCESS_INIT. Zero is every field's default, and fields are only added at the end.
typedef struct ingot_preprocess {
    size_t struct_size;
    // Size, layout, type and the number of channels come from the model's input where it fixes them, and must
    // not contradict it. If neither gives a size, the images of a run must come out alike. With neither this
    // nor a `config`, an input of a fixed size gets a centre crop.
    const ingot_image_options *image;
    const char *input; // NULL for the only input that can be an image
    int usual_resize;  // for a centre crop with no `resize` of its own; a larger result is just covered
    // In place of a size: scale the short side to `short_side`, or less if the other would exceed
    // `long_side`.
    int short_side, long_side;
    int bgr_frames;  // frames of three channels are BGR
    int skip_errors; // a bad image gives zeros in place of failing the run; adds the output NAME.errors
    int placements;  // adds the outputs NAME.crop, NAME.scale, NAME.offset, NAME.padding and NAME.flipped
    uint64_t seed;
    // Where the preparation comes from, with `image` and the sides laid over it: the path of a config of
    // transformers, timm or OpenCLIP; "imagenet"; or "auto", which is the config beside the model's file if
    // there is one, and otherwise "imagenet". With NULL, images are normalised only as `image` says.
    const char *config;
    unsigned overrides; // INGOT_OVERRIDE_ flags
} ingot_preprocess;

#define INGOT_PREPROCESS_INIT INGOT_SIZED_INIT(ingot_preprocess)

// Describes the input that `options->preprocess`, which may be NULL, would feed, without compiling the model.
// Gives a JSON object, for ingot_free: name, type, layout, has_batch_axis, and batch, channels, height and
// width, each 0 if the model leaves it open. With a `config` it also has:
//   geometry, colours   the preparation in words
//   options             the same as Python's `preprocess` takes it
//   frames, on_error    "rgb" or "bgr", and "raise" or "skip"
//   config              the path of the file that is followed, or null
//   unused_keys         those of its keys that are not applied
// A model's description has all but the last two as "images".
INGOT_API ingot_status ingot_image_input(const char *path, const ingot_options *options, char **json);

// What a load made of `ingot_options.preprocess`. It has no `config`, so it gives the same preparation
// anywhere. It lasts as long as the model. NULL for a model without one, and for a compiled library.
INGOT_API const ingot_preprocess *ingot_model_preprocess(const ingot_model *model);

// Both give a JSON object, for ingot_free: file, and labels, a list of names by class. The first reads JSON
// or lines of text, from a file or a pipe. The second looks beside a model; if it finds nothing, file is
// null.
INGOT_API ingot_status ingot_labels_read(const char *path, char **json);
INGOT_API ingot_status ingot_labels_find(const char *model_path, char **json);

#ifdef __cplusplus
}
#endif

#endif
