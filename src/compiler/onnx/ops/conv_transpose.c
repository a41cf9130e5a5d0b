// ConvTranspose and Col2Im, which both add tap k of window i to place i * stride + k * dilation.
//
// Taps a period apart reach the same places, so the taps fall into phases, and each place is reached by one
// phase at most. A transposed convolution is thus an ordinary one of stride 1, with a set of filters for each
// phase, whose results are interleaved.
#include <inttypes.h>

#include "compiler/onnx/interpolation.h"
#include "compiler/onnx/rearrange.h"
#include "compiler/onnx/windows.h"

struct spread_axis {
    int64_t stride, dilation;
    int64_t common, period, skip; // stride = common * period, and dilation = common * skip
    const struct dim *kernel, *windows;
    const struct dim *first, *size; // the places that are kept
};

struct spreading {
    int axes;
    struct spread_axis along[WINDOW_AXES];
};

// ---- Geometry ----

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    return b ? greatest_common_divisor(b, a % b) : a;
}

// For numbers with no common factor.
static int64_t inverse_modulo(int64_t number, int64_t modulus)
{
    number %= modulus;
    return number <= 1 ? number : modulus - (modulus * inverse_modulo(modulus, number) - 1) / number;
}

// Reads the strides and dilations, and the pads: those before each axis, then those after.
static struct spreading spreading_of(struct lowering *op, int axes, int64_t *pads)
{
    if (axes > WINDOW_AXES)
        unsupported(op, "it has %d spatial axes, and the limit is %d", axes, WINDOW_AXES);
    struct spreading spreading = {.axes = axes};
    int64_t strides[WINDOW_AXES] = {0};
    int64_t dilations[WINDOW_AXES] = {0};
    attr_list(op, "strides", axes, 1, strides);
    attr_list(op, "dilations", axes, 1, dilations);
    attr_list(op, "pads", 2 * axes, 0, pads);
    for (int i = 0; i < axes; i++) {
        int64_t common = greatest_common_divisor(strides[i], dilations[i]);
        spreading.along[i] = (struct spread_axis){.stride = strides[i],
                                                  .dilation = dilations[i],
                                                  .common = common,
                                                  .period = strides[i] / common,
                                                  .skip = dilations[i] / common,
                                                  .first = ir_dim(op->builder, pads[i])};
    }
    return spreading;
}

static const struct dim *span_of(const struct spread_axis *axis)
{
    return dim_plus(dim_times(dim_plus(axis->kernel, -1), axis->dilation), 1);
}

static const struct dim *taps_per_phase(const struct spread_axis *axis)
{
    return dim_over(dim_plus(axis->kernel, axis->period - 1), axis->period);
}

// For each place that is kept, the first tap that reaches it and that tap's window. Either may not exist.
struct arrivals {
    struct value *reached, *tap, *window;
};

static struct value *by_integer(struct builder *b, enum op op, struct value *x, int64_t number)
{
    return ir_binary(b, op, x, ir_integer(b, INGOT_INT64, number));
}

static struct arrivals arrivals_of(struct builder *b, const struct spread_axis *axis)
{
    struct value *place = ir_add(b, ir_iota(b, axis->size), ir_dim_scalar(b, axis->first));
    struct value *reached = by_integer(b, OP_EQUAL, by_integer(b, OP_MOD, place, axis->common), 0);
    struct value *residue =
        by_integer(b, OP_MOD, by_integer(b, OP_FLOOR_DIV, place, axis->common), axis->period);
    struct value *tap = by_integer(b, OP_MUL, residue, inverse_modulo(axis->skip, axis->period));
    tap = by_integer(b, OP_MOD, tap, axis->period);
    struct value *start = ir_sub(b, place, by_integer(b, OP_MUL, tap, axis->dilation));
    return (struct arrivals){reached, tap, by_integer(b, OP_FLOOR_DIV, start, axis->stride)};
}

// Axes `at` and `at + 1` of x are windows and taps. The axes of the arrivals take their place, with 0 where
// nothing arrives.
static struct value *read_arrivals(struct builder *b, struct value *x, int at, struct arrivals arrivals)
{
    const struct shape *table = &arrivals.window->shape;
    int later = x->shape.rank - at - 2;
    struct shape shape = {0};
    int from[MAX_RANK] = {0};
    for (int i = 0; i < x->shape.rank; i++) {
        from[i] = i == at || i == at + 1 ? FROM_INDEX : shape.rank;
        if (from[i] != FROM_INDEX)
            shape_append(&shape, x->shape.dims[i]);
        for (int j = 0; i == at && j < table->rank; j++)
            shape_append(&shape, table->dims[j]);
    }
    unsigned trailing = axes_between(table->rank, table->rank + later);
    struct value *indices[] = {arrivals.window, arrivals.tap};
    struct value *valid = arrivals.reached;
    for (int i = 0; i < 2; i++) {
        valid = ir_and(b, valid, lies_within(b, indices[i], x->shape.dims[at + i]));
        indices[i] = ir_unsqueeze(b, index_within(b, indices[i], x->shape.dims[at + i]), trailing);
    }
    struct value *read = ir_index(b, x, from, indices, &shape);
    return ir_select(b, ir_unsqueeze(b, valid, trailing), read, number_like(b, x, 0));
}

// ---- Columns to an image ----

// Any shape that holds [batch, channels, taps..., windows...] becomes [batch, channels, places...].
static struct value *fold_columns(struct builder *b, struct value *columns, const struct dim *channels,
                                  const struct spreading *spreading)
{
    int axes = spreading->axes;
    struct shape shape = {2 + 2 * axes, {columns->shape.dims[0], channels}};
    int order[MAX_RANK] = {0, 1};
    for (int i = 0; i < axes; i++) {
        shape.dims[2 + i] = spreading->along[i].kernel;
        shape.dims[2 + axes + i] = spreading->along[i].windows;
        order[2 + 2 * i] = 2 + axes + i;
        order[3 + 2 * i] = 2 + i;
    }
    struct value *x = ir_permute(b, ir_reshape(b, columns, &shape), order);
    for (int i = 0; i < axes; i++) {
        const struct spread_axis *axis = &spreading->along[i];
        struct arrivals arrivals = arrivals_of(b, axis);
        struct value *turns = positions(b, taps_per_phase(axis), 0, 2);
        arrivals.tap = ir_add(b, arrivals.tap, by_integer(b, OP_MUL, turns, axis->period));
        arrivals.window = ir_sub(b, arrivals.window, by_integer(b, OP_MUL, turns, axis->skip));
        x = ir_squeeze(b, ir_reduce(b, REDUCE_SUM, read_arrivals(b, x, 2 + i, arrivals), 4U << i), 4U << i);
    }
    return x;
}

static void lower_col2im(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 3, 3);
    struct shape image = shape_from(op, input(op, 1));
    struct shape block = shape_from(op, input(op, 2));
    if (image.rank != block.rank || image.rank == 0)
        invalid("a block of %d axes does not fit an image of %d", block.rank, image.rank);
    int64_t pads[2 * WINDOW_AXES] = {0};
    struct spreading spreading = spreading_of(op, image.rank, pads);
    const struct dim *windows = ir_dim(b, 1);
    for (int i = 0; i < image.rank; i++) {
        struct spread_axis *axis = &spreading.along[i];
        axis->kernel = block.dims[i];
        axis->size = image.dims[i];
        const struct dim *padded = dim_plus(axis->size, pads[i] + pads[image.rank + i]);
        ir_require(b, dim_mul(dim_less(ir_dim(b, 0), axis->kernel), dim_less_equal(span_of(axis), padded)),
                   "a block of {} does not fit in a padded size of {}", axis->kernel, padded);
        axis->windows = as_size(b, dim_plus(dim_over(dim_sub(padded, span_of(axis)), axis->stride), 1));
        windows = dim_mul(windows, axis->windows);
    }
    ir_require_equal(b, x->shape.dims[2], windows, "there are {} columns for {} blocks");
    const struct dim *channels = divided(b, x->shape.dims[1], shape_count(b->module, &block));
    set_output(op, 0, fold_columns(b, x, channels, &spreading));
}

// ---- Transposed convolution ----

static const struct dim *phase_count(struct builder *b, const struct spread_axis *axis)
{
    return dim_min(axis->kernel, ir_dim(b, axis->period));
}

// From [groups, channels, filters, kernel...] to [groups * phases... * filters, channels, taps...].
static struct value *weights_by_phase(struct builder *b, struct value *weights,
                                      const struct spreading *spreading)
{
    int axes = spreading->axes;
    struct shape split = weights->shape;
    struct shape merged = {2, {dim_mul(split.dims[0], split.dims[2]), split.dims[1]}};
    int order[MAX_RANK] = {0};
    order[1 + axes] = 2;
    order[2 + axes] = 1;
    split.rank = 3;
    for (int i = 0; i < axes; i++) {
        const struct spread_axis *axis = &spreading->along[i];
        const struct dim *taps = taps_per_phase(axis);
        const struct dim *phases = phase_count(b, axis);
        weights = ir_pad(b, weights, 3 + i, ir_dim(b, 0), dim_sub(dim_mul(taps, phases), axis->kernel),
                         number_like(b, weights, 0));
        order[3 + axes + i] = split.rank;
        shape_append(&split, taps);
        order[1 + i] = split.rank;
        shape_append(&split, phases);
        merged.dims[0] = dim_mul(merged.dims[0], phases);
        shape_append(&merged, taps);
    }
    weights = ir_reshape(b, weights, &split);
    for (int i = 3; i < split.rank; i += 2)
        weights = ir_slice(b, weights, i, dim_plus(split.dims[i], -1), split.dims[i], ir_dim(b, -1));
    weights = ir_reshape(b, ir_permute(b, weights, order), &merged);
    struct value *constant = weights->is_quantized ? NULL : ir_fold(b, weights);
    return constant ? constant : weights;
}

// Axes `at` and `at + 1`, windows and phases, become the places that are kept.
static struct value *interleave(struct builder *b, struct value *y, int at, const struct spread_axis *axis)
{
    bool in_order = axis->dilation == 1 || axis->stride == 1;
    if (!in_order || !dim_is(y->shape.dims[at + 1], axis->stride))
        return read_arrivals(b, y, at, arrivals_of(b, axis));
    y = merge_axes(b, y, at);
    const struct dim *missing = dim_sub(dim_add(axis->first, axis->size), y->shape.dims[at]);
    y = ir_pad(b, y, at, ir_dim(b, 0), dim_max(missing, ir_dim(b, 0)), number_like(b, y, 0));
    return slice_from(b, y, at, axis->first, axis->size);
}

// The filters are the innermost part of the channels, so that interleaving moves whole channels-last pixels.
static struct value *convolve_by_phase(struct builder *b, struct value *x, struct value *weights,
                                       const struct spreading *spreading)
{
    int axes = spreading->axes;
    const struct dim *groups = weights->shape.dims[0];
    struct window_spec window = {0};
    for (int i = 0; i < axes; i++) {
        const struct spread_axis *axis = &spreading->along[i];
        window.stride[i] = 1;
        window.dilation[i] = axis->skip;
        window.before[i] = window.after[i] = dim_times(dim_plus(taps_per_phase(axis), -1), axis->skip);
    }
    struct value *y = ir_conv(b, x, weights_by_phase(b, weights, spreading), dim_value(groups), &window);

    struct shape split = {3 + 2 * axes, {x->shape.dims[0], groups}};
    split.dims[2 + axes] = weights->shape.dims[2];
    int order[MAX_RANK] = {0, 1, 2 + axes};
    for (int i = 0; i < axes; i++) {
        split.dims[2 + i] = phase_count(b, &spreading->along[i]);
        split.dims[3 + axes + i] = y->shape.dims[2 + i];
        order[3 + 2 * i] = 3 + axes + i;
        order[4 + 2 * i] = 2 + i;
    }
    y = merge_axes(b, ir_permute(b, ir_reshape(b, y, &split), order), 1);
    for (int i = 0; i < axes; i++)
        y = interleave(b, y, 2 + i, &spreading->along[i]);
    return y;
}

// For float64, which the tuned convolution does not serve.
static struct value *convolve_by_columns(struct builder *b, struct value *x, struct value *weights,
                                         const struct spreading *spreading)
{
    const struct dim *const *dims = weights->shape.dims;
    struct shape left = {3, {dims[0], dims[1], count_over(b, weights, axes_from(weights, 2))}};
    struct shape right = {4, {x->shape.dims[0], dims[0], dims[1], count_over(b, x, axes_from(x, 2))}};
    weights = swap_axes(b, ir_reshape(b, weights, &left), 1, 2);
    return fold_columns(b, ir_matmul(b, weights, ir_reshape(b, x, &right)), dim_mul(dims[0], dims[2]),
                        spreading);
}

// `pads` are used only if neither auto_pad nor output_shape decides.
static void choose_places(struct lowering *op, struct spreading *spreading, const int64_t *pads)
{
    enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER };
    struct builder *b = op->builder;
    int axes = spreading->axes;
    int mode = attr_choice(op, "auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER");
    int64_t extra[WINDOW_AXES] = {0};
    attr_list(op, "output_padding", axes, 0, extra);
    // Some exporters list the batch and the channels too.
    int64_t wanted[2 + WINDOW_AXES] = {0};
    int listed = attr_ints(op, "output_shape").count;
    attr_list(op, "output_shape", listed == axes + 2 ? listed : axes, 0, wanted);
    for (int i = 0; i < axes; i++) {
        struct spread_axis *axis = &spreading->along[i];
        const struct dim *last_start = dim_times(dim_plus(axis->windows, -1), axis->stride);
        const struct dim *full = dim_plus(dim_add(last_start, span_of(axis)), extra[i]);
        if (!listed && mode == EXPLICIT) {
            axis->size = as_size(b, dim_plus(full, -pads[i] - pads[axes + i]));
            continue;
        }
        if (listed)
            axis->size = ir_dim(b, wanted[listed - axes + i]);
        else
            axis->size = mode == VALID ? as_size(b, full) : dim_times(axis->windows, axis->stride);
        const struct dim *dropped = dim_max(dim_sub(full, axis->size), ir_dim(b, 0));
        axis->first = dim_over(dim_plus(dropped, mode != SAME_UPPER), 2);
    }
}

static void lower_conv_transpose(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 3, MAX_RANK);
    int rank = x->shape.rank;
    struct value *weights = input_of_rank(op, 1, rank, rank);
    int64_t pads[2 * WINDOW_AXES] = {0};
    struct spreading spreading = spreading_of(op, rank - 2, pads);
    int64_t declared[WINDOW_AXES] = {0};
    attr_list(op, "kernel_shape", rank - 2, 0, declared);

    struct shape grouped = {1, {ir_dim(b, attr_count(op, "group", 1))}};
    for (int i = 0; i < rank; i++)
        shape_append(&grouped,
                     ir_dim(b, static_size(op, weights->shape.dims[i], "the shape of its weights")));
    ir_require_equal(b, x->shape.dims[1], grouped.dims[1],
                     "the input has {} channels, but the weights take {}");
    grouped.dims[1] = divided(b, grouped.dims[1], grouped.dims[0]);
    for (int i = 0; i < rank - 2; i++) {
        int64_t kernel = dim_value(grouped.dims[3 + i]);
        if (kernel < 1 || kernel > INT32_MAX || (declared[i] && declared[i] != kernel))
            invalid("weights of shape %s are empty or do not match attribute 'kernel_shape'",
                    shape_text(b->module, &weights->shape));
        spreading.along[i].kernel = grouped.dims[3 + i];
        spreading.along[i].windows = x->shape.dims[2 + i];
    }
    choose_places(op, &spreading, pads);
    weights = ir_reshape(b, weights, &grouped);
    struct value *y = x->type == INGOT_FLOAT64 ? convolve_by_columns(b, x, weights, &spreading)
                                               : convolve_by_phase(b, x, weights, &spreading);
    set_output(op, 0, with_channel_bias(b, y, optional_input(op, 2)));
}

static const struct operator_row operators[] = {
    {STANDARD, "Col2Im", 18, NEWEST, lower_col2im, 0},
    {STANDARD, "ConvTranspose", 1, NEWEST, lower_conv_transpose, 0},
};
FAMILY(conv_transpose, operators);
