// Runs or compiles without the GIL, and takes that back now and then to see whether the work should end.
#include "watch.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

// Taking the GIL from a busy thread costs 5 ms, and a run polls every 10.
enum { POLLS_FOR_EACH_LOOK = 5 };

// The only one in which Python runs signal handlers.
static unsigned long main_thread;

static void note_fork(void)
{
    main_thread = PyThread_get_thread_ident();
}

bool watches_start(void)
{
    PyObject *find = import_member("threading", "main_thread");
    PyObject *thread = find ? PyObject_CallNoArgs(find) : NULL;
    PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    main_thread = ident ? PyLong_AsUnsignedLong(ident) : 0;
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(find);
    if (!PyErr_Occurred() && pthread_atfork(NULL, NULL, note_fork) != 0)
        PyErr_NoMemory();
    return !PyErr_Occurred();
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// False, with an exception, if it is set or cannot tell.
static bool is_not_cancelled(const struct watch *watch)
{
    if (!watch->cancel)
        return true;
    PyObject *answer = PyObject_CallMethod(watch->cancel, "is_set", NULL);
    int is_set = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    if (is_set > 0)
        PyErr_SetString(error_class(INGOT_CANCELLED), "the run was cancelled");
    return is_set == 0;
}

bool watch_read(struct watch *watch, PyObject *timeout, PyObject *cancel)
{
    if (cancel != Py_None && !PyObject_HasAttrString(cancel, "is_set")) {
        PyErr_Format(PyExc_TypeError, "cancel must be like a threading.Event, but is a %R", Py_TYPE(cancel));
        return false;
    }
    watch->cancel = cancel == Py_None ? NULL : cancel;
    if (timeout == Py_None)
        return true;
    watch->timeout = PyFloat_AsDouble(timeout);
    watch->deadline = seconds_now() + watch->timeout;
    if (!PyErr_Occurred() && !(watch->timeout >= 0))
        PyErr_Format(error_class(INGOT_BAD_ARGUMENT), "expected a timeout of 0 seconds or more, got %R",
                     timeout);
    return !PyErr_Occurred();
}

// When Python itself ends the run, the exception is left set.
static int must_end(void *argument)
{
    struct watch *watch = argument;
    if (watch->deadline && seconds_now() >= watch->deadline)
        return true;
    if (++watch->polls % POLLS_FOR_EACH_LOOK != 0 || !(watch->takes_signals || watch->cancel))
        return false;
    PyEval_RestoreThread(watch->thread);
    bool goes_on = PyErr_CheckSignals() == 0 && is_not_cancelled(watch);
    PyEval_SaveThread();
    return !goes_on;
}

static void raise_timed_out(double timeout)
{
    char message[64];
    snprintf(message, sizeof message, "the run timed out after %g seconds", timeout);
    PyObject *class = import_member("ingot._errors", "TimedOutError");
    if (class)
        PyErr_SetString(class, message);
    Py_XDECREF(class);
}

bool watch_begin(struct watch *watch, ingot_poll **poll, void **poll_argument)
{
    if (!is_not_cancelled(watch))
        return false;
    watch->takes_signals = PyThread_get_thread_ident() == main_thread;
    *poll = watch->takes_signals || watch->deadline || watch->cancel ? must_end : NULL;
    *poll_argument = watch;
    watch->thread = PyEval_SaveThread();
    return true;
}

bool watch_end(struct watch *watch, ingot_status status)
{
    PyEval_RestoreThread(watch->thread);
    if (status == INGOT_CANCELLED && !PyErr_Occurred())
        raise_timed_out(watch->timeout);
    return !PyErr_Occurred() && succeeded(status);
}
