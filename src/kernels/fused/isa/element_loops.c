// The evaluator's loops for loading, storing and narrowing each element type.
#include "kernels/fused/evaluator/loops.h"
#include "kernels/fused/prelude.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types

// A load clears a row's padding, because stale bits there can be denormals, which are slow.
#define DEFINE_ANY_STRIDE(id, type, held, lane, decoded, encoded) \
    static void gather_##type(void *to, const void *from, int64_t stride, const int64_t *offsets, \
                              int64_t count) \
    { \
        lane *lanes = to; \
        const held *elements = from; \
        if (sizeof(lane) == 4) \
            store_int32((i32 *)to + (count - 1) / LANES * LANES, splat_i32(0)); \
        for (int64_t i = 0; i < count; i++) \
            lanes[i] = decode_##type(elements[i * stride + (offsets ? offsets[i] : 0)]); \
    } \
    static void scatter_##type(void *to, const void *from, int64_t stride, const int64_t *offsets, \
                               int64_t count) \
    { \
        held *elements = to; \
        const lane *lanes = from; \
        for (int64_t i = 0; i < count; i++) \
            elements[i * stride + (offsets ? offsets[i] : 0)] = encode_##type(lanes[i]); \
    } \
    static void narrow_##type(const struct view *views, int64_t rows, int64_t columns) \
    { \
        for (int64_t row = 0; row < rows; row++) { \
            lane *to = view_row(views[0], row); \
            const lane *from = view_row(views[1], row); \
            for (int64_t i = 0; i < columns; i++) \
                to[i] = decode_##type(encode_##type(from[i])); \
        } \
    }

ELEMENT_FORMATS(DEFINE_ANY_STRIDE)

// X(ID, type, lane) for the types whose adjacent elements move as vectors.
#define VECTOR_FORMATS(X) \
    X(FLOAT32, float32, f32) \
    X(FLOAT16, float16, f32) \
    X(BFLOAT16, bfloat16, f32) \
    X(INT32, int32, i32) \
    X(INT8, int8, i32) \
    X(UINT8, uint8, i32) \
    X(BOOL, bool, i32)

#define DEFINE_ADJACENT(id, type, lane) \
    static void read_##type(void *to, const void *from, int64_t stride, const int64_t *offsets, \
                            int64_t count) \
    { \
        lane *lanes = to; \
        const type##_element *elements = from; \
        if (stride == 1 && !offsets) { \
            for (; count >= LANES; count -= LANES, lanes += LANES, elements += LANES) \
                *(unaligned_##lane *)lanes = load_##type(elements); \
            if (count && sizeof *elements == 4) { \
                *(unaligned_f32 *)lanes = load_first(elements, count); \
                return; \
            } \
        } \
        if (count) \
            gather_##type(lanes, elements, stride, offsets, count); \
    } \
    static void write_##type(void *to, const void *from, int64_t stride, const int64_t *offsets, \
                             int64_t count) \
    { \
        type##_element *elements = to; \
        const lane *lanes = from; \
        if (stride == 1 && !offsets) { \
            for (; count >= LANES; count -= LANES, lanes += LANES, elements += LANES) \
                store_##type(elements, *(const unaligned_##lane *)lanes); \
        } \
        scatter_##type(elements, lanes, stride, offsets, count); \
    }

VECTOR_FORMATS(DEFINE_ADJACENT)
// NOLINTEND(bugprone-macro-parentheses)

// The entries for vector formats come last and replace the general ones.
#pragma GCC diagnostic ignored "-Woverride-init"

#define ANY_STRIDE_ENTRIES(id, type, held, lane, decoded, encoded) \
    .load[INGOT_##id] = gather_##type, .store[INGOT_##id] = scatter_##type, \
    .narrow[INGOT_##id] = narrow_##type,
#define ADJACENT_ENTRIES(id, type, lane) .load[INGOT_##id] = read_##type, .store[INGOT_##id] = write_##type,

const struct element_loops WITH_ISA(element_loops, INGOT_ISA) = {ELEMENT_FORMATS(ANY_STRIDE_ENTRIES)
                                                                     VECTOR_FORMATS(ADJACENT_ENTRIES)};
