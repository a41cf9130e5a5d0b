// The host decodes crops (image/crop_kernels.h). Resizing them is two sums of gathers, in the CPU's integers,
// and padding and normalising are a map, so the back end needs no kernel of its own for images.
#include "compiler/onnx/device_images.h"

#include "image/crop_kernels.h"
#include "image/image.h"

bool is_for_device(const struct lowering *op)
{
    const struct placing *placing = &op->builder->module->placing;
    const int *pin = map_get_name(&placing->pins, op->node->name);
    return (pin ? *pin : placing->device) != ON_HOST;
}

static struct value *const *decode_crops(struct builder *b, const struct builtin_request *call,
                                         int input_count, const struct dim *height, const struct dim *width)
{
    const struct dim *count = call->shapes[PIXELS].dims[0], *one = ir_dim(b, 1);
    struct builtin_request measure = *call, decode = *call;
    measure.kernel = &measure_crops_kernel;
    measure.dims[0] = decode.dims[0] = height;
    measure.dims[1] = decode.dims[1] = width;
    measure.types[0] = measure.types[1] = INGOT_INT64;
    measure.types[2] = INGOT_UNDEFINED;
    measure.shapes[0] = (struct shape){1, {ir_dim(b, ROOM_COLUMNS)}};
    measure.shapes[1] = (struct shape){3, {count, ir_dim(b, 2), ir_dim(b, ROOM_COLUMNS)}};
    struct value *const *rooms = call_builtin(b, &measure);
    const struct dim *const *room = ir_bind(b, rooms[0], 1);

    decode.kernel = &decode_crops_kernel;
    decode.inputs[input_count] = rooms[1];
    decode.types[PIXELS] = INGOT_UINT8;
    decode.types[CROP_LINES] = INGOT_INT64;
    decode.types[CROP_FIRST_TAPS] = decode.types[CROP_SECOND_TAPS] = decode.types[CROP_WINDOWS] = INGOT_INT32;
    decode.shapes[PIXELS] = (struct shape){2, {room[ROOM_PIXELS], ir_dim(b, 3)}};
    decode.shapes[CROP_LINES] = (struct shape){2, {room[ROOM_LINES], ir_dim(b, LINE_COLUMNS)}};
    decode.shapes[CROP_FIRST_TAPS] =
        (struct shape){3, {room[ROOM_IMAGES], room[ROOM_FIRST_SIDE], dim_add(room[ROOM_FIRST_TAPS], one)}};
    decode.shapes[CROP_SECOND_TAPS] =
        (struct shape){3, {count, room[ROOM_SECOND_SIDE], dim_add(room[ROOM_SECOND_TAPS], one)}};
    decode.shapes[CROP_WINDOWS] = (struct shape){2, {count, ir_dim(b, WINDOW_COLUMNS)}};
    struct value *const *crops = call_builtin(b, &decode);
    static const char *const names[CROP_OUTPUTS] = {[PIXELS] = "crops",
                                                    [CROP_LINES] = "lines",
                                                    [CROP_FIRST_TAPS] = "first_taps",
                                                    [CROP_SECOND_TAPS] = "second_taps",
                                                    [CROP_WINDOWS] = "windows"};
    for (int i = 0; i < CROP_OUTPUTS; i++)
        if (names[i])
            crops[i]->name = arena_format(b->module->arena, "%s.%s", call->inputs[0]->name, names[i]);
    return crops;
}

// A column of a table, along one axis of a tensor with four.
static struct value *column(struct builder *b, struct value *table, int number, int axis)
{
    struct value *slice = slice_from(b, table, 1, ir_dim(b, number), ir_dim(b, 1));
    return along_axis(b, ir_squeeze(b, slice, 1 << 1), axis, 4);
}

// ---- The two passes ----
//
// The taps are the first axis of each, so that neighbouring threads make neighbouring levels. Every operand
// is gathered at the pass's whole shape: one that was broadcast later would be stored, and be larger than the
// crops.

struct pass {
    struct shape shape;
    struct value *weights, *places; // along the axis that is resized, as int64
};

// Only a tap with no weight, or an image that failed, reads past an end.
static struct value *within(struct builder *b, struct value *places, const struct value *data, int axis)
{
    return ir_min(b, places, ir_dim_scalar(b, dim_sub(data->shape.dims[axis], ir_dim(b, 1))));
}

static const struct dim *tap_count(struct builder *b, const struct value *table)
{
    return dim_sub(table->shape.dims[2], ir_dim(b, 1));
}

// `from` and `index` say where the pass reads the table's first two axes, as for ir_index().
static struct pass start_pass(struct builder *b, struct value *table, struct shape shape, const int *from,
                              struct value *index)
{
    const struct dim *one = ir_dim(b, 1);
    struct value *firsts = ir_squeeze(b, slice_from(b, table, 2, ir_dim(b, 0), one), 1 << 2);
    firsts = ir_cast(b, ir_index(b, firsts, from, &index, &shape), INGOT_INT64);
    struct value *weights = slice_from(b, table, 2, one, shape.dims[0]);
    return (struct pass){shape, ir_index(b, weights, (int[]){from[0], from[1], 0}, &index, &shape),
                         ir_add(b, firsts, positions(b, shape.dims[0], 0, shape.rank))};
}

// The first of `places` is on the first axis of `data`.
static struct value *finish_pass(struct builder *b, const struct pass *pass, struct value *data,
                                 const int *from, struct value **places)
{
    places[0] = within(b, places[0], data, 0);
    struct value *levels = ir_cast(b, ir_index(b, data, from, places, &pass->shape), INGOT_INT32);
    struct value *sums = ir_reduce(b, REDUCE_SUM, ir_mul(b, levels, pass->weights), 1);
    sums = clamp(b, plus(b, sums, 1 << (WEIGHT_BITS - 1)), 0, 255 << WEIGHT_BITS);
    return ir_squeeze(b, ir_cast(b, ir_div(b, sums, number_like(b, sums, 1 << WEIGHT_BITS)), INGOT_UINT8), 1);
}

// -> uint8 [lines, first side, 3]
static struct value *resize_along(struct builder *b, struct value *const *crops)
{
    struct value *lines = crops[CROP_LINES], *taps = crops[CROP_FIRST_TAPS];
    struct shape shape = {4, {tap_count(b, taps), lines->shape.dims[0], taps->shape.dims[1], ir_dim(b, 3)}};
    struct pass pass = start_pass(b, taps, shape, (int[]){FROM_INDEX, 2}, column(b, lines, LINE_IMAGE, 1));
    struct value *places =
        ir_add(b, ir_mul(b, pass.places, column(b, lines, LINE_STEP, 1)), column(b, lines, LINE_START, 1));
    return finish_pass(b, &pass, crops[PIXELS], (int[]){FROM_INDEX, 3}, &places);
}

// -> uint8 [n, height, width, 3]
static struct value *resize_across(struct builder *b, struct value *const *crops, struct value *lines,
                                   const struct dim *height, const struct dim *width)
{
    struct value *taps = crops[CROP_SECOND_TAPS], *windows = crops[CROP_WINDOWS];
    struct shape shape = {5, {tap_count(b, taps), taps->shape.dims[0], height, width, ir_dim(b, 3)}};
    struct value *flag = ir_integer(b, INGOT_INT64, WINDOW_TURNED);
    struct value *turned =
        ir_cast(b, ir_index(b, windows, (int[]){1, FROM_INDEX}, &flag, &shape), INGOT_BOOL);
    struct value *y = positions(b, height, 2, shape.rank), *x = positions(b, width, 3, shape.rank);
    struct value *entry = within(b, ir_select(b, turned, x, y), taps, 1);
    struct pass pass = start_pass(b, taps, shape, (int[]){1, FROM_INDEX}, entry);
    struct value *places[] = {pass.places, within(b, ir_select(b, turned, y, x), lines, 1)};
    return finish_pass(b, &pass, lines, (int[]){FROM_INDEX, FROM_INDEX, 4}, places);
}

// ---- From levels to the result, as [n, height, width, channels] ----

static struct value *by_channel(struct builder *b, ingot_type type, int64_t count, const void *numbers)
{
    return ir_constant(b, type, 1, &count, numbers);
}

static struct value *lies_in_window(struct builder *b, struct value *windows, const struct dim *size,
                                    int axis, int begin, int end)
{
    struct value *place = ir_cast(b, positions(b, size, axis, 4), INGOT_INT32);
    return ir_and(b, ir_less_equal(b, column(b, windows, begin, 0), place),
                  ir_less(b, place, column(b, windows, end, 0)));
}

static struct value *with_padding(struct builder *b, const ingot_image_options *options,
                                  struct value *windows, struct value *levels)
{
    int red = options->channels == INGOT_CHANNELS_BGR ? 2 : 0;
    const uint8_t fill[] = {options->fill[red], options->fill[1], options->fill[2 - red]};
    struct value *padding = by_channel(b, INGOT_UINT8, 3, fill);
    const struct dim *const *sides = levels->shape.dims;
    levels =
        ir_select(b, lies_in_window(b, windows, sides[1], 1, WINDOW_TOP, WINDOW_BOTTOM), levels, padding);
    return ir_select(b, lies_in_window(b, windows, sides[2], 2, WINDOW_LEFT, WINDOW_RIGHT), levels, padding);
}

// As luma_of() in image/isa/rows.c.
static struct value *grey(struct builder *b, struct value *levels)
{
    static const int32_t shares[] = {19595, 38470, 7471};
    struct value *parts = ir_mul(b, ir_cast(b, levels, INGOT_INT32), by_channel(b, INGOT_INT32, 3, shares));
    struct value *sums = plus(b, ir_reduce(b, REDUCE_SUM, parts, 1 << 3), 1 << 15);
    return ir_cast(b, ir_div(b, sums, number_like(b, sums, 1 << 16)), INGOT_UINT8);
}

static struct value *normalised(struct builder *b, const ingot_image_options *options, struct value *levels)
{
    float scales[3], biases[3];
    int count = image_channel_count(options);
    image_normalisation(options, scales, biases);
    struct value *scaled =
        ir_mul(b, ir_cast(b, levels, INGOT_FLOAT32), by_channel(b, INGOT_FLOAT32, count, scales));
    return ir_add(b, scaled, by_channel(b, INGOT_FLOAT32, count, biases));
}

struct value *const *prepare_on_device(struct builder *b, const struct builtin_request *call, int input_count,
                                       const struct dim *height, const struct dim *width)
{
    const struct image_parameters *parameters = call->parameters;
    const ingot_image_options *options = &parameters->options;
    struct value *const *crops = decode_crops(b, call, input_count, height, width);
    struct value *pixels = resize_across(b, crops, resize_along(b, crops), height, width);
    pixels = with_padding(b, options, crops[CROP_WINDOWS], pixels);
    if (options->channels == INGOT_CHANNELS_GREY)
        pixels = grey(b, pixels);
    if (options->type == INGOT_FLOAT32)
        pixels = normalised(b, options, pixels);
    struct value *right = column(b, crops[CROP_WINDOWS], WINDOW_RIGHT, 0);
    struct value *has_failed = ir_equal(b, right, number_like(b, right, 0));
    pixels = ir_select(b, has_failed, number_like(b, pixels, 0), pixels);
    if (options->layout == INGOT_NCHW)
        pixels = ir_permute(b, pixels, (int[]){0, 3, 1, 2});
    struct value *results[] = {[PIXELS] = pixels, [PLACEMENTS] = crops[PLACEMENTS], [ERRORS] = crops[ERRORS]};
    return arena_copy(b->module->arena, results, sizeof results);
}
