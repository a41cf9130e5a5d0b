// JSON, in which the library hands over its reports and the commands gather theirs.
#ifndef INGOT_CLI_SUPPORT_JSON_H
#define INGOT_CLI_SUPPORT_JSON_H

#include "support/checked.h"

json_t *json_from_text(const char *text); // as it is if that is UTF-8, and otherwise escaped
json_t *json_from_library(char *text);    // parses it and frees it
json_t *json_from_shape(const ingot_tensor *tensor);

// Members of an object, or "" and 0 if they are absent.
const char *text_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);

// Printable ASCII and a newline, for free(). It is one line if `indent` is 0.
char *json_to_text(const json_t *value, int indent);

void print_json(const json_t *value);
void print_shape(const json_t *shape); // an array of sizes and names, or null

#endif
