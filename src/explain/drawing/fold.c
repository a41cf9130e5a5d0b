// Folds the parts of each module, such as /layer1/layer1.0, into one figure. A kernel that is in no
// such module becomes a figure of its own.
#include <string.h>

#include "explain/drawing/picture.h"

struct group {
    const char *path;
    struct cluster *home;
    LIST(const struct part *) parts;
    struct figure *figure;
};

// The bytes of a node's name that spell its first `depth` modules, or 0 if it has fewer. The last name is the
// node's own.
static size_t module_length(const char *name, int depth)
{
    const char *end = name;
    for (int i = 0; i < depth; i++) {
        const char *slash = strchr(end + strspn(end, "/"), '/');
        if (!slash)
            return 0;
        end = slash;
    }
    return (size_t)(end - name);
}

static struct group *group_for(struct picture *picture, struct map *groups, const struct part *part,
                               int depth)
{
    if (part->home->part && part->home->part->group)
        return part->home->part->group;
    const char *whole_path = part->module_path ? part->module_path : part->name;
    size_t length = module_length(whole_path, depth);
    if (!length)
        return part->kernel == NO_KERNEL || part->has_graphs
                   ? NULL
                   : arena_copy(picture->arena, &(struct group){.home = part->home}, sizeof(struct group));
    const char *path = arena_string(picture->arena, whole_path, length);
    const char *key = arena_format(picture->arena, "%p%s", (void *)part->home, path);
    struct group *group = map_get_name(groups, key);
    if (!group) {
        group = NEW(picture->arena, struct group);
        *group = (struct group){.path = path, .home = part->home};
        map_put_name(picture->arena, groups, key, group);
    }
    return group;
}

// A list with runs written as "4-7".
static void add_kernel_ids(struct text *label, const struct group *group)
{
    enum { RUNS_SHOWN = 6 };
    const struct part *const *parts = group->parts.items;
    for (int first = 0, last = 0, runs = 0; first < group->parts.count; first = ++last) {
        if (runs++ == RUNS_SHOWN) {
            text_add(label, ", …");
            return;
        }
        while (last + 1 < group->parts.count && parts[last + 1]->kernel == parts[last]->kernel + 1)
            last++;
        text_add(label, "%s%d", first ? ", " : "\nkernels ", parts[first]->kernel);
        if (last > first)
            text_add(label, "-%d", parts[last]->kernel);
    }
}

static struct figure *add_module(struct picture *picture, const struct group *group)
{
    const char **kinds = NEW_ARRAY(picture->arena, const char *, group->parts.count);
    double seconds = 0;
    for (int i = 0; i < group->parts.count; i++) {
        kinds[i] = group->parts.items[i]->what;
        seconds += group->parts.items[i]->seconds;
    }
    struct text label = {.arena = picture->arena};
    const struct part *first = group->parts.items[0];
    if (group->parts.count == 1) {
        text_add(&label, "%s\nkernel %d: %s", picture_line(picture, first->name), first->kernel, first->what);
    } else {
        text_add(&label, "%s", picture_line(picture, group->path));
        if (first->kernel != NO_KERNEL)
            add_kernel_ids(&label, group);
        text_add(&label, "\n%s", picture_tally(picture, kinds, group->parts.count));
    }
    return picture_add(picture, (struct figure){.kind = FIGURE_MODULE,
                                                .label = text_string(&label),
                                                .cluster = group->home,
                                                .seconds = seconds});
}

static void fold_figures(struct picture *picture)
{
    for (int i = 0, count = picture->figures.count; i < count; i++) {
        struct figure *figure = picture->figures.items[i];
        struct group *group = figure->part ? figure->part->group : NULL;
        if (figure->hidden || !group || (group->parts.count == 1 && figure->part->kernel == NO_KERNEL))
            continue;
        if (!group->figure)
            group->figure = add_module(picture, group);
        group->figure->is_centre |= figure->is_centre;
        figure->module = group->figure;
        figure->hidden = true;
        if (figure->mark != MARK_NONE && group->figure->mark != MARK_UNSUPPORTED)
            group->figure->mark = figure->mark == MARK_UNSUPPORTED ? MARK_UNSUPPORTED : MARK_CHANGED;
    }
}

static struct figure *shown(struct figure *figure)
{
    return figure->module ? figure->module : figure;
}

// A weight goes into the modules that read it, unless something that is not folded reads it too.
static void fold_weights(struct picture *picture)
{
    for (int i = 0; i < picture->arrows.count; i++)
        picture->arrows.items[i].from->hidden |= picture->arrows.items[i].from->kind == FIGURE_WEIGHT;
    for (int i = 0; i < picture->arrows.count; i++) {
        const struct arrow *arrow = &picture->arrows.items[i];
        if (arrow->from->kind == FIGURE_WEIGHT && !arrow->to->module)
            arrow->from->hidden = false;
    }
}

static void fold_arrows(struct picture *picture)
{
    struct map seen = {0};
    int kept = 0;
    for (int i = 0; i < picture->arrows.count; i++) {
        struct arrow arrow = picture->arrows.items[i];
        bool moved = arrow.from->module || arrow.to->module;
        arrow.from = shown(arrow.from);
        arrow.to = shown(arrow.to);
        const char *key = arena_format(picture->arena, "%d %d %s", arrow.from->id, arrow.to->id, arrow.label);
        if (arrow.from->hidden || (moved && (arrow.from == arrow.to || map_get_name(&seen, key))))
            continue;
        map_put_name(picture->arena, &seen, key, key);
        picture->arrows.items[kept++] = arrow;
    }
    picture->arrows.count = kept;
}

void picture_fold(struct picture *picture, int depth)
{
    struct map groups = {0};
    for (int i = 0; i < picture->figures.count; i++)
        if (picture->figures.items[i]->part)
            picture->figures.items[i]->part->is_shown |= !picture->figures.items[i]->hidden;
    for (int i = 0; i < picture->parts.count; i++) {
        struct part *part = picture->parts.items[i];
        part->group = part->is_shown ? group_for(picture, &groups, part, depth) : NULL;
        if (part->group)
            LIST_PUSH(picture->arena, &part->group->parts, part);
    }
    fold_figures(picture);
    fold_weights(picture);
    fold_arrows(picture);
}
