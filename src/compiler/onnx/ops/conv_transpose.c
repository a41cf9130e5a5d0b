// ConvTranspose and Col2Im, which both add tap k of window i to place i * stride + k * dilation.
//
// Taps a period apart reach the same places, so the taps fall into phases, and each place is reached by one
// phase at most. A transposed convolution is thus an ordinary one of stride 1, with a set of filters for each
// phase, whose results are interleaved.
#include "compiler/onnx/interpolation.h"
#include "compiler/onnx/windows.h"
#include "kernels/tuned/window.h"

struct transposed_axis {
    int64_t stride, dilation;
    int64_t common, period, skip; // stride = common * period, and dilation = common * skip
    const struct dim *kernel, *windows;
    const struct dim *first, *size; // the places that are kept
};

struct geometry {
    int axes;
    struct transposed_axis along[WINDOW_AXES];
};

// ---- Geometry ----

// For numbers with no common factor.
static int64_t inverse_modulo(int64_t number, int64_t modulus)
{
    number %= modulus;
    return number <= 1 ? number : modulus - (modulus * inverse_modulo(modulus, number) - 1) / number;
}

// Each axis still lacks its windows and its size.
static struct geometry geometry_of(struct builder *b, const struct window_spec *window, int axes)
{
    struct geometry geometry = {.axes = axes};
    for (int i = 0; i < axes; i++) {
        int64_t common = greatest_common_divisor(window->stride[i], window->dilation[i]);
        geometry.along[i] = (struct transposed_axis){.stride = window->stride[i],
                                                     .dilation = window->dilation[i],
                                                     .common = common,
                                                     .period = window->stride[i] / common,
                                                     .skip = window->dilation[i] / common,
                                                     .kernel = ir_dim(b, window->kernel[i]),
                                                     .first = window->before[i]};
    }
    return geometry;
}

static const struct dim *span_of(const struct transposed_axis *axis)
{
    return dim_plus(dim_times(dim_plus(axis->kernel, -1), axis->dilation), 1);
}

static const struct dim *taps_per_phase(const struct transposed_axis *axis)
{
    return dim_over(dim_plus(axis->kernel, axis->period - 1), axis->period);
}

// For each place that is kept, the first tap that reaches it and that tap's window. Either may not exist.
struct sources {
    struct value *reached, *tap, *window;
};

static struct value *by_integer(struct builder *b, enum op op, struct value *x, int64_t number)
{
    return ir_binary(b, op, x, ir_integer(b, INGOT_INT64, number));
}

static struct sources sources_of(struct builder *b, const struct transposed_axis *axis)
{
    struct value *place = ir_add(b, ir_iota(b, axis->size), ir_dim_scalar(b, axis->first));
    struct value *reached = by_integer(b, OP_EQUAL, by_integer(b, OP_MOD, place, axis->common), 0);
    struct value *residue =
        by_integer(b, OP_MOD, by_integer(b, OP_FLOOR_DIV, place, axis->common), axis->period);
    struct value *tap = by_integer(b, OP_MUL, residue, inverse_modulo(axis->skip, axis->period));
    tap = by_integer(b, OP_MOD, tap, axis->period);
    struct value *start = ir_sub(b, place, by_integer(b, OP_MUL, tap, axis->dilation));
    return (struct sources){reached, tap, by_integer(b, OP_FLOOR_DIV, start, axis->stride)};
}

// Axes `at` and `at + 1` of x are windows and taps. The axes of the sources take their place, with 0 where
// there is no source.
static struct value *read_sources(struct builder *b, struct value *x, int at, struct sources sources)
{
    const struct shape *table = &sources.window->shape;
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
    struct value *indices[] = {sources.window, sources.tap};
    struct value *valid = sources.reached;
    for (int i = 0; i < 2; i++) {
        valid = ir_and(b, valid, lies_within(b, indices[i], x->shape.dims[at + i]));
        indices[i] = ir_unsqueeze(b, index_within(b, indices[i], x->shape.dims[at + i]), trailing);
    }
    struct value *read = ir_index(b, x, from, indices, &shape);
    return zero_unless(b, ir_unsqueeze(b, valid, trailing), read);
}

// ---- Columns to an image ----

// Any shape that holds [batch, channels, taps..., windows...] becomes [batch, channels, places...].
static struct value *fold_columns(struct builder *b, struct value *columns, const struct dim *channels,
                                  const struct geometry *geometry)
{
    int axes = geometry->axes;
    struct shape shape = {2 + 2 * axes, {columns->shape.dims[0], channels}};
    int order[MAX_RANK] = {0, 1};
    for (int i = 0; i < axes; i++) {
        shape.dims[2 + i] = geometry->along[i].kernel;
        shape.dims[2 + axes + i] = geometry->along[i].windows;
        order[2 + 2 * i] = 2 + axes + i;
        order[3 + 2 * i] = 2 + i;
    }
    struct value *x = ir_permute(b, ir_reshape(b, columns, &shape), order);
    for (int i = 0; i < axes; i++) {
        const struct transposed_axis *axis = &geometry->along[i];
        struct sources sources = sources_of(b, axis);
        struct value *turns = positions(b, taps_per_phase(axis), 0, 2);
        sources.tap = ir_add(b, sources.tap, by_integer(b, OP_MUL, turns, axis->period));
        sources.window = ir_sub(b, sources.window, by_integer(b, OP_MUL, turns, axis->skip));
        x = reduce_away(b, REDUCE_SUM, read_sources(b, x, 2 + i, sources), 4U << i);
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
    struct window_spec window = window_steps(op, image.rank);
    struct geometry geometry = geometry_of(b, &window, image.rank);
    const struct dim *windows = ir_dim(b, 1);
    for (int i = 0; i < image.rank; i++) {
        struct transposed_axis *axis = &geometry.along[i];
        axis->kernel = block.dims[i];
        axis->size = image.dims[i];
        const struct dim *padded = dim_add(axis->size, dim_add(window.before[i], window.after[i]));
        ir_require(b, dim_mul(dim_less(ir_dim(b, 0), axis->kernel), dim_less_equal(span_of(axis), padded)),
                   "a block of {} does not fit in a padded size of {}", axis->kernel, padded);
        axis->windows = as_size(b, dim_plus(dim_over(dim_sub(padded, span_of(axis)), axis->stride), 1));
        windows = dim_mul(windows, axis->windows);
    }
    ir_require_equal(b, x->shape.dims[2], windows, "there are {} columns for {} blocks");
    const struct dim *channels = divided(b, x->shape.dims[1], shape_count(b->module, &block));
    set_output(op, 0, fold_columns(b, x, channels, &geometry));
}

// ---- Transposed convolution ----

static const struct dim *phase_count(struct builder *b, const struct transposed_axis *axis)
{
    return dim_min(axis->kernel, ir_dim(b, axis->period));
}

// Some phases along each axis, and how many taps they have.
struct phase_set {
    int64_t first[WINDOW_AXES], count[WINDOW_AXES], taps[WINDOW_AXES];
};

// From [groups, channels, filters, kernel...] to [groups * phases... * filters, channels, taps...].
static struct value *weights_by_phase(struct builder *b, struct value *weights,
                                      const struct geometry *geometry, const struct phase_set *set)
{
    int axes = geometry->axes;
    struct shape split = weights->shape;
    struct shape merged = {2, {dim_mul(split.dims[0], split.dims[2]), split.dims[1]}};
    int order[MAX_RANK] = {0};
    order[1 + axes] = 2;
    order[2 + axes] = 1;
    split.rank = 3;
    for (int i = 0; i < axes; i++) {
        const struct transposed_axis *axis = &geometry->along[i];
        const struct dim *taps = taps_per_phase(axis);
        const struct dim *phases = phase_count(b, axis);
        weights = pad_to(b, weights, 3 + i, dim_mul(taps, phases));
        order[3 + axes + i] = split.rank;
        shape_append(&split, taps);
        order[1 + i] = split.rank;
        shape_append(&split, phases);
        merged.dims[0] = dim_times(merged.dims[0], set->count[i]);
        shape_append(&merged, ir_dim(b, set->taps[i]));
    }
    weights = ir_reshape(b, weights, &split);
    for (int i = 0; i < axes; i++) {
        weights = slice_from(b, weights, 4 + 2 * i, ir_dim(b, set->first[i]), ir_dim(b, set->count[i]));
        weights = reversed(b, first_along(b, weights, 3 + 2 * i, ir_dim(b, set->taps[i])), 3 + 2 * i);
    }
    weights = ir_reshape(b, ir_permute(b, weights, order), &merged);
    struct value *constant = weights->is_quantized ? NULL : ir_fold(b, weights);
    return constant ? constant : weights;
}

// Gives [batch, groups, phases..., filters, windows...]. Where the kernel is no multiple of the period, the
// later phases have a tap less. Along the axes from `axis` on, they then get a convolution of their own,
// since a tap of 0 would spread a NaN beyond its windows. Quantised operands are finite, and keep to one.
static struct value *convolve_phases(struct builder *b, struct value *x, struct value *weights,
                                     const struct geometry *geometry, struct phase_set set, int axis)
{
    int axes = geometry->axes;
    const struct dim *const *dims = weights->shape.dims;
    bool splits = !(weights->is_quantized && x->is_quantized);
    for (; splits && axis < axes; axis++) {
        int64_t longer = dim_value(geometry->along[axis].kernel) % set.count[axis];
        if (longer == 0)
            continue;
        struct phase_set rest = set;
        set.count[axis] = rest.first[axis] = longer;
        rest.count[axis] -= longer;
        rest.taps[axis]--;
        struct value *first = convolve_phases(b, x, weights, geometry, set, axis + 1);
        struct value *parts[] = {first, convolve_phases(b, x, weights, geometry, rest, axis + 1)};
        return ir_concat(b, parts, 2, 2 + axis);
    }
    struct window_spec window = {0};
    for (int i = 0; i < axes; i++) {
        const struct transposed_axis *along = &geometry->along[i];
        window.stride[i] = 1;
        window.dilation[i] = along->skip;
        window.before[i] = ir_dim(b, (set.taps[i] - 1) * along->skip);
        window.after[i] = dim_times(dim_plus(taps_per_phase(along), -1), along->skip);
    }
    struct value *y =
        ir_conv(b, x, weights_by_phase(b, weights, geometry, &set), dim_value(dims[0]), &window);
    struct shape split = {3 + 2 * axes, {x->shape.dims[0], dims[0]}};
    split.dims[2 + axes] = dims[2];
    for (int i = 0; i < axes; i++) {
        split.dims[2 + i] = ir_dim(b, set.count[i]);
        split.dims[3 + axes + i] = y->shape.dims[2 + i];
    }
    return ir_reshape(b, y, &split);
}

// Axes `at` and `at + 1`, windows and phases, become the places that are kept.
static struct value *interleave(struct builder *b, struct value *y, int at,
                                const struct transposed_axis *axis)
{
    bool in_order = axis->dilation == 1 || axis->stride == 1;
    if (!in_order || !dim_is(y->shape.dims[at + 1], axis->stride))
        return read_sources(b, y, at, sources_of(b, axis));
    y = merge_axes(b, y, at);
    const struct dim *missing = dim_sub(dim_add(axis->first, axis->size), y->shape.dims[at]);
    y = ir_pad(b, y, at, ir_dim(b, 0), dim_max(missing, ir_dim(b, 0)), number_like(b, y, 0));
    return slice_from(b, y, at, axis->first, axis->size);
}

// The filters are the innermost part of the channels, so that interleaving moves whole channels-last pixels.
static struct value *convolve_by_phase(struct builder *b, struct value *x, struct value *weights,
                                       const struct geometry *geometry)
{
    int axes = geometry->axes;
    struct phase_set all = {0};
    int order[MAX_RANK] = {0, 1, 2 + axes};
    for (int i = 0; i < axes; i++) {
        all.count[i] = dim_value(phase_count(b, &geometry->along[i]));
        all.taps[i] = dim_value(taps_per_phase(&geometry->along[i]));
        order[3 + 2 * i] = 3 + axes + i;
        order[4 + 2 * i] = 2 + i;
    }
    struct value *y =
        merge_axes(b, ir_permute(b, convolve_phases(b, x, weights, geometry, all, 0), order), 1);
    for (int i = 0; i < axes; i++)
        y = interleave(b, y, 2 + i, &geometry->along[i]);
    return y;
}

// For float64, which the tuned convolution does not serve.
static struct value *convolve_by_columns(struct builder *b, struct value *x, struct value *weights,
                                         const struct geometry *geometry)
{
    const struct dim *const *dims = weights->shape.dims;
    struct shape left = {3, {dims[0], dims[1], count_over(b, weights, axes_from(weights, 2))}};
    struct shape right = {4, {x->shape.dims[0], dims[0], dims[1], count_over(b, x, axes_from(x, 2))}};
    weights = swap_axes(b, ir_reshape(b, weights, &left), 1, 2);
    return fold_columns(b, ir_matmul(b, weights, ir_reshape(b, x, &right)), dim_mul(dims[0], dims[2]),
                        geometry);
}

// The pads are used only if neither auto_pad nor output_shape decides.
static void choose_output_range(struct lowering *op, struct geometry *geometry,
                                const struct window_spec *window)
{
    struct builder *b = op->builder;
    int axes = geometry->axes;
    enum auto_pad mode = auto_pad_of(op);
    int64_t extra[WINDOW_AXES] = {0};
    attr_list(op, "output_padding", axes, 0, extra);
    // Some exporters list the batch and the channels too.
    int64_t wanted[2 + WINDOW_AXES] = {0};
    int listed = attr_ints(op, "output_shape").count;
    attr_list(op, "output_shape", listed == axes + 2 ? listed : axes, 0, wanted);
    for (int i = 0; i < axes; i++) {
        struct transposed_axis *axis = &geometry->along[i];
        axis->windows = input(op, 0)->shape.dims[2 + i];
        const struct dim *last_start = dim_times(dim_plus(axis->windows, -1), axis->stride);
        const struct dim *full = dim_plus(dim_add(last_start, span_of(axis)), extra[i]);
        if (!listed && mode < PAD_SAME_UPPER) {
            axis->size = as_size(b, dim_sub(full, dim_add(window->before[i], window->after[i])));
            continue;
        }
        axis->size = listed ? ir_dim(b, wanted[listed - axes + i]) : dim_times(axis->windows, axis->stride);
        const struct dim *dropped = dim_max(dim_sub(full, axis->size), ir_dim(b, 0));
        axis->first = dim_over(dim_plus(dropped, mode != PAD_SAME_UPPER), 2);
    }
}

static void lower_conv_transpose(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    struct window_spec window = window_attributes(op, x, input(op, 1));
    struct value *weights = with_fixed_shape(op, input(op, 1));
    const struct dim *channels = weights->shape.dims[0], *groups = ir_dim(b, attr_count(op, "group", 1));
    ir_require_equal(b, x->shape.dims[1], channels, "the input has {} channels, but the weights take {}");
    weights = split_axis(b, weights, 0, groups, divided(b, channels, groups));
    struct geometry geometry = geometry_of(b, &window, x->shape.rank - 2);
    choose_output_range(op, &geometry, &window);
    struct value *y = x->type == INGOT_FLOAT64 ? convolve_by_columns(b, x, weights, &geometry)
                                               : convolve_by_phase(b, x, weights, &geometry);
    set_output(op, 0, with_channel_bias(b, y, optional_input(op, 2)));
}

static const struct operator_row operators[] = {
    {STANDARD, "Col2Im", 18, NEWEST, lower_col2im, 0},
    {STANDARD, "ConvTranspose", 1, NEWEST, lower_conv_transpose, 0},
};
FAMILY(conv_transpose, operators);
