// Reads a Hugging Face preprocessor_config.json, with the defaults that transformers gives each processor.
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files/whole_file.h"
#include "preparation/preparation.h"

enum { LARGEST_CONFIG = 1 << 20, CONVNEXT_STRETCHES_FROM = 384 };
enum { PILLOW_NEAREST = 0, PILLOW_BILINEAR = 2, PILLOW_BICUBIC = 3 };

static const double halves[2][3] = {{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
static const double imagenet[2][3] = {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
static const double clip[2][3] = {{0.48145466, 0.4578275, 0.40821073}, {0.26862954, 0.26130258, 0.27577711}};

// What a bare number for `size` means.
enum sizing { SQUARE, SHORT_SIDE, CROP_SHARE, DETECTION };

static const struct processor {
    const char *name;
    enum sizing sizing;
    int size, crop_size; // with no crop unless the file asks for one, `crop_size` is 0
    int resample;
    const double (*statistics)[3]; // the mean, then the deviation
} processors[] = {
    {"ViT", SQUARE, 224, 0, PILLOW_BILINEAR, halves},
    {"Beit", SQUARE, 224, 0, PILLOW_BICUBIC, halves},
    {"Bit", SHORT_SIDE, 224, 224, PILLOW_BICUBIC, clip},
    {"Blip", SQUARE, 384, 0, PILLOW_BICUBIC, clip},
    {"CLIP", SHORT_SIDE, 224, 224, PILLOW_BICUBIC, clip},
    {"ConvNext", CROP_SHARE, 384, 0, PILLOW_BICUBIC, halves},
    {"DeiT", SQUARE, 256, 224, PILLOW_BICUBIC, halves},
    {"Detr", DETECTION, 800, 0, PILLOW_BILINEAR, imagenet},
    {"MobileNetV1", SHORT_SIDE, 256, 224, PILLOW_BILINEAR, halves},
    {"MobileNetV2", SHORT_SIDE, 256, 224, PILLOW_BILINEAR, halves},
    {"Segformer", SQUARE, 512, 0, PILLOW_BILINEAR, imagenet},
    {"Siglip", SQUARE, 224, 0, PILLOW_BICUBIC, halves},
};

// They concern labels, or how Python hands the result over.
static const char *const irrelevant_keys[] = {
    "_processor_class", "_valid_processor_keys",  "data_format",   "device",           "disable_grouping",
    "do_convert_rgb",   "do_convert_annotations", "format",        "do_reduce_labels", "input_data_format",
    "processor_class",  "reduce_labels",          "return_tensors"};

struct config {
    const char *path;
    json_t *all, *unread;
    const struct processor *processor;
};

// ---- Values ----

// NULL if it is absent or null.
static const json_t *take(const struct config *config, const char *key)
{
    const json_t *value = json_object_get(config->all, key);
    json_object_del(config->unread, key);
    return json_is_null(value) ? NULL : value;
}

static _Noreturn void refuse(const struct config *config, const char *key, const char *why)
{
    const char *value =
        json_dumps(json_object_get(config->all, key), JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    stop(EXIT_BAD_DATA, "'%s': \"%s\" is %s, %s; with --preprocess imagenet and flags the file is not read",
         config->path, key, value ?: "absent", why);
}

static bool take_switch(const struct config *config, const char *key, bool otherwise)
{
    const json_t *value = take(config, key);
    if (value && !json_is_boolean(value))
        refuse(config, key, "not true or false");
    return value ? json_is_true(value) : otherwise;
}

static double take_positive(const struct config *config, const char *key, double otherwise)
{
    const json_t *value = take(config, key);
    if (value && json_number_value(value) <= 0)
        refuse(config, key, "not a positive number");
    return value ? json_number_value(value) : otherwise;
}

static void take_channels(const struct config *config, const char *key, const double *otherwise,
                          double *numbers)
{
    const json_t *value = take(config, key);
    size_t count = json_array_size(value);
    for (size_t i = 0; i < 3; i++) {
        const json_t *number = count ? json_array_get(value, i % count) : value;
        if (value && (!json_is_number(number) || count == 2 || count > 3))
            refuse(config, key, "not one number or three");
        numbers[i] = value ? json_number_value(number) : otherwise[i];
    }
}

// Each is 0 where it is not given.
struct size {
    int height, width, shortest, longest;
};

// Of `value`, which is the value of `key` or part of it. 0 for none.
static int length_of(const struct config *config, const char *key, const json_t *value)
{
    double length = json_number_value(value);
    if (value && !json_is_null(value) && (length < 1 || length > INT_MAX || length != floor(length)))
        refuse(config, key, "which holds something other than a length in pixels");
    return (int)length;
}

static struct size take_size(const struct config *config, const char *key, int otherwise, bool is_square)
{
    const json_t *value = take(config, key);
    if (json_array_size(value) == 2)
        return (struct size){.height = length_of(config, key, json_array_get(value, 0)),
                             .width = length_of(config, key, json_array_get(value, 1))};
    if (!json_is_object(value)) {
        int side = length_of(config, key, value) ?: otherwise;
        return is_square ? (struct size){.height = side, .width = side} : (struct size){.shortest = side};
    }
    struct size size = {length_of(config, key, json_object_get(value, "height")),
                        length_of(config, key, json_object_get(value, "width")),
                        length_of(config, key, json_object_get(value, "shortest_edge")),
                        length_of(config, key, json_object_get(value, "longest_edge"))};
    if (size.shortest ? size.height || size.width : !size.height || !size.width || size.longest)
        refuse(config, key, "but Ingot needs a height and a width, or a shortest_edge");
    return size;
}

// ---- The steps ----

static const struct processor *find_processor(const struct config *config)
{
    const json_t *older = take(config, "feature_extractor_type");
    const char *type = json_string_value(take(config, "image_processor_type") ?: older);
    const char *suffix = type ? strstr(type, "ImageProcessor") ?: strstr(type, "FeatureExtractor") : NULL;
    for (size_t i = 0; suffix && i < COUNT_OF(processors); i++)
        if (strlen(processors[i].name) == (size_t)(suffix - type) && strstr(type, processors[i].name) == type)
            return &processors[i];
    if (type)
        note("'%s': Ingot does not know %s, so it follows the keys, with ViT's defaults; check the steps "
             "below",
             config->path, type);
    else
        note("'%s' names no processor, so what it leaves out has ViT's defaults", config->path);
    return &processors[0];
}

// ConvNeXt's `size` is the result's, of which `crop_pct` says how much of the image it shows.
static void apply_crop_share(const struct config *config, struct size size, ingot_image_options *image)
{
    double share = take_positive(config, "crop_pct", 0.875);
    if (!size.shortest || size.longest)
        refuse(config, "size", "but this processor needs a shortest_edge alone");
    if (share > 1 || size.shortest / share > INT_MAX)
        refuse(config, "crop_pct", "not a share of the image");
    image->height = image->width = size.shortest;
    if (size.shortest < CONVNEXT_STRETCHES_FROM) {
        image->crop = INGOT_CROP_CENTER;
        image->resize = (int)(size.shortest / share);
    }
}

static void apply_centre(const struct config *config, struct size size, struct size crop,
                         ingot_image_options *image)
{
    if (!crop.height)
        refuse(config, "crop_size", "but a centre crop needs a height and a width");
    if (size.longest)
        refuse(config, "size", "but Ingot cannot limit the long side before a centre crop");
    image->crop = INGOT_CROP_CENTER;
    image->height = crop.height;
    image->width = crop.width;
    image->resize = size.shortest;
    image->resize_height = size.height;
    image->resize_width = size.width;
}

static void apply_geometry(const struct config *config, struct preparation *preparation)
{
    enum { DETECTION_LONG_SIDE = 1333 };
    const struct processor *processor = config->processor;
    ingot_image_options *image = &preparation->image;
    bool is_square = take_switch(config, "default_to_square", processor->sizing == SQUARE);
    struct size size = take_size(config, "size", processor->size, is_square);
    struct size crop = take_size(config, "crop_size", processor->crop_size, true);
    bool crops = take_switch(config, "do_center_crop", processor->crop_size != 0);
    if (processor->sizing == DETECTION) {
        // It pads to the largest of a batch, and a batch here has one size.
        take(config, "do_pad");
        if (size.shortest && !json_is_object(take(config, "size")))
            size.longest = length_of(config, "max_size", take(config, "max_size")) ?: DETECTION_LONG_SIDE;
    }
    if (!take_switch(config, "do_resize", true)) {
        if (crops)
            refuse(config, "do_resize", "but Ingot cannot take a centre without resizing");
    } else if (crops) {
        apply_centre(config, size, crop, image);
    } else if (processor->sizing == CROP_SHARE) {
        apply_crop_share(config, size, image);
    } else {
        image->height = size.height;
        image->width = size.width;
        preparation->preprocess.short_side = size.shortest;
        preparation->preprocess.long_side = size.longest;
    }
    image->center_rounds_down = image->crop == INGOT_CROP_CENTER;
}

static ingot_interpolation take_resample(const struct config *config, bool is_replaced)
{
    const json_t *value = take(config, "resample");
    double resample = !value                  ? config->processor->resample
                      : json_is_number(value) ? json_number_value(value)
                                              : -1;
    if (resample != PILLOW_NEAREST && resample != PILLOW_BILINEAR && resample != PILLOW_BICUBIC &&
        !is_replaced)
        refuse(config, "resample",
               "but Ingot has only 0 (nearest), 2 (bilinear) and 3 (bicubic), so choose an --interpolation");
    return resample == PILLOW_NEAREST   ? INGOT_NEAREST
           : resample == PILLOW_BICUBIC ? INGOT_BICUBIC
                                        : INGOT_BILINEAR;
}

static void apply_colours(const struct config *config, ingot_image_options *image)
{
    image->rescale = take_positive(config, "rescale_factor", 0);
    if (!take_switch(config, "do_rescale", true))
        image->rescale = 1;
    take_channels(config, "image_mean", config->processor->statistics[0], image->mean);
    take_channels(config, "image_std", config->processor->statistics[1], image->std);
    if (!take_switch(config, "do_normalize", true))
        for (size_t i = 0; i < 3; i++) {
            image->mean[i] = 0;
            image->std[i] = 1;
        }
    if (image->std[0] * image->std[1] * image->std[2] == 0)
        refuse(config, "image_std", "which would divide by 0");
    if (take_switch(config, "do_flip_channel_order", false))
        image->channels = INGOT_CHANNELS_BGR;
}

// A step that is switched on is refused. Any other key may or may not matter, so it is named.
static void account_for_the_rest(const struct config *config)
{
    for (size_t i = 0; i < COUNT_OF(irrelevant_keys); i++)
        take(config, irrelevant_keys[i]);
    const char *key;
    json_t *value;
    json_object_foreach(config->unread, key, value)
    {
        if (json_is_true(value) || (!json_is_null(value) && strcmp(key, "pad_size") == 0))
            refuse(config, key, "a step that Ingot lacks");
        if (!json_is_null(value) && !json_is_false(value))
            note("'%s': \"%s\" is not applied", config->path, key);
    }
}

// ---- The file ----

static json_t *read_object(const char *path)
{
    struct whole_file file = whole_file_read(path, LARGEST_CONFIG);
    if (file.error)
        stop(EXIT_BAD_DATA, "'%s': %s", path, file.error);
    size_t skipped = byte_order_mark_length(file.data);
    json_error_t error;
    json_t *object = json_loadb(file.data + skipped, file.size - skipped, JSON_REJECT_DUPLICATES, &error);
    if (!object)
        stop(EXIT_BAD_DATA, "line %d of '%s' is not JSON in UTF-8: %s", error.line, path, error.text);
    if (!json_is_object(object))
        stop(EXIT_BAD_DATA, "'%s' holds a list, not a preprocessor's settings", path);
    free(file.data);
    return object;
}

void preprocessor_config_apply(const char *path, const char *const *flags, struct preparation *preparation)
{
    struct config config = {.path = path, .all = read_object(path)};
    config.unread = required(json_copy(config.all));
    config.processor = find_processor(&config);
    apply_geometry(&config, preparation);
    preparation->image.interpolation = take_resample(&config, flags[FLAG_INTERPOLATION]);
    apply_colours(&config, &preparation->image);
    if (json_object_size(config.unread) == json_object_size(config.all))
        stop(EXIT_BAD_DATA, "'%s' has none of the keys of an image processor", path);
    account_for_the_rest(&config);
    json_decref(config.unread);
    json_decref(config.all);
}

// A repository on the hub keeps its exports in a folder "onnx", below the config.
char *preprocessor_config_beside(const char *model)
{
    static const char exports[] = "onnx/";
    const char *slash = strrchr(model, '/');
    int length = slash ? (int)(slash + 1 - model) : 0;
    int outer = length - (int)strlen(exports);
    bool is_export = outer >= 0 && strncmp(model + outer, exports, strlen(exports)) == 0 &&
                     (outer == 0 || model[outer - 1] == '/');
    for (int step = 0; step <= is_export; step++) {
        char *path = format_text("%.*spreprocessor_config.json", step ? outer : length, model);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}
