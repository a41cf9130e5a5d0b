// Starts from a config's preparation, fits it to the model's input, and lays the caller's options over it.
#include <math.h>
#include <string.h>

#include "image/image.h"
#include "preprocess/config.h"

static void read_imagenet(const struct config *config, bool is_grey, ingot_image_options *image)
{
    enum { USUAL_SIDE = 224 };
    static const struct statistics grey = {{0.449, 0.449, 0.449},
                                           {0.226, 0.226, 0.226}}; // the colours' means
    const struct statistics *statistics = is_grey ? &grey : &imagenet_statistics;
    image->crop = INGOT_CROP_CENTER;
    image->height = config->height ?: USUAL_SIDE;
    image->width = config->width ?: USUAL_SIDE;
    memcpy(image->mean, statistics->mean, sizeof image->mean);
    memcpy(image->std, statistics->std, sizeof image->std);
}

// ---- Geometry ----

static int scaled(int length, double factor)
{
    return (int)fmin(length * factor + 1e-6, LONGEST_SIDE);
}

// The centre takes the same share of the resized image as before.
static void change_size(ingot_image_options *image, int height, int width)
{
    if (image->height && image->width) {
        double down = (double)height / image->height, across = (double)width / image->width;
        image->resize = down == across ? scaled(image->resize, down) : 0;
        image->resize_height = scaled(image->resize_height, down);
        image->resize_width = scaled(image->resize_width, across);
    }
    image->height = height;
    image->width = width;
}

// `image` holds the config's, and gets the result.
static void override_geometry(const struct config *config, const ingot_preprocess *given,
                              const char *input_name, struct preparation *preparation)
{
    const ingot_image_options *asked = given->image;
    ingot_image_options *image = &preparation->image;
    bool has_resize = asked->resize || asked->resize_height;
    bool has_crop = asked->crop || given->overrides & INGOT_OVERRIDE_CROP;
    bool has_any = has_resize || has_crop || asked->height || given->short_side || given->long_side;
    int height = config->height ?: image->height, width = config->width ?: image->width;
    if (!has_any && (height != image->height || width != image->width))
        throw_error(INGOT_BAD_INPUT,
                    "'%s' does not give photos the size of input '%s', which is %dx%d; say how to fit them, "
                    "with a crop of center, letterbox or none",
                    config->path, input_name, config->height, config->width);
    if (has_any) {
        preparation->preprocess.short_side = given->short_side;
        preparation->preprocess.long_side = given->long_side;
        change_size(image, given->short_side ? asked->height : height,
                    given->short_side ? asked->width : width);
    }
    if (has_crop || has_resize || given->short_side)
        image->crop = has_crop || !has_resize ? asked->crop : INGOT_CROP_CENTER;
    if (has_resize || image->crop != INGOT_CROP_CENTER) {
        image->resize = asked->resize;
        image->resize_height = asked->resize_height;
        image->resize_width = asked->resize_width;
    }
    // A model whose config cuts nothing off gets the largest centre.
    if (config->path)
        take_largest_centre(image);
    if (asked->center_rounds_down || given->overrides & INGOT_OVERRIDE_ROUNDING ||
        image->crop != INGOT_CROP_CENTER)
        image->center_rounds_down = asked->center_rounds_down;
}

// ---- Colours ----

static bool has_numbers(const double *numbers)
{
    return numbers[0] != 0 || numbers[1] != 0 || numbers[2] != 0;
}

static void override_channels(double *numbers, bool is_bgr, bool is_given, const double *given)
{
    double in_order[] = {numbers[is_bgr ? 2 : 0], numbers[1], numbers[is_bgr ? 0 : 2]};
    memcpy(numbers, is_given ? given : in_order, sizeof in_order);
}

static void override_colours(const ingot_preprocess *given, const struct image_input *input, bool is_grey,
                             ingot_image_options *image)
{
    const ingot_image_options *asked = given->image;
    bool has_mean = has_numbers(asked->mean) || given->overrides & INGOT_OVERRIDE_MEAN;
    bool has_std = has_numbers(asked->std), takes_bytes = input->port->type.element == INGOT_UINT8;
    if (takes_bytes && (has_mean || has_std || asked->rescale))
        throw_error(INGOT_BAD_ARGUMENT, "input '%s' is uint8, so it cannot be normalised or rescaled",
                    input->port->name);
    if (asked->channels || given->overrides & INGOT_OVERRIDE_CHANNELS)
        image->channels = asked->channels;
    bool is_bgr = image->channels == INGOT_CHANNELS_BGR;
    override_channels(image->mean, is_bgr, has_mean || takes_bytes, asked->mean);
    override_channels(image->std, is_bgr, has_std || takes_bytes, asked->std);
    if (asked->rescale || takes_bytes)
        image->rescale = asked->rescale;
    // In C, a grey image's numbers may be given in the first place alone.
    for (int i = 1; i < 3 && is_grey; i++)
        if ((image->mean[i] && image->mean[i] != image->mean[0]) ||
            (image->std[i] && image->std[i] != image->std[0]))
            throw_error(INGOT_BAD_ARGUMENT, "input '%s' has one channel, so give one mean and one std",
                        input->port->name);
}

// ---- The choice ----

static struct config find_config(struct arena *arena, const char *name, const char *model_path)
{
    if (strcmp(name, "auto") == 0)
        return model_path ? config_beside(arena, model_path) : (struct config){0};
    return strcmp(name, "imagenet") == 0 ? (struct config){0} : config_open(arena, name);
}

// What no config speaks of is the caller's.
static ingot_image_options without_steps(const ingot_image_options *asked)
{
    ingot_image_options image = *asked;
    image.height = image.width = image.resize = image.resize_height = image.resize_width = 0;
    image.center_rounds_down = image.horizontal_first = false;
    image.crop = INGOT_CROP_NONE;
    image.interpolation = INGOT_BILINEAR;
    image.channels = INGOT_CHANNELS_RGB;
    image.rescale = 0;
    return image;
}

static void follow_config(struct arena *arena, const char *model_path, const ingot_preprocess *given,
                          const struct image_input *input, struct preparation *preparation)
{
    const ingot_image_options *asked = given->image;
    ingot_image_options *image = &preparation->image;
    struct config config = find_config(arena, given->config, model_path);
    config.height = asked->height ?: (int)min_int(input->height, LONGEST_SIDE);
    config.width = asked->width ?: (int)min_int(input->width, LONGEST_SIDE);
    config.has_interpolation = asked->interpolation || given->overrides & INGOT_OVERRIDE_INTERPOLATION;
    bool is_grey = input->channels == 1 || asked->channels == INGOT_CHANNELS_GREY;

    *image = without_steps(asked);
    preparation->config = config.path;
    if (config.path)
        config.read(&config, preparation);
    else
        read_imagenet(&config, is_grey, image);
    override_geometry(&config, given, input->port->name, preparation);
    override_colours(given, input, is_grey, image);
    if (config.has_interpolation)
        image->interpolation = asked->interpolation;
    if (asked->horizontal_first || given->overrides & INGOT_OVERRIDE_PASS_ORDER)
        image->horizontal_first = asked->horizontal_first;
}

const struct preparation *choose_preparation(struct arena *arena, const struct onnx_model *model,
                                             const char *path, ingot_options *options)
{
    if (!options->preprocess)
        return NULL;
    ingot_preprocess given = *options->preprocess;
    struct image_input input = find_image_input(arena, model, options);
    ingot_image_options defaults = INGOT_IMAGE_OPTIONS_INIT;
    if (!given.config && input.height && input.width && !given.short_side)
        defaults.crop = INGOT_CROP_CENTER;
    given.image = given.image ?: &defaults;

    struct preparation *preparation = NEW(arena, struct preparation);
    *preparation = (struct preparation){.preprocess = given, .image = *given.image};
    preparation->preprocess.image = &preparation->image;
    preparation->preprocess.config = NULL;
    if (given.config)
        follow_config(arena, path, &given, &input, preparation);
    options->preprocess = &preparation->preprocess;
    return preparation;
}
