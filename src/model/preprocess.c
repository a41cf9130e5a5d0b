// <ingot/preprocess.h>: its options, and the description of a model's image input.
#include "model/preprocess.h"

#include "base/status.h"
#include "base/versioned.h"
#include "io/result.h"
#include "model/model.h"
#include "model/options.h"

const ingot_preprocess *copy_preprocess(struct arena *arena, const ingot_preprocess *given)
{
    if (!given)
        return NULL;
    ingot_preprocess *copy = NEW(arena, ingot_preprocess);
    ingot_image_options *image = NEW(arena, ingot_image_options);
    read_versioned_or_throw(copy, sizeof *copy, given, "INGOT_PREPROCESS_INIT");
    read_versioned_or_throw(image, sizeof *image, copy->image, "INGOT_IMAGE_OPTIONS_INIT");
    copy->image = copy->image ? image : NULL;
    copy->input = copy->input ? arena_text(arena, copy->input) : NULL;
    copy->config = copy->config ? arena_text(arena, copy->config) : NULL;
    return copy;
}

const ingot_preprocess *ingot_model_preprocess(const ingot_model *model)
{
    return model ? model->options.preprocess : NULL;
}

struct request {
    const char *path;
    const ingot_options *given;
    struct arena *arena;
    ingot_options options;
    const struct onnx_model *onnx;
    json_t *report;
};

static void report_image_input(void *argument)
{
    struct request *request = argument;
    struct arena *arena = request->arena;
    ingot_options *options = &request->options;
    if (!options->preprocess || !options->preprocess->config) {
        struct image_input input = find_image_input(arena, request->onnx, options);
        describe_image_input(request->report, &input);
        return;
    }
    const struct preparation *chosen = choose_preparation(arena, request->onnx, request->path, options);
    describe_preparation(arena, request->report, fit_preparation(arena, request->onnx, options));
    set_member(request->report, "config", chosen->config ? json_text(chosen->config) : json_null());
    json_t *unused = add_list(request->report, "unused_keys");
    for (int i = 0; i < chosen->unused_keys.count; i++)
        add_item(unused, json_text(chosen->unused_keys.items[i]));
}

static const char *read_and_report(struct arena *arena, void *argument)
{
    struct request *request = argument;
    struct error error = {0};
    request->arena = arena;
    request->options = copy_options(arena, request->given);
    request->onnx = onnx_read(arena, (struct onnx_source){.path = request->path});
    request->report = keep_json(arena, json_object());
    if (try_call(report_image_input, request, &error))
        return serialize_json(arena, request->report, 0);
    error_context(&error, "'%s'", request->path);
    rethrow(&error);
}

ingot_status ingot_image_input(const char *path, const ingot_options *options, char **json)
{
    if (!path)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model's path is NULL");
    return return_text(read_and_report, &(struct request){.path = path, .given = options}, json);
}
