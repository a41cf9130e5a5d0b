// The rules by which Ingot stands in for ONNX Runtime. Its Python classes and its C table both follow them.
#ifndef INGOT_ONNXRUNTIME_H
#define INGOT_ONNXRUNTIME_H

#include <ingot/ingot.h>

#ifdef __cplusplus
extern "C" {
#endif

// The release whose behaviour the tests compare with. Programs check it before they use a feature.
#define INGOT_ONNXRUNTIME_VERSION "1.32.0"

// The entry of a session's configuration that means ingot_options.data_folder.
#define INGOT_ONNXRUNTIME_DATA_FOLDER "session.model_external_initializers_file_folder_path"

// Fails with INGOT_UNSUPPORTED for an entry that asks for what Ingot cannot do. The others tune ONNX
// Runtime's own machinery, or allow it to be less exact, and have no effect.
INGOT_API ingot_status ingot_onnxruntime_entry(const char *key, const char *value);

// ONNX Runtime's OrtErrorCode for a code from ingot_error_code().
INGOT_API int ingot_onnxruntime_code(int code);

#ifdef __cplusplus
}
#endif

#endif
