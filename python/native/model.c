// The type `Model`: loading, and describing what was loaded.
#include "request.h"
#include "watch.h"

#include <ingot/compiled.h>

enum origin { FROM_FILES, FROM_PATH, FROM_LIBRARY };

static bool load_path(struct model *model, PyObject *source, int origin, ingot_options *options)
{
    char *path = NULL;
    if (PyBytes_AsStringAndSize(source, &path, NULL))
        return refuse("the path");
    struct watch watch = {0};
    watch_begin(&watch, &options->poll, &options->poll_argument);
    return watch_end(
        &watch, (origin == FROM_LIBRARY ? ingot_load_compiled : ingot_load)(path, options, &model->compiled));
}

// The memoryview goes on holding the bytes in place.
static bool read_file(PyObject *pair, ingot_file *file)
{
    Py_ssize_t name_length = 0;
    PyObject *memory = NULL;
    Py_buffer view;
    if (!PyArg_ParseTuple(pair, "z#O!", &file->name, &name_length, &PyMemoryView_Type, &memory) ||
        PyObject_GetBuffer(memory, &view, PyBUF_SIMPLE))
        return false;
    file->bytes = view.buf;
    file->size = (size_t)view.len;
    PyBuffer_Release(&view);
    return true;
}

ingot_file *read_files(PyObject *pairs)
{
    Py_ssize_t count = PyTuple_Size(pairs);
    ingot_file *files = count < 0 ? NULL : allocate_for(pairs, sizeof *files);
    for (Py_ssize_t i = 0; files && i < count; i++) {
        if (!read_file(PyTuple_GetItem(pairs, i), &files[i])) {
            PyMem_Free(files);
            return NULL;
        }
    }
    return files;
}

static bool load_files(struct model *model, PyObject *pairs, ingot_options *options)
{
    ingot_file *files = read_files(pairs);
    bool done = files != NULL;
    if (done) {
        size_t count = (size_t)PyTuple_Size(pairs);
        model->files = Py_NewRef(pairs);
        struct watch watch = {0};
        watch_begin(&watch, &options->poll, &options->poll_argument);
        done = watch_end(&watch, ingot_load_files(files, count, options, &model->compiled));
    }
    PyMem_Free(files);
    return done;
}

static bool compile(struct model *model, PyObject *source, int origin, ingot_options *options)
{
    return origin == FROM_FILES ? load_files(model, source, options)
                                : load_path(model, source, origin, options);
}

static bool name_outputs(struct model *model)
{
    Py_ssize_t count = (Py_ssize_t)ingot_output_count(model->compiled);
    if (!(model->output_names = PyTuple_New(count)))
        return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *name = name_to_python(ingot_output(model->compiled, (size_t)i)->name);
        if (!name || PyTuple_SetItem(model->output_names, i, name) != 0)
            return false;
    }
    return true;
}

// The arguments are the source, its origin and then the options.
static PyObject *model_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct request request = {0};
    PyObject *options = PyTuple_GetSlice(arguments, 2, PY_SSIZE_T_MAX);
    PyObject *self = options && read_request(&request, options) ? PyType_GenericAlloc(type, 0) : NULL;
    int origin = self ? (int)PyLong_AsLong(PyTuple_GetItem(arguments, 1)) : -1;
    if (!self || PyErr_Occurred() ||
        !compile((struct model *)self, PyTuple_GetItem(arguments, 0), origin, &request.options) ||
        !name_outputs((struct model *)self))
        Py_CLEAR(self);
    free_request(&request);
    Py_XDECREF(options);
    return self;
}

static PyObject *compile_library(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct request request = {0};
    ingot_compile_options wanted = INGOT_COMPILE_OPTIONS_INIT;
    const char *path = NULL, *library = NULL;
    PyObject *options = NULL, *report = NULL;
    bool parsed = PyArg_ParseTuple(arguments, "yyzzO!:compile", &path, &library, &wanted.name, &wanted.target,
                                   &PyTuple_Type, &options) ||
                  refuse("a path, the name or the target");
    if (parsed && read_request(&request, options)) {
        char *json = NULL;
        struct watch watch = {0};
        watch_begin(&watch, &request.options.poll, &request.options.poll_argument);
        ingot_status status = ingot_compile(path, &request.options, library, &wanted, &json);
        report = watch_end(&watch, status) ? PyUnicode_FromString(json) : NULL;
        ingot_free(json);
    }
    free_request(&request);
    return report;
}

bool libraries_start(PyObject *module)
{
    static PyMethodDef functions[] = {{"compile", compile_library, METH_VARARGS, NULL},
                                      {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions) == 0 && PyModule_AddIntMacro(module, FROM_LIBRARY) == 0;
}

static void model_free(PyObject *self)
{
    struct model *model = (struct model *)self;
    ingot_model_free(model->compiled);
    Py_XDECREF(model->output_names);
    Py_XDECREF(model->files);
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *describe_shape(const ingot_port *port)
{
    if (port->rank < 0)
        Py_RETURN_NONE;
    PyObject *shape = PyTuple_New(port->rank);
    for (int axis = 0; shape && axis < port->rank; axis++) {
        PyObject *dim = port->shape[axis] >= 0 ? PyLong_FromLongLong(port->shape[axis])
                                               : name_to_python(port->dim_names[axis] ?: "?");
        if (!dim || PyTuple_SetItem(shape, axis, dim) != 0)
            Py_CLEAR(shape);
    }
    return shape;
}

static const char *kind_name(ingot_kind kind)
{
    static const char *const kinds[] = {"tensor", "sequence", "optional", "optional sequence"};
    if (kind & INGOT_KIND_MAP)
        return kind & INGOT_KIND_LIST_OF_MAPS ? "sequence of maps" : "map";
    return kinds[kind & INGOT_KIND_OPTIONAL_SEQUENCE];
}

static PyObject *describe_ports(PyObject *self, const ingot_port *port_at(const ingot_model *, size_t))
{
    const ingot_model *compiled = ((struct model *)self)->compiled;
    PyObject *list = PyList_New(0);
    const ingot_port *port = NULL;
    for (size_t i = 0; list && (port = port_at(compiled, i)); i++) {
        PyObject *keys = port->kind & INGOT_KIND_MAP ? dtype_of(key_type(port->kind)) : Py_NewRef(Py_None);
        PyObject *fields = Py_BuildValue("NNNsN", name_to_python(port->name), dtype_of(port->type),
                                         describe_shape(port), kind_name(port->kind), keys);
        if (!fields || PyList_Append(list, fields) != 0)
            Py_CLEAR(list);
        Py_XDECREF(fields);
    }
    return list;
}

static PyObject *model_inputs(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return describe_ports(self, ingot_input);
}

static PyObject *model_outputs(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return describe_ports(self, ingot_output);
}

static PyObject *model_stats(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    char *json = NULL;
    // This may wait for another thread that is specialising the model.
    PyThreadState *thread = PyEval_SaveThread();
    ingot_status status = ingot_model_stats(((struct model *)self)->compiled, &json);
    PyEval_RestoreThread(thread);
    PyObject *text = succeeded(status) ? PyUnicode_FromString(json) : NULL;
    ingot_free(json);
    return text;
}

static PyObject *model_description(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    return PyUnicode_FromString(ingot_model_description(((struct model *)self)->compiled));
}

static PyObject *model_paths(PyObject *self, PyObject *Py_UNUSED(nothing))
{
    PyObject *list = PyList_New(0);
    const char *path = NULL;
    for (size_t i = 0; list && (path = ingot_model_file(((struct model *)self)->compiled, i)); i++) {
        PyObject *item = PyBytes_FromString(path);
        if (!item || PyList_Append(list, item) != 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))model_run, METH_VARARGS | METH_KEYWORDS,
     "run($self, feeds, out=None, *, on_device=False, timeout=None, cancel=None)\n--\n\n"
     "Runs the model on arrays by name, and returns a dict of its outputs in order.\n\n"
     "Outputs named in `out` are written into those arrays. With `on_device` the others stay on "
     "the GPU, as DeviceTensors. The GIL is released meanwhile.\n\n"
     "The run ends with TimedOutError after `timeout` seconds, with CancelledError once the event "
     "`cancel` is set, or with what a signal handler raises."},
    {"_inputs", model_inputs, METH_NOARGS, NULL},
    {"_outputs", model_outputs, METH_NOARGS, NULL},
    {"_stats", model_stats, METH_NOARGS, NULL},
    {"_description", model_description, METH_NOARGS, NULL},
    {"_paths", model_paths, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

PyType_Spec model_spec = {
    .name = "ingot._native.Model",
    .basicsize = sizeof(struct model),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, model_new}, {Py_tp_dealloc, model_free}, {Py_tp_methods, methods}, {0, NULL}},
};
