// What a group is called, and what it holds, in the model's own words.
#include <string.h>

#include "explain/drawing/outline.h"

enum { TERMS_SHOWN = 5 };

static const struct source *source_for(const struct group *group)
{
    return group->kind == GROUP_KERNEL ? &group->figure->part->chief : &group->figure->source;
}

const char *group_name(const struct group *group)
{
    if (group->kind == GROUP_GRAPH)
        return group->home->label ?: "";
    return group->kind < GROUP_KERNEL ? group->path : source_for(group)->name;
}

const char *group_operator(const struct group *group)
{
    const struct figure *figure = group->figure;
    if (group->kind == GROUP_LEAF && figure->kind != FIGURE_OPERATOR)
        return figure->kind == FIGURE_INPUT    ? "input"
               : figure->kind == FIGURE_OUTPUT ? "output"
                                               : "undefined";
    return group->kind == GROUP_LEAF && figure->is_transfer ? "transfer" : source_for(group)->op;
}

// The first or last of a section, leaving aside inputs and outputs if it can.
static const struct group *end_member(const struct group *group, bool is_last)
{
    while (group->kind == GROUP_SECTION) {
        int step = is_last ? -1 : 1, end = is_last ? 0 : group->members.count - 1;
        int i = group->members.count - 1 - end;
        while (i != end && !group->members.items[i]->figure->part)
            i += step;
        group =
            group->members.items[group->members.items[i]->figure->part ? i : group->members.count - 1 - end];
    }
    return group;
}

const char *group_short_name(struct picture *picture, const struct group *group)
{
    if (group->kind == GROUP_SECTION)
        return arena_format(picture->arena, "%s … %s", group_short_name(picture, end_member(group, false)),
                            group_short_name(picture, end_member(group, true)));
    const char *name = group_name(group);
    if (group->kind == GROUP_GRAPH || (group->kind == GROUP_LEAF && group->figure->kind != FIGURE_OPERATOR))
        return picture_line(picture, name);
    // The modules that gave way to it, or else its own name.
    size_t known = strlen(group->outer->path);
    const char *rest = group->path + (strncmp(group->path, group->outer->path, known) == 0 ? known : 0);
    const char *slash = strrchr(name, '/');
    return picture_line(picture, *rest ? rest + strspn(rest, "/") : slash && slash[1] ? slash + 1 : name);
}

struct operators {
    struct arena *arena;
    bool has_views;
    struct map seen; // by the address of a node's name
    LIST(const char *) names;
    int ports; // of the model
};

static void gather(struct operators *operators, const struct group *group)
{
    for (int i = 0; i < group->members.count; i++)
        gather(operators, group->members.items[i]);
    operators->ports += group->kind == GROUP_LEAF && !group->figure->part && !group->figure->problem;
    if (group->kind != GROUP_LEAF ||
        (!operators->has_views && (group->figure->is_view || group->figure->kind != FIGURE_OPERATOR)))
        return;
    void **seen = map_slot(operators->arena, &operators->seen, &group->figure->source.name, sizeof(char *));
    if (!*seen)
        LIST_PUSH(operators->arena, &operators->names, group_operator(group));
    *seen = operators;
}

// One for each ONNX node. Views, inputs and outputs count only where there is nothing else.
static struct operators operators_of(struct picture *picture, const struct group *group)
{
    struct operators operators = {.arena = picture->arena};
    gather(&operators, group);
    operators.has_views = !operators.names.count;
    if (operators.has_views)
        gather(&operators, group);
    return operators;
}

const char *group_tally(struct picture *picture, const struct group *group, const char *line_break)
{
    struct operators operators = operators_of(picture, group);
    const char *tally = picture_tally(picture, operators.names.items, operators.names.count, line_break);
    if (!operators.ports || operators.has_views)
        return tally;
    return arena_format(picture->arena, "%s;%s%d of the model's inputs and outputs", tally, line_break,
                        operators.ports);
}

// Counts the names that equal it, and strikes them out.
static int take_all(struct operators *operators, const char *name)
{
    int count = 0;
    for (int i = 0; i < operators->names.count; i++) {
        if (operators->names.items[i] && strcmp(operators->names.items[i], name) == 0) {
            operators->names.items[i] = NULL;
            count++;
        }
    }
    return count;
}

// The chief comes first, and the others in their order.
const char *group_formula(struct picture *picture, const struct group *group)
{
    const struct part *part = group->figure->part;
    if (part->has_graphs)
        return picture_line(picture, part->chief.op);
    struct operators operators = operators_of(picture, group);
    struct text text = {.arena = picture->arena};
    for (int i = -1, terms = 0; i < operators.names.count; i++) {
        const char *name = i < 0 ? part->chief.op : operators.names.items[i];
        int count = name ? take_all(&operators, name) : 0;
        if (!count)
            continue;
        text_add(&text, "%s", terms ? " + " : "");
        if (terms++ == TERMS_SHOWN) {
            text_add(&text, "…");
            break;
        }
        if (count > 1)
            text_add(&text, "%d ", count);
        text_add(&text, "%s", picture_line(picture, name));
    }
    return text_string(&text);
}
