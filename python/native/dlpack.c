// Tensors on a GPU as DLPack capsules. `ingot._device` puts a class round them.
#include "dlpack.h"

#include <dlpack/dlpack.h>
#include <stdlib.h>

// A consumer that takes a tensor over renames its capsule.
static const char unused_capsule[] = "dltensor";

static void delete_if_unused(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, unused_capsule)) {
        DLManagedTensor *tensor = PyCapsule_GetPointer(capsule, unused_capsule);
        tensor->deleter(tensor);
    }
}

// It takes over the tensor, even on failure.
static PyObject *capsule_of(DLManagedTensor *tensor)
{
    PyObject *capsule = PyCapsule_New(tensor, unused_capsule, delete_if_unused);
    if (!capsule)
        tensor->deleter(tensor);
    return capsule;
}

static PyObject *call_helper(const char *name, PyObject *argument)
{
    PyObject *function = import_member("ingot._device", name);
    PyObject *result = function ? PyObject_CallFunctionObjArgs(function, argument, NULL) : NULL;
    Py_XDECREF(function);
    return result;
}

PyObject *device_tensor_from(DLManagedTensor *tensor)
{
    PyObject *capsule = capsule_of(tensor);
    PyObject *result = capsule ? call_helper("DeviceTensor", capsule) : NULL;
    Py_XDECREF(capsule);
    return result;
}

static void delete_with_value(DLManagedTensor *tensor)
{
    ingot_value_free(tensor->manager_ctx);
    free(tensor);
}

PyObject *device_tensor_from_value(ingot_value *value)
{
    const DLManagedTensor *kept = ingot_value_tensor(value)->data;
    DLManagedTensor *tensor = malloc(sizeof *tensor);
    if (!tensor) {
        ingot_value_free(value);
        return PyErr_NoMemory();
    }
    *tensor = (DLManagedTensor){kept->dl_tensor, value, delete_with_value};
    return device_tensor_from(tensor);
}

bool view_on_device(PyObject *value, Py_buffer *view, ingot_tensor *tensor)
{
    *tensor = (ingot_tensor){.type = INGOT_ON_DEVICE};
    if (is_plain_array(value) || !PyObject_HasAttrString(value, "__dlpack_device__"))
        return true;
    PyObject *capsule = call_helper("borrowed", value);
    if (capsule && capsule != Py_None && (tensor->data = PyCapsule_GetPointer(capsule, unused_capsule))) {
        *view = (Py_buffer){.obj = capsule};
        return true;
    }
    Py_XDECREF(capsule);
    return capsule == Py_None;
}

// ---- The module's functions ----

// Any thread may let go of a shared tensor, also after Python has ended.
static void delete_share(DLManagedTensor *share)
{
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF((PyObject *)share->manager_ctx);
        PyGILState_Release(state);
    }
    free(share);
}

static PyObject *share(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const DLManagedTensor *tensor = PyCapsule_GetPointer(capsule, unused_capsule);
    if (!tensor)
        return NULL;
    DLManagedTensor *shared = malloc(sizeof *shared);
    if (!shared)
        return PyErr_NoMemory();
    *shared = (DLManagedTensor){tensor->dl_tensor, Py_NewRef(capsule), delete_share};
    return capsule_of(shared);
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const DLManagedTensor *tensor = PyCapsule_GetPointer(capsule, unused_capsule);
    ingot_tensor form;
    const char *device = NULL;
    if (!tensor || !succeeded(ingot_dlpack_describe(tensor, &form, &device)))
        return NULL;
    return Py_BuildValue("NNs(ii)", shape_of(&form), dtype_of(form.type), device,
                         (int)tensor->dl_tensor.device.device_type, tensor->dl_tensor.device.device_id);
}

static PyObject *download(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const DLManagedTensor *tensor = PyCapsule_GetPointer(capsule, unused_capsule);
    if (!tensor)
        return NULL;
    ingot_tensor copy;
    PyThreadState *thread = PyEval_SaveThread();
    ingot_status status = ingot_dlpack_download(tensor, &copy);
    PyEval_RestoreThread(thread);
    return succeeded(status) ? array_from_tensor(&copy) : NULL;
}

static PyObject *upload(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *name = NULL, *array = NULL;
    const char *device = NULL;
    Py_buffer view;
    ingot_tensor tensor;
    if (!PyArg_ParseTuple(arguments, "UOs", &name, &array, &device) ||
        !view_numbers("numbers", name, array, &view, &tensor))
        return NULL;
    DLManagedTensor *copy = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    ingot_status status = ingot_dlpack_upload(&tensor, device, &copy);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    return succeeded(status) ? capsule_of(copy) : NULL;
}

static PyMethodDef functions[] = {
    {"dlpack_share", share, METH_O, NULL},
    {"dlpack_describe", describe, METH_O, NULL},
    {"dlpack_download", download, METH_O, NULL},
    {"dlpack_upload", upload, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

bool dlpack_start(PyObject *module)
{
    return PyModule_AddFunctions(module, functions) == 0;
}
