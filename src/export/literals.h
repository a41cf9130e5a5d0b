// Values as C initializers. Bulk data and all text stay out of the source: they go into a binary section of
// the library, and are named by their place there.
#ifndef INGOT_EXPORT_LITERALS_H
#define INGOT_EXPORT_LITERALS_H

#include "base/text.h"
#include "export/export.h"
#include "os/file.h"

struct literals {
    struct text text;
    const struct sized_arena *sized_arena;
    LIST(struct bytes) weights; // the pieces of `model_weights`, with the padding between them
    size_t weight_bytes;
    struct map places;      // from an allocation to its offset there
    struct text texts;      // the bytes of `model_texts`: each text, and its NUL
    struct map text_places; // from a text to its offset there
};

// Each adds one value. A pointer may be NULL.
void put_float(struct literals *out, float value);
void put_text(struct literals *out, const char *text);
void put_texts(struct literals *out, const char *const *texts, size_t count);
void put_sizes(struct literals *out, const int64_t *sizes, size_t count); // a list in braces
void put_ints(struct literals *out, const int *allocation);
void put_data(struct literals *out, const void *allocation); // which holds no pointers

#endif
