// Tensors that stay on a GPU, in and out of a run, as DLPack describes them. Include <dlpack/dlpack.h> for
// the struct. A tensor is dense and row-major; its device is kDLCUDA or kDLOpenCL, numbered as in `ingot
// devices`. CUDA memory may be anyone's, in the primary context. OpenCL memory must have come from Ingot.
//
// A call that reads or writes a CUDA tensor first waits for the legacy default stream, so whatever else uses
// the tensor must be finished or be ordered before that stream. Nothing is still queued when a call returns.
#ifndef INGOT_DLPACK_H
#define INGOT_DLPACK_H

#include <ingot/ingot.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor;

// An ingot_tensor of this type stands for one on a GPU: its rank is 0, and its data is a DLManagedTensor.
// Runs take it as an input or an output. A value that was kept on the device is one, and owns it.
#define INGOT_ON_DEVICE ((ingot_type)258)

// As ingot_set_input and ingot_set_output. The tensor stays the caller's, and its deleter is not called.
INGOT_API ingot_status ingot_set_input_dlpack(ingot_context *context, const char *name,
                                              const struct DLManagedTensor *tensor);
INGOT_API ingot_status ingot_set_output_dlpack(ingot_context *context, const char *name,
                                               const struct DLManagedTensor *tensor);

// Makes runs leave on the model's first GPU each output that has not been set and that DLPack can describe,
// until `keep` is 0 or the context is reset.
INGOT_API ingot_status ingot_keep_outputs_on_device(ingot_context *context, int keep);

// Takes an output that the last run kept. The tensor outlives the model, until its deleter is called.
// It is NULL, with no error, for an output on the host.
INGOT_API ingot_status ingot_take_output_dlpack(ingot_context *context, size_t index,
                                                struct DLManagedTensor **tensor);

// A copy on one device, such as "cuda:0", for its deleter.
INGOT_API ingot_status ingot_dlpack_upload(const ingot_tensor *from, const char *device,
                                           struct DLManagedTensor **to);

// These give the type and the shape, which is the DLPack tensor's own. The first gives no data, and the name
// of the device, which lasts as long as the process. The second gives a copy of the data, for ingot_free.
INGOT_API ingot_status ingot_dlpack_describe(const struct DLManagedTensor *from, ingot_tensor *to,
                                             const char **device);
INGOT_API ingot_status ingot_dlpack_download(const struct DLManagedTensor *from, ingot_tensor *to);

#ifdef __cplusplus
}
#endif

#endif
