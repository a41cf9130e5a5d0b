// JSON results of the public API.
#ifndef INGOT_API_JSON_H
#define INGOT_API_JSON_H

#include <jansson.h>

#include <ingot/ingot.h>

#include "report/json_text.h"

// Takes over `value`, which is NULL if memory ran out, and gives its text for ingot_free().
ingot_status handover_json(json_t *value, char **text);

json_t *port_json(const ingot_port *port); // its name, type and shape

#endif
