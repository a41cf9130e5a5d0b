// Values as C initializers. Bulk data goes into the library's weights, and is named by its place there.
#ifndef INGOT_DEPLOY_LITERALS_H
#define INGOT_DEPLOY_LITERALS_H

#include "base/file.h"
#include "base/text.h"
#include "deploy/deploy.h"

struct literals {
    struct text text;
    const struct ledger *ledger;
    LIST(struct bytes) weights; // the pieces of `model_weights`, with the padding between them
    size_t weight_bytes;
    struct map places; // from an allocation to its offset there
};

// Printable ASCII that cannot end a string literal or a comment, or start a trigraph. The rest is in octal.
const char *escaped(struct arena *arena, const char *string);

// Each adds one value. A pointer may be NULL.
void put_float(struct literals *out, float value);
void put_text(struct literals *out, const char *text);
void put_texts(struct literals *out, const char *const *texts, size_t count);
void put_sizes(struct literals *out, const int64_t *sizes, size_t count); // a list in braces
void put_ints(struct literals *out, const int *allocation);
void put_data(struct literals *out, const void *allocation); // which holds no pointers

#endif
