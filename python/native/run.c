// Model.run and Stream.run: the hot path.
#include "dlpack.h"
#include "watch.h"

// An input, or an array of `out`. The references and the view hold it while the GIL is released.
struct argument {
    PyObject *name, *value;
    Py_buffer view;
};

// No Python code runs here, so nothing can change the dict meanwhile.
static void hold_items(PyObject *dict, struct argument *argument)
{
    PyObject *name = NULL, *value = NULL;
    for (Py_ssize_t position = 0; dict && PyDict_Next(dict, &position, &name, &value); argument++) {
        argument->name = Py_NewRef(name);
        argument->value = Py_NewRef(value);
    }
}

static bool read_argument(const struct model *model, struct argument *argument, bool is_input,
                          ingot_named_tensor *named)
{
    PyObject *name = argument->name, *value = argument->value;
    Py_buffer *view = &argument->view;
    return (named->name = name_from_python(name)) && view_on_device(value, view, &named->tensor) &&
           (named->tensor.data || (is_input ? view_input(model->compiled, name, value, view, &named->tensor)
                                            : view_output(name, value, view, &named->tensor)));
}

// Takes over the values.
static PyObject *collect_outputs(const struct model *model, ingot_value **values, Py_ssize_t count,
                                 PyObject *out)
{
    PyObject *result = PyDict_New();
    for (Py_ssize_t i = 0; result && i < count; i++) {
        PyObject *name = PyTuple_GetItem(model->output_names, i);
        PyObject *given = !values[i] && out ? PyDict_GetItem(out, name) : NULL;
        if (!values[i] && !given) // it is a stream's state
            continue;
        ingot_kind kind = ingot_output(model->compiled, (size_t)i)->kind;
        PyObject *array = values[i] ? object_from_value(values[i], kind) : Py_NewRef(given);
        values[i] = NULL;
        if (!array || PyDict_SetItem(result, name, array) != 0)
            Py_CLEAR(result);
        Py_XDECREF(array);
    }
    return result;
}

// `stream` and `out` may be NULL.
static PyObject *run(struct model *model, ingot_stream *stream, PyObject *feeds, PyObject *out,
                     bool on_device, struct watch *watch)
{
    size_t input_count = (size_t)PyDict_Size(feeds),
           count = input_count + (out ? (size_t)PyDict_Size(out) : 0);
    size_t output_count = (size_t)PyTuple_Size(model->output_names);
    ingot_named_tensor *tensors = PyMem_Calloc(1, count * (sizeof *tensors + sizeof(struct argument)) +
                                                      output_count * sizeof(ingot_value *));
    if (!tensors)
        return PyErr_NoMemory();
    struct argument *arguments = (struct argument *)(tensors + count);
    ingot_value **values = (ingot_value **)(arguments + count);
    hold_items(feeds, arguments);
    hold_items(out, arguments + input_count);
    size_t viewed = 0;
    while (viewed < count && read_argument(model, &arguments[viewed], viewed < input_count, &tensors[viewed]))
        viewed++;
    ingot_run_options options = {.struct_size = sizeof options,
                                 .into = tensors + input_count,
                                 .into_count = count - input_count,
                                 .keep_on_device = on_device};
    bool done = viewed == count && watch_begin(watch, &options.poll, &options.poll_argument) &&
                watch_end(watch, stream ? ingot_stream_run(stream, tensors, input_count, NULL, values,
                                                           output_count, &options)
                                        : ingot_model_run(model->compiled, tensors, input_count, NULL, values,
                                                          output_count, &options));
    PyObject *result = done ? collect_outputs(model, values, (Py_ssize_t)output_count, out) : NULL;
    for (size_t i = 0; !result && i < output_count; i++)
        ingot_value_free(values[i]);
    for (size_t i = 0; i < count; i++) {
        if (i < viewed)
            PyBuffer_Release(&arguments[i].view);
        Py_DECREF(arguments[i].name);
        Py_DECREF(arguments[i].value);
    }
    PyMem_Free(tensors);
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

PyObject *run_with(struct model *model, ingot_stream *stream, PyObject *arguments, PyObject *keywords)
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
    PyObject *feeds =
        PyDict_CheckExact(given_feeds) ? Py_NewRef(given_feeds) : private_dict(given_feeds, "feeds");
    PyObject *out = NULL, *result = NULL;
    if (feeds && (given_out == Py_None || (out = private_dict(given_out, "out"))))
        result = run(model, stream, feeds, out, on_device, &watch);
    Py_XDECREF(out);
    Py_XDECREF(feeds);
    return result;
}

PyObject *model_run(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    return run_with((struct model *)self, NULL, arguments, keywords);
}
