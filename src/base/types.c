// The table of element types.
#include "base/types.h"

enum kind { OTHER, FLOAT, SIGNED, UNSIGNED };

static const struct type_row {
    const char *name;
    enum kind kind;
    int bits;
} types[TYPE_COUNT] = {
    [INGOT_UNDEFINED] = {"undefined", OTHER, 0},
    [INGOT_FLOAT32] = {"float32", FLOAT, 32},
    [INGOT_UINT8] = {"uint8", UNSIGNED, 8},
    [INGOT_INT8] = {"int8", SIGNED, 8},
    [INGOT_UINT16] = {"uint16", UNSIGNED, 16},
    [INGOT_INT16] = {"int16", SIGNED, 16},
    [INGOT_INT32] = {"int32", SIGNED, 32},
    [INGOT_INT64] = {"int64", SIGNED, 64},
    [INGOT_STRING] = {"string", OTHER, 64},
    [INGOT_BOOL] = {"bool", OTHER, 1},
    [INGOT_FLOAT16] = {"float16", FLOAT, 16},
    [INGOT_FLOAT64] = {"float64", FLOAT, 64},
    [INGOT_UINT32] = {"uint32", UNSIGNED, 32},
    [INGOT_UINT64] = {"uint64", UNSIGNED, 64},
    [INGOT_COMPLEX64] = {"complex64", OTHER, 64},
    [INGOT_COMPLEX128] = {"complex128", OTHER, 128},
    [INGOT_BFLOAT16] = {"bfloat16", FLOAT, 16},
    [INGOT_FLOAT8_E4M3FN] = {"float8_e4m3fn", FLOAT, 8},
    [INGOT_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", FLOAT, 8},
    [INGOT_FLOAT8_E5M2] = {"float8_e5m2", FLOAT, 8},
    [INGOT_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", FLOAT, 8},
    [INGOT_UINT4] = {"uint4", UNSIGNED, 4},
    [INGOT_INT4] = {"int4", SIGNED, 4},
    [INGOT_FLOAT4_E2M1] = {"float4_e2m1fn", FLOAT, 4},
    [INGOT_FLOAT8_E8M0] = {"float8_e8m0fnu", FLOAT, 8},
    [INGOT_UINT2] = {"uint2", UNSIGNED, 2},
    [INGOT_INT2] = {"int2", SIGNED, 2},
};

static const struct type_row *row(ingot_type type)
{
    return &types[(unsigned)type < TYPE_COUNT ? type : INGOT_UNDEFINED];
}

const char *type_name(ingot_type type)
{
    if (type == INGOT_SEQUENCE || type == INGOT_NONE)
        return type == INGOT_NONE ? "none" : "sequence";
    return row(type)->name;
}

const char *kind_prefix(ingot_kind kind)
{
    static const char *const prefixes[] = {"", "sequence of ", "optional ", "optional sequence of "};
    bool has_strings = kind & INGOT_KIND_STRING_KEYS;
    if (kind & INGOT_KIND_LIST_OF_MAPS)
        return has_strings ? "sequence of maps from string to " : "sequence of maps from int64 to ";
    if (kind & INGOT_KIND_MAP)
        return has_strings ? "map from string to " : "map from int64 to ";
    return prefixes[kind & INGOT_KIND_OPTIONAL_SEQUENCE];
}

size_t type_size(ingot_type type)
{
    return (size_t)divide_up(row(type)->bits, 8);
}

int type_bits(ingot_type type)
{
    return row(type)->bits;
}

bool type_is_float(ingot_type type)
{
    return row(type)->kind == FLOAT;
}

bool type_is_integer(ingot_type type)
{
    return row(type)->kind == SIGNED || row(type)->kind == UNSIGNED;
}

bool type_is_signed(ingot_type type)
{
    return row(type)->kind == SIGNED;
}

bool count_elements(int rank, const int64_t *sizes, int64_t *count)
{
    int64_t product = 1;
    bool empty = false;
    for (int i = 0; i < rank; i++) {
        empty |= sizes[i] == 0;
        if (sizes[i] < 0 || __builtin_mul_overflow(product, max_int(sizes[i], 1), &product) ||
            product > MAX_ELEMENTS)
            return false;
    }
    *count = empty ? 0 : product;
    return true;
}
