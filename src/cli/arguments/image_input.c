// Asks the C API which input takes the photos, and says how they will be prepared.
#include <string.h>

#include "arguments/arguments.h"

// NULL if no photo names its input.
static const char *named_input(const struct arguments *arguments)
{
    const char *name = NULL;
    for (const struct operand *photo = arguments->photos; photo < arguments->photos + arguments->photo_count;
         photo++) {
        if (name && photo->name && strcmp(name, photo->name) != 0)
            stop(EXIT_BAD_USAGE, "only one input can take images, but got '%s' and '%s'", name, photo->name);
        name = name ?: photo->name;
    }
    return name;
}

static json_t *input_of_library(const struct arguments *arguments, const char *wanted)
{
    if (arguments->given_groups & IMAGE_OPTIONS || arguments->preprocess.config)
        stop(EXIT_BAD_USAGE, "how a library prepares images is fixed; give these options to 'ingot compile'");
    ingot_model *model = open_model(arguments->model, &arguments->load);
    json_t *input = described_images(model);
    ingot_model_free(model);
    if (!input)
        stop(EXIT_BAD_DATA, "'%s' takes no photos; compile it with --preprocess", arguments->model);
    if (wanted && strcmp(wanted, text_at(input, "name")) != 0)
        stop(EXIT_BAD_DATA, "the input that takes photos is '%s', not '%s'", text_at(input, "name"), wanted);
    return input;
}

static json_t *input_of_model(struct arguments *arguments, const char *wanted)
{
    ingot_image_options *image = &arguments->image;
    bool has_crop = arguments->preprocess.overrides & INGOT_OVERRIDE_CROP;
    if (image->resize && has_crop && image->crop != INGOT_CROP_CENTER)
        stop(EXIT_BAD_USAGE, "--resize is for a centre crop, but --crop names another");
    if (arguments->preprocess.short_side && (image->height || image->resize))
        stop(EXIT_BAD_USAGE, "--short-side takes the place of --size and --resize, so give only one");
    arguments->preprocess.image = image;
    arguments->preprocess.input = wanted;
    arguments->preprocess.config = arguments->preprocess.config ?: "auto";
    arguments->load.preprocess = &arguments->preprocess;
    char *text = NULL;
    check(ingot_image_input(arguments->model, &arguments->load, &text));
    return json_from_api(text);
}

void choose_image_input(struct arguments *arguments)
{
    bool has_flags = arguments->given_groups & IMAGE_OPTIONS, is_library = names_a_library(arguments->model);
    if (!arguments->photo_count && !has_flags && !arguments->preprocess.config)
        return;
    const char *wanted = named_input(arguments);
    const json_t *input = arguments->image_input =
        is_library ? input_of_library(arguments, wanted) : input_of_model(arguments, wanted);
    const char *source = is_library ? arguments->model : text_at(input, "config");
    size_t i;
    const json_t *key;
    json_array_foreach(json_object_get(input, "unused_keys"), i, key)
        note("'%s': \"%s\" is not applied", source, json_string_value(key));
    if (!*text_at(input, "geometry")) // a library from release 0.1.0 does not say
        return;
    AUTO_FREE char *how = *source ? format_text("as '%s' says", source) : format_text("as for ImageNet");
    note("images for '%s' are prepared %s%s:", text_at(input, "name"), how,
         has_flags ? ", but for the flags" : "");
    note_line("  %s", text_at(input, "geometry"));
    note_line("  %s", text_at(input, "colours"));
}
