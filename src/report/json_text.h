// Users' text as JSON.
#ifndef INGOT_REPORT_JSON_TEXT_H
#define INGOT_REPORT_JSON_TEXT_H

#include <jansson.h>

// Text from a model as a JSON string. Bytes that are not UTF-8 become '?'.
json_t *json_text(const char *text);

#endif
