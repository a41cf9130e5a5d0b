// Finds the input of a model that takes images, and reads its form from its declared shape.
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "compiler/onnx/lower.h"
#include "compiler/onnx/preprocess.h"

// 0 if it is open.
static int64_t size_at(struct arena *arena, const struct onnx_port *port, int axis,
                       const ingot_options *options)
{
    int64_t size = port->type.dims.items[axis].size;
    for (size_t i = 0; i < options->dim_count && port->type.dims.items[axis].size < 0; i++)
        if (strcmp(options->dims[i].name, input_dim_name(arena, port, axis)) == 0)
            size = options->dims[i].size;
    return max_int(size, 0);
}

// How likely an axis of this size is to hold the channels.
static int channel_odds(int64_t size)
{
    return size == 3 ? 3 : size == 1 ? 2 : size == 0;
}

// Its port is NULL if it cannot be an image.
static struct image_input as_image(struct arena *arena, const struct onnx_port *port,
                                   const ingot_options *options)
{
    const struct onnx_type *type = &port->type;
    int rank = type->dims.count;
    bool holds_pixels =
        type->element == INGOT_UINT8 || (type_is_float(type->element) && type_bits(type->element) >= 16);
    if (type->kind != ONNX_TENSOR || !holds_pixels || (type->has_shape && rank != 3 && rank != 4))
        return (struct image_input){0};
    int64_t sizes[4] = {rank == 3};
    for (int axis = 0; axis < rank; axis++)
        sizes[4 - rank + axis] = size_at(arena, port, axis, options);
    int first = channel_odds(sizes[1]), last = channel_odds(sizes[3]);
    const ingot_image_options *asked = options->preprocess ? options->preprocess->image : NULL;
    bool last_is_asked = asked && asked->layout == INGOT_NHWC;
    // Three axes with no fixed channels are more likely a batch of sequences.
    if (max_int(first, last) <= (rank == 3))
        return (struct image_input){0};
    if (last > first || (last == first && last_is_asked))
        return (struct image_input){port, INGOT_NHWC, rank != 3, sizes[0], sizes[3], sizes[1], sizes[2]};
    return (struct image_input){port, INGOT_NCHW, rank != 3, sizes[0], sizes[1], sizes[2], sizes[3]};
}

static void describe_input(struct text *text, const struct onnx_port *port)
{
    text_add(text, "%s'%s'", text->length ? ", " : "", port->name);
    if (port->type.kind != ONNX_TENSOR)
        return;
    text_add(text, " %s [", type_name(port->type.element));
    for (int axis = 0; axis < port->type.dims.count; axis++) {
        const struct onnx_dim *dim = &port->type.dims.items[axis];
        text_add(text, "%s", axis ? ", " : "");
        if (dim->size >= 0)
            text_add(text, "%lld", (long long)dim->size);
        else
            text_add(text, "%s", *dim->name ? dim->name : "?");
    }
    text_add(text, "]");
}

struct image_input find_image_input(struct arena *arena, const struct onnx_model *model,
                                    const ingot_options *options)
{
    const struct onnx_graph *graph = &model->graph;
    const char *wanted = options->preprocess ? options->preprocess->input : NULL;
    struct map unfed = {0};
    for (int i = 0; i < graph->initializers.count; i++)
        map_put_name(arena, &unfed, graph->initializers.items[i].name, graph);
    for (size_t i = 0; i < options->constant_count; i++)
        map_put_name(arena, &unfed, options->constants[i].name, graph);

    struct text inputs = {.arena = arena}, candidates = {.arena = arena};
    struct image_input found = {0};
    int count = 0;
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct onnx_port *port = &graph->inputs.items[i];
        if (map_get_name(&unfed, port->name))
            continue;
        describe_input(&inputs, port);
        struct image_input input = as_image(arena, port, options);
        if (input.port && (!wanted || strcmp(wanted, port->name) == 0)) {
            describe_input(&candidates, port);
            found = input;
            count++;
        }
    }
    if (count > 1)
        throw_error(INGOT_BAD_ARGUMENT, "several inputs could take the images, so name one: %s",
                    text_string(&candidates));
    if (count == 0)
        throw_error(INGOT_BAD_INPUT,
                    "images need an input%s of floats or uint8, with 1 or 3 channels before or after its two "
                    "sides, but the model takes %s",
                    wanted ? arena_format(arena, " '%s'", wanted) : "",
                    inputs.length ? text_string(&inputs) : "nothing");
    return found;
}
