// Decodes and encodes elements of every real type from a table of their layouts.
#include "session/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Where a floating-point format keeps its NaNs.
enum nan_rule { NO_NAN, IEEE_NAN, ALL_ONES_NAN, NEGATIVE_ZERO_NAN };

static const struct layout {
    int bits;
    bool is_signed;
    int exponent_bits, bias; // 0 for an integer
    enum nan_rule nan_rule;
} layouts[] = {
    [INGOT_BOOL] = {1, false, 0, 0, NO_NAN},
    [INGOT_UINT2] = {2, false, 0, 0, NO_NAN},
    [INGOT_UINT4] = {4, false, 0, 0, NO_NAN},
    [INGOT_UINT8] = {8, false, 0, 0, NO_NAN},
    [INGOT_UINT16] = {16, false, 0, 0, NO_NAN},
    [INGOT_UINT32] = {32, false, 0, 0, NO_NAN},
    [INGOT_UINT64] = {64, false, 0, 0, NO_NAN},
    [INGOT_INT2] = {2, true, 0, 0, NO_NAN},
    [INGOT_INT4] = {4, true, 0, 0, NO_NAN},
    [INGOT_INT8] = {8, true, 0, 0, NO_NAN},
    [INGOT_INT16] = {16, true, 0, 0, NO_NAN},
    [INGOT_INT32] = {32, true, 0, 0, NO_NAN},
    [INGOT_INT64] = {64, true, 0, 0, NO_NAN},
    [INGOT_FLOAT64] = {64, true, 11, 1023, IEEE_NAN},
    [INGOT_FLOAT32] = {32, true, 8, 127, IEEE_NAN},
    [INGOT_BFLOAT16] = {16, true, 8, 127, IEEE_NAN},
    [INGOT_FLOAT16] = {16, true, 5, 15, IEEE_NAN},
    [INGOT_FLOAT8_E5M2] = {8, true, 5, 15, IEEE_NAN},
    [INGOT_FLOAT8_E5M2FNUZ] = {8, true, 5, 16, NEGATIVE_ZERO_NAN},
    [INGOT_FLOAT8_E4M3FN] = {8, true, 4, 7, ALL_ONES_NAN},
    [INGOT_FLOAT8_E4M3FNUZ] = {8, true, 4, 8, NEGATIVE_ZERO_NAN},
    [INGOT_FLOAT8_E8M0] = {8, false, 8, 127, ALL_ONES_NAN},
    [INGOT_FLOAT4_E2M1] = {4, true, 2, 1, NO_NAN},
};

ingot_tensor tensor_create(ingot_type type, int rank, const int64_t *shape)
{
    int64_t *sizes = allocate((size_t)rank, sizeof *sizes);
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        sizes[axis] = shape[axis];
        if (__builtin_mul_overflow(count, shape[axis], &count))
            stop(EXIT_BAD_DATA, "an input has too many elements to fit in memory");
    }
    void *data = calloc(count ? count : 1, ingot_type_size(type));
    if (!data)
        stop(EXIT_BAD_DATA, "out of memory for an input of %zu %s elements", count, ingot_type_name(type));
    return (ingot_tensor){type, rank, sizes, data};
}

ingot_tensor tensor_copy(const ingot_tensor *tensor)
{
    ingot_tensor copy = tensor_create(tensor->type, tensor->rank, tensor->shape);
    char **strings = memcpy(copy.data, tensor->data, tensor_count(tensor) * ingot_type_size(tensor->type));
    for (size_t i = 0; tensor->type == INGOT_STRING && i < tensor_count(tensor); i++)
        strings[i] = required(strdup(strings[i]));
    return copy;
}

void tensor_free(ingot_tensor *tensor)
{
    for (size_t i = 0; tensor->type == INGOT_STRING && i < tensor_count(tensor); i++)
        free(((char **)tensor->data)[i]);
    free((void *)tensor->shape);
    free(tensor->data);
    *tensor = (ingot_tensor){0};
}

size_t tensor_count(const ingot_tensor *tensor)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (size_t)tensor->shape[axis];
    return count;
}

bool is_real_type(ingot_type type)
{
    return (size_t)type < COUNT_OF(layouts) && layouts[type].bits;
}

bool is_float_type(ingot_type type)
{
    return is_real_type(type) && layouts[type].exponent_bits;
}

static uint64_t low_ones(int count)
{
    return count > 0 && count <= 64 ? UINT64_MAX >> (64 - count) : 0;
}

static int fraction_bits(const struct layout *layout)
{
    return layout->bits - layout->is_signed - layout->exponent_bits;
}

static uint64_t load_bits(const ingot_tensor *tensor, size_t index)
{
    uint64_t bits = 0;
    size_t size = ingot_type_size(tensor->type);
    memcpy(&bits, (const char *)tensor->data + index * size, size);
    return bits & low_ones(layouts[tensor->type].bits);
}

static int64_t extend_sign(uint64_t bits, const struct layout *layout)
{
    uint64_t sign = low_ones(layout->bits - 1) + 1;
    return (int64_t)((bits ^ sign) - sign);
}

static double decode_float(uint64_t bits, const struct layout *layout)
{
    int fraction_width = fraction_bits(layout);
    uint64_t all_ones = low_ones(layout->bits - layout->is_signed);
    uint64_t magnitude = bits & all_ones, fraction = bits & low_ones(fraction_width);
    double sign = bits == magnitude ? 1 : -1;
    uint64_t exponent = magnitude >> fraction_width;

    if (layout->nan_rule == IEEE_NAN && exponent == low_ones(layout->exponent_bits))
        return fraction ? NAN : sign * INFINITY;
    if ((layout->nan_rule == ALL_ONES_NAN && magnitude == all_ones) ||
        (layout->nan_rule == NEGATIVE_ZERO_NAN && magnitude == 0 && sign < 0))
        return NAN;
    if (exponent == 0 && fraction_width > 0)
        return sign * ldexp((double)fraction, 1 - layout->bias - fraction_width);
    return sign * ldexp(1 + ldexp((double)fraction, -fraction_width), (int)exponent - layout->bias);
}

static uint64_t encode_float(double value, const struct layout *layout)
{
    int fraction_width = fraction_bits(layout);
    int exponent = value > 0 ? ilogb(value) + layout->bias : 0;
    if (exponent < 1)
        return (uint64_t)ldexp(value, layout->bias - 1 + fraction_width);
    uint64_t significand = (uint64_t)ldexp(value, layout->bias - exponent + fraction_width);
    return (uint64_t)exponent << fraction_width | (significand & low_ones(fraction_width));
}

double element_get(const ingot_tensor *tensor, size_t index)
{
    const struct layout *layout = &layouts[tensor->type];
    uint64_t bits = load_bits(tensor, index);
    if (layout->exponent_bits)
        return decode_float(bits, layout);
    return layout->is_signed ? (double)extend_sign(bits, layout) : (double)bits;
}

void element_set(const ingot_tensor *tensor, size_t index, double value)
{
    const struct layout *layout = &layouts[tensor->type];
    uint64_t largest = low_ones(layout->bits - layout->is_signed);
    uint64_t bits = layout->exponent_bits ? encode_float(value, layout) : (uint64_t)value;
    if (bits > largest)
        bits = largest;
    size_t size = ingot_type_size(tensor->type);
    memcpy((char *)tensor->data + index * size, &bits, size);
}

json_t *element_to_json(const ingot_tensor *tensor, size_t index)
{
    if (tensor->type == INGOT_STRING)
        return json_from_text(((const char *const *)tensor->data)[index]);
    const struct layout *layout = &layouts[tensor->type];
    uint64_t bits = load_bits(tensor, index);
    if (layout->exponent_bits) {
        double value = decode_float(bits, layout);
        return isfinite(value) ? json_real(value) : json_sprintf("%g", value);
    }
    if (tensor->type == INGOT_BOOL)
        return json_boolean(bits);
    if (layout->is_signed)
        return json_integer(extend_sign(bits, layout));
    return bits <= INT64_MAX ? json_integer((json_int_t)bits) : json_sprintf("%" PRIu64, bits);
}

ingot_tensor tensor_row(const ingot_tensor *tensor, size_t row)
{
    ingot_tensor part = {tensor->type, tensor->rank - 1, tensor->shape + 1, NULL};
    part.data = (char *)tensor->data + row * tensor_count(&part) * ingot_type_size(part.type);
    return part;
}

json_t *tensor_to_json(const ingot_tensor *tensor)
{
    if (tensor->type == INGOT_NONE)
        return json_null();
    if (tensor->rank == 0)
        return element_to_json(tensor, 0);
    json_t *values = required(json_array());
    for (size_t i = 0; i < (size_t)tensor->shape[0]; i++) {
        ingot_tensor part =
            tensor->type == INGOT_SEQUENCE ? ((ingot_tensor *)tensor->data)[i] : tensor_row(tensor, i);
        json_array_append_new(values, tensor_to_json(&part));
    }
    return values;
}

void print_element(const json_t *element)
{
    if (json_is_real(element))
        print("%g", json_real_value(element));
    else if (json_is_integer(element))
        print("%lld", json_integer_value(element));
    else
        print("%s", json_string_value(element) ?: json_is_true(element) ? "true" : "false");
}
