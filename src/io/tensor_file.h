// Tensor files: .npy, .npz and ONNX's TensorProto. Each call throws with a message that names the path.
#ifndef INGOT_IO_TENSOR_FILE_H
#define INGOT_IO_TENSOR_FILE_H

#include "io/npz.h"

// The format is told from the contents, which may come through a pipe. Only the tensors of a .npz have names.
// Their data may be unaligned, and lies in the arena. `own_name` may be NULL; it gets the name that a
// TensorProto gives itself, or "".
struct named_tensors tensor_file_read(struct arena *arena, const char *path, const char **own_name);

bool has_file_extension(const char *path, const char *extension); // such as ".npy", in any case

// A .npy and a .npz. A failure leaves an existing file as it was.
void tensor_file_write(struct arena *arena, const char *path, const ingot_tensor *tensor);
void tensor_archive_write(struct arena *arena, const char *path, const ingot_named_tensor *tensors,
                          size_t count);

#endif
