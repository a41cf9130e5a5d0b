// <ingot/preprocess.h>: its options, and the description of a model's image input.
#include "model/preprocess.h"

#include "base/status.h"
#include "base/versioned.h"
#include "compiler/onnx/preprocess.h"
#include "io/json.h"
#include "memory/public.h"
#include "model/options.h"

const ingot_preprocess *copy_preprocess(struct arena *arena, const ingot_preprocess *given)
{
    if (!given)
        return NULL;
    ingot_preprocess *copy = NEW(arena, ingot_preprocess);
    ingot_image_options *image = NEW(arena, ingot_image_options);
    image->struct_size = sizeof *image;
    read_versioned_or_throw(copy, sizeof *copy, given, "INGOT_PREPROCESS_INIT");
    read_versioned_or_throw(image, sizeof *image, copy->image, "INGOT_IMAGE_OPTIONS_INIT");
    copy->image = image;
    if (copy->input)
        copy->input = arena_text(arena, copy->input);
    return copy;
}

struct search {
    struct arena arena;
    const char *path;
    const ingot_options *given;
    const struct onnx_model *onnx;
    const char *text;
};

static void describe_image_input(void *argument)
{
    struct search *search = argument;
    ingot_options options = copy_options(&search->arena, search->given);
    search->onnx = onnx_read_file(&search->arena, search->path);
    struct image_input input = find_image_input(&search->arena, search->onnx, &options);
    json_t *result = json_pack(
        "{so ss ss sb sI sI sI sI}", "name", json_text(input.port->name), "type",
        type_name(input.port->type.element), "layout", input.layout == INGOT_NCHW ? "NCHW" : "NHWC",
        "has_batch_axis", input.has_batch_axis, "batch", (json_int_t)input.batch, "channels",
        (json_int_t)input.channels, "height", (json_int_t)input.height, "width", (json_int_t)input.width);
    search->text = spell_json(&search->arena, keep_json(&search->arena, result), 0);
}

ingot_status ingot_image_input(const char *path, const ingot_options *options, char **json)
{
    if (!path || !json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the path or the place for the description is NULL");
    struct search search = {.path = path, .given = options};
    struct error error = {0};
    bool done = try_call(describe_image_input, &search, &error);
    if (!done && search.onnx)
        error_context(&error, "'%s'", path);
    ingot_status status = done ? public_text(search.text, json) : api_fail(&error);
    arena_free(&search.arena);
    return status;
}
