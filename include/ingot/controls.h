// The types with which a caller limits and ends runs.
//
// A compiled library's header holds copies of <ingot/types.h> and <ingot/entry.h>, with their guards, so an
// earlier release's copies would hide whatever was added to those. New declarations go in a new file.
#ifndef INGOT_CONTROLS_H
#define INGOT_CONTROLS_H

#include <ingot/types.h>

// A long run or load calls this about every 10 ms, on the thread that started it. Anything but 0 ends it with
// INGOT_CANCELLED. It must not use the run's context, other than to cancel it.
typedef int ingot_poll(void *argument);

// Version 2 of a library's entry point: more functions for the contexts of version 1. A stored format.
typedef struct ingot_entry_v2 {
    ingot_status (*set_max_run_bytes)(void *context, size_t bytes);
    ingot_status (*set_poll)(void *context, ingot_poll *poll, void *argument);
    ingot_status (*cancel)(void *context);
    void (*clear_cancel)(void *context);
} ingot_entry_v2;

#endif
