// A file that says how a model's images are prepared, and the readers of its formats. Every call throws on
// what it cannot follow.
#ifndef INGOT_PREPROCESS_CONFIG_H
#define INGOT_PREPROCESS_CONFIG_H

#include "preprocess/model_folder.h"
#include "preprocess/preprocess.h"

struct config {
    struct arena *arena;
    const char *path;
    json_t *file;
    json_t *settings; // the part of the file that is about images
    json_t *unread;   // those of its members that have not been taken
    // Fills in the size, the crop, the interpolation and the colours. The mean and the std are in RGB order.
    void (*read)(const struct config *config, struct preparation *preparation);

    // What the caller or the model has decided. A side is 0 if neither has.
    int height, width;
    bool has_interpolation;
};

// `path` names a file, or a folder that holds one.
struct config config_open(struct arena *arena, const char *path);
// Its path is NULL if there is none.
struct config config_beside(struct arena *arena, const char *model_path);

// ---- For the readers ----

void read_transformers(const struct config *config, struct preparation *preparation);
void read_timm(const struct config *config, struct preparation *preparation);
void read_open_clip(const struct config *config, struct preparation *preparation);

struct statistics {
    double mean[3], std[3];
};

extern const struct statistics imagenet_statistics, clip_statistics;

// With the setting's name and value, and how to do without the file.
_Noreturn void refuse_setting(const struct config *config, const char *key, const char *why);

// Each gives `otherwise`, or NULL, for a setting that is absent or null.
const json_t *take_value(const struct config *config, const char *key);
bool take_switch(const struct config *config, const char *key, bool otherwise);
double take_positive(const struct config *config, const char *key, double otherwise);
const char *take_text(const struct config *config, const char *key, const char *otherwise);
// Both are needed if `otherwise` is NULL.
void take_statistics(const struct config *config, const char *mean_key, const char *std_key,
                     const struct statistics *otherwise, ingot_image_options *image);

// `value` is that of `key` or a part of it. 0 for none.
int checked_length(const struct config *config, const char *key, const json_t *value);

// The side of the resized image, of which a centre of `side` is the share that `key` gives.
int side_before_crop(const struct config *config, const char *key, int side, double usual_share);

#endif
