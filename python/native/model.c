// The type `Model`: loading, and describing what was loaded.
#include "watch.h"

#include <string.h>

#include <ingot/compiled.h>

enum origin { FROM_FILES, FROM_PATH, FROM_LIBRARY };

// A list of the options, and the views that hold its data.
struct tensors {
    ingot_named_tensor *items;
    Py_buffer *views;
    size_t count;
};

// Options, and what keeps their contents alive during a load.
struct request {
    ingot_options options;
    ingot_dim_size *dims;
    struct tensors constants, initializers;
    const char **outputs;
    ingot_pin *pins;
    ingot_preprocess preprocess;
    ingot_image_options image;
};

// Python's own complaint about a number out of range or a NUL in a string becomes ours. Returns false.
static bool refuse(const char *option)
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

static void *allocate_for(PyObject *tuple, size_t item_size)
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

static bool read_tensors(struct tensors *tensors, PyObject *pairs, const char *option)
{
    if (!(tensors->items = allocate_for(pairs, sizeof *tensors->items)) ||
        !(tensors->views = allocate_for(pairs, sizeof *tensors->views)))
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++, tensors->count++) {
        PyObject *name = NULL, *value = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "OO", &name, &value) ||
            !(tensors->items[i].name = name_from_python(name)) ||
            !view_input(NULL, name, value, &tensors->views[i], &tensors->items[i].tensor))
            return refuse(option);
    }
    return true;
}

static void free_tensors(struct tensors *tensors)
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

static void free_request(struct request *request)
{
    free_tensors(&request->constants);
    free_tensors(&request->initializers);
    PyMem_Free(request->dims);
    PyMem_Free(request->outputs);
    PyMem_Free(request->pins);
}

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

static bool load_files(struct model *model, PyObject *pairs, ingot_options *options)
{
    Py_ssize_t count = PyTuple_Size(pairs);
    ingot_file *files = count < 0 ? NULL : allocate_for(pairs, sizeof *files);
    bool done = files != NULL;
    for (Py_ssize_t i = 0; done && i < count; i++)
        done = read_file(PyTuple_GetItem(pairs, i), &files[i]);
    if (done) {
        model->files = Py_NewRef(pairs);
        struct watch watch = {0};
        watch_begin(&watch, &options->poll, &options->poll_argument);
        done = watch_end(&watch, ingot_load_files(files, (size_t)count, options, &model->compiled));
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

// From what pack_options() gives. The request is to be freed either way.
static bool read_request(struct request *request, PyObject *options)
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
