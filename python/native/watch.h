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

// ingot_run(), without the GIL.
bool watch_run(struct watch *watch, ingot_context *context);

// These go round a load or a compile with those options, which then has no GIL and ends if a signal handler
// raises. The second returns false, with an exception, unless the call succeeded.
void watch_begin_compiling(struct watch *watch, ingot_options *options);
bool watch_end_compiling(struct watch *watch, ingot_status status);

#endif
