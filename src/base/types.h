// Element types, and checked sizes of tensors.
#ifndef INGOT_BASE_TYPES_H
#define INGOT_BASE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <ingot/ingot.h>

enum { MAX_RANK = 12, TYPE_COUNT = INGOT_INT2 + 1 };

enum { LINE_BYTES = 64 }; // of the processor's caches

// No tensor has more elements, so that products of sizes and strides stay far from overflow.
#define MAX_ELEMENTS ((int64_t)1 << 46)

// These accept any number, and treat an unknown one as INGOT_UNDEFINED.
const char *type_name(ingot_type type);
size_t type_size(ingot_type type); // bytes in memory
int type_bits(ingot_type type);    // bits that carry the value
bool type_is_float(ingot_type type);
bool type_is_integer(ingot_type type); // bool is not one
bool type_is_signed(ingot_type type);  // a signed integer

static inline bool type_is_half(ingot_type type)
{
    return type == INGOT_FLOAT16 || type == INGOT_BFLOAT16;
}

// What comes before the name of a port's type, such as "sequence of ".
const char *kind_prefix(ingot_kind kind);

static inline ingot_type map_key_type(ingot_kind kind)
{
    return kind & INGOT_KIND_STRING_KEYS ? INGOT_STRING : INGOT_INT64;
}

// False if a size is negative or the sizes other than 0 multiply to more than MAX_ELEMENTS.
bool count_elements(int rank, const int64_t *sizes, int64_t *count);

// Of the axes from `first` up to `end`.
static inline int64_t count_between(const ingot_tensor *tensor, int first, int end)
{
    int64_t count = 1;
    for (int i = first; i < end; i++)
        count *= tensor->shape[i];
    return count;
}

static inline int64_t element_count(const ingot_tensor *tensor)
{
    return count_between(tensor, 0, tensor->rank);
}

static inline int64_t min_int(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_int(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

// For a >= 0 and b > 0.
static inline int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t b)
{
    return divide_up(a, b) * b;
}

#endif
