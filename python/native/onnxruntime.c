// The rules of <ingot/onnxruntime.h>, for ingot/onnxruntime. A session's profile is a capsule.
#include "native.h"

#include <ingot/onnxruntime.h>

static const char profile_name[] = "ingot.session_profile";

static PyObject *check_entry(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *key = NULL, *value = NULL;
    bool is_harmless =
        PyArg_ParseTuple(arguments, "ss", &key, &value) && succeeded(ingot_onnxruntime_entry(key, value));
    return is_harmless ? Py_NewRef(Py_None) : NULL;
}

static PyObject *translate_code(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int code = 0;
    return PyArg_ParseTuple(arguments, "i", &code) ? PyLong_FromLong(ingot_onnxruntime_code(code)) : NULL;
}

static PyObject *set_seed(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    long long seed = 0;
    if (!PyArg_ParseTuple(arguments, "L", &seed))
        return NULL;
    ingot_onnxruntime_set_seed(seed);
    Py_RETURN_NONE;
}

static void free_profile(PyObject *capsule)
{
    ingot_session_profile_free(PyCapsule_GetPointer(capsule, profile_name));
}

static PyObject *start_profile(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *prefix = NULL;
    const ingot_session_profile *profile = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &prefix) ||
        !succeeded(ingot_session_profile_start(prefix, &profile)))
        return NULL;
    PyObject *capsule = PyCapsule_New((void *)profile, profile_name, free_profile);
    if (!capsule) {
        ingot_session_profile_free(profile);
        return NULL;
    }
    return Py_BuildValue("NssyK", capsule, profile->load_event, profile->run_event, profile->path,
                         (unsigned long long)profile->start_ns);
}

static PyObject *save_profile(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const ingot_session_profile *profile = PyCapsule_GetPointer(capsule, profile_name);
    return profile && succeeded(ingot_session_profile_save(profile)) ? Py_NewRef(Py_None) : NULL;
}

bool onnxruntime_start(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"onnxruntime_entry", check_entry, METH_VARARGS, NULL},
        {"onnxruntime_code", translate_code, METH_VARARGS, NULL},
        {"onnxruntime_set_seed", set_seed, METH_VARARGS, NULL},
        {"session_profile_start", start_profile, METH_VARARGS, NULL},
        {"session_profile_save", save_profile, METH_O, NULL},
        {NULL, NULL, 0, NULL},
    };
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddStringConstant(module, "ONNXRUNTIME_VERSION", INGOT_ONNXRUNTIME_VERSION) == 0 &&
           PyModule_AddStringConstant(module, "ONNXRUNTIME_DATA_FOLDER", INGOT_ONNXRUNTIME_DATA_FOLDER) ==
               0 &&
           PyModule_AddStringConstant(module, "ONNXRUNTIME_DENOTATION", INGOT_ONNXRUNTIME_DENOTATION) == 0 &&
           PyModule_AddStringConstant(module, "ONNXRUNTIME_NO_OPTIMIZED_MODEL",
                                      INGOT_ONNXRUNTIME_NO_OPTIMIZED_MODEL) == 0;
}
