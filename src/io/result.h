// How a call of the public API hands over text, such as JSON or a drawing.
#ifndef INGOT_IO_RESULT_H
#define INGOT_IO_RESULT_H

#include "base/arena.h"

// Runs make() inside try_call(), with an arena that is freed afterwards. Unless `text` is NULL, it gets a
// copy of what make() returns, for ingot_free(), or NULL after a failure.
ingot_status return_text(const char *(*make)(struct arena *arena, void *argument), void *argument,
                         char **text);

#endif
