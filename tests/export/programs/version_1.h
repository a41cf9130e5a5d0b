// The declarations that the header of every library with only version 1 of the entry point holds. Users keep
// such headers, so this must never be changed to suit a new release.
#ifndef INGOT_TYPES_H
#define INGOT_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef enum ingot_status {
    INGOT_OK = 0,
    INGOT_BAD_MODEL = 1,
    INGOT_UNSUPPORTED = 2,
    INGOT_BAD_INPUT = 3,
    INGOT_BAD_ARGUMENT = 4,
    INGOT_IO_ERROR = 5,
    INGOT_NO_MEMORY = 6,
    INGOT_LIMIT = 7,
    INGOT_INTERNAL = 8
} ingot_status;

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

    INGOT_SEQUENCE = 256,
    INGOT_NONE = 257
} ingot_type;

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

typedef struct ingot_port {
    const char *name;
    ingot_type type;
    int rank;
    const int64_t *shape;
    const char *const *dim_names;
    ingot_kind kind;
} ingot_port;

#endif

#ifndef INGOT_ENTRY_H
#define INGOT_ENTRY_H

typedef void *ingot_output_memory(void *argument, size_t index, const ingot_tensor *wanted);

typedef struct ingot_entry_v1 {
    const char *name;
    const char *ingot_version;
    const char *instruction_set;
    const char *description;
    uint64_t kernel_count, weight_bytes;
    const ingot_port *(*input)(size_t index);
    const ingot_port *(*output)(size_t index);
    const char *(*error_message)(void);
    ingot_status (*model_open)(int threads, void **model);
    void (*model_close)(void *model);
    ingot_status (*context_create)(void *model, void **context);
    void (*context_free)(void *context);
    ingot_status (*run_into)(void *context, const ingot_tensor *inputs, ingot_tensor *outputs,
                             ingot_output_memory *provide, void *argument);
    size_t (*workspace_used)(const void *context);
} ingot_entry_v1;

typedef const void *ingot_entry_point(uint32_t version);

#endif
