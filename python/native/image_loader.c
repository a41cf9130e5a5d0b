// The loader's calls. A loader and an epoch are capsules, each of which keeps alive what it reads from.
#include "dlpack.h"
#include "image.h"

static const char loader_name[] = "ingot.loader", epoch_name[] = "ingot.epoch";

static void free_loader(PyObject *capsule)
{
    ingot_loader_free(PyCapsule_GetPointer(capsule, loader_name));
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

static void free_epoch(PyObject *capsule)
{
    ingot_epoch_free(PyCapsule_GetPointer(capsule, epoch_name));
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

static PyObject *wrap(void *pointer, const char *name, PyCapsule_Destructor release, PyObject *needed)
{
    PyObject *capsule = PyCapsule_New(pointer, name, release);
    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(needed));
    return capsule;
}

static ingot_loader *create(PyObject *sources, const ingot_image_options *image_options,
                            const ingot_loader_options *options)
{
    Py_ssize_t count = PyTuple_Size(sources), converted = 0;
    ingot_image *images = PyMem_Calloc((size_t)count, sizeof *images);
    if (!images) {
        PyErr_NoMemory();
        return NULL;
    }
    while (converted < count && image_from_python(PyTuple_GetItem(sources, converted), &images[converted]))
        converted++;
    ingot_loader *loader = NULL;
    if (converted == count)
        succeeded(ingot_loader_create(images, (size_t)count, image_options, options, &loader));
    PyMem_Free(images);
    return loader;
}

static PyObject *loader_create(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *sources = NULL;
    ingot_image_options image_options;
    ingot_loader_options options = INGOT_LOADER_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "O!O&ipk(ii)ppiis", &PyTuple_Type, &sources, image_options_from_python,
                          &image_options, &options.batch_size, &options.shuffle, &options.seed,
                          &options.shard, &options.shard_count, &options.even_shards, &options.drop_last,
                          &options.threads, &options.prefetch, &options.device))
        return NULL;
    ingot_loader *loader = create(sources, &image_options, &options);
    PyObject *capsule = loader ? wrap(loader, loader_name, free_loader, sources) : NULL;
    if (!capsule)
        ingot_loader_free(loader);
    return capsule;
}

static PyObject *loader_length(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const ingot_loader *loader = PyCapsule_GetPointer(capsule, loader_name);
    return loader ? PyLong_FromSize_t(ingot_loader_length(loader)) : NULL;
}

static PyObject *epoch_start(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *owner = NULL;
    uint64_t number = 0;
    const int64_t *indices = NULL;
    Py_ssize_t bytes = 0;
    if (!PyArg_ParseTuple(arguments, "Ok|y#", &owner, &number, &indices, &bytes))
        return NULL;
    const ingot_loader *loader = PyCapsule_GetPointer(owner, loader_name);
    ingot_epoch *epoch = NULL;
    size_t count = (size_t)bytes / sizeof *indices;
    if (!loader || !succeeded(indices ? ingot_epoch_start_sampled(loader, number, indices, count, &epoch)
                                      : ingot_epoch_start(loader, number, &epoch)))
        return NULL;
    PyObject *capsule = wrap(epoch, epoch_name, free_epoch, owner);
    if (!capsule)
        ingot_epoch_free(epoch);
    return capsule;
}

static PyObject *list_failures(const ingot_batch *batch)
{
    PyObject *list = PyList_New((Py_ssize_t)batch->failure_count);
    for (size_t i = 0; list && i < batch->failure_count; i++) {
        const ingot_image_failure *failure = &batch->failures[i];
        PyObject *item = Py_BuildValue("lON", failure->index, error_class(failure->status),
                                       name_to_python(failure->message));
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *take_images(ingot_batch *batch)
{
    struct DLManagedTensor *on_device = NULL;
    if (!succeeded(ingot_batch_take_dlpack(batch, &on_device)))
        return NULL;
    PyObject *images = on_device ? device_tensor_from(on_device) : array_from_tensor(&batch->images);
    batch->images.data = NULL;
    return images;
}

// False, with an exception, on failure or if a signal's handler raised one during the wait, as Ctrl-C's does.
static bool await_batch(ingot_epoch *epoch, ingot_batch **batch)
{
    enum { MILLISECONDS_PER_CHECK = 50 };
    do {
        PyThreadState *state = PyEval_SaveThread();
        bool is_ready = ingot_epoch_wait(epoch, MILLISECONDS_PER_CHECK);
        ingot_status status = is_ready ? ingot_epoch_next(epoch, batch) : INGOT_OK;
        PyEval_RestoreThread(state);
        if (is_ready)
            return succeeded(status);
    } while (PyErr_CheckSignals() == 0);
    return false;
}

// The generator that calls this is never run by two threads at once.
static PyObject *epoch_next(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    ingot_epoch *epoch = PyCapsule_GetPointer(capsule, epoch_name);
    ingot_batch *batch = NULL;
    if (!epoch || !await_batch(epoch, &batch))
        return NULL;
    if (!batch)
        Py_RETURN_NONE;
    PyObject *images = take_images(batch);
    PyObject *failures = images ? list_failures(batch) : NULL;
    PyObject *result =
        failures ? Py_BuildValue("Oy#y#O", images, batch->indices, batch->count * sizeof *batch->indices,
                                 batch->placements, batch->count * sizeof *batch->placements, failures)
                 : NULL;
    Py_XDECREF(images);
    Py_XDECREF(failures);
    ingot_batch_free(batch);
    return result;
}

bool loader_start(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"loader_create", loader_create, METH_VARARGS, NULL},
        {"loader_length", loader_length, METH_O, NULL},
        {"epoch_start", epoch_start, METH_VARARGS, NULL},
        {"epoch_next", epoch_next, METH_O, NULL},
        {NULL, NULL, 0, NULL},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
