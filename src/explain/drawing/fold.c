// Draws groups of a picture's outline as boxes: the modules of some depth, or else all groups up to the least
// size with which the picture fits. A kernel that is in no such group becomes a box of its own.
#include <string.h>

#include "explain/drawing/outline.h"

enum { MOST_MEMBERS = 20, LABELS_PER_ARROW = 3, RUNS_SHOWN = 6 };

// One of the two is 0.
struct fold {
    int module_depth, size;
};

typedef LIST(const struct part *) kernel_list;

static void find_kernels(struct arena *arena, const struct group *group, kernel_list *kernels)
{
    if (group->kind == GROUP_KERNEL)
        LIST_PUSH(arena, kernels, group->figure->part);
    for (int i = 0; i < group->members.count; i++)
        find_kernels(arena, group->members.items[i], kernels);
}

// A list with runs written as "4-7".
static void add_kernel_ids(struct text *label, const kernel_list *kernels)
{
    const struct part *const *parts = kernels->items;
    for (int first = 0, last = 0, runs = 0; first < kernels->count; first = ++last) {
        if (runs++ == RUNS_SHOWN) {
            text_add(label, ", …");
            return;
        }
        while (last + 1 < kernels->count && parts[last + 1]->kernel == parts[last]->kernel + 1)
            last++;
        text_add(label, "%s%d", first ? ", " : "\nkernels ", parts[first]->kernel);
        if (last > first)
            text_add(label, "-%d", parts[last]->kernel);
    }
}

static struct figure *add_box(struct picture *picture, const struct group *group)
{
    kernel_list kernels = {0};
    find_kernels(picture->arena, group, &kernels);
    const char *name = picture_line(picture, group_name(group));
    const struct part *part = group->figure->part;
    struct text label = {.arena = picture->arena};
    if (group->kind == GROUP_KERNEL) {
        text_add(&label, "%s\n%s\nkernel %d: %s", group_formula(picture, group), name, part->kernel,
                 part->kind);
    } else if (group->kind == GROUP_NODE) {
        text_add(&label, "%s\n%s", picture_line(picture, group_operator(group)), name);
    } else {
        text_add(&label, "%s", name);
        if (group->kind == GROUP_SECTION)
            text_add(&label, "%s%s", *name ? "\n" : "", group_short_name(picture, group));
        add_kernel_ids(&label, &kernels);
        text_add(&label, "\n%s", group_tally(picture, group, "\n"));
    }
    struct figure *box =
        picture_add(picture, (struct figure){FIGURE_MODULE, text_string(&label), .cluster = group->home});
    for (int i = 0; i < kernels.count; i++)
        box->seconds += kernels.items[i]->seconds;
    return box;
}

static bool is_closed(const struct group *group, struct fold fold)
{
    // An open kernel shows its operators, and a module of one part gives way to that.
    if (!group->outer || group->kind == GROUP_LEAF || (group->kind != GROUP_KERNEL && group->size <= 1))
        return false;
    if (fold.size)
        return group->size <= fold.size;
    return group->kind == GROUP_KERNEL
               ? !group->figure->part->has_graphs
               : group->kind == GROUP_MODULE && group->module_depth == fold.module_depth;
}

static void add_boxes(struct picture *picture, struct group *group, struct fold fold)
{
    group->box = group->outer ? group->outer->box : NULL;
    if (!group->box && is_closed(group, fold))
        group->box = add_box(picture, group);
    for (int i = 0; i < group->members.count; i++)
        add_boxes(picture, group->members.items[i], fold);
}

static void fold_figure(struct figure *figure)
{
    const struct group *leaf = (figure->maker ?: figure)->group;
    struct figure *box = figure->module = leaf && !figure->hidden ? leaf->box : NULL;
    figure->is_folded = box != NULL;
    if (!box)
        return;
    box->is_centre |= figure->is_centre;
    if (figure->mark != MARK_NONE && box->mark != MARK_UNSUPPORTED)
        box->mark = figure->mark == MARK_UNSUPPORTED ? MARK_UNSUPPORTED : MARK_CHANGED;
}

// A weight goes into the boxes that read it, unless something that is not folded reads it too.
static void fold_weights(struct picture *picture)
{
    for (int i = 0; i < picture->arrows.count; i++)
        picture->arrows.items[i].from->is_folded |= picture->arrows.items[i].from->kind == FIGURE_WEIGHT;
    for (int i = 0; i < picture->arrows.count; i++) {
        const struct arrow *arrow = &picture->arrows.items[i];
        if (arrow->from->kind == FIGURE_WEIGHT && !arrow->to->module)
            arrow->from->is_folded = false;
    }
}

static void add_label(struct picture *picture, struct arrow *arrow, const char *label)
{
    int lines = 1;
    for (const char *c = arrow->label; *c; c++)
        lines += *c == '\n';
    if (lines <= LABELS_PER_ARROW && !strstr(arrow->label, label))
        arrow->label =
            arena_format(picture->arena, "%s \n %s", arrow->label, lines < LABELS_PER_ARROW ? label : "…");
}

// All that goes from one box to another shares an arrow. The old list is left as it was.
static void fold_arrows(struct picture *picture)
{
    struct map places = {0};
    __auto_type unfolded = picture->arrows;
    picture->arrows = (__typeof__(unfolded)){0};
    for (int i = 0; i < unfolded.count; i++) {
        struct arrow arrow = unfolded.items[i];
        bool has_moved = arrow.from->module || arrow.to->module;
        arrow.from = arrow.from->module ?: arrow.from;
        arrow.to = arrow.to->module ?: arrow.to;
        if (arrow.from->is_folded || (has_moved && arrow.from == arrow.to))
            continue;
        int *place =
            map_number(picture->arena, &places, (int[]){arrow.from->id, arrow.to->id}, sizeof(int[2]));
        if (has_moved && *place >= 0 && *place < picture->arrows.count) {
            add_label(picture, &picture->arrows.items[*place], arrow.label);
            continue;
        }
        *place = picture->arrows.count;
        LIST_PUSH(picture->arena, &picture->arrows, arrow);
    }
}

static void apply_fold(struct picture *picture, struct group *outline, struct fold fold)
{
    add_boxes(picture, outline, fold);
    for (int i = 0; i < picture->figures.count; i++)
        fold_figure(picture->figures.items[i]);
    fold_weights(picture);
    fold_arrows(picture);
}

// Sizes grow by half, so that layers of much the same size are folded alike.
static void fold_to_fit(struct picture *picture)
{
    struct group *outline = outline_balanced(picture, MOST_MEMBERS);
    picture->title = arena_format(
        picture->arena,
        "%s\nFolded to fit. To see more: -o FILE.html, --around NAME, or --fold DEPTH (0 for none)",
        picture->title);
    int figure_count = picture->figures.count;
    __auto_type arrows = picture->arrows;
    for (int size = 1;; size += (size + 1) / 2) {
        apply_fold(picture, outline, (struct fold){.size = size});
        if (size >= outline->size || picture_fits(picture))
            return;
        picture->figures.count = figure_count;
        picture->arrows = arrows;
    }
}

void picture_fold(struct picture *picture, int depth)
{
    if (depth)
        apply_fold(picture, outline_exact(picture), (struct fold){.module_depth = depth});
    else if (!picture_fits(picture))
        fold_to_fit(picture);
}
