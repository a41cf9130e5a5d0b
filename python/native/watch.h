// What can end a run early: a signal whose handler raises, a timeout, or an event that another thread sets.
#ifndef INGOT_PYTHON_WATCH_H
#define INGOT_PYTHON_WATCH_H

#include "native.h"

// Starts as {0}.
struct watch {
    PyObject *cancel;         // has is_set(); borrowed, or NULL
    double timeout, deadline; // in seconds; the deadline is 0 for none

    PyThreadState *thread;
    bool takes_signals;
    unsigned polls;
};

bool watches_start(void);

// From the arguments of Model.run. The time counts from now.
bool watch_read(struct watch *watch, PyObject *timeout, PyObject *cancel);

// These go round a call that takes the poll, and that then has no GIL. They return false with an exception:
// the first if the call must not be made, and the second unless it succeeded.
bool watch_begin(struct watch *watch, ingot_poll **poll, void **poll_argument);
bool watch_end(struct watch *watch, ingot_status status);

#endif
