// JSON results of the public API.
#ifndef INGOT_IO_JSON_RESULT_H
#define INGOT_IO_JSON_RESULT_H

#include "io/json.h"

// Runs describe() inside try_call(), to fill in an empty object, and gives that object's text for
// ingot_free().
ingot_status answer_in_json(void (*describe)(struct arena *arena, json_t *answer, const void *subject),
                            const void *subject, char **text);

// Takes over `value`, which is NULL if memory ran out, and gives its text for ingot_free().
ingot_status public_json(json_t *value, char **text);

void add_port(json_t *list, const ingot_port *port); // its name, type and shape

#endif
