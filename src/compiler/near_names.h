// The names that come nearest to one that is misspelt, for the message that refuses it.
#ifndef INGOT_COMPILER_NEAR_NAMES_H
#define INGOT_COMPILER_NEAR_NAMES_H

#include "base/map.h"

enum { NAMES_SUGGESTED = 3 };

// Starts as {.arena = arena, .wanted = name}.
struct near_names {
    struct arena *arena;
    const char *wanted;
    struct map seen;
    struct near_name {
        const char *name;
        int edits, extra; // that make `wanted` a part of the name; the difference of their lengths
    } nearest[NAMES_SUGGESTED];
};

void consider_name(struct near_names *near, const char *name); // which must last until the suggestion

// Such as "did you mean 'a' or 'b'?", or NULL if no name was near.
const char *suggest_names(const struct near_names *near);

#endif
