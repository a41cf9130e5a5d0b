// The module's entry point, and errors and names as they cross into Python.
#include "dlpack.h"
#include "image.h"
#include "watch.h"

#include <string.h>

static PyObject *error_classes[INGOT_CANCELLED + 1];

PyObject *import_member(const char *module, const char *name)
{
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *member = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return member;
}

static bool import_error_classes(void)
{
    PyObject *base = import_member("ingot._errors", "Error");
    PyObject *by_status = base ? import_member("ingot._errors", "BY_STATUS") : NULL;
    bool done = by_status != NULL;
    for (int status = 0; done && status <= INGOT_CANCELLED; status++)
        done = (error_classes[status] = PyObject_CallMethod(by_status, "get", "iO", status, base)) != NULL;
    Py_XDECREF(by_status);
    Py_XDECREF(base);
    return done;
}

PyObject *error_class(ingot_status status)
{
    return error_classes[status <= INGOT_CANCELLED ? status : INGOT_INTERNAL];
}

bool succeeded(ingot_status status)
{
    if (status == INGOT_OK)
        return true;
    PyObject *message = PyUnicode_FromFormat("%s", ingot_error_message());
    int code = ingot_error_code(), image = ingot_error_image();
    PyObject *error =
        message ? PyObject_CallMethod(error_class(status), "_with_code", "Oii", message, code, image) : NULL;
    if (error)
        PyErr_SetObject(error_class(status), error);
    Py_XDECREF(error);
    Py_XDECREF(message);
    return false;
}

const char *name_from_python(PyObject *name)
{
    if (!PyUnicode_CheckExact(name) && !PyUnicode_Check(name)) {
        PyErr_Format(PyExc_TypeError, "expected a name, but got a %R", Py_TYPE(name));
        return NULL;
    }
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(name, &length);
    if (text && strlen(text) != (size_t)length) {
        PyErr_Format(error_class(INGOT_BAD_ARGUMENT), "the name %R holds a NUL character", name);
        return NULL;
    }
    return text;
}

PyObject *name_to_python(const char *name)
{
    return PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "backslashreplace");
}

static PyObject *list_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments))
{
    char *text = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    ingot_status status = ingot_devices(&text);
    PyEval_RestoreThread(thread);
    PyObject *report = succeeded(status) ? PyUnicode_FromString(text) : NULL;
    ingot_free(text);
    return report;
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"devices", list_devices, METH_NOARGS, NULL}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ingot._native", .m_size = -1,
                                     .m_methods = functions};
    if (!import_error_classes() || !arrays_start() || !watches_start())
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    PyObject *model_type = module ? PyType_FromSpec(&model_spec) : NULL;
    if (!model_type || PyModule_AddObjectRef(module, "Model", model_type) < 0 ||
        !streams_start(module, model_type) || !profile_start(module) || !image_start(module) ||
        !libraries_start(module) || !reports_start(module) || !dlpack_start(module) ||
        !onnxruntime_start(module) || PyModule_AddObjectRef(module, "DTYPES", all_dtypes()) < 0 ||
        PyModule_AddStringConstant(module, "__version__", ingot_version()) < 0)
        Py_CLEAR(module);
    Py_XDECREF(model_type);
    return module;
}
