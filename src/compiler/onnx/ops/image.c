// The image operator: ONNX's ImageDecoder, and the node that `preprocess` puts in front of a model.
#include "image/image.h"

#include "compiler/onnx/container.h"
#include "compiler/onnx/device_images.h"
#include "compiler/onnx/preprocess.h"

// `inputs` are the containers that the kernels take, and `count` the number of images.
static struct value *const *prepare(struct builder *b, const struct image_parameters *parameters,
                                    struct value *const *inputs, int input_count, const struct dim *count,
                                    bool on_device)
{
    const ingot_image_options *options = &parameters->options;
    struct builtin_request call = {.kernel = &measure_images_kernel,
                                   .types = {INGOT_INT64},
                                   .shapes = {{1, {ir_dim(b, 2)}}},
                                   PARAMETERS(*parameters)};
    for (int i = 0; i < input_count; i++)
        call.inputs[i] = as_tensor(b, inputs[i]);
    const struct dim *height = ir_dim(b, options->height), *width = ir_dim(b, options->width);
    if (!options->height) {
        const struct dim *const *sides = ir_bind(b, call_builtin(b, &call)[0], 1);
        height = sides[0];
        width = sides[1];
    }
    const struct dim *channels = ir_dim(b, image_channel_count(options));
    call.kernel = &prepare_images_kernel;
    call.types[PIXELS] = options->type;
    call.shapes[PIXELS] = options->layout == INGOT_NCHW ? (struct shape){4, {count, channels, height, width}}
                                                        : (struct shape){4, {count, height, width, channels}};
    call.types[PLACEMENTS] = INGOT_FLOAT64;
    call.shapes[PLACEMENTS] = (struct shape){2, {count, ir_dim(b, PLACED_COLUMNS)}};
    call.types[ERRORS] = INGOT_STRING;
    call.shapes[ERRORS] = (struct shape){1, {count}};
    return on_device ? prepare_on_device(b, &call, input_count, height, width) : call_builtin(b, &call);
}

static void lower_image_decoder(struct lowering *op)
{
    static const ingot_channels formats[] = {INGOT_CHANNELS_RGB, INGOT_CHANNELS_BGR, INGOT_CHANNELS_GREY};
    struct builder *b = op->builder;
    if (input_of_rank(op, 0, 1, 1)->type != INGOT_UINT8)
        invalid("expected uint8, but found %s", type_name(input(op, 0)->type));
    struct image_parameters *parameters = NEW(op->arena, struct image_parameters);
    parameters->options =
        (ingot_image_options){.struct_size = sizeof(ingot_image_options),
                              .ignore_exif = true,
                              .type = INGOT_UINT8,
                              .layout = INGOT_NHWC,
                              .channels = formats[attr_choice(op, "pixel_format", "RGB|BGR|Grayscale")]};
    struct error error = {0};
    if (!image_settle_options(&parameters->options, &error))
        rethrow(&error);
    struct value *images = container_of_items(b, INGOT_KIND_SEQUENCE, INGOT_UINT8, 1, op->inputs);
    set_output(op, 0, ir_squeeze(b, prepare(b, parameters, &images, 1, ir_dim(b, 1), false)[PIXELS], 1));
}

static void set_placement(struct lowering *op, int output, struct value *table, int first, int end,
                          ingot_type type)
{
    struct builder *b = op->builder;
    if (!wants_output(op, output))
        return;
    struct value *part = ir_cast(b, slice_from(b, table, 1, ir_dim(b, first), ir_dim(b, end - first)), type);
    set_output(op, output, end - first == 1 ? ir_squeeze(b, part, 1 << 1) : part);
}

static void lower_prepare_images(struct lowering *op)
{
    struct builder *b = op->builder;
    const struct image_preparation *preparation = op->node->preparation;
    if (!preparation)
        unsupported(op, "only the option `preprocess` can add it to a model");
    const struct image_input *form = &preparation->input;
    const struct dim *count = container_length(b, input(op, 0));
    // Algorithms are then chosen as they are for the model alone.
    if (dim_as_atom(count))
        ((struct atom *)dim_as_atom(count))->is_batch = true;
    struct image_parameters *parameters = arena_copy(op->arena, &preparation->parameters, sizeof *parameters);
    if (placing_splits(&b->module->placing))
        parameters->fixed_batch = form->batch;
    else if (form->batch)
        count = ir_require_equal(b, ir_dim(b, form->batch), count,
                                 "the model's batch is fixed at {}, but the list of images holds {}");
    struct value *const *results =
        prepare(b, parameters, op->inputs, op->input_count, count, is_for_device(op));
    struct value *pixels = ir_cast(b, results[PIXELS], form->port->type.element);
    set_output(op, IMAGE_PIXELS, form->has_batch_axis ? pixels : ir_squeeze(b, pixels, 1));
    set_output(op, IMAGE_ERRORS, results[ERRORS]);
    set_placement(op, IMAGE_CROP, results[PLACEMENTS], PLACED_CROP, PLACED_SCALE, INGOT_INT64);
    set_placement(op, IMAGE_SCALE, results[PLACEMENTS], PLACED_SCALE, PLACED_OFFSET, INGOT_FLOAT64);
    set_placement(op, IMAGE_OFFSET, results[PLACEMENTS], PLACED_OFFSET, PLACED_PADDING, INGOT_FLOAT64);
    set_placement(op, IMAGE_PADDING, results[PLACEMENTS], PLACED_PADDING, PLACED_FLIP, INGOT_INT64);
    set_placement(op, IMAGE_FLIPPED, results[PLACEMENTS], PLACED_FLIP, PLACED_COLUMNS, INGOT_BOOL);
}

static const struct operator_row rows[] = {
    {STANDARD, "ImageDecoder", 20, NEWEST, lower_image_decoder, 0},
    {OWN_DOMAIN, "PrepareImages", 1, 1, lower_prepare_images, 0},
};
FAMILY(image, rows);
