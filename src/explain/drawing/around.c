// Narrows a picture to what lies before and after one node.
#include <stdio.h>
#include <string.h>

#include "base/printable.h"
#include "compiler/near_names.h"
#include "explain/drawing/outline.h"

static bool is_or_is_within(const char *node, const char *name)
{
    size_t length = strlen(name);
    return strncmp(node, name, length) == 0 && (!node[length] || node[length] == '/');
}

static bool is_named(const struct part *part, const char *name)
{
    char kernel[32];
    snprintf(kernel, sizeof kernel, "kernel %d", part->kernel);
    bool named = part->kernel != NO_KERNEL && strcmp(kernel, name) == 0;
    for (int i = 0; i < part->sources.count && !named; i++)
        named = is_or_is_within(part->sources.items[i], name);
    return named;
}

static bool start_at(struct part *part)
{
    if (part)
        part->upstream = part->downstream = 1;
    return part != NULL;
}

// A tensor is looked for only if no node has the name: exporters give a node's output the node's name.
static bool find_starts(struct picture *picture, const char *name)
{
    bool found = false;
    for (int i = 0; i < picture->parts.count; i++)
        if (is_named(picture->parts.items[i], name))
            found = start_at(picture->parts.items[i]);
    if (found)
        return true;
    for (int i = 0; i < picture->arrows.count; i++) {
        const struct arrow *arrow = &picture->arrows.items[i];
        if (arrow->tensor && strcmp(arrow->tensor, name) == 0)
            found |= start_at(arrow->from->part ? arrow->from->part : arrow->to->part);
    }
    return found;
}

// Never up and then down again: a mask that every layer reads would bring in the whole model.
static bool spread(struct picture *picture, int distance)
{
    bool grew = false;
    for (int i = 0; i < picture->arrows.count; i++) {
        struct part *from = picture->arrows.items[i].from->part;
        struct part *to = picture->arrows.items[i].to->part;
        if (from && to && to->upstream == distance && !from->upstream) {
            from->upstream = distance + 1;
            grew = true;
        }
        if (from && to && from->downstream == distance && !to->downstream) {
            to->downstream = distance + 1;
            grew = true;
        }
    }
    return grew;
}

static bool is_near(const struct part *part)
{
    return part && (part->upstream || part->downstream);
}

static void hide_far_figures(struct picture *picture)
{
    for (int i = 0; i < picture->figures.count; i++) {
        struct figure *figure = picture->figures.items[i];
        figure->hidden = figure->kind != FIGURE_NOTE && !is_near(figure->part);
        figure->is_centre = figure->kind == FIGURE_OPERATOR && figure->part->upstream == 1;
    }
    for (int i = 0; i < picture->arrows.count; i++) {
        const struct arrow *arrow = &picture->arrows.items[i];
        if (!arrow->from->part && is_near(arrow->to->part))
            arrow->from->hidden = false;
        if (!arrow->to->part && is_near(arrow->from->part))
            arrow->to->hidden = false;
    }
}

static struct figure *add_ellipsis(struct picture *picture, const char *tensor)
{
    const char *label = tensor ? arena_format(picture->arena, "… %s", picture_line(picture, tensor)) : "…";
    return picture_add(picture, (struct figure){.kind = FIGURE_ELLIPSIS, .label = label});
}

// Each figure gets at most one ellipsis for all that it feeds or, if it is hidden, one in its place.
static void cut_arrows(struct picture *picture)
{
    struct figure **ellipses = NEW_ARRAY(picture->arena, struct figure *, picture->figures.count);
    int kept = 0;
    for (int i = 0; i < picture->arrows.count; i++) {
        struct arrow arrow = picture->arrows.items[i];
        struct figure **ellipsis = &ellipses[arrow.from->id];
        if (arrow.to->hidden && (arrow.from->hidden || *ellipsis))
            continue;
        if (arrow.to->hidden)
            arrow.to = *ellipsis = add_ellipsis(picture, NULL);
        else if (arrow.from->hidden)
            arrow.from = *ellipsis = *ellipsis ? *ellipsis : add_ellipsis(picture, arrow.tensor);
        picture->arrows.items[kept++] = arrow;
    }
    picture->arrows.count = kept;
}

bool picture_keep_around(struct picture *picture, const char *name, int radius)
{
    if (!find_starts(picture, name))
        return false;
    for (int distance = 0; distance < radius && spread(picture, distance + 1); distance++)
        continue;
    hide_far_figures(picture);
    cut_arrows(picture);
    picture->title =
        arena_format(picture->arena, "%s\naround %s", picture->title, picture_line(picture, name));
    return true;
}

const char *picture_suggest_names(struct picture *picture, const char *name)
{
    struct near_names near = {.arena = picture->arena, .wanted = name};
    for (int i = 0; i < picture->parts.count; i++) {
        for (int j = 0; j < picture->parts.items[i]->sources.count; j++) {
            const char *source = printable(picture->arena, picture->parts.items[i]->sources.items[j]);
            consider_name(&near, source);
            for (size_t end = module_end(source, 0); end; end = module_end(source, end))
                consider_name(&near, arena_string(picture->arena, source, end));
        }
    }
    for (int i = 0; i < picture->arrows.count; i++)
        if (picture->arrows.items[i].tensor)
            consider_name(&near, picture->arrows.items[i].tensor);
    return suggest_names(&near);
}
