// Opens and describes the libraries that `ingot compile` writes.
#include "session/library.h"

#include <string.h>

#include <ingot/compiled.h>

bool names_a_library(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, ".so") == 0;
}

ingot_model *open_model(const char *path, const ingot_options *options)
{
    ingot_model *model = NULL;
    check((names_a_library(path) ? ingot_load_compiled : ingot_load)(path, options, &model));
    return model;
}

json_t *inspect_library(const struct arguments *arguments)
{
    ingot_model *model = open_model(arguments->model, &arguments->load);
    char *text = NULL;
    check(ingot_model_stats(model, &text));
    ingot_model_free(model);
    json_t *stats = json_from_library(text);
    json_t *report = json_incref(json_object_get(stats, "library"));
    json_decref(stats);
    return report;
}

json_t *library_image_input(const struct arguments *arguments, const char *wanted)
{
    if (arguments->given_groups & IMAGE_OPTIONS || arguments->preparation_flags.source)
        stop(EXIT_BAD_USAGE, "how a library prepares images is fixed; give these options to 'ingot compile'");
    ingot_model *model = open_model(arguments->model, &arguments->load);
    json_t *description = required(json_loads(ingot_model_description(model), 0, NULL));
    ingot_model_free(model);
    json_t *input = json_incref(json_object_get(description, "images"));
    json_decref(description);
    if (!input)
        stop(EXIT_BAD_DATA, "'%s' takes no photos; compile it with --preprocess", arguments->model);
    if (wanted && strcmp(wanted, text_at(input, "name")) != 0)
        stop(EXIT_BAD_DATA, "the input that takes photos is '%s', not '%s'", text_at(input, "name"), wanted);
    return input;
}
