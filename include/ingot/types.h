// The plain types of Ingot's C API. Compiled libraries use them too, so their numbers and layouts never
// change.
#ifndef INGOT_TYPES_H
#define INGOT_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef enum ingot_status {
    INGOT_OK = 0,
    INGOT_BAD_MODEL = 1,    // the model is damaged or breaks the ONNX specification
    INGOT_UNSUPPORTED = 2,  // the model is valid, but uses what Ingot lacks
    INGOT_BAD_INPUT = 3,    // an input is missing, or has the wrong name, type, shape or contents
    INGOT_BAD_ARGUMENT = 4, // a call or an option is wrong
    INGOT_IO_ERROR = 5,
    INGOT_NO_MEMORY = 6,
    INGOT_LIMIT = 7,    // a stated limit is exceeded
    INGOT_INTERNAL = 8, // a fault in Ingot
    INGOT_CANCELLED = 9 // the caller ended the run
} ingot_status;

// Numbered as in ONNX. Types narrower than a byte take one byte an element, in its low bits.
typedef enum ingot_type {
    INGOT_UNDEFINED = 0,
    INGOT_FLOAT32 = 1,
    INGOT_UINT8 = 2,
    INGOT_INT8 = 3,
    INGOT_UINT16 = 4,
    INGOT_INT16 = 5,
    INGOT_INT32 = 6,
    INGOT_INT64 = 7,
    INGOT_STRING = 8,
    INGOT_BOOL = 9,
    INGOT_FLOAT16 = 10,
    INGOT_FLOAT64 = 11,
    INGOT_UINT32 = 12,
    INGOT_UINT64 = 13,
    INGOT_COMPLEX64 = 14,
    INGOT_COMPLEX128 = 15,
    INGOT_BFLOAT16 = 16,
    INGOT_FLOAT8_E4M3FN = 17,
    INGOT_FLOAT8_E4M3FNUZ = 18,
    INGOT_FLOAT8_E5M2 = 19,
    INGOT_FLOAT8_E5M2FNUZ = 20,
    INGOT_UINT4 = 21,
    INGOT_INT4 = 22,
    INGOT_FLOAT4_E2M1 = 23,
    INGOT_FLOAT8_E8M0 = 24,
    INGOT_UINT2 = 25,
    INGOT_INT2 = 26,

    // Not element types: these make an ingot_tensor stand for another kind of value.
    INGOT_SEQUENCE = 256, // rank 1; the data is an array of ingot_tensor
    INGOT_NONE = 257      // rank 0; an optional that is empty. One that is not is given as what it holds
} ingot_type;

// A dense, row-major tensor. It owns nothing. A string element is a `const char *` to UTF-8 text.
typedef struct ingot_tensor {
    ingot_type type;
    int rank;
    const int64_t *shape;
    void *data;
} ingot_tensor;

typedef enum ingot_kind {
    INGOT_KIND_TENSOR = 0,
    INGOT_KIND_SEQUENCE = 1,
    INGOT_KIND_OPTIONAL = 2,
    INGOT_KIND_OPTIONAL_SEQUENCE = 3
} ingot_kind;

// An input or output of a model, valid as long as the model. In a sequence or an optional, the type and shape
// are those of the tensors that it holds.
typedef struct ingot_port {
    const char *name;
    ingot_type type;
    int rank;                     // -1 when it depends on what is fed
    const int64_t *shape;         // -1 for a symbolic dim
    const char *const *dim_names; // a symbolic dim's name or expression, and NULL for a fixed one
    ingot_kind kind;
} ingot_port;

#endif
