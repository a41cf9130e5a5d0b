// How photos become the model's input: ImageNet's way, or a Hugging Face config's, and then the flags.
#ifndef INGOT_CLI_PREPARATION_PREPARATION_H
#define INGOT_CLI_PREPARATION_PREPARATION_H

#include <ingot/preprocess.h>

#include "support/json.h"

enum image_flag {
    FLAG_SIZE,
    FLAG_CROP,
    FLAG_RESIZE,
    FLAG_SHORT_SIDE,
    FLAG_INTERPOLATION,
    FLAG_RESCALE,
    FLAG_MEAN,
    FLAG_STD,
    FLAG_FILL,
    FLAG_BGR,
    FLAG_FAST,
    FLAG_NO_EXIF,
    FLAG_MAX_PIXELS,
    IMAGE_FLAG_COUNT
};

// As they were typed, since what they mean depends on the model. NULL for one that is not given.
struct preparation_flags {
    const char *source; // of --preprocess
    const char *values[IMAGE_FLAG_COUNT];
};

struct preparation {
    ingot_preprocess preprocess; // points to `image`
    ingot_image_options image;
    json_t *input; // as ingot_image_input() describes it
};

struct arguments;

// If there are photos or flags for them: makes arguments->preparation, gives it to arguments->load, and says
// on standard error what it does.
void preparation_choose(struct arguments *arguments);
void preparation_free(struct preparation *preparation); // accepts NULL

// ---- preprocessor_config.c ----

// The preprocessor_config.json that belongs to a model, for free(), or NULL.
char *preprocessor_config_beside(const char *model);

// Stops at what cannot be honoured, unless a flag replaces it, and notes what it does not know.
void preprocessor_config_apply(const char *path, const char *const *flags, struct preparation *preparation);

// ---- preparation_text.c ----

extern const char *const interpolation_names[INGOT_LINEAR + 1];

// In words, for free(): the geometry, and then the colours.
char *preparation_steps(const struct preparation *preparation);

// `config` is NULL for ImageNet's way.
void note_preparation(const struct preparation *preparation, const char *config, bool has_flags);

#endif
