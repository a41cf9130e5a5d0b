// Loads shared libraries: those of generated functions, and compiled models.
#ifndef INGOT_CODEGEN_SHARED_OBJECT_H
#define INGOT_CODEGEN_SHARED_OBJECT_H

#include <stdint.h>

#include "base/file.h"
#include "kernels/fused/nest_call.h"

// Whether it is an ELF file with all its segments and tables. The loader would map a segment that the file
// lacks, and the first touch of it would kill the process.
bool library_is_whole(struct bytes file);

struct library {
    void *handle;        // loaded until `keep` is freed, or NULL
    const char *problem; // why it is NULL, in `scratch`
    bool lacked_memory;
};

// `identity` tells this file from others that have had the same path.
struct library library_open(struct arena *keep, struct arena *scratch, const char *path, uint64_t identity);

// The same for an open file, which needs /proc.
struct library library_open_descriptor(struct arena *keep, struct arena *scratch, int descriptor,
                                       uint64_t identity);

// Loads a copy of the contents, which no later change to a file can reach. Where the system cannot do that,
// as with no /proc, it loads `path` instead: a file with these contents that no other user can replace, or
// NULL.
struct library library_load(struct arena *keep, struct arena *scratch, struct bytes contents,
                            const char *path);

// NULL if there is no such function, or no handle.
nest_function *library_function(void *handle, const char *name);

#endif
