// Looks through a tensor's elements, and compares two tensors.
#include <float.h>
#include <math.h>
#include <string.h>

#include "explain/check/check.h"
#include "kernels/fused/elements.h"

bool holds_numbers(ingot_type type)
{
    return type_is_float(type) || type_is_integer(type) || type == INGOT_BOOL;
}

static double number_at(ingot_type type, const void *data, int64_t index)
{
    float number;
    if (type != INGOT_FLOAT32)
        return element_as_double(type, data, index);
    memcpy(&number, (const char *)data + index * (int64_t)sizeof number, sizeof number);
    return number;
}

// Masks are made of the lowest number of a type as often as of minus infinity, and are cast between types.
static bool is_extreme(double number)
{
    const double float16_max = 65504, bfloat16_max = 0x1.fep127;
    double size = fabs(number);
    return size == float16_max || size == bfloat16_max || size == FLT_MAX || size >= DBL_MAX;
}

struct extremes find_extremes(ingot_type type, const void *data, int64_t count)
{
    struct extremes extremes = {0};
    for (int64_t i = type_is_float(type) ? count - 1 : -1; i >= 0; i--) {
        double number = number_at(type, data, i);
        extremes.has_extreme |= is_extreme(number);
        if (isnan(number)) {
            extremes.nans++;
            extremes.first_nan = i;
        } else if (isinf(number)) {
            extremes.infinities++;
            extremes.first_infinity = i;
        }
    }
    return extremes;
}

// Rounding errors are as large as a typical element's, even in an element where the terms have cancelled.
static double typical_size(const ingot_tensor *tensor, int64_t count)
{
    long double squares = 0;
    int64_t counted = 0;
    for (int64_t i = 0; i < count; i++) {
        double number = number_at(tensor->type, tensor->data, i);
        if (!isnan(number) && !is_extreme(number)) {
            squares += (long double)number * number;
            counted++;
        }
    }
    return counted ? (double)sqrtl(squares / (long double)counted) : 0;
}

// One step of a narrow type: two results that are very close may round to neighbours.
static double rounding_step(ingot_type type)
{
    if (type == INGOT_FLOAT16)
        return 0x1p-10;
    if (type == INGOT_BFLOAT16)
        return 0x1p-7;
    return 0;
}

static double error_at(const ingot_tensor *optimized, const ingot_tensor *plain, int64_t index,
                       double typical)
{
    ingot_type type = plain->type;
    if (type == INGOT_SEQUENCE)
        return compare_tensors((const ingot_tensor *)optimized->data + index,
                               (const ingot_tensor *)plain->data + index, 0)
            .error;
    if (type == INGOT_STRING)
        return strcmp(((char **)optimized->data)[index], ((char **)plain->data)[index]) == 0 ? 0 : INFINITY;
    if (!type_is_float(type))
        return element_as_int(type, optimized->data, index) == element_as_int(type, plain->data, index)
                   ? 0
                   : INFINITY;
    double a = number_at(type, optimized->data, index);
    double b = number_at(type, plain->data, index);
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) / fmax(fmax(fabs(a), fabs(b)), typical) : INFINITY;
}

struct difference compare_tensors(const ingot_tensor *optimized, const ingot_tensor *plain, double tolerance)
{
    struct difference difference = {.same_shape =
                                        optimized->type == plain->type && optimized->rank == plain->rank};
    for (int i = 0; i < plain->rank && difference.same_shape; i++)
        difference.same_shape = optimized->shape[i] == plain->shape[i];
    if (!difference.same_shape)
        return (struct difference){.differs = true, .error = INFINITY};
    bool comparable =
        holds_numbers(plain->type) || plain->type == INGOT_STRING || plain->type == INGOT_SEQUENCE;
    int64_t count = comparable ? element_count(plain) : 0;
    double typical = type_is_float(plain->type) ? typical_size(plain, count) : 0;
    for (int64_t i = 0; i < count; i++) {
        double error = error_at(optimized, plain, i, typical);
        difference.count += error > tolerance + rounding_step(plain->type);
        if (error > difference.error) {
            difference.error = error;
            difference.index = i;
        }
    }
    difference.differs = difference.count > 0;
    return difference;
}
