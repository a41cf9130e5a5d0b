// Model.run: the hot path.
#include "dlpack.h"
#include "watch.h"

// The arguments of one ingot_model_run(), in one allocation.
struct call {
    ingot_named_tensor *tensors; // the inputs, then the arrays of `out`
    Py_buffer *views;            // hold their memory while the GIL is released
    size_t count;
    ingot_value **outputs;
};

static bool add_tensor(const struct model *model, struct call *call, PyObject *name, PyObject *value,
                       bool is_input)
{
    ingot_named_tensor *named = &call->tensors[call->count];
    Py_buffer *view = &call->views[call->count];
    if (!(named->name = name_from_python(name)) || !view_on_device(value, view, &named->tensor) ||
        !(named->tensor.data || (is_input ? view_input(model->compiled, name, value, view, &named->tensor)
                                          : view_output(name, value, view, &named->tensor))))
        return false;
    call->count++;
    return true;
}

static bool add_tensors(const struct model *model, struct call *call, PyObject *values, bool are_inputs)
{
    PyObject *name = NULL, *value = NULL;
    for (Py_ssize_t position = 0; values && PyDict_Next(values, &position, &name, &value);)
        if (!add_tensor(model, call, name, value, are_inputs))
            return false;
    return true;
}

// Takes over the values.
static PyObject *collect_outputs(const struct model *model, ingot_value **values, Py_ssize_t count,
                                 PyObject *out)
{
    PyObject *result = PyDict_New();
    for (Py_ssize_t i = 0; result && i < count; i++) {
        PyObject *name = PyTuple_GetItem(model->output_names, i);
        PyObject *array =
            values[i] ? object_from_value(values[i]) : Py_XNewRef(PyDict_GetItemWithError(out, name));
        values[i] = NULL;
        if (!array && !PyErr_Occurred())
            PyErr_SetObject(PyExc_KeyError, name);
        if (!array || PyDict_SetItem(result, name, array) != 0)
            Py_CLEAR(result);
        Py_XDECREF(array);
    }
    return result;
}

// `out` may be NULL.
static PyObject *run(struct model *model, PyObject *feeds, PyObject *out, bool on_device, struct watch *watch)
{
    size_t input_count = (size_t)PyDict_Size(feeds),
           count = input_count + (out ? (size_t)PyDict_Size(out) : 0);
    size_t output_count = (size_t)PyTuple_Size(model->output_names);
    struct call call = {.tensors = PyMem_Calloc(1, count * (sizeof *call.tensors + sizeof *call.views) +
                                                       output_count * sizeof(ingot_value *))};
    if (!call.tensors)
        return PyErr_NoMemory();
    call.views = (Py_buffer *)(call.tensors + count);
    call.outputs = (ingot_value **)(call.views + count);
    ingot_run_options options = {.struct_size = sizeof options,
                                 .into = call.tensors + input_count,
                                 .into_count = count - input_count,
                                 .keep_on_device = on_device};
    bool done = add_tensors(model, &call, feeds, true) && add_tensors(model, &call, out, false) &&
                watch_begin(watch, &options.poll, &options.poll_argument) &&
                watch_end(watch, ingot_model_run(model->compiled, call.tensors, input_count, NULL,
                                                 call.outputs, output_count, &options));
    PyObject *result = done ? collect_outputs(model, call.outputs, (Py_ssize_t)output_count, out) : NULL;
    for (size_t i = 0; !result && i < output_count; i++)
        ingot_value_free(call.outputs[i]);
    for (size_t i = 0; i < call.count; i++)
        PyBuffer_Release(&call.views[i]);
    PyMem_Free(call.tensors);
    return result;
}

// A dict that no other thread, and no code that converts a value, can change during the call.
static PyObject *private_dict(PyObject *mapping, const char *parameter)
{
    if (PyDict_CheckExact(mapping))
        return PyDict_Copy(mapping);
    if (!PyObject_HasAttrString(mapping, "keys"))
        return PyErr_Format(PyExc_TypeError, "%s must map names to arrays, but is a %R", parameter,
                            Py_TYPE(mapping));
    PyObject *dict = PyDict_New();
    if (dict && PyDict_Update(dict, mapping) != 0)
        Py_CLEAR(dict);
    return dict;
}

PyObject *model_run(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"feeds", "out", "on_device", "timeout", "cancel", NULL};
    PyObject *given_feeds = NULL, *given_out = Py_None, *timeout = Py_None, *cancel = Py_None;
    struct watch watch = {0};
    int on_device = 0;
    if (!keywords && PyTuple_Size(arguments) == 1) // parsing takes 5% of the least call
        given_feeds = PyTuple_GetItem(arguments, 0);
    else if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O$pOO:run", names, &given_feeds, &given_out,
                                          &on_device, &timeout, &cancel) ||
             !watch_read(&watch, timeout, cancel))
        return NULL;
    PyObject *feeds = private_dict(given_feeds, "feeds"), *out = NULL, *result = NULL;
    if (feeds && (given_out == Py_None || (out = private_dict(given_out, "out"))))
        result = run((struct model *)self, feeds, out, on_device, &watch);
    Py_XDECREF(out);
    Py_XDECREF(feeds);
    return result;
}
