// Interpolation weights and indices, for Resize and the sampling operators.
#include "compiler/onnx/interpolation.h"

#include <math.h>

struct taps linear_taps(struct builder *b, struct value *place)
{
    struct value *first = ir_unary(b, OP_FLOOR, place);
    struct value *fraction = ir_sub(b, place, first);
    struct value *rest = ir_sub(b, number_like(b, place, 1), fraction);
    return (struct taps){2, {first, plus(b, first, 1)}, {rest, fraction}};
}

// The two pieces of Keys's cubic convolution kernel, for distances up to 1 and from 1 to 2.
static struct value *cubic_near(struct builder *b, struct value *x, double a)
{
    struct value *slope = plus(b, times(b, x, a + 2), -(a + 3));
    return plus(b, ir_mul(b, ir_mul(b, slope, x), x), 1);
}

static struct value *cubic_far(struct builder *b, struct value *x, double a)
{
    struct value *to_end = plus(b, x, -2);
    struct value *factor = times(b, plus(b, x, -1), a);
    return ir_mul(b, ir_mul(b, factor, to_end), to_end);
}

struct taps cubic_taps(struct builder *b, struct value *place, double coefficient)
{
    struct taps inner = linear_taps(b, place);
    struct taps taps = {.count = 4};
    for (int i = 0; i < 4; i++) {
        struct value *distance = inner.weights[i < 2];
        taps.places[i] = plus(b, inner.places[0], i - 1);
        taps.weights[i] = i == 1 || i == 2 ? cubic_near(b, distance, coefficient)
                                           : cubic_far(b, plus(b, distance, 1), coefficient);
    }
    return taps;
}

struct value *linear_weight(struct builder *b, struct value *distance)
{
    return clamp(b, ir_sub(b, number_like(b, distance, 1), distance), 0, 1);
}

struct value *cubic_weight(struct builder *b, struct value *distance, double coefficient)
{
    struct value *near = cubic_near(b, distance, coefficient);
    struct value *far = cubic_far(b, clamp(b, distance, 1, 2), coefficient);
    return ir_select(b, ir_less(b, distance, number_like(b, distance, 1)), near, far);
}

struct value *lies_within(struct builder *b, struct value *place, const struct dim *size)
{
    struct value *from_first = ir_less_equal(b, number_like(b, place, 0), place);
    return ir_and(b, from_first, ir_less_equal(b, place, size_as(b, dim_plus(size, -1), place->type)));
}

struct value *index_within(struct builder *b, struct value *place, const struct dim *size)
{
    struct value *zero = number_like(b, place, 0);
    place = ir_select(b, ir_less(b, zero, place), place, zero); // NaN too
    place = ir_min(b, place, number_like(b, place, (double)MAX_ELEMENTS));
    return ir_min(b, ir_cast(b, place, INGOT_INT64), ir_dim_scalar(b, dim_plus(size, -1)));
}

struct value *as_real(struct builder *b, struct value *x)
{
    if (type_is_float(x->type))
        return widened(b, x);
    return ir_cast(b, x, type_bits(x->type) <= 16 ? INGOT_FLOAT32 : INGOT_FLOAT64);
}

struct value *from_real(struct builder *b, struct value *x, ingot_type type)
{
    if (x->type == type || type_is_float(type))
        return ir_cast(b, x, type);
    double end = ldexp(1, type_bits(type) - type_is_signed(type));
    double largest = fmin(end - 1, nextafter(end, 0));
    return ir_cast(b, clamp(b, ir_unary(b, OP_ROUND, x), type_is_signed(type) ? -end : 0, largest), type);
}
