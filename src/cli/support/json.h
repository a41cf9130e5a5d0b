// JSON, in which the C API hands over its reports and the commands gather theirs.
#ifndef INGOT_CLI_SUPPORT_JSON_H
#define INGOT_CLI_SUPPORT_JSON_H

#include "support/checked.h"

json_t *json_from_text(const char *text); // as it is if that is UTF-8, and otherwise escaped
json_t *json_from_api(char *text);        // parses it and frees it

void put_member(json_t *object, const char *key, json_t *value); // takes it over; the key may be any text

// Members of an object, or "" and 0 if they are absent.
const char *text_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);
size_t count_at(const json_t *object, const char *key); // of a list

// Printable ASCII and a newline, for free(). It is one line if `indent` is 0.
char *json_to_text(const json_t *value, int indent);

#endif
