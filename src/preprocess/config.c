// Finds a config, tells its format from its keys, and checks its values.
#include "preprocess/config.h"

#include <math.h>

#include "image/image.h"
#include "os/file.h"

const struct statistics imagenet_statistics = {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
const struct statistics clip_statistics = {{0.48145466, 0.4578275, 0.40821073},
                                           {0.26862954, 0.26130258, 0.27577711}};

// ---- Formats ----

// In the order in which a folder's files count. The first two are in transformers' own order.
static const struct format {
    const char *file_name;
    const char *key; // by which it is known; NULL for what any other file is taken to be
    bool is_nested;  // the settings are that key's value, and not the whole file
    void (*read)(const struct config *config, struct preparation *preparation);
} formats[] = {
    {"processor_config.json", "image_processor", true, read_transformers},
    {"preprocessor_config.json", NULL, false, read_transformers},
    {"config.json", "pretrained_cfg", true, read_timm},
    {"config.json", "crop_pct", false, read_timm}, // before timm 0.8
    {"open_clip_config.json", "preprocess_cfg", true, read_open_clip},
};

// ConvNeXt's processor has a crop_pct too.
static bool has_format(const json_t *file, const struct format *format)
{
    return format->key && json_object_get(file, format->key) &&
           (format->is_nested || json_object_get(file, "input_size"));
}

static struct config open_as(struct arena *arena, const char *path, json_t *file, const struct format *format)
{
    json_t *settings = format->is_nested ? json_object_get(file, format->key) : file;
    if (!json_is_object(settings))
        throw_error(INGOT_BAD_INPUT, "'%s' does not hold an image processor's settings as an object", path);
    return (struct config){
        arena, path, file, settings, keep_json(arena, json_copy(settings)), .read = format->read};
}

static struct config config_in(struct arena *arena, const char *folder)
{
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        const char *path = file_in(arena, folder, format->file_name);
        json_t *file = path ? read_json_with(arena, path, format->key ?: "") : NULL;
        if (file && (!format->key || has_format(file, format)))
            return open_as(arena, path, file, format);
    }
    return (struct config){0};
}

struct config config_beside(struct arena *arena, const char *model_path)
{
    folder_list folders = folders_of_model(arena, model_path);
    struct config config = {0};
    for (int i = 0; i < folders.count && !config.path; i++)
        config = config_in(arena, folders.items[i]);
    return config;
}

struct config config_open(struct arena *arena, const char *path)
{
    if (path_status(path).kind == FILE_FOLDER) {
        struct config config = config_in(arena, arena_format(arena, "%s/", path));
        if (!config.path)
            throw_error(INGOT_BAD_INPUT, "the folder '%s' holds no config that describes images", path);
        return config;
    }
    json_t *file = parse_json(arena, path, read_text_file(arena, path));
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (has_format(file, format))
            return open_as(arena, path, file, format);
    return open_as(arena, path, file, &(struct format){.read = read_transformers});
}

// ---- Values ----

void refuse_setting(const struct config *config, const char *key, const char *why)
{
    const json_t *value = json_object_get(config->settings, key);
    throw_error(INGOT_UNSUPPORTED,
                "'%s': \"%s\" is %s, %s; to do without the file, give 'imagenet' as the preprocess, and the "
                "steps as options",
                config->path, key, value ? serialize_json(config->arena, value, 0) : "absent", why);
}

const json_t *take_value(const struct config *config, const char *key)
{
    const json_t *value = json_object_get(config->settings, key);
    json_object_del(config->unread, key);
    return json_is_null(value) ? NULL : value;
}

bool take_switch(const struct config *config, const char *key, bool otherwise)
{
    const json_t *value = take_value(config, key);
    if (value && !json_is_boolean(value))
        refuse_setting(config, key, "not true or false");
    return value ? json_is_true(value) : otherwise;
}

double take_positive(const struct config *config, const char *key, double otherwise)
{
    const json_t *value = take_value(config, key);
    if (value && json_number_value(value) <= 0)
        refuse_setting(config, key, "not a positive number");
    return value ? json_number_value(value) : otherwise;
}

const char *take_text(const struct config *config, const char *key, const char *otherwise)
{
    const json_t *value = take_value(config, key);
    if (value && !json_is_string(value))
        refuse_setting(config, key, "not a name");
    return json_string_value(value) ?: otherwise;
}

static void take_channels(const struct config *config, const char *key, const double *otherwise,
                          double *numbers)
{
    const json_t *value = take_value(config, key);
    size_t count = json_array_size(value);
    if (!value && !otherwise)
        refuse_setting(config, key, "and no \"image_processor_type\" says what it would be");
    for (size_t i = 0; i < 3; i++) {
        const json_t *number = count ? json_array_get(value, i % count) : value;
        if (value && (!json_is_number(number) || count == 2 || count > 3))
            refuse_setting(config, key, "not one number or three");
        numbers[i] = value ? json_number_value(number) : otherwise[i];
    }
}

void take_statistics(const struct config *config, const char *mean_key, const char *std_key,
                     const struct statistics *otherwise, ingot_image_options *image)
{
    take_channels(config, mean_key, otherwise ? otherwise->mean : NULL, image->mean);
    take_channels(config, std_key, otherwise ? otherwise->std : NULL, image->std);
    if (image->std[0] * image->std[1] * image->std[2] == 0)
        refuse_setting(config, std_key, "which would divide by 0");
}

int checked_length(const struct config *config, const char *key, const json_t *value)
{
    double length = json_number_value(value);
    if (value && !json_is_null(value) && (length < 1 || length > LONGEST_SIDE || length != floor(length)))
        refuse_setting(config, key, "which holds something other than a length in pixels");
    return (int)length;
}

int side_before_crop(const struct config *config, const char *key, int side, double usual_share)
{
    double length = floor(side / take_positive(config, key, usual_share));
    if (length > LONGEST_SIDE || length < side / 2.0)
        refuse_setting(config, key, "not a share of the image");
    return (int)length;
}
