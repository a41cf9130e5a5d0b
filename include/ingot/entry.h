// The entry point through which Ingot opens a library that `ingot compile` wrote.
//
// This is a stored format. A version never changes: a release that needs more adds one, and goes on opening
// libraries that lack the new one. Every library has versions 1 and 2.
#ifndef INGOT_ENTRY_H
#define INGOT_ENTRY_H

#include <ingot/types.h>

// Gives the memory for output `index`, a tensor of numbers with the type and shape of `wanted`. It is aligned
// to the elements and overlaps no input or other output. NULL ends the run with an error.
typedef void *ingot_output_memory(void *argument, size_t index, const ingot_tensor *wanted);

// The functions are those of the library's own header, without its prefix.
typedef struct ingot_entry_v1 {
    const char *name;            // the prefix of the library's symbols
    const char *ingot_version;   // of the release that compiled it
    const char *instruction_set; // that it needs
    const char *description;     // JSON: what the ONNX file says of itself, such as its metadata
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

// A library exports one of these, as NAME_ingot_entry. It returns the table of that version, or NULL if it
// has none. It runs on any processor of the library's architecture.
typedef const void *ingot_entry_point(uint32_t version);

#endif
