// The types with which a caller keeps a model's state from run to run. Compiled libraries use them too, so
// their layouts never change.
#ifndef INGOT_LINKS_H
#define INGOT_LINKS_H

#include <ingot/types.h>

// An output that feeds an input of the next run.
typedef struct ingot_link {
    const char *output, *input;
} ingot_link;

// Version 3 of a library's entry point, which older libraries lack: more functions for the contexts of
// version 1. A stored format.
typedef struct ingot_entry_v3 {
    ingot_status (*keep_state)(void *context, const ingot_link *links, size_t count);
    ingot_status (*rewind)(void *context, int64_t length);
    void (*reset)(void *context);
    int64_t (*length)(const void *context);
    // After this table's keep_state, each run that succeeds waits for this call to keep its state or to undo
    // it.
    void (*settle)(void *context, int keeps);
    int (*error_code)(void);
    int (*error_image)(void);
} ingot_entry_v3;

#endif
