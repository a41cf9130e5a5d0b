// The extension `ingot._native`. It uses CPython's stable ABI, and meets NumPy only through the buffer
// protocol and calls to `numpy.ndarray`. A function that returns false or NULL has set an exception.
#ifndef INGOT_PYTHON_NATIVE_H
#define INGOT_PYTHON_NATIVE_H

#include <Python.h>

#include <stdbool.h>

#include <ingot/preprocess.h>
#include <ingot/profile.h>
#include <ingot/stream.h>

// ---- module.c ----

PyObject *import_member(const char *module, const char *name);
PyObject *error_class(ingot_status status);   // borrowed
bool succeeded(ingot_status status);          // raises the C API's message if not
const char *name_from_python(PyObject *name); // lives as long as the string
PyObject *name_to_python(const char *name);

// ---- arrays.c ----

bool arrays_start(void);
PyObject *dtype_of(ingot_type type);
PyObject *all_dtypes(void); // borrowed: a tuple by ingot_type, with None for what is not a number

// On success the tensor is valid until PyBuffer_Release(view). An input is copied if its layout needs it;
// `model`, which may be NULL, serves to say what type was expected.
bool view_input(const ingot_model *model, PyObject *name, PyObject *value, Py_buffer *view,
                ingot_tensor *tensor);
bool view_output(PyObject *name, PyObject *value, Py_buffer *view, ingot_tensor *tensor);

// A writable array. It takes over the data, even on failure, and frees it with ingot_free().
PyObject *array_from_tensor(const ingot_tensor *tensor);
PyObject *array_from_value(ingot_value *value); // likewise, for a tensor of numbers

bool view_numbers(const char *expected, PyObject *name, PyObject *value, Py_buffer *view,
                  ingot_tensor *tensor);
PyObject *shape_of(const ingot_tensor *tensor);
PyObject *array_over(PyObject *shape, ingot_type type, PyObject *memory);

// ---- containers.c ----

static inline ingot_type key_type(ingot_kind kind) // of a map
{
    return kind & INGOT_KIND_STRING_KEYS ? INGOT_STRING : INGOT_INT64;
}

// As view_input(), for a sequence, a map, an optional or a tensor of strings.
bool view_container(ingot_kind kind, ingot_type type, PyObject *name, PyObject *value, Py_buffer *view,
                    ingot_tensor *tensor);
// An array, a list, a dict, None or a DeviceTensor. It takes over the value, even on failure.
PyObject *object_from_value(ingot_value *value, ingot_kind kind);

// ---- model.c ----

struct model {
    PyObject base;
    ingot_model *compiled;
    PyObject *output_names; // a tuple
    PyObject *files;        // the (name, memoryview) pairs that the model borrows, or NULL
};

extern PyType_Spec model_spec;
ingot_file *read_files(PyObject *pairs); // from such pairs, for PyMem_Free()
bool libraries_start(PyObject *module);  // adds what ingot._compiled needs

// ---- onnxruntime.c ----

bool onnxruntime_start(PyObject *module); // adds what ingot.onnxruntime needs

// ---- preprocess.c ----

// From an ingot._preprocess.Packed, which must outlive the result.
bool read_preprocess(PyObject *packed, ingot_preprocess *preprocess, ingot_image_options *image);

// ---- profile.c ----

bool profile_start(PyObject *module); // adds the profiler's functions and constants
const ingot_profile *profile_from_python(PyObject *capsule);

// ---- reports.c ----

bool reports_start(PyObject *module);

// ---- run.c ----

PyObject *model_run(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *run_with(struct model *model, ingot_stream *stream, PyObject *arguments,
                   PyObject *keywords); // or NULL

// ---- stream.c ----

struct stream {
    PyObject base;
    struct model *model;
    ingot_stream *state;
    bool is_running; // guarded by the GIL
};

bool streams_start(PyObject *module, PyObject *model_type);

#endif
