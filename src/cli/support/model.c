// Opens a model of either kind, and parses its reports.
#include "support/model.h"

#include <string.h>

#include <ingot/compiled.h>

bool names_a_library(const char *path)
{
    const char *suffix = path ? strrchr(path, '.') : NULL;
    return suffix && strcmp(suffix, ".so") == 0;
}

ingot_model *open_model(const char *path, const ingot_options *options)
{
    ingot_model *model = NULL;
    check((names_a_library(path) ? ingot_load_compiled : ingot_load)(path, options, &model));
    return model;
}

json_t *model_stats(const ingot_model *model)
{
    char *text = NULL;
    check(ingot_model_stats(model, &text));
    return json_from_api(text);
}

json_t *model_description(const ingot_model *model)
{
    return required(json_loads(ingot_model_description(model), JSON_ALLOW_NUL, NULL));
}

json_t *described_images(const ingot_model *model)
{
    json_auto_t *description = model_description(model);
    return json_incref(json_object_get(description, "images"));
}
