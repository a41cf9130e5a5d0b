// Follows the image processors of Hugging Face's transformers. A processor is code that its settings only
// steer, so one that is not in the table is refused. tests/preprocess/sweep_processors.py compares them all.
#include <string.h>
#include <strings.h>

#include "preprocess/config.h"

enum { NEAREST = 0, BILINEAR = 2, BICUBIC = 3 }; // as Pillow numbers its filters

// Each is 0 where it is not given.
struct size {
    int height, width, shortest, longest;
};

// How a processor departs from resizing to `size`, cropping if told to, and normalising.
enum {
    SHORT_SIDE = 1 << 0,       // a bare number for `size` is the short side, and not a square
    CROPS = 1 << 1,            // unless told not to
    NEVER_CROPS = 1 << 2,      // whatever it is told
    UNNORMALISED = 1 << 3,     // unless told otherwise
    NEVER_NORMALISED = 1 << 4, // whatever it is told
    NO_ANTIALIASING = 1 << 5,
    BLUE_FIRST = 1 << 6,       // unless told otherwise
    PADS_TO_BATCH = 1 << 7,    // to its largest image, which does nothing here, where a batch has one size
    LIMITS_LONG_SIDE = 1 << 8, // of a bare `size`, to `max_size`
    WHOLE_PATCHES = 1 << 9,    // it rounds the size to `ensure_multiple_of`
    CONVNEXT = 1 << 10,        // `size` is that of the centre, whose share is `crop_pct`
    LEVIT = 1 << 11,           // the short side is resized to 8/7 of `size`
    POOLFORMER = 1 << 12,      // it is resized to `size` over `crop_pct`
    EFFICIENTNET = 1 << 13,    // `include_top` divides by the std again, and `rescale_offset` subtracts 1
    DETR = SHORT_SIDE | NEVER_CROPS | PADS_TO_BATCH | LIMITS_LONG_SIDE,
};

static const struct statistics halves = {{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
#define HALVES (&halves)
#define IMAGENET (&imagenet_statistics)
#define CLIP (&clip_statistics)

// What a config leaves out.
static const struct processor {
    const char *name;
    struct size size;
    int crop_size, resample;
    const struct statistics *statistics;
    unsigned traits;
} processors[] = {
    {"Beit", {224, 224, 0, 0}, 224, BICUBIC, HALVES, 0},
    {"Bit", {0, 0, 224, 0}, 224, BICUBIC, CLIP, SHORT_SIDE | CROPS},
    {"Blip", {384, 384, 0, 0}, 0, BICUBIC, CLIP, 0},
    {"ChineseCLIP", {0, 0, 224, 0}, 224, BICUBIC, CLIP, SHORT_SIDE | CROPS},
    {"CLIP", {0, 0, 224, 0}, 224, BICUBIC, CLIP, SHORT_SIDE | CROPS},
    {"ConditionalDetr", {0, 0, 800, 1333}, 0, BILINEAR, IMAGENET, DETR},
    {"ConvNext", {0, 0, 384, 0}, 0, BICUBIC, HALVES, SHORT_SIDE | CONVNEXT},
    {"DeformableDetr", {0, 0, 800, 1333}, 0, BILINEAR, IMAGENET, DETR},
    {"DeiT", {256, 256, 0, 0}, 224, BICUBIC, HALVES, CROPS},
    {"DepthPro", {1536, 1536, 0, 0}, 0, BILINEAR, HALVES, NEVER_CROPS | NO_ANTIALIASING},
    {"Detr", {0, 0, 800, 1333}, 0, BILINEAR, IMAGENET, DETR},
    {"DINOv3ViT", {224, 224, 0, 0}, 0, BILINEAR, IMAGENET, 0},
    {"DPT", {384, 384, 0, 0}, 0, BICUBIC, HALVES, WHOLE_PATCHES},
    {"EfficientNet", {346, 346, 0, 0}, 289, BICUBIC, HALVES, EFFICIENTNET},
    {"Eomt", {0, 0, 640, 640}, 0, BILINEAR, IMAGENET, SHORT_SIDE | NEVER_CROPS},
    {"Flava", {224, 224, 0, 0}, 224, BICUBIC, CLIP, CROPS},
    {"Gemma3", {224, 224, 0, 0}, 0, BILINEAR, HALVES, NEVER_CROPS},
    {"GotOcr2", {384, 384, 0, 0}, 0, BICUBIC, CLIP, NEVER_CROPS},
    {"GroundingDino", {0, 0, 800, 1333}, 0, BILINEAR, IMAGENET, DETR},
    {"LayoutLMv3", {224, 224, 0, 0}, 0, BILINEAR, HALVES, 0},
    {"Levit", {0, 0, 224, 0}, 224, BICUBIC, IMAGENET, SHORT_SIDE | CROPS | LEVIT},
    {"Llava", {0, 0, 224, 0}, 224, BICUBIC, CLIP, SHORT_SIDE | CROPS},
    {"MobileNetV1", {0, 0, 256, 0}, 224, BILINEAR, HALVES, SHORT_SIDE | CROPS},
    {"MobileNetV2", {0, 0, 256, 0}, 224, BILINEAR, HALVES, SHORT_SIDE | CROPS},
    {"MobileViT", {0, 0, 224, 0}, 256, BICUBIC, HALVES, SHORT_SIDE | CROPS | NEVER_NORMALISED | BLUE_FIRST},
    {"OneFormer", {0, 0, 800, 1333}, 0, BILINEAR, IMAGENET, SHORT_SIDE | NEVER_CROPS},
    {"Ovis2", {384, 384, 0, 0}, 0, BICUBIC, CLIP, 0},
    {"OwlViT", {768, 768, 0, 0}, 768, BICUBIC, CLIP, 0},
    {"PoolFormer", {0, 0, 224, 0}, 224, BICUBIC, IMAGENET, SHORT_SIDE | CROPS | POOLFORMER},
    {"PPChart2Table", {1024, 1024, 0, 0}, 0, BICUBIC, CLIP, 0},
    {"PromptDepthAnything", {384, 384, 0, 0}, 0, BICUBIC, HALVES, NEVER_CROPS | WHOLE_PATCHES},
    {"Pvt", {224, 224, 0, 0}, 0, BICUBIC, IMAGENET, 0},
    {"RfDetr", {0, 0, 800, 1333}, 0, BILINEAR, IMAGENET, DETR | NO_ANTIALIASING},
    {"RTDetr", {640, 640, 0, 0}, 0, BILINEAR, IMAGENET, DETR | UNNORMALISED},
    {"Sam2", {1024, 1024, 0, 0}, 0, BILINEAR, IMAGENET, 0},
    {"Sam3", {1008, 1008, 0, 0}, 0, BILINEAR, HALVES, 0},
    {"Sapiens2", {1024, 768, 0, 0}, 224, BILINEAR, IMAGENET, 0},
    {"Segformer", {512, 512, 0, 0}, 0, BILINEAR, IMAGENET, NEVER_CROPS},
    {"SegGpt", {448, 448, 0, 0}, 0, BICUBIC, IMAGENET, NEVER_CROPS},
    {"Siglip", {224, 224, 0, 0}, 0, BICUBIC, HALVES, SHORT_SIDE},
    {"SuperPoint", {480, 640, 0, 0}, 0, BILINEAR, NULL, SHORT_SIDE | NEVER_CROPS | NEVER_NORMALISED},
    {"Tipsv2", {448, 448, 0, 0}, 0, BILINEAR, NULL, UNNORMALISED},
    {"Tipsv2Dpt", {448, 448, 0, 0}, 0, BILINEAR, NULL, UNNORMALISED},
    {"ViT", {224, 224, 0, 0}, 0, BILINEAR, HALVES, 0},
};

// A config that names no processor has to spell out its size, its mean and its std.
static const struct processor unnamed = {.resample = BILINEAR};

// Models that use another's processor. Early configs leave it to the `model_type` in config.json.
static const char *const borrowed[][2] = {{"convnextv2", "ConvNext"},
                                          {"cvt", "ConvNext"},
                                          {"regnet", "ConvNext"},
                                          {"resnet", "ConvNext"},
                                          {"dinov2", "Bit"},
                                          {"focalnet", "Bit"},
                                          {"data2vecvision", "Beit"},
                                          {"swin", "ViT"},
                                          {"swinv2", "ViT"},
                                          {"vitmae", "ViT"},
                                          {"vitmsn", "ViT"},
                                          {"trocr", "ViT"},
                                          {"tabletransformer", "Detr"},
                                          {"upernet", "Segformer"}};

// The starts of keys that concern labels, other outputs, or how Python hands the result over.
// clang-format off
static const char *const irrelevant_keys[] = {
    "_processor_class", "_valid_processor_keys", "apply_ocr", "codebook_", "data_format", "device",
    "disable_grouping", "do_convert_annotations", "do_convert_rgb", "do_reduce_labels", "format", "ignore_index",
    "input_data_format", "mask_", "processor_class", "reduce_labels", "return_tensors", "use_covering_area_grid"};
// clang-format on

// ---- The processor ----

static const struct processor *processor_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(borrowed); i++)
        if (strcmp(name, borrowed[i][0]) == 0)
            name = borrowed[i][1];
    for (int i = 0; i < COUNT_OF(processors); i++)
        if (strcasecmp(name, processors[i].name) == 0)
            return &processors[i];
    return NULL;
}

static const struct processor *processor_of_model(const struct config *config)
{
    const char *path = file_in(config->arena, folder_of_file(config->arena, config->path), "config.json");
    const char *type =
        json_string_value(json_object_get(read_json_with(config->arena, path, "model_type"), "model_type"));
    if (!type)
        return &unnamed;
    char *name = arena_text(config->arena, type), *end = name;
    for (const char *letter = type; (*end = *letter); letter++)
        end += *letter != '_' && *letter != '-';
    const struct processor *processor = processor_named(name);
    if (!processor)
        refuse_setting(config, "image_processor_type",
                       arena_format(config->arena, "and Ingot cannot follow the processor of a %s", type));
    return processor;
}

static const struct processor *find_processor(const struct config *config)
{
    const char *older = take_text(config, "feature_extractor_type", NULL);
    const char *type = take_text(config, "image_processor_type", older);
    if (!type && !take_value(config, "size") && !take_value(config, "do_resize") &&
        !take_value(config, "image_mean"))
        throw_error(INGOT_BAD_INPUT, "'%s' has none of the keys of an image processor", config->path);
    if (!type)
        return processor_of_model(config);
    const char *suffix = strstr(type, "ImageProcessor") ?: strstr(type, "FeatureExtractor") ?: type;
    const struct processor *processor =
        processor_named(arena_string(config->arena, type, (size_t)(suffix - type)));
    if (!processor)
        refuse_setting(config, type == older ? "feature_extractor_type" : "image_processor_type",
                       "a processor that Ingot cannot follow");
    return processor;
}

// ---- Geometry ----

static struct size take_size(const struct config *config, const char *key, struct size otherwise,
                             bool is_square)
{
    const json_t *value = take_value(config, key);
    if (!value)
        return otherwise;
    if (json_array_size(value) == 2)
        return (struct size){.height = checked_length(config, key, json_array_get(value, 0)),
                             .width = checked_length(config, key, json_array_get(value, 1))};
    if (!json_is_object(value)) {
        int side = checked_length(config, key, value);
        return is_square ? (struct size){.height = side, .width = side} : (struct size){.shortest = side};
    }
    struct size size = {checked_length(config, key, json_object_get(value, "height")),
                        checked_length(config, key, json_object_get(value, "width")),
                        checked_length(config, key, json_object_get(value, "shortest_edge")),
                        checked_length(config, key, json_object_get(value, "longest_edge"))};
    if (size.shortest ? size.height || size.width : !size.height || !size.width || size.longest)
        refuse_setting(config, key, "but Ingot needs a height and a width, or a shortest_edge");
    return size;
}

static struct size poolformer_size(const struct config *config, struct size size)
{
    static const double usual_share = 0.9;
    if (size.height == size.width)
        return (struct size){
            .shortest = side_before_crop(config, "crop_pct", size.shortest ?: size.height, usual_share)};
    return (struct size){.height = side_before_crop(config, "crop_pct", size.height, usual_share),
                         .width = side_before_crop(config, "crop_pct", size.width, usual_share)};
}

// What the whole image is resized to.
static struct size take_resize(const struct config *config, const struct processor *processor)
{
    enum { USUAL_LONG_SIDE = 1333 };
    unsigned traits = processor->traits;
    bool is_square = take_switch(config, "default_to_square", !(traits & SHORT_SIDE));
    struct size size = take_size(config, "size", processor->size, is_square);
    if (!size.height && !size.shortest)
        refuse_setting(config, "size", "and no \"image_processor_type\" says what it would be");
    if (traits & LIMITS_LONG_SIDE) {
        int longest = checked_length(config, "max_size", take_value(config, "max_size")) ?: USUAL_LONG_SIDE;
        size.longest = size.shortest && json_is_number(take_value(config, "size")) ? longest : size.longest;
    }
    if (traits & WHOLE_PATCHES) {
        int patch =
            checked_length(config, "ensure_multiple_of", take_value(config, "ensure_multiple_of")) ?: 1;
        if (size.shortest || size.height % patch || size.width % patch)
            refuse_setting(config, "size", "but Ingot needs sides that are multiples of ensure_multiple_of");
    }
    if (traits & LEVIT && size.shortest)
        return (struct size){.shortest = (int)(256.0 / 224 * size.shortest)};
    return traits & POOLFORMER ? poolformer_size(config, size) : size;
}

static void crop_centre(const struct config *config, struct size size, struct size crop,
                        ingot_image_options *image)
{
    if (!crop.height)
        refuse_setting(config, "crop_size", "but a centre crop needs a height and a width");
    if (size.longest)
        refuse_setting(config, "size", "but Ingot cannot limit the long side before a centre crop");
    image->crop = INGOT_CROP_CENTER;
    image->center_rounds_down = true;
    image->height = crop.height;
    image->width = crop.width;
    image->resize = size.shortest;
    image->resize_height = size.height;
    image->resize_width = size.width;
}

static void resize_as_convnext(const struct config *config, struct size size, ingot_image_options *image)
{
    enum { STRETCHES_FROM = 384 };
    if (!size.shortest || size.longest)
        refuse_setting(config, "size", "but this processor needs a shortest_edge alone");
    struct size resized = {.shortest = side_before_crop(config, "crop_pct", size.shortest, 0.875)};
    image->height = image->width = size.shortest;
    if (size.shortest < STRETCHES_FROM)
        crop_centre(config, resized, (struct size){.height = size.shortest, .width = size.shortest}, image);
}

static void read_geometry(const struct config *config, const struct processor *processor,
                          struct preparation *preparation)
{
    ingot_image_options *image = &preparation->image;
    unsigned traits = processor->traits;
    struct size usual_crop = {.height = processor->crop_size, .width = processor->crop_size};
    struct size crop = take_size(config, "crop_size", usual_crop, true);
    bool crops = take_switch(config, "do_center_crop", traits & CROPS) && !(traits & NEVER_CROPS);
    bool resizes = take_switch(config, "do_resize", true);
    if (crops && (!resizes || traits & CONVNEXT))
        refuse_setting(config, "do_center_crop",
                       "but Ingot takes a centre only once, and only after resizing");
    // Processors differ in whether they crop unasked, and in what a bare size means before a crop.
    if (processor == &unnamed && crop.height &&
        (!take_value(config, "do_center_crop") || (crops && json_is_number(take_value(config, "size")))))
        refuse_setting(config, "crop_size", "and no \"image_processor_type\" says how it is used");
    if (traits & PADS_TO_BATCH) {
        take_value(config, "do_pad");
        take_value(config, "pad_and_return_pixel_mask");
    }
    if (!resizes)
        return;
    struct size size = take_resize(config, processor);
    if (crops) {
        crop_centre(config, size, crop, image);
    } else if (traits & CONVNEXT) {
        resize_as_convnext(config, size, image);
    } else {
        image->height = size.height;
        image->width = size.width;
        preparation->preprocess.short_side = size.shortest;
        preparation->preprocess.long_side = size.longest;
    }
}

// ---- Pixels ----

static ingot_interpolation take_resample(const struct config *config, const struct processor *processor)
{
    const json_t *value = take_value(config, "resample");
    double resample = !value ? processor->resample : json_is_number(value) ? json_number_value(value) : -1;
    bool antialiases = !(processor->traits & NO_ANTIALIASING);
    if (resample == NEAREST)
        return INGOT_NEAREST;
    if (resample == BICUBIC && antialiases)
        return INGOT_BICUBIC;
    if (resample != BILINEAR && !config->has_interpolation)
        refuse_setting(config, "resample", "a filter that Ingot lacks, so choose an interpolation");
    return antialiases ? INGOT_BILINEAR : INGOT_LINEAR;
}

static void read_colours(const struct config *config, const struct processor *processor,
                         ingot_image_options *image)
{
    unsigned traits = processor->traits;
    bool rescales = take_switch(config, "do_rescale", true);
    double factor = take_positive(config, "rescale_factor", 0);
    image->rescale = rescales ? factor : 1;
    bool normalises =
        take_switch(config, "do_normalize", !(traits & UNNORMALISED)) && !(traits & NEVER_NORMALISED);
    take_statistics(config, "image_mean", "image_std",
                    normalises ? processor->statistics : processor->statistics ?: HALVES, image);
    bool subtracts_one = traits & EFFICIENTNET && take_switch(config, "rescale_offset", false) && rescales;
    bool divides_again = traits & EFFICIENTNET && take_switch(config, "include_top", true);
    for (int i = 0; i < 3; i++) {
        image->mean[i] = (normalises ? image->mean[i] : 0) + subtracts_one;
        image->std[i] = (normalises ? image->std[i] : 1) * (divides_again ? image->std[i] : 1);
    }
    if ((traits & BLUE_FIRST || processor == &unnamed) &&
        take_switch(config, "do_flip_channel_order", traits & BLUE_FIRST))
        image->channels = INGOT_CHANNELS_BGR;
}

// ---- The rest ----

static bool is_irrelevant(const char *key)
{
    for (int i = 0; i < COUNT_OF(irrelevant_keys); i++)
        if (strncmp(key, irrelevant_keys[i], strlen(irrelevant_keys[i])) == 0)
            return true;
    return false;
}

// A known processor ignores any other key, but one that is switched on may be a step that it has gained.
static void account_for_the_rest(const struct config *config, const struct processor *processor,
                                 struct preparation *preparation)
{
    const char *key;
    json_t *value;
    json_object_foreach (config->unread, key, value) {
        if (json_is_null(value) || json_is_false(value) || is_irrelevant(key))
            continue;
        if (json_is_true(value) || strcmp(key, "pad_size") == 0)
            refuse_setting(config, key, "a step that Ingot lacks");
        if (processor == &unnamed)
            refuse_setting(config, key, "and no \"image_processor_type\" says how it is used");
        LIST_PUSH(config->arena, &preparation->unused_keys, key);
    }
}

void read_transformers(const struct config *config, struct preparation *preparation)
{
    const struct processor *processor = find_processor(config);
    read_geometry(config, processor, preparation);
    preparation->image.interpolation = take_resample(config, processor);
    preparation->image.horizontal_first = true; // as torchvision, on which the processors run by default
    read_colours(config, processor, &preparation->image);
    account_for_the_rest(config, processor, preparation);
}
