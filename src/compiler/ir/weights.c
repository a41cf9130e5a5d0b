// Makes a weight's elements when they are wanted.
#include "compiler/ir/weights.h"

#include <string.h>

#include "compiler/ir/graph.h"
#include "os/pages.h"

// A weight that is wanted yet again is kept, so that one with many slices is not made anew for each.
enum { MOST_TIMES_STAGED = 3 };

struct weight *weight_of(struct module *module, struct digest digest, size_t bytes)
{
    struct weight **slot =
        (struct weight **)map_slot(module->arena, &module->weights, &digest, sizeof digest);
    if (!*slot) {
        *slot = NEW(module->arena, struct weight);
        **slot = (struct weight){.module = module, .digest = digest, .bytes = bytes};
    }
    return *slot;
}

// The staging grows only while nothing is in it. Until then, what does not fit has pages of its own.
static void *stage(struct module *module, size_t bytes)
{
    struct weight_staging *staging = &module->staging;
    size_t start = staging->used;
    staging->used += (size_t)round_up((int64_t)bytes, LINE_BYTES);
    staging->most_used = staging->used > staging->most_used ? staging->used : staging->most_used;
    if (start == 0 && staging->most_used > staging->capacity) {
        arena_free(staging->arena);
        staging->capacity = 0;
        staging->memory = reserve_pages(staging->arena, staging->most_used, false);
        staging->capacity = staging->most_used;
    }
    return staging->used <= staging->capacity ? staging->memory + start
                                              : reserve_pages(module->scratch, bytes, false);
}

// NULL if they would have to be made.
static const void *at_hand(const struct value *constant)
{
    const struct weight *weight = constant->weight;
    if (constant->data)
        return constant->data;
    return weight->data ?: weight->staged_in == weight->module->staging.generation ? weight->staged : NULL;
}

const void *value_data(const struct value *constant)
{
    if (at_hand(constant))
        return at_hand(constant);
    struct weight *weight = constant->weight;
    struct module *module = weight->module;
    bool is_kept = weight->times_staged++ >= MOST_TIMES_STAGED;
    void *target = is_kept ? arena_alloc_data(module->arena, weight->bytes) : stage(module, weight->bytes);
    weight->make(weight, target);
    weight->data = is_kept ? target : NULL;
    weight->staged_in = module->staging.generation;
    return weight->staged = target;
}

void value_copy(const struct value *constant, void *target)
{
    if (at_hand(constant))
        memcpy(target, at_hand(constant), value_bytes(constant));
    else
        constant->weight->make(constant->weight, target);
}

struct digest value_digest(const struct value *constant)
{
    if (constant->weight)
        return constant->weight->digest;
    struct digest digest = {0};
    digest_add(&digest, constant->data, value_bytes(constant));
    return digest;
}
