// Fuzzes the reader of TensorProto files.
#include "compiler/onnx/model.h"
#include "fuzz/target.h"

static void parse(void *argument)
{
    struct parsing *parsing = argument;
    struct onnx_tensor tensor = onnx_read_tensor(&parsing->arena, parsing->file.data, parsing->file.size);
    read_all_of((ingot_tensor){tensor.type, tensor.rank, tensor.shape, (void *)tensor.data});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return parse_with(parse, (struct bytes){data, size});
}
