// Signal processing: Fourier transforms, windows and mel filters.
#include <math.h>

#include "compiler/onnx/builtin.h"

enum window_shape { HANN, HAMMING, BLACKMAN };

// ---- Transforms ----

// Along the axis before the last, which holds the parts of a number. Tables of a known length fold.
static struct value *fourier(struct lowering *op, struct value *x, const struct dim *length, bool inverse,
                             bool onesided)
{
    struct builder *b = op->builder;
    int last = x->shape.rank - 1;
    const struct dim *parts = x->shape.dims[last];
    ir_require(b, dim_max(dim_equal(parts, ir_dim(b, 1)), dim_equal(parts, ir_dim(b, 2))),
               "a number has a real and perhaps an imaginary part, but the last axis has the size {}", parts,
               NULL);
    ir_require(b, dim_mul(dim_less(ir_dim(b, 0), length), dim_less(length, ir_dim(b, INT32_MAX))),
               "a transform cannot have the length {}", length, NULL);
    length = dim_max(length, ir_dim(b, 1));
    const struct dim *pairs = dim_is_constant(length) ? ir_dim(b, fourier_table_pairs(dim_value(length)))
                                                      : dim_times(length, MOST_PAIRS_PER_POINT);
    struct builtin_request tables = {
        &fourier_tables_kernel, {NULL}, {INGOT_FLOAT64}, {{2, {pairs, ir_dim(b, 2)}}}, .dims = {length}};

    struct fourier_direction direction = {inverse, inverse && onesided};
    struct shape shape = x->shape;
    shape.dims[last - 1] = onesided && !inverse ? dim_plus(dim_over(length, 2), 1) : length;
    shape.dims[last] = ir_dim(b, direction.mirrored ? 1 : 2);
    struct builtin_request call = {&fourier_kernel, {of_floats(x, "its signal"), call_builtin(b, &tables)[0]},
                                   {x->type},       {shape},
                                   {length},        PARAMETERS(direction)};
    return call_builtin(b, &call)[0];
}

static int transformed_axis(struct lowering *op, int rank)
{
    struct ints listed = optional_input(op, 2) ? static_ints(op, input(op, 2), "its axis") : (struct ints){0};
    if (listed.count > 1)
        invalid("expected one axis, but found %d", listed.count);
    int axis =
        axis_index(listed.count ? listed.items[0] : attr_int(op, "axis", op->opset < 20 ? 1 : -2), rank);
    if (axis == rank - 1)
        invalid("the last axis holds the parts of a number, and cannot be transformed");
    return axis;
}

static void lower_dft(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 2, MAX_RANK);
    int rank = x->shape.rank;
    int axis = transformed_axis(op, rank);
    bool inverse = attr_int(op, "inverse", 0);
    bool onesided = attr_int(op, "onesided", 0);
    const struct dim *length = x->shape.dims[axis];
    if (optional_input(op, 1))
        length = dim_of(op, input(op, 1));
    else if (inverse && onesided)
        length = dim_times(dim_plus(length, -1), 2);
    struct value *y = fourier(op, swap_axes(b, x, axis, rank - 2), length, inverse, onesided);
    set_output(op, 0, swap_axes(b, y, axis, rank - 2));
}

static void lower_stft(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_rank(op, 0, 2, 3);
    if (x->shape.rank == 2) // as PyTorch exports a real signal
        x = ir_unsqueeze(b, x, 1U << 2);
    struct value *window = optional_of_rank(op, 2, 1);
    const struct dim *samples = x->shape.dims[1];
    const struct dim *length = window ? window->shape.dims[0] : samples;
    if (optional_input(op, 3) && window)
        ir_require_equal(b, length, dim_of(op, input(op, 3)), "a window of {} does not fit a frame of {}");
    else if (optional_input(op, 3))
        length = as_size(b, dim_of(op, input(op, 3)));
    const struct dim *step = dim_of(op, input(op, 1));
    ir_require(b, dim_less(ir_dim(b, 0), step), "the step between frames cannot be {}", step, NULL);
    ir_require(b, dim_less_equal(length, samples), "a frame of {} does not fit in a signal of {}", length,
               samples);

    const struct dim *count = as_size(b, dim_plus(dim_div(dim_sub(samples, length), step), 1));
    struct value *starts = ir_mul(b, positions(b, count, 0, 2), ir_dim_scalar(b, step));
    struct value *frames = ir_gather(b, x, ir_add(b, starts, positions(b, length, 1, 2)), 1);
    if (window)
        frames = ir_mul(b, frames, along_axis(b, window, 2, 4));
    set_output(op, 0, fourier(op, frames, length, false, attr_int(op, "onesided", 1)));
}

// ---- Windows and filters, all worked out in float64 ----

static struct value *as_float64(struct builder *b, struct value *x)
{
    return ir_cast(b, x, INGOT_FLOAT64);
}

static void set_with_datatype(struct lowering *op, struct value *y)
{
    set_output(op, 0, ir_cast(op->builder, y, attr_type(op, "output_datatype", INGOT_FLOAT32)));
}

static void lower_window(struct lowering *op)
{
    struct builder *b = op->builder;
    double weights[][3] = {
        [HANN] = {0.5, 0.5}, [HAMMING] = {25.0 / 46, 21.0 / 46}, [BLACKMAN] = {0.42, 0.5, 0.08}};
    double *weight = weights[op->variant];
    if (op->variant == HAMMING && op->opset >= 29) {
        weight[0] = attr_float(op, "alpha", 0.54);
        weight[1] = attr_float(op, "beta", 0.46);
    }
    const struct dim *size = as_size(b, dim_of(op, input(op, 0)));
    struct value *period =
        as_float64(b, ir_dim_scalar(b, dim_plus(size, attr_int(op, "periodic", 1) ? 0 : -1)));
    struct value *angles = ir_div(b, times(b, as_float64(b, ir_iota(b, size)), 2 * M_PI), period);
    struct value *y = plus(b, times(b, ir_unary(b, OP_COS, angles), -weight[1]), weight[0]);
    if (op->variant == BLACKMAN)
        y = ir_add(b, y, times(b, ir_unary(b, OP_COS, times(b, angles, 2)), weight[2]));
    set_with_datatype(op, y);
}

static struct value *float64_input(struct lowering *op, int index)
{
    return as_float64(op->builder, scalar_input(op, index));
}

// The spectrogram bins of `count` points that are evenly spaced in mels. The mel scale's factor cancels.
static struct value *mel_edges(struct lowering *op, const struct dim *count)
{
    const double knee_hertz = 700;
    struct builder *b = op->builder;
    struct value *knee = ir_number(b, INGOT_FLOAT64, knee_hertz);
    struct value *low = ir_unary(b, OP_LOG1P, ir_div(b, float64_input(op, 3), knee));
    struct value *high = ir_unary(b, OP_LOG1P, ir_div(b, float64_input(op, 4), knee));
    struct value *step = ir_div(b, ir_sub(b, high, low), as_float64(b, ir_dim_scalar(b, count)));
    struct value *mels = ir_add(b, ir_mul(b, as_float64(b, ir_iota(b, count)), step), low);
    struct value *hertz = ir_mul(b, ir_unary(b, OP_EXPM1, mels), knee);
    struct value *scaled = ir_mul(b, plus(b, float64_input(op, 1), 1), hertz);
    return ir_unary(b, OP_FLOOR, ir_div(b, scaled, float64_input(op, 2)));
}

// Each filter is a triangle that is 1 at its centre, even when a side has no width.
static void lower_mel_weight_matrix(struct lowering *op)
{
    struct builder *b = op->builder;
    const struct dim *filters = as_size(b, dim_of(op, input(op, 0)));
    const struct dim *bins = dim_plus(dim_over(as_size(b, dim_of(op, input(op, 1))), 2), 1);
    struct value *edges = mel_edges(op, dim_plus(filters, 2));
    struct value *left = first_along(b, edges, 0, filters);
    struct value *centre = slice_from(b, edges, 0, ir_dim(b, 1), filters);
    struct value *right = slice_from(b, edges, 0, ir_dim(b, 2), filters);
    struct value *bin = as_float64(b, positions(b, bins, 0, 2));
    struct value *foot = ir_select(b, ir_less(b, bin, centre), left, right);
    struct value *side = ir_div(b, ir_sub(b, bin, foot), ir_sub(b, centre, foot));
    struct value *inside = ir_and(b, ir_less(b, left, bin), ir_less(b, bin, right));
    set_with_datatype(
        op, ir_select(b, ir_equal(b, bin, centre), number_like(b, bin, 1), zero_unless(b, inside, side)));
}

static const struct operator_row operators[] = {
    {STANDARD, "BlackmanWindow", 17, NEWEST, lower_window, BLACKMAN},
    {STANDARD, "DFT", 17, NEWEST, lower_dft, 0},
    {STANDARD, "HammingWindow", 17, NEWEST, lower_window, HAMMING},
    {STANDARD, "HannWindow", 17, NEWEST, lower_window, HANN},
    {STANDARD, "MelWeightMatrix", 17, NEWEST, lower_mel_weight_matrix, 0},
    {STANDARD, "STFT", 17, NEWEST, lower_stft, 0},
};
FAMILY(signal, operators);
