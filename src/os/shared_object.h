// Loads shared objects: generated functions, compiled models and vendors' drivers.
#ifndef INGOT_OS_SHARED_OBJECT_H
#define INGOT_OS_SHARED_OBJECT_H

#include <stdint.h>

#include "os/file.h"

struct shared_object {
    void *handle;        // loaded until `keep` is freed, or NULL
    const char *problem; // why it is NULL, in `scratch`
    bool lacked_memory;
};

// Writing over one that is mapped would change its data and end the process. So only a read-only file
// is used where it lies, and shared with other processes. Any other is copied into memory.
struct shared_file {
    struct open_file open;
    bool is_copy;
};

struct shared_file shared_file_open(struct arena *arena, const char *path); // throws on failure
struct shared_object shared_file_load(struct arena *keep, struct arena *scratch,
                                      const struct shared_file *file);

// Loads a copy of the contents, which no later change to a file can reach. Where the system cannot do that,
// as with no /proc, it loads `path` instead: a file with these contents that no other user can replace, or
// NULL. `identity` is a hash of the contents.
struct shared_object shared_object_load(struct arena *keep, struct arena *scratch, struct bytes contents,
                                        uint64_t identity, const char *path);

// Loads one for good, by its path or else by the loader's search.
struct shared_object shared_object_open_installed(struct arena *arena, const char *name);

// NULL if there is no such symbol, or no handle.
void *shared_object_symbol(void *handle, const char *name);

// The path of the loaded object that holds the address, or NULL.
const char *shared_object_holding(const void *address);

#endif
