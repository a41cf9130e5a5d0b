// The profiler's calls, for ingot/_profile.py. A profiler and a profile are capsules.
#include "native.h"

#include <ingot/profile.h>

static const char profiler_name[] = "ingot.profiler", profile_name[] = "ingot.profile";

const ingot_profile *profile_from_python(PyObject *capsule)
{
    return PyCapsule_GetPointer(capsule, profile_name);
}

static void free_profile(PyObject *capsule)
{
    ingot_profile_free(PyCapsule_GetPointer(capsule, profile_name));
}

static void free_profiler(PyObject *capsule)
{
    ingot_profiler_stop(PyCapsule_GetPointer(capsule, profiler_name), NULL);
}

static PyObject *wrap_profile(ingot_status status, ingot_profile *profile)
{
    PyObject *capsule = succeeded(status) ? PyCapsule_New(profile, profile_name, free_profile) : NULL;
    if (!capsule)
        ingot_profile_free(profile);
    return capsule;
}

// Calls on a profiler keep the GIL, which is what keeps one thread from stopping it under another.
static PyObject *profiler_start(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    ingot_profile_options options = INGOT_PROFILE_OPTIONS_INIT;
    Py_ssize_t bytes = 0;
    if (!PyArg_ParseTuple(arguments, "iiiiin", &options.level, &options.skip, &options.warm_up,
                          &options.record, &options.repeat, &bytes))
        return NULL;
    if (bytes < 0)
        return PyErr_Format(error_class(INGOT_BAD_ARGUMENT), "buffer_bytes is %zd; it must not be negative",
                            bytes);
    options.buffer_bytes = (size_t)bytes;
    ingot_profiler *profiler = NULL;
    if (!succeeded(ingot_profiler_start(&options, &profiler)))
        return NULL;
    PyObject *capsule = PyCapsule_New(profiler, profiler_name, free_profiler);
    if (!capsule)
        ingot_profiler_stop(profiler, NULL);
    return capsule;
}

static PyObject *profiler_step(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    ingot_profiler *profiler = PyCapsule_GetPointer(capsule, profiler_name);
    return profiler ? PyBool_FromLong(ingot_profiler_step(profiler)) : NULL;
}

static PyObject *profiler_take(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    ingot_profiler *profiler = PyCapsule_GetPointer(capsule, profiler_name);
    if (!profiler)
        return NULL;
    ingot_profile *profile = NULL;
    ingot_status status = ingot_profiler_take(profiler, &profile);
    return wrap_profile(status, profile);
}

static PyObject *profiler_stop(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    ingot_profiler *profiler = PyCapsule_GetPointer(capsule, profiler_name);
    if (!profiler)
        return NULL;
    // Under another name it is refused by every later call.
    PyCapsule_SetDestructor(capsule, NULL);
    PyCapsule_SetName(capsule, "ingot.stopped_profiler");
    ingot_profile *profile = NULL;
    ingot_status status = ingot_profiler_stop(profiler, &profile);
    return wrap_profile(status, profile);
}

static PyObject *profile_counts(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const ingot_profile *profile = profile_from_python(capsule);
    return profile ? Py_BuildValue("KK", (unsigned long long)ingot_profile_event_count(profile),
                                   (unsigned long long)ingot_profile_dropped_count(profile))
                   : NULL;
}

static PyObject *profile_report(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *capsule = NULL;
    int as_json = 0;
    ingot_report_options options = INGOT_REPORT_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "Oppi", &capsule, &as_json, &options.no_ceilings, &options.rows))
        return NULL;
    const ingot_profile *profile = profile_from_python(capsule);
    if (!profile)
        return NULL;
    char *text = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    ingot_status status = (as_json ? ingot_profile_json : ingot_profile_summary)(profile, &options, &text);
    PyEval_RestoreThread(thread);
    PyObject *report = succeeded(status) ? PyUnicode_FromString(text) : NULL;
    ingot_free(text);
    return report;
}

static PyObject *profile_export(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *capsule = NULL;
    const char *path = NULL;
    if (!PyArg_ParseTuple(arguments, "Oy", &capsule, &path))
        return NULL;
    const ingot_profile *profile = profile_from_python(capsule);
    if (!profile)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    ingot_status status = ingot_profile_export_trace(profile, path);
    PyEval_RestoreThread(thread);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *event_begin(PyObject *Py_UNUSED(module), PyObject *level)
{
    long number = PyLong_AsLong(level);
    if (number == -1 && PyErr_Occurred())
        return NULL;
    if (number < 0 || number > INGOT_MAX_LEVEL)
        return PyErr_Format(error_class(INGOT_BAD_ARGUMENT),
                            "the event's level is %ld; it must be from 0 to %d", number, INGOT_MAX_LEVEL);
    return PyLong_FromUnsignedLongLong(ingot_event_begin((int)number).begin);
}

static PyObject *event_end(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    unsigned long long begin = 0;
    const char *name = NULL;
    int level = 0, type = 0, role = 0;
    if (!PyArg_ParseTuple(arguments, "Kiyii", &begin, &level, &name, &type, &role))
        return NULL;
    ingot_event_end_copy((ingot_span){begin, level}, name, (ingot_event_type)type, (ingot_event_role)role);
    Py_RETURN_NONE;
}

static const char *type_name_at(int number)
{
    return ingot_event_type_name((ingot_event_type)number);
}

static const char *role_name_at(int number)
{
    return ingot_event_role_name((ingot_event_role)number);
}

// Adds a dict from each name to its number.
static bool add_numbers(PyObject *module, const char *key, const char *name_at(int number))
{
    PyObject *numbers = PyDict_New();
    for (int i = 0; numbers && name_at(i); i++) {
        PyObject *number = PyLong_FromLong(i);
        if (!number || PyDict_SetItemString(numbers, name_at(i), number) != 0)
            Py_CLEAR(numbers);
        Py_XDECREF(number);
    }
    bool added = numbers && PyModule_AddObjectRef(module, key, numbers) == 0;
    Py_XDECREF(numbers);
    return added;
}

bool profile_start(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"profiler_start", profiler_start, METH_VARARGS, NULL},
        {"profiler_step", profiler_step, METH_O, NULL},
        {"profiler_take", profiler_take, METH_O, NULL},
        {"profiler_stop", profiler_stop, METH_O, NULL},
        {"profile_counts", profile_counts, METH_O, NULL},
        {"profile_report", profile_report, METH_VARARGS, NULL},
        {"profile_export", profile_export, METH_VARARGS, NULL},
        {"event_begin", event_begin, METH_O, NULL},
        {"event_end", event_end, METH_VARARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    return PyModule_AddFunctions(module, functions) == 0 &&
           add_numbers(module, "EVENT_TYPES", type_name_at) &&
           add_numbers(module, "EVENT_ROLES", role_name_at) &&
           PyModule_AddIntConstant(module, "DEFAULT_LEVEL", INGOT_DEFAULT_LEVEL) == 0 &&
           PyModule_AddIntConstant(module, "TASK_LEVEL", INGOT_TASK_LEVEL) == 0;
}
