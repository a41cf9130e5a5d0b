// Building JSON with Jansson, such that a lack of memory cannot leave a member out unnoticed.
//
// All but json_text() throw if memory runs out, or if a value is NULL because it has. They take over the
// value either way. So that nothing is lost then, put each value into its parent before it is filled, and
// call nothing that may throw among the arguments of a json_pack() that takes over a value.
#ifndef INGOT_IO_JSON_H
#define INGOT_IO_JSON_H

#include <jansson.h>

#include "base/arena.h"

// Text from a model as a JSON string, or NULL for lack of memory. Bytes that are not UTF-8 become \xNN.
json_t *json_text(const char *text);

// These give the value back. Keys may be text from a model.
json_t *keep_json(struct arena *arena, json_t *value); // until the arena is freed
json_t *set_member(json_t *object, const char *key, json_t *value);
json_t *add_item(json_t *list, json_t *value);
json_t *add_list(json_t *object, const char *key); // an empty one

void set_text(json_t *object, const char *key, const char *text);
void set_integer(json_t *object, const char *key, json_int_t number);
void set_members(json_t *object, json_t *members);
void add_to_member(json_t *object, const char *key, json_int_t amount); // from 0, and at most to INT64_MAX

// In ASCII, and so without a code that a terminal obeys. `flags` are more of those of json_dumps().
const char *serialize_json(struct arena *arena, const json_t *value, size_t flags);

#endif
