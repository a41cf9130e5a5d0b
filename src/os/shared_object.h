// Loads shared libraries: generated functions, compiled models and vendors' drivers.
#ifndef INGOT_OS_SHARED_OBJECT_H
#define INGOT_OS_SHARED_OBJECT_H

#include <stdint.h>

#include "os/file.h"

// Whether it is an ELF file with all its segments and tables. The loader would map a segment that the file
// lacks, and the first touch of it would kill the process.
bool library_is_whole(struct bytes file);
bool library_is_static(struct bytes file);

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
                            uint64_t identity, const char *path);

// Loads one for good, by its path or else by the loader's search.
struct library library_open_installed(struct arena *arena, const char *name);

// NULL if there is no such symbol, or no handle.
void *library_symbol(void *handle, const char *name);

// The path of the loaded library that holds the address, or NULL.
const char *library_holding(const void *address);

#endif
