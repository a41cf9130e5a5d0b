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

// A name in ingot_options.dims that starts with this fixes the free dims whose denotation, in any case, is
// the rest of it. It needs ignore_unknown_names.
#define INGOT_ONNXRUNTIME_DENOTATION "denotation:"

// What a session warns of if its options ask for the optimised model.
#define INGOT_ONNXRUNTIME_NO_OPTIMIZED_MODEL "Ingot writes no file for optimized_model_filepath"

// Fails with INGOT_UNSUPPORTED for an entry that asks for what Ingot cannot do. The others tune ONNX
// Runtime's own machinery, or allow it to be less exact, and have no effect.
INGOT_API ingot_status ingot_onnxruntime_entry(const char *key, const char *value);

// ONNX Runtime's OrtErrorCode for a code from ingot_error_code().
INGOT_API int ingot_onnxruntime_code(int code);

// From now on, random operators that have no seed of their own follow this one, in the order in which they
// run in the process.
INGOT_API void ingot_onnxruntime_set_seed(int64_t seed);

// ---- A session's profile ----

// The sessions share the process's one profiler. Each records its load and its runs as events of these names,
// with ingot_event_end_copy(), and gets what lies within those. It is valid until it is freed.
typedef struct ingot_session_profile {
    const char *load_event, *run_event;
    const char *path;  // the prefix, the time and ".json"
    uint64_t start_ns; // since 1970
} ingot_session_profile;

INGOT_API ingot_status ingot_session_profile_start(const char *prefix, const ingot_session_profile **profile);

// Ends the recording, and writes a JSON list of trace events in ONNX Runtime's form. It does nothing the
// second time, or in a forked child.
INGOT_API ingot_status ingot_session_profile_save(const ingot_session_profile *profile);

INGOT_API void
ingot_session_profile_free(const ingot_session_profile *profile); // saves nothing; accepts NULL

#ifdef __cplusplus
}
#endif

#endif
