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

struct tensor *picture_add_tensor(struct picture *picture, struct tensor tensor)
{
    struct tensor *added = arena_copy(picture->arena, &tensor, sizeof tensor);
    LIST_PUSH(picture->arena, &picture->tensors, added);
    return added;
}

void picture_add_reader(struct picture *picture, struct tensor *tensor, struct figure *reader)
{
    LIST_PUSH(picture->arena, &tensor->readers, reader);
    LIST_PUSH(picture->arena, &reader->operands, tensor);
}

// ---- Graphs and their tensors ----

struct cluster *picture_add_graph(struct picture *picture, struct figure *opener, const char *label)
{
    struct part *part = opener->part;
    if (part->kernel == NO_KERNEL && !part->has_graphs)
        opener->cluster = picture_add_cluster(
            picture, (struct cluster){CLUSTER_NODE, picture_line(picture, part->chief.name),
                                      .outer = opener->cluster});
    part->has_graphs = true;
    return picture_add_cluster(picture, (struct cluster){CLUSTER_GRAPH, picture_line(picture, label),
                                                         opener->cluster, part, .opener = opener});
}

static struct figure *add_named(struct picture *picture, enum figure_kind kind, const char *name,
                                struct cluster *cluster, struct part *part)
{
    return picture_add(picture, (struct figure){kind, picture_line(picture, name), .cluster = cluster,
                                                .part = part, .source.name = name});
}

struct figure *picture_add_input(struct picture *picture, struct cluster *graph, const char *name)
{
    return add_named(picture, FIGURE_INPUT, name, graph, graph->part);
}

void picture_add_output(struct picture *picture, struct cluster *graph, const char *name,
                        struct tensor *tensor)
{
    struct figure *output = add_named(picture, FIGURE_OUTPUT, name, graph, graph->part);
    picture_add_reader(picture, tensor, output);
    if (!graph->opener)
        return;
    struct tensor *returned = picture_add_tensor(
        picture, (struct tensor){tensor->name, tensor->caption, tensor->label, .source = output,
                                 .value = -1 - output->id, .kernel = NO_KERNEL});
    picture_add_reader(picture, returned, graph->opener);
}

// A result has one if it is in memory between kernels or, before fusion, if it is read more than once.
static bool needs_figure(const struct tensor *result)
{
    const struct part *maker = result->source->part;
    const struct figure *reader = result->readers.items[0];
    if (maker->kernel == NO_KERNEL)
        return result->readers.count > 1;
    return reader->part != maker && (result->readers.count > 1 || reader->kind != FIGURE_OUTPUT);
}

static void add_arrows(struct picture *picture, const struct tensor *tensor)
{
    struct figure *from = tensor->source;
    if (!from) {
        from = add_named(picture, FIGURE_WEIGHT, tensor->caption, tensor->home, NULL);
    } else if (from->kind == FIGURE_OPERATOR && needs_figure(tensor)) {
        from = add_named(picture, FIGURE_VALUE, tensor->caption, from->part->home, from->part);
        from->tooltip = tensor->tooltip;
        from->maker = tensor->source;
        LIST_PUSH(picture->arena, &picture->arrows, {tensor->source, from, tensor->label, tensor->name});
    }
    for (int i = 0; i < tensor->readers.count; i++)
        LIST_PUSH(picture->arena, &picture->arrows,
                  {from, tensor->readers.items[i], tensor->label, tensor->name});
}

void picture_connect(struct picture *picture)
{
    for (int i = 0; i < picture->tensors.count; i++) {
        struct tensor *tensor = picture->tensors.items[i];
        if (!tensor->readers.count)
            continue;
        if (tensor->source)
            LIST_PUSH(picture->arena, &tensor->source->results, tensor);
        add_arrows(picture, tensor);
    }
}

// ---- Tallies ----

struct tally {
    const char *name;
    int count;
};

static int commonest_first(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : strcmp(a->name, b->name);
}

const char *picture_tally(struct picture *picture, const char *const *names, int count,
                          const char *line_break)
{
    struct tally *tallies = NEW_ARRAY(picture->arena, struct tally, count);
    struct map places = {0};
    for (int i = 0; i < count; i++) {
        int *place = map_number(picture->arena, &places, names[i], strlen(names[i]));
        *place = *place < 0 ? (int)places.count - 1 : *place;
        tallies[*place] = (struct tally){names[i], tallies[*place].count + 1};
    }
    qsort(tallies, places.count, sizeof *tallies, commonest_first);
    struct text text = {.arena = picture->arena};
    for (int i = 0; i < (int)places.count && i < TALLY_SHOWN; i++) {
        if (i)
            text_add(&text, ",%s", i % TALLY_PER_LINE ? " " : line_break);
        text_add(&text, "%d %s", tallies[i].count, picture_line(picture, tallies[i].name));
        count -= tallies[i].count;
    }
    if (count)
        text_add(&text, ", %d more", count);
    return text_string(&text);
}
