// Operators that sample an image at places given by a tensor.
#include <inttypes.h>

#include "compiler/onnx/builtin.h"
#include "compiler/onnx/interpolation.h"
#include "compiler/onnx/windows.h"

enum padding { ZEROS, BORDER, REFLECTION };
enum { MAX_SAMPLED_AXES = 4, MAX_SAMPLING_RATIO = 1024 };

// The last `axes` axes of the image are sampled. The result keeps the others in their places.
struct sampler {
    struct value *image;
    int axes;
    struct shape result;
    enum interpolation mode;
    enum padding padding;
    bool align_corners; // reflection is about the outer elements' centres, not their edges
    struct sampled_axis {
        struct taps taps;
        struct value *indices[MAX_TAPS], *inside[MAX_TAPS];
    } along[MAX_SAMPLED_AXES];
};

static struct value *reflect(struct builder *b, struct value *place, const struct dim *size,
                             bool align_corners)
{
    double edge = align_corners ? 0 : 0.5;
    struct value *span = size_as(b, dim_max(dim_plus(size, -align_corners), ir_dim(b, 1)), place->type);
    struct value *period = times(b, span, 2);
    place = plus(b, place, edge);
    struct value *turns = ir_unary(b, OP_ROUND, ir_div(b, place, period));
    return plus(b, ir_unary(b, OP_ABS, ir_sub(b, place, ir_mul(b, turns, period))), -edge);
}

static void place_along(struct builder *b, struct sampler *sampler, int axis, struct value *place)
{
    const struct shape *shape = &sampler->image->shape;
    const struct dim *size = shape->dims[shape->rank - sampler->axes + axis];
    struct sampled_axis *along = &sampler->along[axis];
    // Far outside, all taps read the same, and an infinite place would make the weights NaN.
    if (sampler->padding != REFLECTION) {
        place = ir_max(b, place, number_like(b, place, -MAX_TAPS));
        place = ir_min(b, place, size_as(b, dim_plus(size, MAX_TAPS), place->type));
    }
    if (sampler->mode == NEAREST)
        along->taps = (struct taps){1, {ir_unary(b, OP_ROUND, place)}, {NULL}};
    else
        along->taps = sampler->mode == LINEAR ? linear_taps(b, place) : cubic_taps(b, place, -0.75);
    for (int i = 0; i < along->taps.count; i++) {
        struct value *tap = along->taps.places[i];
        if (sampler->padding == REFLECTION)
            tap = reflect(b, tap, size, sampler->align_corners);
        along->indices[i] = index_within(b, tap, size);
        along->inside[i] = sampler->padding == ZEROS ? lies_within(b, tap, size) : NULL;
    }
}

// Interpolates along `axis` and those after it, at the given indices along those before.
static struct value *sample_from(struct builder *b, const struct sampler *sampler, int axis,
                                 struct value **indices)
{
    if (axis == sampler->axes) {
        int from[MAX_RANK];
        for (int i = 0; i < MAX_RANK; i++)
            from[i] = i < sampler->image->shape.rank - sampler->axes ? i : FROM_INDEX;
        return ir_index(b, sampler->image, from, indices, &sampler->result);
    }
    const struct sampled_axis *along = &sampler->along[axis];
    struct value *sum = NULL;
    for (int i = 0; i < along->taps.count; i++) {
        indices[axis] = along->indices[i];
        struct value *term = sample_from(b, sampler, axis + 1, indices);
        if (along->inside[i])
            term = zero_unless(b, along->inside[i], term);
        if (along->taps.weights[i])
            term = ir_mul(b, term, ir_cast(b, along->taps.weights[i], term->type));
        sum = sum ? ir_add(b, sum, term) : term;
    }
    return sum;
}

static struct value *sample(struct builder *b, const struct sampler *sampler)
{
    struct value *indices[MAX_SAMPLED_AXES];
    return sample_from(b, sampler, 0, indices);
}

// ---- Grids, whose coordinates run from -1 to 1 and name the last axis first ----

static void lower_grid_sample(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 3, MAX_RANK);
    int rank = x->shape.rank;
    if (rank - 2 > MAX_SAMPLED_AXES)
        unsupported(op, "it has %d spatial axes, and the limit is %d", rank - 2, MAX_SAMPLED_AXES);
    struct value *grid = as_real(b, input_of_rank(op, 1, rank, rank));
    static const enum interpolation modes[] = {LINEAR, NEAREST, CUBIC, LINEAR, CUBIC};
    struct sampler sampler = {
        .axes = rank - 2,
        .mode = modes[attr_choice(op, "mode", "linear|nearest|cubic|bilinear|bicubic")],
        .padding = attr_choice(op, "padding_mode", "zeros|border|reflection"),
        .align_corners = attr_int(op, "align_corners", 0),
        .result = x->shape,
    };
    sampler.image = sampler.mode == NEAREST ? x : as_real(b, x);
    ir_require_equal(b, grid->shape.dims[0], x->shape.dims[0], "there are {} grids for {} images");
    ir_require_equal(b, grid->shape.dims[rank - 1], ir_dim(b, sampler.axes),
                     "the grid has {} coordinates for {} spatial axes");
    for (int i = 0; i < sampler.axes; i++) {
        sampler.result.dims[2 + i] = grid->shape.dims[1 + i];
        struct value *coordinate = ir_unsqueeze(b, entry_along(b, grid, rank - 1, sampler.axes - 1 - i), 2);
        struct value *span = size_as(b, dim_plus(x->shape.dims[2 + i], -sampler.align_corners), grid->type);
        struct value *place = times(b, ir_mul(b, plus(b, coordinate, 1), span), 0.5);
        place_along(b, &sampler, i, sampler.align_corners ? place : plus(b, place, -0.5));
    }
    set_output(op, 0, from_real(b, sample(b, &sampler), x->type));
}

static void lower_affine_grid(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *theta = widened(b, input_of_rank(op, 0, 3, 3));
    struct shape size = shape_from(op, input(op, 1));
    int axes = size.rank - 2;
    if (axes != 2 && axes != 3)
        invalid("expected 4 or 5 sizes, but found %d", size.rank);
    ir_require_equal(b, theta->shape.dims[0], size.dims[0], "there are {} matrices for {} images");
    ir_require_equal(b, theta->shape.dims[1], ir_dim(b, axes), "a matrix has {} rows, not {}");
    ir_require_equal(b, theta->shape.dims[2], ir_dim(b, axes + 1), "a matrix has {} columns, not {}");
    bool align_corners = attr_int(op, "align_corners", 0);
    unsigned spatial = axes_between(1, 1 + axes);
    struct value *grid = ir_unsqueeze(b, entry_along(b, theta, 2, axes), spatial);
    for (int i = 0; i < axes; i++) {
        const struct dim *count = size.dims[2 + i];
        struct value *doubled = times(b, ir_cast(b, positions(b, count, 1 + i, size.rank), theta->type), 2);
        struct value *span = size_as(b, dim_max(dim_plus(count, -align_corners), ir_dim(b, 1)), theta->type);
        struct value *coordinate = plus(b, ir_div(b, plus(b, doubled, !align_corners), span), -1);
        struct value *column = ir_unsqueeze(b, entry_along(b, theta, 2, axes - 1 - i), spatial);
        grid = ir_add(b, grid, ir_mul(b, coordinate, column));
    }
    set_result(op, grid);
}

// ---- Deformable convolution: the sampled windows, times the weights ----

// Where each tap of each window lies along one axis before it is moved, as [taps, windows].
static struct value *window_places(struct builder *b, const struct window_spec *window,
                                   const struct shape *taps_and_windows, int axis)
{
    int rank = taps_and_windows->rank;
    int axes = rank / 2;
    struct value *taps = positions(b, taps_and_windows->dims[axis], axis, rank);
    struct value *starts = positions(b, taps_and_windows->dims[axes + axis], axes + axis, rank);
    taps = times(b, taps, (double)window->dilation[axis]);
    starts = times(b, starts, (double)window->stride[axis]);
    struct value *places = ir_sub(b, ir_add(b, taps, starts), ir_dim_scalar(b, window->before[axis]));
    places = ir_broadcast(b, places, taps_and_windows);
    struct shape flat = {
        2, {count_over(b, places, axes_between(0, axes)), count_over(b, places, axes_between(axes, rank))}};
    return ir_reshape(b, places, &flat);
}

// As [batch, offset groups, their channels, taps, windows]. `result` gets the sizes of the spatial axes.
static struct value *sample_windows(struct lowering *op, struct value *x, struct value *weights,
                                    struct shape *result)
{
    struct builder *b = op->builder;
    int rank = x->shape.rank;
    int axes = rank - 2;
    struct value *offsets = ir_cast(b, input_of_rank(op, 2, rank, rank), x->type);
    struct window_spec window = window_of(op, x, weights);
    const struct dim *groups = ir_dim(b, attr_count(op, "offset_group", 1));
    struct value *image = split_axis(b, x, 1, groups, divided(b, x->shape.dims[1], groups));
    struct shape taps_and_windows = shape_of_sizes(b->module, axes, window.kernel);
    for (int i = 0; i < axes; i++) {
        const struct dim *count = window_count(b, &window, i, x->shape.dims[2 + i]);
        count = ir_require_equal(b, offsets->shape.dims[2 + i], count,
                                 "there are offsets for {} windows along an axis that has {}");
        shape_append(&taps_and_windows, count);
        shape_append(result, count);
    }
    const struct dim *taps = count_over(b, weights, axes_between(2, rank));
    const struct dim *windows = count_over(b, offsets, axes_between(2, rank));
    struct shape moves = {6, {x->shape.dims[0], groups, ir_dim(b, 1), taps, ir_dim(b, axes), windows}};
    offsets = ir_reshape(b, offsets, &moves);
    struct sampler sampler = {.image = image,
                              .axes = axes,
                              .result = {5, {x->shape.dims[0], groups, image->shape.dims[2], taps, windows}},
                              .mode = LINEAR};
    for (int i = 0; i < axes; i++) {
        struct value *places = ir_cast(b, window_places(b, &window, &taps_and_windows, i), x->type);
        place_along(b, &sampler, i, ir_add(b, places, entry_along(b, offsets, 4, i)));
    }
    return sample(b, &sampler);
}

static void lower_deform_conv(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = widened(b, input_of_rank(op, 0, 3, MAX_RANK));
    int rank = x->shape.rank;
    struct value *weights = widened(b, input_of_rank(op, 1, rank, rank));
    const struct dim *groups = ir_dim(b, attr_count(op, "group", 1));
    ir_require_equal(b, x->shape.dims[1], dim_mul(weights->shape.dims[1], groups),
                     "the input has {} channels, but the weights take {}");
    struct shape result = {2, {x->shape.dims[0], weights->shape.dims[0]}};
    struct value *windows = sample_windows(op, x, weights, &result);
    if (optional_input(op, 4)) {
        struct shape mask = windows->shape;
        mask.dims[2] = ir_dim(b, 1);
        windows = ir_mul(b, windows, ir_reshape(b, widened(b, input(op, 4)), &mask));
    }
    const struct dim *depth = count_over(b, weights, axes_between(1, rank));
    struct shape left = {3, {groups, divided(b, result.dims[1], groups), depth}};
    struct shape right = {4, {result.dims[0], groups, depth, windows->shape.dims[4]}};
    weights = ir_reshape(b, weights, &left);
    struct value *y = ir_reshape(b, ir_matmul(b, weights, ir_reshape(b, windows, &right)), &result);
    set_result(op, with_channel_bias(b, y, optional_input(op, 3)));
}

// ---- RoiAlign is a built-in kernel, as each region has its own number of samples ----

static void lower_roi_align(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x =
        ir_permute(b, as_float32(op, input_of_rank(op, 0, 4, 4), "its input"), (int[]){0, 2, 3, 1});
    struct value *regions = ir_cast(b, input_of_rank(op, 1, 2, 2), INGOT_FLOAT32);
    struct value *images = ir_cast(b, input_of_rank(op, 2, 1, 1), INGOT_INT64);
    ir_require_equal(b, regions->shape.dims[1], ir_dim(b, 4), "a region has {} coordinates, not {}");
    const struct dim *count = ir_require_equal(b, images->shape.dims[0], regions->shape.dims[0],
                                               "there are {} batch indices for {} regions");
    struct roi_align_parameters parameters = {
        .sampling_ratio = attr_int(op, "sampling_ratio", 0),
        .scale = (float)attr_float(op, "spatial_scale", 1),
        .takes_maximum = attr_choice(op, "mode", "avg|max") == 1,
        .half_pixel = op->opset >= 16 &&
                      !attr_choice(op, "coordinate_transformation_mode", "half_pixel|output_half_pixel"),
    };
    if (parameters.sampling_ratio > MAX_SAMPLING_RATIO)
        unsupported(op, "its sampling ratio is %" PRId64 ", and the limit is %d", parameters.sampling_ratio,
                    MAX_SAMPLING_RATIO);
    const struct dim *height = ir_dim(b, attr_count(op, "output_height", 1));
    const struct dim *width = ir_dim(b, attr_count(op, "output_width", 1));
    struct shape shape = {4, {count, height, width, x->shape.dims[3]}};
    struct builtin_request call = {
        &roi_align_kernel, {x, regions, images}, {x->type}, {shape}, PARAMETERS(parameters)};
    struct value *y = ir_permute(b, call_builtin(b, &call)[0], (int[]){0, 3, 1, 2});
    set_result(op, y);
}

static const struct operator_row operators[] = {
    {STANDARD, "AffineGrid", 20, NEWEST, lower_affine_grid, 0},
    {STANDARD, "DeformConv", 19, NEWEST, lower_deform_conv, 0},
    {STANDARD, "GridSample", 16, NEWEST, lower_grid_sample, 0},
    {STANDARD, "RoiAlign", 10, NEWEST, lower_roi_align, 0},
};
FAMILY(sampling, operators);
