// Follows the transforms with which timm and OpenCLIP evaluate a model. Both suit any size.
#include <string.h>

#include "preprocess/config.h"

static ingot_interpolation take_interpolation(const struct config *config)
{
    const char *name = take_text(config, "interpolation", "bicubic");
    for (ingot_interpolation known = INGOT_BILINEAR; known <= INGOT_NEAREST; known++)
        if (strcmp(name, interpolation_names[known]) == 0)
            return known;
    if (!config->has_interpolation)
        refuse_setting(config, "interpolation", "a filter that Ingot lacks, so choose an interpolation");
    return INGOT_BILINEAR;
}

// `size` is a number, or a list that ends in the height and the width. `axis` counts back from its end.
static int side_of(const struct config *config, const char *key, const json_t *size, size_t axis)
{
    if (json_is_array(size) && json_array_size(size) < 2)
        refuse_setting(config, key, "not a size");
    return checked_length(config, key,
                          json_is_array(size) ? json_array_get(size, json_array_size(size) - axis) : size);
}

static void set_size(const struct config *config, const char *key, const json_t *size,
                     ingot_image_options *image)
{
    enum { USUAL_SIDE = 224 };
    image->height = config->height ?: side_of(config, key, size, 2) ?: USUAL_SIDE;
    image->width = config->width ?: side_of(config, key, size, 1) ?: USUAL_SIDE;
}

// Whether the mode is "squash". The other one that Ingot has keeps the proportions, and fills the result.
static bool take_squash(const struct config *config, const char *key, const char *usual_mode)
{
    const char *mode = take_text(config, key, usual_mode);
    if (strcmp(mode, "squash") != 0 && strcmp(mode, usual_mode) != 0)
        refuse_setting(config, key, "a way of resizing that Ingot lacks");
    return strcmp(mode, "squash") == 0;
}

// Many models have a second, larger size for testing, with a share of its own.
static bool is_test_size(const struct config *config, const ingot_image_options *image)
{
    const json_t *size = take_value(config, "test_input_size");
    return size && take_value(config, "test_crop_pct") &&
           !json_equal(size, take_value(config, "input_size")) &&
           side_of(config, "test_input_size", size, 2) == image->height &&
           side_of(config, "test_input_size", size, 1) == image->width;
}

void read_timm(const struct config *config, struct preparation *preparation)
{
    ingot_image_options *image = &preparation->image;
    set_size(config, "input_size", take_value(config, "input_size"), image);
    const char *share = is_test_size(config, image) ? "test_crop_pct" : "crop_pct";
    int height = side_before_crop(config, share, image->height, 0.875);
    int width = side_before_crop(config, share, image->width, 0.875);
    image->crop = INGOT_CROP_CENTER;
    if (take_squash(config, "crop_mode", "center")) {
        image->resize_height = height;
        image->resize_width = width;
    } else if (height == width) {
        image->resize = height;
    } else {
        refuse_setting(config, "input_size", "but Ingot follows timm's centre crop only for a square");
    }
    image->interpolation = take_interpolation(config);
    take_statistics(config, "mean", "std", &imagenet_statistics, image);
}

void read_open_clip(const struct config *config, struct preparation *preparation)
{
    ingot_image_options *image = &preparation->image;
    const json_t *vision = json_object_get(json_object_get(config->file, "model_cfg"), "vision_cfg");
    set_size(config, "size", take_value(config, "size") ?: json_object_get(vision, "image_size"), image);
    if (!take_squash(config, "resize_mode", "shortest")) {
        if (image->height != image->width)
            refuse_setting(config, "resize_mode", "but Ingot follows that only for a square");
        image->crop = INGOT_CROP_CENTER;
        image->resize = image->height;
    }
    image->interpolation = take_interpolation(config);
    take_statistics(config, "mean", "std", &clip_statistics, image);
}
