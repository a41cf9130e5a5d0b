// The type `Stream`.
#include "native.h"

static PyObject *model_type;

// The arguments are a model and a tuple of (output, input) pairs.
static PyObject *stream_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *model = NULL, *pairs = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!;use Model.stateful()", model_type, &model, &PyTuple_Type, &pairs))
        return NULL;
    Py_ssize_t count = PyTuple_Size(pairs);
    ingot_link *links = PyMem_Calloc((size_t)count, sizeof *links);
    struct stream *stream = (struct stream *)(links ? PyType_GenericAlloc(type, 0) : PyErr_NoMemory());
    bool done = stream != NULL;
    for (Py_ssize_t i = 0; done && i < count; i++)
        done = PyArg_ParseTuple(PyTuple_GetItem(pairs, i),
                                "ss;state must map names of outputs to names of inputs", &links[i].output,
                                &links[i].input);
    if (done) {
        stream->model = (struct model *)Py_NewRef(model);
        done = succeeded(ingot_stream_create(stream->model->compiled, links, (size_t)count, &stream->state));
    }
    PyMem_Free(links);
    if (!done)
        Py_CLEAR(stream);
    return (PyObject *)stream;
}

static void stream_free(PyObject *self)
{
    struct stream *stream = (struct stream *)self;
    ingot_stream_free(stream->state);
    Py_XDECREF((PyObject *)stream->model);
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

// NULL while it runs, on another thread or below a signal handler.
static ingot_stream *idle_state(PyObject *self)
{
    if (!((struct stream *)self)->is_running)
        return ((struct stream *)self)->state;
    PyErr_SetString(error_class(INGOT_BAD_ARGUMENT),
                    "the stream is running; give each thread a stream of its own");
    return NULL;
}

static PyObject *stream_run(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    struct stream *stream = (struct stream *)self;
    if (!idle_state(self))
        return NULL;
    stream->is_running = true;
    PyObject *result = run_with(stream->model, stream->state, arguments, keywords);
    stream->is_running = false;
    return result;
}

static PyObject *stream_rewind(PyObject *self, PyObject *argument)
{
    long long length = PyLong_AsLongLong(argument);
    ingot_stream *state = PyErr_Occurred() ? NULL : idle_state(self);
    return state && succeeded(ingot_stream_rewind(state, length)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *stream_reset(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    ingot_stream *state = idle_state(self);
    ingot_stream_reset(state);
    return state ? Py_NewRef(Py_None) : NULL;
}

static PyObject *stream_length(PyObject *self, void *Py_UNUSED(closure))
{
    const ingot_stream *state = idle_state(self);
    return state ? PyLong_FromLongLong(ingot_stream_length(state)) : NULL;
}

static PyObject *stream_links(PyObject *self, void *Py_UNUSED(closure))
{
    const ingot_stream *state = idle_state(self);
    PyObject *links = state ? PyDict_New() : NULL;
    const ingot_link *link = NULL;
    for (size_t i = 0; links && (link = ingot_stream_link(state, i)); i++) {
        PyObject *output = name_to_python(link->output), *input = output ? name_to_python(link->input) : NULL;
        if (!input || PyDict_SetItem(links, output, input) != 0)
            Py_CLEAR(links);
        Py_XDECREF(output);
        Py_XDECREF(input);
    }
    return links;
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))stream_run, METH_VARARGS | METH_KEYWORDS,
     "run($self, feeds, out=None, *, on_device=False, timeout=None, cancel=None)\n--\n\n"
     "As Model.run, with the inputs and outputs that are not state. A run that fails changes nothing."},
    {"rewind", stream_rewind, METH_O,
     "rewind($self, length, /)\n--\n\nKeeps the first positions of every cache."},
    {"reset", stream_reset, METH_NOARGS, "reset($self)\n--\n\nMakes it as it was at its start."},
    {NULL, NULL, 0, NULL},
};

static PyGetSetDef attributes[] = {
    {"length", stream_length, NULL, "The positions that its caches hold.", NULL},
    {"links", stream_links, NULL, "The input that each output of its state feeds.", NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

bool streams_start(PyObject *module, PyObject *models)
{
    static char doc[] =
        "Runs of a model that each go on from the state that the last one left; see Model.stateful().";
    static PyType_Slot slots[] = {{Py_tp_new, stream_new},  {Py_tp_dealloc, stream_free},
                                  {Py_tp_methods, methods}, {Py_tp_getset, attributes},
                                  {Py_tp_doc, doc},         {0, NULL}};
    static PyType_Spec spec = {"ingot.Stream", sizeof(struct stream), 0, Py_TPFLAGS_DEFAULT, slots};
    model_type = models;
    PyObject *type = PyType_FromSpec(&spec);
    bool done = type && PyModule_AddObjectRef(module, "Stream", type) == 0;
    Py_XDECREF(type);
    return done;
}
