// Reads the options of a load into the C API's.
#include "request.h"

#include <string.h>

bool refuse(const char *option)
{
    bool is_ours = PyErr_ExceptionMatches(error_class(INGOT_INTERNAL)); // the base class
    if (!is_ours &&
        (PyErr_ExceptionMatches(PyExc_OverflowError) || PyErr_ExceptionMatches(PyExc_ValueError))) {
        PyObject *type = NULL, *value = NULL, *traceback = NULL;
        PyErr_Fetch(&type, &value, &traceback);
        PyErr_NormalizeException(&type, &value, &traceback);
        PyErr_Format(error_class(INGOT_BAD_ARGUMENT), "%s: %S", option, value);
        Py_XDECREF(type);
        Py_XDECREF(value);
        Py_XDECREF(traceback);
    }
    return false;
}

void *allocate_for(PyObject *tuple, size_t item_size)
{
    return PyMem_Calloc((size_t)PyTuple_Size(tuple), item_size) ?: PyErr_NoMemory();
}

static bool read_dims(struct request *request, PyObject *pairs)
{
    if (!(request->options.dims = request->dims = allocate_for(pairs, sizeof *request->dims)))
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++, request->options.dim_count++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "sn:dims", &request->dims[i].name,
                              &request->dims[i].size))
            return refuse("dims");
    return true;
}

static bool view_value(PyObject *name, PyObject *value, Py_buffer *view, ingot_tensor *tensor)
{
    return PyList_Check(value) ? view_container(INGOT_KIND_SEQUENCE, INGOT_UINT8, name, value, view, tensor)
                               : view_input(NULL, name, value, view, tensor);
}

bool read_tensors(struct tensors *tensors, PyObject *pairs, const char *option)
{
    if (!(tensors->items = allocate_for(pairs, sizeof *tensors->items)) ||
        !(tensors->views = allocate_for(pairs, sizeof *tensors->views)))
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++, tensors->count++) {
        PyObject *name = NULL, *value = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "OO", &name, &value) ||
            !(tensors->items[i].name = name_from_python(name)) ||
            !view_value(name, value, &tensors->views[i], &tensors->items[i].tensor))
            return refuse(option);
    }
    return true;
}

void free_tensors(struct tensors *tensors)
{
    for (size_t i = 0; i < tensors->count; i++)
        PyBuffer_Release(&tensors->views[i]);
    PyMem_Free(tensors->items);
    PyMem_Free(tensors->views);
}

static bool read_outputs(struct request *request, PyObject *names)
{
    if (!(request->options.outputs = request->outputs = allocate_for(names, sizeof *request->outputs)))
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++, request->options.output_count++)
        if (!(request->outputs[i] = name_from_python(PyTuple_GetItem(names, i))))
            return refuse("outputs");
    return true;
}

static bool read_pins(struct request *request, PyObject *pairs)
{
    if (!(request->options.pins = request->pins = allocate_for(pairs, sizeof *request->pins)))
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++, request->options.pin_count++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "ss;pin must map names of nodes to names of devices",
                              &request->pins[i].node, &request->pins[i].device))
            return refuse("pin");
    return true;
}

void free_request(struct request *request)
{
    free_tensors(&request->constants);
    free_tensors(&request->initializers);
    PyMem_Free(request->dims);
    PyMem_Free(request->outputs);
    PyMem_Free(request->pins);
}

bool read_request(struct request *request, PyObject *options)
{
    *request = (struct request){.options = INGOT_OPTIONS_INIT};
    PyObject *dims = NULL, *constants = NULL, *outputs = NULL, *preprocess = Py_None, *pins = NULL;
    PyObject *threads = NULL, *device = NULL, *max_run_bytes = NULL, *initializers = NULL;
    Py_ssize_t folder_length = 0;
    int optimize = 0, jit = 0, cache_hints = 0, precision = 0;
    if (!PyArg_ParseTuple(options, "OOpppO!O!O!OO!O|iO!z#pi;use ingot.load()", &threads, &device, &optimize,
                          &jit, &cache_hints, &PyTuple_Type, &dims, &PyTuple_Type, &constants, &PyTuple_Type,
                          &outputs, &preprocess, &PyTuple_Type, &pins, &max_run_bytes, &precision,
                          &PyTuple_Type, &initializers, &request->options.data_folder, &folder_length,
                          &request->options.ignore_unknown_names, &request->options.required_initializers))
        return false;
    if (folder_length && strlen(request->options.data_folder) != (size_t)folder_length)
        return PyErr_Format(error_class(INGOT_BAD_ARGUMENT), "data_folder: embedded null byte");
    if (!PyArg_Parse(threads, "i;expected an int for threads", &request->options.threads))
        return refuse("threads");
    if (!PyArg_Parse(device, "s;expected a str for device", &request->options.device))
        return refuse("device");
    request->options.max_run_bytes = PyLong_AsSize_t(max_run_bytes);
    if (PyErr_Occurred())
        return refuse("max_run_bytes");
    if (preprocess != Py_None && !read_preprocess(preprocess, &request->preprocess, &request->image))
        return false;
    request->options.preprocess = preprocess != Py_None ? &request->preprocess : NULL;
    request->options.no_optimize = !optimize;
    request->options.precision = (ingot_precision)precision;
    request->options.no_jit = !jit;
    request->options.no_cache_hints = !cache_hints;
    if (!read_tensors(&request->constants, constants, "constants") ||
        (initializers && !read_tensors(&request->initializers, initializers, "initializers")))
        return false;
    request->options.constants = request->constants.items;
    request->options.constant_count = request->constants.count;
    request->options.initializers = request->initializers.items;
    request->options.initializer_count = request->initializers.count;
    return read_dims(request, dims) && read_outputs(request, outputs) && read_pins(request, pins);
}
