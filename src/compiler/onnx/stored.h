// The large tensors of a model, which stay in its files until their elements are wanted.
//
// The first read of a tensor notes a checksum, and each later one must match it. So whatever becomes of the
// files, a read gives the bytes that were loaded, or fails and says why.
#ifndef INGOT_COMPILER_ONNX_STORED_H
#define INGOT_COMPILER_ONNX_STORED_H

#include <stdatomic.h>

#include "compiler/ir/digest.h"
#include "compiler/onnx/model.h"
#include "kernels/thread_pool.h"

// A part of one of the model's files.
struct file_part {
    const struct pinned_file *file; // in whose mapping the bytes lie; NULL if they are in memory
    struct bytes bytes;
};

struct stored_tensor {
    const char *name;
    ingot_type type;
    int64_t count;
    struct file_part part;
    struct digest digest; // of where it lies, and not of its bytes
    bool has_checksum;
    uint64_t checksum;
    _Atomic(const void *) read_ahead; // or NULL: its bytes, which the next read takes away
};

// Gives each element of a bool or a packed type a byte of its own, in place.
void unpack_elements(ingot_type type, int64_t count, void *data);

// Fills `target` with the elements, as `data` would have them. `pool` may be NULL.
void read_stored(struct stored_tensor *stored, struct pool *pool, void *target);

// Throws if a file was written to since it was opened, as what was read may then be part old and part new.
void check_files_unchanged(const struct onnx_model *model);

// Each of these readies a model to be compiled at a later time. `arena` is the one that it was read into. The
// first two are for one that was read from a disk.
void checksum_stored(struct arena *arena, const struct onnx_model *model, struct pool *pool);
void read_stored_ahead(struct arena *arena, const struct onnx_model *model, struct pool *pool);
void copy_stored(struct arena *arena, const struct onnx_model *model, struct pool *pool); // for good

#endif
