// Model.run: the hot path.
#include "dlpack.h"
#include "watch.h"

// What one call needs. A model keeps as many as there have been calls at once.
struct runner {
    struct runner *next;
    ingot_context *context;
    Py_buffer *views; // hold the caller's arrays while the GIL is released
    Py_ssize_t view_count, view_capacity;
};

void free_runners(struct runner *runners)
{
    for (struct runner *next; runners; runners = next) {
        next = runners->next;
        ingot_context_free(runners->context);
        PyMem_Free(runners->views);
        PyMem_Free(runners);
    }
}

static struct runner *take_runner(struct model *model)
{
    struct runner *runner = model->idle;
    if (runner) {
        model->idle = runner->next;
        return runner;
    }
    if (!(runner = PyMem_Calloc(1, sizeof *runner)))
        return (struct runner *)PyErr_NoMemory();
    if (succeeded(ingot_context_create(model->compiled, &runner->context)))
        return runner;
    PyMem_Free(runner);
    return NULL;
}

static void put_back(struct model *model, struct runner *runner)
{
    ingot_context_reset(runner->context);
    while (runner->view_count > 0)
        PyBuffer_Release(&runner->views[--runner->view_count]);
    runner->next = model->idle;
    model->idle = runner;
}

static bool reserve_views(struct runner *runner, Py_ssize_t count)
{
    if (count <= runner->view_capacity)
        return true;
    Py_buffer *views = PyMem_Realloc(runner->views, (size_t)count * sizeof *views);
    if (!views) {
        PyErr_NoMemory();
        return false;
    }
    runner->views = views;
    runner->view_capacity = count;
    return true;
}

static bool set_value(const struct model *model, struct runner *runner, PyObject *name, PyObject *value,
                      bool is_input)
{
    const char *text = name_from_python(name);
    Py_buffer *view = &runner->views[runner->view_count];
    const struct DLManagedTensor *on_device = NULL;
    ingot_tensor tensor;
    if (!text || !view_on_device(value, view, &on_device) ||
        !(on_device || (is_input ? view_input(model->compiled, name, value, view, &tensor)
                                 : view_output(name, value, view, &tensor))))
        return false;
    runner->view_count++;
    if (on_device)
        return succeeded(
            (is_input ? ingot_set_input_dlpack : ingot_set_output_dlpack)(runner->context, text, on_device));
    return succeeded((is_input ? ingot_set_input : ingot_set_output)(runner->context, text, &tensor));
}

static bool set_values(const struct model *model, struct runner *runner, PyObject *values, bool are_inputs)
{
    PyObject *name = NULL, *value = NULL;
    for (Py_ssize_t position = 0; PyDict_Next(values, &position, &name, &value);)
        if (!set_value(model, runner, name, value, are_inputs))
            return false;
    return true;
}

static PyObject *take_output(ingot_context *context, Py_ssize_t index)
{
    struct DLManagedTensor *kept = NULL;
    if (!succeeded(ingot_take_output_dlpack(context, (size_t)index, &kept)))
        return NULL;
    if (kept)
        return device_tensor_from(kept);
    ingot_tensor tensor;
    return succeeded(ingot_take_output(context, (size_t)index, &tensor)) ? value_from_tensor(&tensor) : NULL;
}

static PyObject *collect_outputs(const struct model *model, ingot_context *context, PyObject *out)
{
    PyObject *result = PyDict_New();
    Py_ssize_t count = PyTuple_Size(model->output_names);
    for (Py_ssize_t i = 0; result && i < count; i++) {
        PyObject *name = PyTuple_GetItem(model->output_names, i);
        PyObject *given = out ? PyDict_GetItem(out, name) : NULL;
        PyObject *array = given ? Py_NewRef(given) : take_output(context, i);
        if (!array || PyDict_SetItem(result, name, array) != 0)
            Py_CLEAR(result);
        Py_XDECREF(array);
    }
    return result;
}

// `out` may be NULL.
static PyObject *run(struct model *model, PyObject *feeds, PyObject *out, bool on_device, struct watch *watch)
{
    struct runner *runner = take_runner(model);
    if (!runner)
        return NULL;
    bool done = reserve_views(runner, PyDict_Size(feeds) + (out ? PyDict_Size(out) : 0)) &&
                set_values(model, runner, feeds, true) && (!out || set_values(model, runner, out, false)) &&
                (!on_device || succeeded(ingot_keep_outputs_on_device(runner->context, true))) &&
                watch_run(watch, runner->context);
    PyObject *result = done ? collect_outputs(model, runner->context, out) : NULL;
    put_back(model, runner);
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
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O$pOO:run", names, &given_feeds, &given_out,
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
