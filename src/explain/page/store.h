// A page's data: JSON in which equal values are written once, since one stage is much like the next.
//
// It is a list of entries, and web/data.js reads it back. A reference is an entry's index, or -1 - n for a
// small number n. An entry is a scalar, a list of references, or {"keys' reference": [values' references]}.
#ifndef INGOT_EXPLAIN_PAGE_STORE_H
#define INGOT_EXPLAIN_PAGE_STORE_H

#include "base/map.h"
#include "base/text.h"
#include "io/json.h"

// Starts as {.text.arena = arena, .entry.arena = arena}.
struct store {
    struct text text;  // the entries with commas between. It has no '<', so it can stand in a <script>
    struct text entry; // that is being written
    struct map places;
    struct map keys; // of records, by the addresses of their fields' names
};

typedef LIST(int) references;

// A record has at most 16.
struct field {
    const char *name; // a literal
    int value;
};

// Each gives a reference.
int store_text(struct store *store, const char *text); // made printable; NULL gives null
int store_texts(struct store *store, const char *const *texts, int count);
int store_number(struct store *store, double number);
int store_list(struct store *store, const int *items, int count);
int store_record(struct store *store, const struct field *fields, int count);
int store_json(struct store *store, const json_t *value); // NULL gives null

#define STORE_RECORD(store, ...) \
    store_record(store, (struct field[]){__VA_ARGS__}, COUNT_OF(((struct field[]){__VA_ARGS__})))

#endif
