// How a model's images are prepared: as its config or ImageNet has it, and then as the caller says.
#ifndef INGOT_PREPROCESS_PREPROCESS_H
#define INGOT_PREPROCESS_PREPROCESS_H

#include "compiler/onnx/preprocess.h"
#include "io/json.h"

struct preparation {
    ingot_preprocess preprocess; // points to `image`
    ingot_image_options image;
    const char *config;             // the path of the file that was followed, or NULL
    LIST(const char *) unused_keys; // of that file
};

// Replaces options->preprocess, unless that is NULL, by one that no longer depends on any file, and is ready
// for add_preprocess(). `path` is the model's, or NULL if it has none. The result lies in the arena.
const struct preparation *choose_preparation(struct arena *arena, const struct onnx_model *model,
                                             const char *path, ingot_options *options);

// ---- describe.c ----

extern const char *const interpolation_names[INGOT_LINEAR + 1];

// These add members to `object`, as <ingot/preprocess.h> lists them.
void describe_image_input(json_t *object, const struct image_input *input);
void describe_preparation(struct arena *arena, json_t *object, const struct image_preparation *preparation);

// In words, which hold no text from a file.
const char *geometry_in_words(struct arena *arena, const struct image_preparation *preparation);
const char *colours_in_words(struct arena *arena, const struct image_preparation *preparation);

#endif
