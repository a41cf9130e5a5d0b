// JSON results of the public API.
#ifndef INGOT_API_JSON_H
#define INGOT_API_JSON_H

#include <jansson.h>

#include <ingot/ingot.h>

// Text from a model as a JSON string. Bytes that are not UTF-8 become '?'.
json_t *json_text(const char *text);

// Takes over `value`, which is NULL if memory ran out, and gives its text for ingot_free().
ingot_status handover_json(json_t *value, char **text);

#endif
