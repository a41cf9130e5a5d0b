// Chooses the preparation of photos from its three sources, and fits it to the model's input.
#include "preparation/preparation.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arguments/arguments.h"
#include "session/library.h"

enum { IMAGENET_SIDE = 224, IMAGENET_RESIZE = 256 };

static bool takes_bytes(const struct preparation *preparation)
{
    return strcmp(text_at(preparation->input, "type"), "uint8") == 0;
}

static bool takes_grey(const struct preparation *preparation)
{
    return number_at(preparation->input, "channels") == 1;
}

// The centre takes the same share of the resized image as before.
static void change_size(ingot_image_options *image, int height, int width)
{
    if (image->height && image->width) {
        double down = (double)height / image->height, across = (double)width / image->width;
        image->resize = down == across ? (int)fmin(image->resize * down + 1e-6, INT_MAX) : 0;
        image->resize_height = (int)fmin(image->resize_height * down + 1e-6, INT_MAX);
        image->resize_width = (int)fmin(image->resize_width * across + 1e-6, INT_MAX);
    }
    image->height = height;
    image->width = width;
}

static void apply_imagenet(struct preparation *preparation)
{
    static const double mean[] = {0.485, 0.456, 0.406}, std[] = {0.229, 0.224, 0.225};
    static const double grey_mean = 0.449, grey_std = 0.226; // the means of those
    ingot_image_options *image = &preparation->image;
    image->crop = INGOT_CROP_CENTER;
    image->height = image->width = IMAGENET_SIDE;
    image->resize = IMAGENET_RESIZE;
    for (size_t i = 0; i < COUNT_OF(mean); i++) {
        image->mean[i] = takes_grey(preparation) ? grey_mean : mean[i];
        image->std[i] = takes_grey(preparation) ? grey_std : std[i];
    }
}

// ---- Flags ----

static _Noreturn void refuse_flag(const char *flag, const char *expected, const char *text)
{
    stop(EXIT_BAD_USAGE, "%s expects %s, but got '%s'", flag, expected, text);
}

// Up to `most` of them, each perhaps a fraction such as 1/255. Returns their count, or 0 for any other text.
static int parse_numbers(const char *text, double *numbers, int most)
{
    for (int count = 0; count < most;) {
        char *end = NULL;
        double number = strtod(text, &end);
        if (end != text && *end == '/')
            number /= strtod(text = end + 1, &end);
        if (end == text || !isfinite(number) || (*end && *end != ','))
            return 0;
        numbers[count++] = number;
        if (!*end)
            return count;
        text = end + 1;
    }
    return 0;
}

// Likewise, for whole numbers from `least` on, which an 'x' may also separate.
static int parse_sizes(const char *text, int *sizes, int most, int least)
{
    for (int count = 0; count < most;) {
        char *end = NULL;
        long size = strtol(text, &end, 10);
        if (end == text || size < least || size > INT_MAX || (*end && !strchr(",x", *end)))
            return 0;
        sizes[count++] = (int)size;
        if (!*end)
            return count;
        text = end + 1;
    }
    return 0;
}

static void parse_channels(const char *flag, const char *text, double numbers[3])
{
    int count = parse_numbers(text, numbers, 3);
    if (count != 1 && count != 3)
        refuse_flag(flag, "one number, or three with commas between", text);
    if (count == 1)
        numbers[1] = numbers[2] = numbers[0];
}

static void apply_crop(ingot_image_options *image, const char *text)
{
    int box[4];
    if (strcmp(text, "center") == 0 || strcmp(text, "centre") == 0) {
        image->crop = INGOT_CROP_CENTER;
        return;
    }
    image->resize = image->resize_height = image->resize_width = image->center_rounds_down = 0;
    if (strcmp(text, "letterbox") == 0) {
        image->crop = INGOT_CROP_LETTERBOX;
    } else if (strcmp(text, "none") == 0) {
        image->crop = INGOT_CROP_NONE;
    } else if (parse_sizes(text, box, 4, 0) == 4) {
        image->crop = INGOT_CROP_GIVEN;
        image->box = (ingot_box){box[0], box[1], box[2], box[3]};
    } else {
        refuse_flag("--crop", "center, letterbox, none or LEFT,TOP,WIDTH,HEIGHT", text);
    }
}

static void apply_short_side(struct preparation *preparation, const char *const *flags)
{
    int sides[2] = {0};
    if (!parse_sizes(flags[FLAG_SHORT_SIDE], sides, 2, 1))
        refuse_flag("--short-side", "a length, and perhaps a limit for the other side",
                    flags[FLAG_SHORT_SIDE]);
    if (flags[FLAG_SIZE] || flags[FLAG_RESIZE])
        stop(EXIT_BAD_USAGE, "--short-side takes the place of --size and --resize, so give only one");
    preparation->preprocess.short_side = sides[0];
    preparation->preprocess.long_side = sides[1];
    preparation->image.height = preparation->image.width = 0;
    apply_crop(&preparation->image, flags[FLAG_CROP] ?: "none");
}

static void apply_geometry(struct preparation *preparation, const char *const *flags)
{
    ingot_image_options *image = &preparation->image;
    int sizes[2];
    if (flags[FLAG_SIZE] || flags[FLAG_CROP] || flags[FLAG_RESIZE])
        preparation->preprocess.short_side = preparation->preprocess.long_side = 0;
    if (flags[FLAG_SIZE]) {
        int count = parse_sizes(flags[FLAG_SIZE], sizes, 2, 1);
        if (!count)
            refuse_flag("--size", "a side or HEIGHTxWIDTH", flags[FLAG_SIZE]);
        change_size(image, sizes[0], sizes[count - 1]);
    }
    if (flags[FLAG_CROP] || flags[FLAG_RESIZE])
        apply_crop(image, flags[FLAG_CROP] ?: "center");
    if (flags[FLAG_RESIZE]) {
        if (image->crop != INGOT_CROP_CENTER)
            stop(EXIT_BAD_USAGE, "--resize is for a centre crop, but got --crop %s", flags[FLAG_CROP]);
        image->resize_height = image->resize_width = 0;
        image->resize = (int)parse_integer("--resize", flags[FLAG_RESIZE], 1, INT_MAX);
    }
    if (flags[FLAG_SHORT_SIDE])
        apply_short_side(preparation, flags);
}

static void swap_red_and_blue(double numbers[3])
{
    double red = numbers[0];
    numbers[0] = numbers[2];
    numbers[2] = red;
}

static void apply_colours(ingot_image_options *image, const char *const *flags)
{
    if (flags[FLAG_BGR])
        image->channels = INGOT_CHANNELS_BGR;
    if (image->channels == INGOT_CHANNELS_BGR) {
        swap_red_and_blue(image->mean);
        swap_red_and_blue(image->std);
    }
    if (flags[FLAG_MEAN])
        parse_channels("--mean", flags[FLAG_MEAN], image->mean);
    if (flags[FLAG_STD])
        parse_channels("--std", flags[FLAG_STD], image->std);
    if (flags[FLAG_STD] && image->std[0] * image->std[1] * image->std[2] == 0)
        refuse_flag("--std", "numbers other than 0", flags[FLAG_STD]);
    if (flags[FLAG_RESCALE] &&
        (!parse_numbers(flags[FLAG_RESCALE], &image->rescale, 1) || image->rescale <= 0))
        refuse_flag("--rescale", "a positive number, such as 1 or 1/255", flags[FLAG_RESCALE]);
    double fill[3] = {0};
    if (flags[FLAG_FILL])
        parse_channels("--fill", flags[FLAG_FILL], fill);
    for (size_t i = 0; i < COUNT_OF(fill); i++) {
        if (fill[i] < 0 || fill[i] > UINT8_MAX || fill[i] != floor(fill[i]))
            refuse_flag("--fill", "whole numbers from 0 to 255", flags[FLAG_FILL]);
        image->fill[i] = (uint8_t)fill[i];
    }
}

static void apply_decoding(ingot_image_options *image, const char *const *flags)
{
    image->fast = flags[FLAG_FAST] != NULL;
    image->ignore_exif = flags[FLAG_NO_EXIF] != NULL;
    if (flags[FLAG_MAX_PIXELS])
        image->max_pixels = parse_integer("--max-pixels", flags[FLAG_MAX_PIXELS], 1, INT64_MAX);
    if (!flags[FLAG_INTERPOLATION])
        return;
    for (image->interpolation = 0; image->interpolation < COUNT_OF(interpolation_names);
         image->interpolation++)
        if (strcmp(flags[FLAG_INTERPOLATION], interpolation_names[image->interpolation]) == 0)
            return;
    refuse_flag("--interpolation", "bilinear, bicubic, nearest or linear", flags[FLAG_INTERPOLATION]);
}

// ---- The model's input ----

static void fit_colours(struct preparation *preparation, const char *const *flags)
{
    ingot_image_options *image = &preparation->image;
    const char *name = text_at(preparation->input, "name");
    if (takes_bytes(preparation)) {
        if (flags[FLAG_MEAN] || flags[FLAG_STD] || flags[FLAG_RESCALE])
            stop(EXIT_BAD_USAGE, "input '%s' is uint8, so --mean, --std and --rescale cannot apply", name);
        memset(image->mean, 0, sizeof image->mean);
        memset(image->std, 0, sizeof image->std);
        image->rescale = 0;
    }
    for (int i = 1; i < 3 && takes_grey(preparation); i++)
        if (image->mean[i] != image->mean[0] || image->std[i] != image->std[0])
            stop(EXIT_BAD_USAGE, "input '%s' has one channel, so give one --mean and one --std", name);
}

// `config` is NULL for ImageNet's way, which suits any size.
static void fit_size(struct preparation *preparation, const char *const *flags, const char *config)
{
    ingot_image_options *image = &preparation->image;
    int height = (int)fmin(number_at(preparation->input, "height"), INT_MAX);
    int width = (int)fmin(number_at(preparation->input, "width"), INT_MAX);
    bool differs = (height && height != image->height) || (width && width != image->width);
    if (!differs || flags[FLAG_SIZE] || flags[FLAG_SHORT_SIDE])
        return;
    if (config && !flags[FLAG_CROP] && !flags[FLAG_RESIZE])
        stop(EXIT_BAD_DATA,
             "'%s' does not give photos the size of input '%s', which is %dx%d; say how to fit them with "
             "--crop center, letterbox or none",
             config, text_at(preparation->input, "name"), height, width);
    change_size(image, height ?: image->height, width ?: image->width);
}

// NULL if no photo names its input. `*found` tells whether there is any.
static const char *named_input(const struct arguments *arguments, bool *found)
{
    const char *name = NULL;
    for (size_t i = 0; i < arguments->input_count; i++) {
        const struct operand *operand = &arguments->inputs[i];
        if (operand->kind == OPERAND_TENSOR)
            continue;
        *found = true;
        if (name && operand->name && strcmp(name, operand->name) != 0)
            stop(EXIT_BAD_USAGE, "only one input can take images, but got '%s' and '%s'", name,
                 operand->name);
        name = name ?: operand->name;
    }
    return name;
}

// For free(); NULL for ImageNet's way.
static char *choose_config(const char *source, const char *model)
{
    if (!source || strcmp(source, "auto") == 0)
        return preprocessor_config_beside(model);
    return strcmp(source, "imagenet") == 0 ? NULL : required(strdup(source));
}

void preparation_choose(struct arguments *arguments)
{
    const char *const *flags = arguments->preparation_flags.values;
    bool has_photos = false, has_flags = arguments->given_groups & IMAGE_OPTIONS;
    const char *input = named_input(arguments, &has_photos);
    if (!has_photos && !has_flags && !arguments->preparation_flags.source)
        return;
    struct preparation *preparation = arguments->preparation = allocate(1, sizeof *preparation);
    *preparation = (struct preparation){INGOT_PREPROCESS_INIT, INGOT_IMAGE_OPTIONS_INIT, NULL};
    if (names_a_library(arguments->model)) {
        preparation->input = library_image_input(arguments, input);
        return;
    }
    preparation->preprocess.image = &preparation->image;
    preparation->preprocess.input = input;
    arguments->load.preprocess = &preparation->preprocess;
    char *text = NULL;
    check(ingot_image_input(arguments->model, &arguments->load, &text));
    preparation->input = json_from_library(text);

    char *config = choose_config(arguments->preparation_flags.source, arguments->model);
    if (config)
        preprocessor_config_apply(config, flags, preparation);
    else
        apply_imagenet(preparation);
    fit_size(preparation, flags, config);
    apply_geometry(preparation, flags);
    apply_colours(&preparation->image, flags);
    apply_decoding(&preparation->image, flags);
    fit_colours(preparation, flags);
    note_preparation(preparation, config, has_flags);
    free(config);
}

void preparation_free(struct preparation *preparation)
{
    if (preparation)
        json_decref(preparation->input);
    free(preparation);
}
