// Ranks names by the fewest edits that make the wanted one a part of them, whatever the case of its letters.
#include "compiler/near_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"
#include "base/text.h"
#include "base/types.h"

enum { COMPARED_BYTES = 128, BYTES_PER_EDIT = 3 };

// Names of nodes differ most at their ends.
static const char *end_of(const char *name)
{
    size_t length = strlen(name);
    return name + (length > COMPARED_BYTES ? length - COMPARED_BYTES : 0);
}

// Sellers' algorithm: Levenshtein's, where a match may start and end anywhere in the name.
static int edits_into(const char *wanted, const char *name)
{
    int length = (int)strlen(wanted), fewest = length, column[COMPARED_BYTES + 1] = {0};
    for (int i = 0; i <= length; i++)
        column[i] = i;
    for (; *name; name++) {
        for (int i = 1, diagonal = 0; i <= length; i++) {
            int replaced =
                diagonal + (tolower((unsigned char)wanted[i - 1]) != tolower((unsigned char)*name));
            diagonal = column[i];
            column[i] = (int)min_int(replaced, 1 + min_int(column[i], column[i - 1]));
        }
        fewest = (int)min_int(fewest, column[length]);
    }
    return fewest;
}

static bool is_nearer(const struct near_name *a, const struct near_name *b)
{
    return !b->name || (a->edits != b->edits ? a->edits < b->edits : a->extra < b->extra);
}

void consider_name(struct near_names *near, const char *name)
{
    if (!*near->wanted || map_get_name(&near->seen, name))
        return;
    map_put_name(near->arena, &near->seen, name, near);
    const char *wanted = end_of(near->wanted), *end = end_of(name);
    int length = (int)strlen(wanted);
    struct near_name found = {name, edits_into(wanted, end), abs((int)strlen(end) - length)};
    for (int i = 0; i < NAMES_SUGGESTED && found.name && found.edits <= (length + 1) / BYTES_PER_EDIT; i++) {
        if (is_nearer(&found, &near->nearest[i])) {
            struct near_name displaced = near->nearest[i];
            near->nearest[i] = found;
            found = displaced;
        }
    }
}

// Those that take more edits than the nearest would only distract.
const char *suggest_names(const struct near_names *near)
{
    const struct near_name *nearest = near->nearest;
    struct text text = {.arena = near->arena};
    for (int i = 0; i < NAMES_SUGGESTED && nearest[i].name && nearest[i].edits == nearest->edits; i++)
        text_add(&text, "%s '%s'", i ? " or" : "did you mean", printable(near->arena, nearest[i].name));
    return text.length ? arena_format(near->arena, "%s?", text_string(&text)) : NULL;
}
