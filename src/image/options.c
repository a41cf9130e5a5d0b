// Checks image options and fills in their defaults.
#include <inttypes.h>
#include <math.h>

#include "base/types.h"
#include "image/image.h"

enum { MOST_ATTEMPTS = 10000, USUAL_MAX_PIXELS = 178956970 }; // the second is Pillow's

static bool check_range(const char *name, int value, int most, struct error *error)
{
    return (value >= 0 && value <= most) ||
           fail(error, INGOT_BAD_ARGUMENT, "image option '%s': expected from 0 to %d, got %d", name, most,
                value);
}

static bool check_size(const char *name, int height, int width, struct error *error)
{
    bool valid = height > 0 && width > 0 && height <= LONGEST_SIDE && width <= LONGEST_SIDE;
    return valid || (!height && !width) ||
           fail(error, INGOT_BAD_ARGUMENT, "image option '%s': expected sides from 1 to %d, got (%d, %d)",
                name, LONGEST_SIDE, height, width);
}

static bool check_crop(const ingot_image_options *options, struct error *error)
{
    ingot_box box = options->box;
    if (options->crop == INGOT_CROP_GIVEN && (box.left < 0 || box.top < 0 || box.width < 1 || box.height < 1))
        return fail(error, INGOT_BAD_ARGUMENT,
                    "the crop (left %d, top %d, width %d, height %d) is empty or starts outside the image",
                    box.left, box.top, box.width, box.height);
    if (!options->height && (options->crop == INGOT_CROP_CENTER || options->crop == INGOT_CROP_LETTERBOX))
        return fail(error, INGOT_BAD_ARGUMENT, "a centre crop or a letterbox needs the result's size");
    if (options->resize && options->resize_height)
        return fail(error, INGOT_BAD_ARGUMENT, "expected a resize of the short side or of both, not the two");
    return check_range("resize", options->resize, LONGEST_SIDE, error) &&
           check_size("resize", options->resize_height, options->resize_width, error);
}

static bool settle_interval(const char *name, double *low, double *high, double usual_low, double usual_high,
                            double most, struct error *error)
{
    *low = *low == 0 ? usual_low : *low;
    *high = *high == 0 ? usual_high : *high;
    return (*low > 0 && *low <= *high && *high <= most) ||
           fail(error, INGOT_BAD_ARGUMENT, "image option '%s': expected 0 < low <= high <= %g, got (%g, %g)",
                name, most, *low, *high);
}

// Means and deviations are published for levels from 0 to 1, or from 0 to 255. With the other convention's
// rescale, every pixel would come out nearly the same, or in the hundreds.
static bool check_convention(double rescale, double mean, double std, struct error *error)
{
    enum { MOST_RANGES = 8 }; // even MNIST, which is mostly black, has a mean of 33
    double range = 255 * fabs(rescale);
    if (range < MOST_RANGES && fmax(mean, std) > MOST_RANGES * fmax(range, 1))
        return fail(error, INGOT_BAD_ARGUMENT,
                    "a mean of %g and a std of %g are for pixels from 0 to 255, but the rescale brings them "
                    "to 0 to %g "
                    "first; give a rescale of 1, or divide the mean and the std by 255",
                    mean, std, range);
    if (rescale == 1 && ((mean > 0 && mean < 1) || fabs(std) < 1))
        return fail(error, INGOT_BAD_ARGUMENT,
                    "a mean of %g and a std of %g: one is for pixels from 0 to 1, but a rescale of 1 leaves "
                    "them from 0 "
                    "to 255; leave out the rescale, or give both the mean and the std for 0 to 255",
                    mean, std);
    return true;
}

static bool settle_numbers(ingot_image_options *options, struct error *error)
{
    options->type = options->type ?: INGOT_FLOAT32;
    if (options->type != INGOT_FLOAT32 && options->type != INGOT_UINT8)
        return fail(error, INGOT_BAD_ARGUMENT, "expected images of float32 or uint8, got %s",
                    type_name(options->type));
    options->rescale = options->rescale == 0 ? 1.0 / 255 : options->rescale;
    if (!isfinite(options->rescale))
        return fail(error, INGOT_BAD_ARGUMENT, "image option 'rescale' is %g", options->rescale);
    double *std = options->std;
    if (std[0] == 0 && std[1] == 0 && std[2] == 0)
        std[0] = std[1] = std[2] = 1;
    for (int channel = 0; channel < image_channel_count(options); channel++) {
        double mean = options->mean[channel];
        if (!isfinite(mean) || !isfinite(std[channel]) || std[channel] == 0)
            return fail(error, INGOT_BAD_ARGUMENT, "cannot normalise by a mean of %g and a std of %g", mean,
                        std[channel]);
        if (options->type == INGOT_UINT8 && (mean != 0 || std[channel] != 1))
            return fail(error, INGOT_BAD_ARGUMENT, "uint8 images cannot be normalised by a mean and a std");
        if (!check_convention(options->rescale, mean, std[channel], error))
            return false;
    }
    return true;
}

static bool is_square_without_resize(const ingot_image_options *options)
{
    return options->crop == INGOT_CROP_CENTER && options->height == options->width && !options->resize &&
           !options->resize_height;
}

void take_largest_centre(ingot_image_options *options)
{
    if (is_square_without_resize(options))
        options->resize = options->height;
}

bool image_settle_options(ingot_image_options *options, struct error *error)
{
    options->attempts = options->attempts ?: 10;
    options->max_pixels = options->max_pixels ?: USUAL_MAX_PIXELS;
    if (is_square_without_resize(options)) // ImageNet's 224 of 256
        options->resize = (int)min_int((int64_t)options->height * 8 / 7, LONGEST_SIDE);
    if (options->max_pixels < 0)
        return fail(error, INGOT_BAD_ARGUMENT, "image option 'max_pixels' is %" PRId64, options->max_pixels);
    return check_range("interpolation", (int)options->interpolation, INGOT_LINEAR, error) &&
           check_range("crop", (int)options->crop, INGOT_CROP_RANDOM, error) &&
           check_range("layout", (int)options->layout, INGOT_NHWC, error) &&
           check_range("channels", (int)options->channels, INGOT_CHANNELS_GREY, error) &&
           check_range("attempts", options->attempts, MOST_ATTEMPTS, error) &&
           check_size("size", options->height, options->width, error) && check_crop(options, error) &&
           settle_interval("area", &options->min_area, &options->max_area, 0.08, 1, 1, error) &&
           settle_interval("aspect", &options->min_aspect, &options->max_aspect, 3.0 / 4, 4.0 / 3,
                           LONGEST_SIDE, error) &&
           settle_numbers(options, error);
}

int image_channel_count(const ingot_image_options *options)
{
    return options->channels == INGOT_CHANNELS_GREY ? 1 : 3;
}

size_t image_result_bytes(const ingot_image_options *options, int height, int width)
{
    return (size_t)height * (size_t)width * (size_t)image_channel_count(options) * type_size(options->type);
}
