// How to build the runtime again: its sources, and their flags. cmake/write_runtime_sources.cmake defines all
// this. Every list ends with NULL.
#ifndef INGOT_EXPORT_RUNTIME_SOURCES_H
#define INGOT_EXPORT_RUNTIME_SOURCES_H

#include "kernels/builtin/builtin.h"
#include "os/file.h"

extern const struct bytes source_archive; // a .tar.gz of parts of include/ and src/

struct source_set {
    const char *name;
    const char *const *files;     // the C files, in the archive
    const char *const *libraries; // flags for the linker, beyond those for libm and pthreads
};

// The last two are built only for a model that needs them: most built-in kernels, and the image operator.
extern const struct source_set runtime_sources, builtin_sources, image_sources;

// For the files of an isa/ folder.
struct isa_flags {
    const char *upper_name; // such as "AVX2"
    const char *const *any_compiler, *const *gcc;
};

extern const struct isa_flags isa_flags[ISA_COUNT];

struct kernel_symbol {
    const struct builtin_kernel *kernel;
    const char *symbol;
    const struct source_set *sources;
};

extern const struct kernel_symbol kernel_symbols[];

#endif
