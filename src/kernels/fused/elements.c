// Reading and writing single elements.
#include "kernels/fused/elements.h"

#include <string.h>

#include "kernels/fused/prelude.h"

union lane_value element_as_lane(ingot_type type, const void *data, int64_t index)
{
    union lane_value value = {.u64 = 0};
    switch (type) {
#define X(id, name, held, lane, decoded, encoded) \
    case INGOT_##id: { \
        held element; \
        memcpy(&element, (const char *)data + index * (int64_t)sizeof element, sizeof element); \
        value.lane = decode_##name(element); \
        break; \
    }
        ELEMENT_FORMATS(X)
#undef X
    default:
        break;
    }
    return value;
}

double element_as_double(ingot_type type, const void *data, int64_t index)
{
    union lane_value value = element_as_lane(type, data, index);
    switch (lane_of(type)) {
    case LANE_F32:
        return value.f32;
    case LANE_F64:
        return value.f64;
    case LANE_U64:
        return (double)value.u64;
    default:
        return (double)element_as_int(type, data, index);
    }
}

int64_t element_as_int(ingot_type type, const void *data, int64_t index)
{
    union lane_value value = element_as_lane(type, data, index);
    switch (lane_of(type)) {
    case LANE_F32:
        return i64_from_f32(value.f32);
    case LANE_F64:
        return i64_from_f64(value.f64);
    case LANE_I32:
        return type == INGOT_BOOL ? value.i32 != 0 : value.i32;
    default:
        return value.i64;
    }
}

#define WRITE_ELEMENT(type, held, encoded) \
    case type: { \
        held element = encoded; \
        memcpy((char *)data + index * (int64_t)sizeof element, &element, sizeof element); \
        break; \
    }

void element_from_double(ingot_type type, void *data, int64_t index, double value)
{
    if (type == INGOT_BOOL)
        value = value != 0;
    switch (type) {
#define X(id, name, held, lane, decoded, encoded) \
    WRITE_ELEMENT(INGOT_##id, held, encode_##name(lane##_from_f64(value)))
        ELEMENT_FORMATS(X)
#undef X
    default:
        break;
    }
}

void element_from_int(ingot_type type, void *data, int64_t index, int64_t value)
{
    if (type == INGOT_BOOL)
        value = value != 0;
    switch (type) {
#define X(id, name, held, lane, decoded, encoded) \
    WRITE_ELEMENT(INGOT_##id, held, encode_##name(lane##_from_i64(value)))
        ELEMENT_FORMATS(X)
#undef X
    default:
        break;
    }
}
