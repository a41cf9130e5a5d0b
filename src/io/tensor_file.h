// Tensors in files. Both calls abandon on failure, with a message that names the file.
#ifndef INGOT_IO_TENSOR_FILE_H
#define INGOT_IO_TENSOR_FILE_H

#include "base/arena.h"

// Reads a .npy file or an ONNX TensorProto. The result lives as long as the arena, and may be unaligned.
ingot_tensor tensor_file_read(struct arena *arena, const char *path);

// Checks the tensor and writes it as .npy.
void tensor_file_write(struct arena *arena, const char *path, const ingot_tensor *tensor);

#endif
