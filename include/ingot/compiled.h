// A model as a library: writing one, and opening one as an ingot_model.
#ifndef INGOT_COMPILED_H
#define INGOT_COMPILED_H

#include <ingot/preprocess.h>

#ifdef __cplusplus
extern "C" {
#endif

// Start from INGOT_COMPILE_OPTIONS_INIT. Zero is every field's default, and fields are only added at the end.
typedef struct ingot_compile_options {
    size_t struct_size;
    const char *name;   // the prefix of the symbols; by default, made from the library's file name
    const char *target; // "native" (the default), "portable", "avx2", "avx512", or "aarch64" or "neon"
} ingot_compile_options;

#define INGOT_COMPILE_OPTIONS_INIT INGOT_SIZED_INIT(ingot_compile_options)

// Compiles the ONNX model at `path` into `library`, which is NAME.so or NAME.a, and writes NAME.h beside it.
// A failure leaves no half-written file. Either options may be NULL. Unless `json` is NULL it gets an object,
// for ingot_free: library, header, name, instruction_set, kernels, file_bytes, weight_bytes, link_with and,
// with `preprocess`, images, which says how they are prepared.
INGOT_API ingot_status ingot_compile(const char *path, const ingot_options *options, const char *library,
                                     const ingot_compile_options *compile_options, char **json);

// Opens a shared library that ingot_compile() wrote, in this release or an earlier one. It runs the library's
// code, so trust the file as you would a program. Of the options, only `threads` and `max_run_bytes` may be
// set.
INGOT_API ingot_status ingot_load_compiled(const char *library, const ingot_options *options,
                                           ingot_model **model);

#ifdef __cplusplus
}
#endif

#endif
