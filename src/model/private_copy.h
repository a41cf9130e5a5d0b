// A copy of a model's files that nobody else can change, and that takes disk space in place of memory.
#ifndef INGOT_MODEL_PRIVATE_COPY_H
#define INGOT_MODEL_PRIVATE_COPY_H

#include "compiler/onnx/model.h"

// Starts to copy, on a thread of its own. Freeing the arena stops that, so the mappings must be older in it.
struct private_copy *private_copy_begin(struct arena *arena, struct onnx_file *files, int count);

// Waits for it, and points each file's bytes into a mapping of the copy that lasts as long as `arena`.
// Returns NULL, or else why there is no copy.
const char *private_copy_end(struct private_copy *copy, struct arena *arena);

#endif
