// Spells numbers, and lays the weights and the texts out.
#include "export/literals.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/types.h"

enum { SCALAR_ALIGNMENT = 16, FLOAT_DIGITS = 24 };

// With no radix character, which would be the locale's.
void put_float(struct literals *out, float value)
{
    const char *sign = signbit(value) ? "-" : "";
    int exponent = 0;
    float fraction = frexpf(fabsf(value), &exponent);
    if (isfinite(value))
        text_add(&out->text, "%s0x%lxp%df", sign, lrintf(ldexpf(fraction, FLOAT_DIGITS)),
                 exponent - FLOAT_DIGITS);
    else
        text_add(&out->text, "%s%s", sign, isnan(value) ? "__builtin_nanf(\"\")" : "__builtin_inff()");
}

void put_text(struct literals *out, const char *text)
{
    if (!text) {
        text_add(&out->text, "0");
        return;
    }
    struct arena *arena = out->text.arena;
    size_t bytes = strlen(text) + 1;
    void **place = map_slot(arena, &out->text_places, text, bytes);
    if (!*place) {
        *place = arena_format(arena, "model_texts + %zu", out->texts.length);
        text_append(&out->texts, text, bytes);
    }
    text_add(&out->text, "%s", (const char *)*place);
}

void put_texts(struct literals *out, const char *const *texts, size_t count)
{
    text_add(&out->text, "(const char *const[]){");
    for (size_t i = 0; i < count; i++) {
        put_text(out, texts[i]);
        text_add(&out->text, ",");
    }
    text_add(&out->text, count ? "}" : "0}");
}

void put_sizes(struct literals *out, const int64_t *sizes, size_t count)
{
    text_add(&out->text, "{");
    for (size_t i = 0; i < count; i++)
        text_add(&out->text, "%" PRId64 ",", sizes[i]);
    text_add(&out->text, count ? "}" : "0}");
}

void put_ints(struct literals *out, const int *allocation)
{
    size_t count = allocation ? sized_arena_size(out->sized_arena, allocation) / sizeof *allocation : 0;
    text_add(&out->text, !allocation ? "0" : count ? "(const int[]){" : "no_ints");
    for (size_t i = 0; i < count; i++)
        text_add(&out->text, "%d%s", allocation[i], i + 1 < count ? "," : "}");
}

static size_t add_weights(struct literals *out, const void *allocation)
{
    static const char padding[LINE_BYTES];
    size_t bytes = sized_arena_size(out->sized_arena, allocation);
    size_t gap = -out->weight_bytes % (bytes < LINE_BYTES ? SCALAR_ALIGNMENT : LINE_BYTES);
    LIST_PUSH(out->text.arena, &out->weights, {padding, gap});
    LIST_PUSH(out->text.arena, &out->weights, {allocation, bytes});
    out->weight_bytes += gap + bytes;
    return out->weight_bytes - bytes;
}

void put_data(struct literals *out, const void *allocation)
{
    if (!allocation) {
        text_add(&out->text, "0");
        return;
    }
    struct arena *arena = out->text.arena;
    void **place = map_slot(arena, &out->places, &allocation, sizeof allocation);
    if (!*place)
        *place = arena_format(arena, "(const void *)(model_weights + %zu)", add_weights(out, allocation));
    text_add(&out->text, "%s", (const char *)*place);
}
