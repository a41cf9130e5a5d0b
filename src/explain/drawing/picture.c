// Adds to a picture.
#include "explain/drawing/picture.h"

#include <stdlib.h>
#include <string.h>

#include "base/printable.h"

enum { LABEL_LINE_BYTES = 200, TALLY_SHOWN = 6, TALLY_PER_LINE = 3 };

const char *picture_line(struct picture *picture, const char *text)
{
    return printable_within(picture->arena, text, LABEL_LINE_BYTES);
}

struct figure *picture_add(struct picture *picture, struct figure figure)
{
    figure.id = picture->figures.count;
    struct figure *added = arena_copy(picture->arena, &figure, sizeof figure);
    LIST_PUSH(picture->arena, &picture->figures, added);
    return added;
}

struct figure *picture_add_tensor(struct picture *picture, enum figure_kind kind, const char *name,
                                  struct cluster *cluster, struct part *part)
{
    return picture_add(picture, (struct figure){.kind = kind,
                                                .label = picture_line(picture, name),
                                                .tensor = name,
                                                .cluster = cluster,
                                                .part = part});
}

struct part *picture_add_part(struct picture *picture, struct part part)
{
    struct part *added = arena_copy(picture->arena, &part, sizeof part);
    LIST_PUSH(picture->arena, &picture->parts, added);
    return added;
}

struct cluster *picture_add_cluster(struct picture *picture, struct cluster cluster)
{
    return arena_copy(picture->arena, &cluster, sizeof cluster);
}

struct tally_entry {
    const char *name;
    int count;
};

void tally_add(struct picture *picture, struct tally *tally, const char *name)
{
    struct tally_entry *entry = map_get_name(&tally->places, name);
    if (!entry) {
        entry = NEW(picture->arena, struct tally_entry);
        entry->name = name;
        map_put_name(picture->arena, &tally->places, name, entry);
        LIST_PUSH(picture->arena, &tally->entries, entry);
    }
    entry->count++;
}

static int commonest_first(const void *left, const void *right)
{
    const struct tally_entry *a = *(struct tally_entry *const *)left;
    const struct tally_entry *b = *(struct tally_entry *const *)right;
    return a->count != b->count ? b->count - a->count : strcmp(a->name, b->name);
}

const char *tally_text(struct picture *picture, struct tally *tally)
{
    struct text text = {.arena = picture->arena};
    if (tally->entries.count)
        qsort(tally->entries.items, (size_t)tally->entries.count, sizeof *tally->entries.items,
              commonest_first);
    int others = 0;
    for (int i = 0; i < tally->entries.count; i++) {
        const struct tally_entry *entry = tally->entries.items[i];
        if (i >= TALLY_SHOWN)
            others += entry->count;
        else
            text_add(&text, "%s%d %s",
                     i % TALLY_PER_LINE ? ", "
                     : i                ? ",\n"
                                        : "",
                     entry->count, picture_line(picture, entry->name));
    }
    if (others)
        text_add(&text, ", %d more", others);
    return text_string(&text);
}
