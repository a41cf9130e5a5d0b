// Puts the node PrepareImages between a model's image input and the nodes that read it.
#include "compiler/onnx/preprocess.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "image/image.h"

// ---- The options, fitted to the input ----

static int fit_side(const struct image_input *input, const char *side, int64_t fixed, int asked)
{
    if (fixed > INT_MAX)
        throw_error(INGOT_LIMIT, "input '%s' has the %s %" PRId64 ", which no image can", input->port->name,
                    side, fixed);
    if (fixed && asked && asked != fixed)
        throw_error(INGOT_BAD_ARGUMENT, "input '%s' has the %s %" PRId64 ", but the images are to have %d",
                    input->port->name, side, fixed, asked);
    return fixed ? (int)fixed : asked;
}

static void fit_size(ingot_image_options *image, const struct image_input *input,
                     const ingot_preprocess *preprocess)
{
    const char *name = input->port->name;
    image->height = fit_side(input, "height", input->height, image->height);
    image->width = fit_side(input, "width", input->width, image->width);
    bool keeps_all = image->crop == INGOT_CROP_NONE || image->crop == INGOT_CROP_GIVEN;
    if (preprocess->short_side < 0 ||
        (preprocess->long_side && preprocess->long_side < preprocess->short_side) ||
        (preprocess->long_side && !preprocess->short_side))
        throw_error(INGOT_BAD_ARGUMENT, "expected a short side from 1 to the long side, got %d and %d",
                    preprocess->short_side, preprocess->long_side);
    if (preprocess->short_side && (image->height || image->width || !keeps_all))
        throw_error(
            INGOT_BAD_ARGUMENT,
            "a short side gives each image a size of its own, so it needs input '%s' to leave its size "
            "open, and no size, centre, letterbox or random crop",
            name);
    if (!image->height != !image->width || (!image->height && !keeps_all))
        throw_error(INGOT_BAD_ARGUMENT, "input '%s' leaves the images' size open, so give one", name);
    if (!image->resize && !image->resize_height &&
        max_int(image->height, image->width) <= preprocess->usual_resize)
        image->resize = preprocess->usual_resize;
    if (preprocess->usual_resize)
        take_largest_centre(image);
}

static void fit_pixels(ingot_image_options *image, const struct image_input *input)
{
    const char *name = input->port->name;
    ingot_type declared = input->port->type.element;
    ingot_type type = declared == INGOT_UINT8 ? INGOT_UINT8 : INGOT_FLOAT32;
    if (image->type && image->type != type && image->type != declared)
        throw_error(INGOT_BAD_ARGUMENT, "input '%s' is %s, but the images are to be %s", name,
                    type_name(declared), type_name(image->type));
    if (image->layout == INGOT_NHWC && input->layout != INGOT_NHWC)
        throw_error(INGOT_BAD_ARGUMENT, "input '%s' is NCHW, but the images are to be NHWC", name);
    if (input->channels && image->channels != INGOT_CHANNELS_RGB &&
        input->channels != image_channel_count(image))
        throw_error(INGOT_BAD_ARGUMENT, "input '%s' has %" PRId64 " channels, but the images are to have %d",
                    name, input->channels, image_channel_count(image));
    image->type = type;
    image->layout = image->layout ?: input->layout;
    image->channels = input->channels == 1 ? INGOT_CHANNELS_GREY : image->channels;
}

const struct image_preparation *fit_preparation(struct arena *arena, const struct onnx_model *model,
                                                const ingot_options *options)
{
    const ingot_preprocess *preprocess = options->preprocess;
    struct image_preparation *preparation = NEW(arena, struct image_preparation);
    struct image_parameters *parameters = &preparation->parameters;
    preparation->input = find_image_input(arena, model, options);
    parameters->options = *preprocess->image;
    parameters->short_side = preprocess->short_side;
    parameters->long_side = preprocess->long_side;
    parameters->bgr_frames = preprocess->bgr_frames;
    parameters->skip_errors = preprocess->skip_errors;
    parameters->is_fed = true;
    parameters->seed = preprocess->seed;
    fit_size(&parameters->options, &preparation->input, preprocess);
    fit_pixels(&parameters->options, &preparation->input);
    struct error error = {0};
    if (!image_settle_options(&parameters->options, &error))
        rethrow(&error);
    return preparation;
}

// ---- The graph. The model may be shared, so whatever changes is copied first. ----

#define OWN(arena, list) \
    ((list)->items = arena_copy(arena, (list)->items, (size_t)(list)->count * sizeof *(list)->items), \
     (list)->capacity = (list)->count)

struct renaming {
    struct arena *arena;
    const char *old_name, *new_name;
};

static void rename_reads(const struct renaming *renaming, struct onnx_graph *graph);

static void rename_in_attribute(const struct renaming *renaming, struct onnx_attribute *attribute)
{
    OWN(renaming->arena, &attribute->graphs);
    for (int i = 0; i < attribute->graphs.count; i++) {
        struct onnx_graph *graph = arena_copy(renaming->arena, attribute->graphs.items[i], sizeof *graph);
        bool hides_it = false;
        for (int j = 0; j < graph->inputs.count; j++)
            hides_it |= strcmp(graph->inputs.items[j].name, renaming->old_name) == 0;
        if (!hides_it)
            rename_reads(renaming, graph);
        attribute->graphs.items[i] = graph;
    }
}

static void rename_reads(const struct renaming *renaming, struct onnx_graph *graph)
{
    OWN(renaming->arena, &graph->nodes);
    for (int i = 0; i < graph->nodes.count; i++) {
        struct onnx_node *node = &graph->nodes.items[i];
        OWN(renaming->arena, &node->inputs);
        for (int j = 0; j < node->inputs.count; j++)
            if (strcmp(node->inputs.items[j], renaming->old_name) == 0)
                node->inputs.items[j] = renaming->new_name;
        OWN(renaming->arena, &node->attributes);
        for (int j = 0; j < node->attributes.count; j++)
            if (node->attributes.items[j].kind == ATTRIBUTE_GRAPH)
                rename_in_attribute(renaming, &node->attributes.items[j]);
    }
    OWN(renaming->arena, &graph->outputs);
    for (int i = 0; i < graph->outputs.count; i++)
        if (strcmp(graph->outputs.items[i].name, renaming->old_name) == 0)
            graph->outputs.items[i].name = renaming->new_name;
}

static void add_inputs(struct arena *arena, struct onnx_graph *graph, struct onnx_node *node)
{
    static const struct onnx_type bytes = {.kind = ONNX_TENSOR, .element = INGOT_UINT8};
    static const struct onnx_type numbers = {.kind = ONNX_TENSOR, .element = INGOT_INT64};
    static const char *const sample_parts[] = {"seed", "epoch", "indices"};
    ptrdiff_t place = node->preparation->input.port - graph->inputs.items;
    OWN(arena, &graph->inputs);
    // The port keeps its dims, so that their names keep their meaning.
    graph->inputs.items[place].type.kind = ONNX_SEQUENCE;
    graph->inputs.items[place].type.inner = &bytes;
    const char *name = graph->inputs.items[place].name;
    LIST_PUSH(arena, &node->inputs, name);
    for (int i = 0; i < COUNT_OF(sample_parts) && draws_samples(&node->preparation->parameters.options);
         i++) {
        const char *part = arena_format(arena, "%s.%s", name, sample_parts[i]);
        LIST_PUSH(arena, &node->inputs, part);
        LIST_PUSH(arena, &graph->inputs, {part, {.kind = ONNX_OPTIONAL, .inner = &numbers}});
    }
}

static void add_outputs(struct arena *arena, struct onnx_graph *graph, struct onnx_node *node,
                        const ingot_preprocess *preprocess)
{
    static const struct {
        const char *name;
        ingot_type type;
    } parts[] = {[IMAGE_ERRORS] = {"errors", INGOT_STRING},  [IMAGE_CROP] = {"crop", INGOT_INT64},
                 [IMAGE_SCALE] = {"scale", INGOT_FLOAT64},   [IMAGE_OFFSET] = {"offset", INGOT_FLOAT64},
                 [IMAGE_PADDING] = {"padding", INGOT_INT64}, [IMAGE_FLIPPED] = {"flipped", INGOT_BOOL}};
    for (int i = IMAGE_ERRORS; i < COUNT_OF(parts); i++) {
        const char *name = arena_format(arena, "%s.%s", node->inputs.items[0], parts[i].name);
        LIST_PUSH(arena, &node->outputs, name);
        if (i == IMAGE_ERRORS ? preprocess->skip_errors : preprocess->placements)
            LIST_PUSH(arena, &graph->outputs, {name, {.kind = ONNX_TENSOR, .element = parts[i].type}});
    }
}

const struct onnx_model *add_preprocess(struct arena *arena, const struct onnx_model *model,
                                        const ingot_options *options)
{
    if (!options->preprocess)
        return model;
    struct onnx_node node = {.name = "preprocess",
                             .op = "PrepareImages",
                             .domain = OWN_DOMAIN,
                             .overload = "",
                             .preparation = fit_preparation(arena, model, options)};
    const char *name = node.preparation->input.port->name;
    struct renaming renaming = {arena, name, arena_format(arena, "%s.pixels", name)};
    struct onnx_model *copy = arena_copy(arena, model, sizeof *model);
    rename_reads(&renaming, &copy->graph);
    add_inputs(arena, &copy->graph, &node);
    LIST_PUSH(arena, &node.outputs, renaming.new_name);
    add_outputs(arena, &copy->graph, &node, options->preprocess);
    // It goes last, because a node without a name is known by its place.
    LIST_PUSH(arena, &copy->graph.nodes, node);
    OWN(arena, &copy->opsets);
    LIST_PUSH(arena, &copy->opsets, {OWN_DOMAIN, 1});
    return copy;
}

const struct image_preparation *preparation_of(const struct onnx_model *model)
{
    for (int i = model->graph.nodes.count - 1; i >= 0; i--)
        if (model->graph.nodes.items[i].preparation)
            return model->graph.nodes.items[i].preparation;
    return NULL;
}
