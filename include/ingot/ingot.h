// Ingot's C API: load an ONNX model once, then run it from any number of threads.
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include <ingot/controls.h>
#include <ingot/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INGOT_API __attribute__((visibility("default")))

// A struct that is zero but for its `struct_size`.
#ifdef __cplusplus
#define INGOT_SIZED_INIT(type) \
    ([] { \
        type o = {}; \
        o.struct_size = sizeof o; \
        return o; \
    }())
#else
#define INGOT_SIZED_INIT(type) \
    { \
        .struct_size = sizeof(type) \
    }
#endif

INGOT_API const char *ingot_version(void);

// ---- Errors ----

// Why this thread's last failed call failed. Valid until its next failed call.
INGOT_API const char *ingot_error_message(void);

// Causes that a program may want to tell apart. Each refines the status in its low byte.
typedef enum ingot_code {
    INGOT_CODE_MALFORMED_FILE = INGOT_BAD_MODEL | 1 << 8, // it cannot be parsed as ONNX
    INGOT_CODE_UNKNOWN_PORT = INGOT_BAD_INPUT | 1 << 8,   // the model has no such input or output
    INGOT_CODE_MISSING_INPUT = INGOT_BAD_INPUT | 2 << 8,
    INGOT_CODE_WRONG_TYPE = INGOT_BAD_INPUT | 3 << 8,
    INGOT_CODE_WRONG_SHAPE = INGOT_BAD_INPUT | 4 << 8,
    INGOT_CODE_DIMS_DIFFER = INGOT_BAD_INPUT | 5 << 8,     // dims of one name, which the model needs equal
    INGOT_CODE_UNKNOWN_NAME = INGOT_BAD_ARGUMENT | 1 << 8, // an option names what the model lacks
    INGOT_CODE_MAX_RUN_BYTES = INGOT_LIMIT | 1 << 8
} ingot_code;

#define INGOT_STATUS_OF(code) ((ingot_status)((code)&0xff))

// The ingot_code of this thread's last failed call, or else its status. A later release may add codes.
INGOT_API int ingot_error_code(void);

// If that call was a run that failed at one of the images that it was fed, its place in the list; else -1.
INGOT_API int ingot_error_image(void);

// Frees text or tensor data that a call handed over. Accepts NULL.
INGOT_API void ingot_free(void *memory);

// ---- Tensors ----

INGOT_API const char *ingot_type_name(ingot_type type); // as NumPy and ml_dtypes spell it
INGOT_API size_t ingot_type_size(ingot_type type);      // bytes an element; 0 for an unknown type

// Reads a NumPy .npy, a .npz of one array or an ONNX TensorProto, from a file or a pipe. One
// ingot_free(*tensor) frees it with its shape and data.
INGOT_API ingot_status ingot_tensor_read(const char *path, ingot_tensor **tensor);

// Writes a .npy file. A failure leaves an existing file as it was.
INGOT_API ingot_status ingot_tensor_write(const char *path, const ingot_tensor *tensor);

typedef struct ingot_named_tensor {
    const char *name;
    ingot_tensor tensor;
} ingot_named_tensor;

// Reads every array of a .npz, or as above the one tensor of another file, whose name is NULL. One
// ingot_free(*tensors) frees them all.
INGOT_API ingot_status ingot_tensors_read(const char *path, ingot_named_tensor **tensors, size_t *count);

// Writes a .npz file. A failure leaves an existing file as it was.
INGOT_API ingot_status ingot_tensors_write(const char *path, const ingot_named_tensor *tensors, size_t count);

// ---- Maps ----
//
// A map is given as an INGOT_SEQUENCE of two tensors: its keys [k], which are int64 or strings, and its
// values [k]. A list of n maps, which is what ZipMap gives, is the same with values [n, k]: its maps share
// their keys, which are distinct and in order. The port has the type of the values, and its kind is
// INGOT_KIND_SEQUENCE with these:
enum {
    INGOT_KIND_MAP = 4,
    INGOT_KIND_LIST_OF_MAPS = 8 /* with INGOT_KIND_MAP */,
    INGOT_KIND_STRING_KEYS = 16
};

// ---- Models ----

typedef struct ingot_dim_size {
    const char *name;
    int64_t size;
} ingot_dim_size;

typedef struct ingot_pin {
    const char *node;   // an ONNX node's name
    const char *device; // as in the options
} ingot_pin;

// What matmuls and convolutions with constant float weights compute in.
typedef enum ingot_precision {
    INGOT_PRECISION_EXACT,   // as the file says
    INGOT_PRECISION_INT8,    // weights are quantised at load, and their inputs row by row
    INGOT_PRECISION_BFLOAT16 // INGOT_UNSUPPORTED unless the processor has such products
} ingot_precision;

// Start from INGOT_OPTIONS_INIT. Zero is every field's default, and fields are only ever added at the end.
typedef struct ingot_options {
    size_t struct_size;
    int threads;                // 0: INGOT_THREADS, or else the cores that this process may use
    int no_optimize;            // no rewriting and no fusion
    int no_jit;                 // run fused kernels with the evaluator
    int no_cache_hints;         // never let large tensors bypass the cache
    const char *device;         // "cpu", "cuda[:N,...]" or "opencl[:N,...]"
    const ingot_dim_size *dims; // symbolic input dims to fix
    size_t dim_count;
    const ingot_named_tensor *constants; // inputs to fix; numbers are converted to the input's type
    size_t constant_count;
    const char *const *outputs; // any tensors of the graph, in place of its outputs
    size_t output_count;
    const struct ingot_preprocess *preprocess; // makes the model take images; see <ingot/preprocess.h>
    const ingot_pin *pins;                     // nodes to run elsewhere than on `device`
    size_t pin_count;
    // The most host memory that a context may use for a run, outputs included; 0 for no limit. A run that
    // needs more fails with INGOT_LIMIT before it touches that memory.
    size_t max_run_bytes;
    // The call that takes these options asks poll(poll_argument) whether to go on. Runs have
    // ingot_set_poll().
    ingot_poll *poll;
    void *poll_argument;
    ingot_precision precision; // other than exact, only on the CPU and without no_optimize
    // These replace the graph's initializers of their names, and have their types and shapes. The model keeps
    // a copy.
    const ingot_named_tensor *initializers;
    size_t initializer_count;
    const char *data_folder;   // that holds the external data, in place of the model's own folder
    int ignore_unknown_names;  // pass over the dims and initializers that the model lacks
    int required_initializers; // but not over the first so many initializers
} ingot_options;

#define INGOT_OPTIONS_INIT INGOT_SIZED_INIT(ingot_options)

// A compiled model. Any number of threads may use it at once.
typedef struct ingot_model ingot_model;

// `options` may be NULL. Nothing that is passed in is needed after the call.
INGOT_API ingot_status ingot_load(const char *path, const ingot_options *options, ingot_model **model);
INGOT_API ingot_status ingot_load_bytes(const void *bytes, size_t size, const ingot_options *options,
                                        ingot_model **model);

typedef struct ingot_file {
    const char *name;
    const void *bytes;
    size_t size;
} ingot_file;

// Loads a model whose files are in memory: its own, then its external data, named by their paths as if all
// were on a disk. A lone file's name may be NULL. The bytes are not copied, and must stay as they are until
// the model is freed.
INGOT_API ingot_status ingot_load_files(const ingot_file *files, size_t count, const ingot_options *options,
                                        ingot_model **model);

// Free its contexts first. Accepts NULL.
INGOT_API void ingot_model_free(ingot_model *model);

// The inputs that a run needs. One with a default value is not listed, but may be fed.
INGOT_API size_t ingot_input_count(const ingot_model *model);
INGOT_API const ingot_port *ingot_input(const ingot_model *model, size_t index); // NULL past the end
INGOT_API size_t ingot_output_count(const ingot_model *model);
INGOT_API const ingot_port *ingot_output(const ingot_model *model, size_t index);

// A JSON object, for ingot_free: kernels, kernels_compiled, cache_hits, backend, backend_reason,
// cache_problem, workspace_bytes, threads, threads_at_once, instruction_set, specialisations; and of the load
// and every variant:
//   compile_total_seconds, compile_seconds ({stage: seconds}, each without the stages inside it)
//   compile_stages       name, calls, seconds, nodes_before, nodes_after
//   kernels_generated    distinct functions; kernels_reused counts their further uses
//   compiler_runs        batches that the C compiler was started for
//   slowest_to_compile   ten functions: ids, kernel_count, name, kind, estimated_seconds, source_bytes,
//                        batch_seconds, batch_functions
INGOT_API ingot_status ingot_model_stats(const ingot_model *model, char **json);

// What the ONNX file says of itself, as a JSON object that is valid as long as the model: metadata ({key:
// value}), producer, domain, version, ir_version, doc, graph_name, graph_doc, and the declared inputs and
// outputs. With `preprocess` it also has images, as <ingot/preprocess.h> says.
INGOT_API const char *ingot_model_description(const ingot_model *model);

// The path of each file that ingot_load read: the model's own, then its external data. NULL past the end.
INGOT_API const char *ingot_model_file(const ingot_model *model, size_t index);

// Describes a model without compiling it, so also one that ingot_load refuses as unsupported. Gives a JSON
// object, for ingot_free: ir_version, producer, opsets, inputs, outputs, operators, nodes, parameters,
// weight_bytes, file_bytes, and unsupported, each with operator, domain, opset, node and reason.
INGOT_API ingot_status ingot_inspect(const char *path, const ingot_options *options, char **json);

// Lists the devices that can run a model here, and says why any others cannot. The first call loads the GPU
// drivers. Gives a JSON object, for ingot_free: devices, each with name, kind, product, processors,
// cache_bytes, float64, and for a GPU memory_bytes and compiler; and missing, each with kind and reason.
INGOT_API ingot_status ingot_devices(char **json);

// ---- Running ----

// A tensor that owns its shape and data, and outlives the model. Any number of threads may read it.
typedef struct ingot_value ingot_value;

INGOT_API const ingot_tensor *ingot_value_tensor(const ingot_value *value); // valid as long as the value
INGOT_API void ingot_value_free(ingot_value *value);                        // accepts NULL

// Start from INGOT_RUN_OPTIONS_INIT. Zero is every field's default, and fields are only added at the end.
typedef struct ingot_run_options {
    size_t struct_size;
    const ingot_named_tensor *into; // the caller's memory for outputs, as in ingot_set_output
    size_t into_count;
    ingot_poll *poll; // as in ingot_set_poll
    void *poll_argument;
    int keep_on_device; // as in ingot_keep_outputs_on_device
} ingot_run_options;

#define INGOT_RUN_OPTIONS_INIT INGOT_SIZED_INIT(ingot_run_options)

// Runs the model. Any number of threads may call it at once. `outputs` gets a value for each of the names, or
// with NULL names for the model's first `output_count` outputs. An output in the options' `into` gets NULL,
// and so do all after a failure. `options` may be NULL. Nothing that is passed in is needed after the call.
INGOT_API ingot_status ingot_model_run(ingot_model *model, const ingot_named_tensor *inputs,
                                       size_t input_count, const char *const *output_names,
                                       ingot_value **outputs, size_t output_count,
                                       const ingot_run_options *options);

// ---- Contexts ----

// All that a run changes, for a caller who wants to keep inputs set and to reuse the outputs' memory. One
// thread at a time may use it. A failed call leaves it usable.
typedef struct ingot_context ingot_context;

INGOT_API ingot_status ingot_context_create(ingot_model *model, ingot_context **context);
INGOT_API void ingot_context_free(ingot_context *context); // accepts NULL

// The shape is copied. The data is read by each run, until the input is set again or the context is reset.
// A tensor that is refused leaves the input unset.
INGOT_API ingot_status ingot_set_input(ingot_context *context, const char *name, const ingot_tensor *tensor);

// Makes runs write an output into the caller's memory, which must have the result's type and shape and
// overlap no other output. An input that it overlaps is copied first, unless that is a cache which is updated
// in place. A NULL tensor undoes it, and so does one that is refused.
INGOT_API ingot_status ingot_set_output(ingot_context *context, const char *name, const ingot_tensor *tensor);

// Forgets every input and output that was set.
INGOT_API void ingot_context_reset(ingot_context *context);

INGOT_API ingot_status ingot_run(ingot_context *context);

// Makes the run in progress, and every later one until ingot_clear_cancel(), end with INGOT_CANCELLED. So it
// is never lost by coming early; a run that was all but over may still succeed. Any thread or signal handler
// may call it for as long as the context exists. It does not wait, and sets no error message.
INGOT_API ingot_status ingot_cancel(ingot_context *context);

// Lets runs succeed again. Call it between runs, once whoever cancelled the last one can no longer do so.
INGOT_API void ingot_clear_cancel(ingot_context *context); // accepts NULL

// Has runs ask poll(argument) whether to go on, which serves for a deadline. NULL undoes it.
INGOT_API ingot_status ingot_set_poll(ingot_context *context, ingot_poll *poll, void *argument);

// An output of the last run, valid until the next run.
INGOT_API ingot_status ingot_get_output(ingot_context *context, size_t index, ingot_tensor *tensor);

// The same, but the data becomes the caller's, for ingot_free, and outlives the model.
// That one block also holds the text of strings and the items of a sequence.
// It is an error for an output that was written into the caller's memory.
INGOT_API ingot_status ingot_take_output(ingot_context *context, size_t index, ingot_tensor *tensor);

// The same by name, as a value that owns its shape too.
INGOT_API ingot_status ingot_take_value(ingot_context *context, const char *name, ingot_value **value);

#ifdef __cplusplus
}
#endif

#endif
