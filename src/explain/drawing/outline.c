// Sorts a picture's figures into groups.
#include "explain/drawing/outline.h"

#include <stdlib.h>
#include <string.h>

#include "base/printable.h"
#include "base/types.h"

enum {
    DEEPEST_MODULE = 32,
    FEW_PORTS = 8,     // inputs, or outputs, that all stay in the model's graph
    LEADING_PORTS = 3, // that stay there when there are more
    SHORTEST_RUN = 4,  // of nodes between modules that becomes a section
    MOST_SECTIONS = 12
};

struct outliner {
    struct picture *picture;
    struct arena *arena;
    struct group *root;
    struct map groups; // by their outer groups, kinds and names
    struct map paths;  // by part, for those whose names give no module; see borrow_paths()
    int most_members;
    int *crossing; // by position: how many tensors are made before it, and read at it or later
};

size_t module_end(const char *name, size_t from)
{
    const char *slash = strchr(name + from + strspn(name + from, "/"), '/');
    return slash ? (size_t)(slash - name) : 0;
}

static void adopt(struct outliner *outliner, struct group *outer, struct group *member)
{
    member->outer = outer;
    LIST_PUSH(outliner->arena, &outer->members, member);
}

static struct group *add_group(struct outliner *outliner, struct group *outer, enum group_kind kind,
                               struct figure *figure)
{
    struct group *group = NEW(outliner->arena, struct group);
    *group = (struct group){kind,
                            .figure = figure,
                            .home = outer->home,
                            .path = outer->path,
                            .module_depth = outer->module_depth,
                            .position = figure->id};
    adopt(outliner, outer, group);
    return group;
}

// Adds it if there is none. The name has at most LONGEST_PRINTED_NAME bytes.
static struct group *find_group(struct outliner *outliner, struct group *outer, enum group_kind kind,
                                struct bytes name, struct figure *figure)
{
    struct {
        const struct group *outer;
        char kind, name[LONGEST_PRINTED_NAME];
    } key;
    key.outer = outer;
    key.kind = (char)kind;
    char *end = mempcpy(key.name, name.data, name.size);
    void **slot = map_slot(outliner->arena, &outliner->groups, &key, (size_t)(end - (char *)&key));
    if (!*slot)
        *slot = add_group(outliner, outer, kind, figure);
    return *slot;
}

static const char *path_of(const struct part *part)
{
    return part->chief.module_path ?: part->chief.name;
}

// PyTorch names no module in the nodes of a scripted function, and nor do some tools that add nodes. Such a
// node goes into the module that holds the nodes before and after it.
static void borrow_paths(struct outliner *outliner)
{
    LIST(const struct part *) waiting = {0};
    const char *before = "";
    for (int i = 0; i < outliner->picture->figures.count; i++) {
        const struct figure *figure = outliner->picture->figures.items[i];
        if (figure->kind != FIGURE_OPERATOR || figure->hidden || figure->part->home->opener)
            continue;
        const char *path = path_of(figure->part);
        if (!strchr(path, '/')) {
            LIST_PUSH(outliner->arena, &waiting, figure->part);
            continue;
        }
        size_t shared = 0;
        while (waiting.count && before[shared] && before[shared] == path[shared])
            shared++;
        char *borrowed = shared ? arena_string(outliner->arena, path, shared) : NULL;
        while (waiting.count)
            *map_slot(outliner->arena, &outliner->paths, (const void *)&waiting.items[--waiting.count],
                      sizeof(void *)) = borrowed;
        before = path;
    }
}

static struct group *node_group(struct outliner *outliner, struct figure *figure);

static struct group *graph_group(struct outliner *outliner, struct cluster *graph, struct figure *figure)
{
    if (!graph->opener)
        return outliner->root;
    struct group *group = find_group(outliner, node_group(outliner, graph->opener), GROUP_GRAPH,
                                     (struct bytes){&graph, sizeof(void *)}, figure);
    group->home = graph;
    group->module_depth = 0;
    return group;
}

static struct group *node_group(struct outliner *outliner, struct figure *figure)
{
    const struct part *part = figure->part;
    struct group *group = graph_group(outliner, part->home, figure);
    const char *path = printable(
        outliner->arena, map_get(&outliner->paths, (const void *)&part, sizeof(void *)) ?: path_of(part));
    for (size_t end = module_end(path, 0); end && group->module_depth < DEEPEST_MODULE;
         end = module_end(path, end)) {
        group = find_group(outliner, group, GROUP_MODULE, (struct bytes){path, end}, figure);
        if (group->module_depth == group->outer->module_depth) {
            group->module_depth++;
            group->path = arena_string(outliner->arena, path, end);
        }
    }
    if (part->kernel != NO_KERNEL)
        group = find_group(outliner, group, GROUP_KERNEL, (struct bytes){&part, sizeof(void *)}, figure);
    // Two ONNX nodes may have equal names, but do not share the text.
    const void *node = figure->heading && *figure->source.name ? (const void *)figure->source.name : figure;
    return find_group(outliner, group, GROUP_NODE, (struct bytes){&node, sizeof node}, figure);
}

static bool is_port_of_model(const struct figure *figure)
{
    return !figure->hidden && !figure->part &&
           (figure->kind == FIGURE_INPUT || figure->kind == FIGURE_OUTPUT);
}

static void number_members(struct group *group)
{
    bool is_in_kernel =
        group->kind > GROUP_KERNEL && group->figure->part && group->figure->part->kernel != NO_KERNEL;
    group->size = group->kind == GROUP_KERNEL || (group->kind == GROUP_LEAF && !is_in_kernel);
    for (int i = 0; i < group->members.count; i++) {
        struct group *member = group->members.items[i];
        member->index = i;
        member->depth = group->depth + 1;
        number_members(member);
        group->size += member->size;
    }
}

// All but the model's own inputs and outputs.
static struct outliner start_outline(struct picture *picture, bool is_exact)
{
    struct outliner outliner = {picture, picture->arena, .root = NEW(picture->arena, struct group)};
    *outliner.root = (struct group){GROUP_GRAPH, .home = &picture->top, .path = ""};
    if (!is_exact)
        borrow_paths(&outliner);
    for (int i = 0; i < picture->figures.count; i++) {
        struct figure *figure = picture->figures.items[i];
        bool is_leaf = figure->kind == FIGURE_OPERATOR || figure->kind == FIGURE_INPUT ||
                       figure->kind == FIGURE_OUTPUT || figure->problem;
        if (figure->hidden || !is_leaf || is_port_of_model(figure))
            continue;
        struct group *outer = figure->kind == FIGURE_OPERATOR
                                  ? node_group(&outliner, figure)
                                  : graph_group(&outliner, figure->cluster, figure);
        figure->group = add_group(&outliner, outer, GROUP_LEAF, figure);
    }
    number_members(outliner.root);
    return outliner;
}

static struct group *finish_outline(struct outliner *outliner)
{
    for (int i = 0; i < outliner->picture->figures.count; i++) {
        struct figure *figure = outliner->picture->figures.items[i];
        if (is_port_of_model(figure) && !figure->group)
            figure->group = add_group(outliner, outliner->root, GROUP_LEAF, figure);
    }
    number_members(outliner->root);
    return outliner->root;
}

struct group *outline_exact(struct picture *picture)
{
    struct outliner outliner = start_outline(picture, true);
    return finish_outline(&outliner);
}

struct group *common_group(struct group *a, struct group *b)
{
    while (a != b) {
        if (a->depth > b->depth)
            a = a->outer;
        else
            b = b->outer;
    }
    return a;
}

// ---- Balancing ----

// In the innermost module that has all its users, beside the first of them.
static void move_port(struct outliner *outliner, struct figure *port)
{
    struct group *outer = NULL;
    int position = port->id;
    bool is_input = port->kind == FIGURE_INPUT;
    const struct tensor *tensor = !is_input             ? port->operands.items[0]
                                  : port->results.count ? port->results.items[0]
                                                        : NULL;
    for (int i = 0; tensor && i < (is_input ? tensor->readers.count : 1); i++) {
        const struct figure *user = is_input ? tensor->readers.items[i] : tensor->source;
        if (!user || !user->group || !user->part)
            continue;
        position = outer ? position : user->id;
        outer = outer ? common_group(outer, user->group) : user->group;
    }
    while (outer && (outer->kind > GROUP_MODULE || outer->home->opener))
        outer = outer->outer;
    port->group = add_group(outliner, outer ?: outliner->root, GROUP_LEAF, port);
    port->group->position = position;
}

static void move_ports(struct outliner *outliner, enum figure_kind kind)
{
    LIST(struct figure *) ports = {0};
    for (int i = 0; i < outliner->picture->figures.count; i++) {
        struct figure *figure = outliner->picture->figures.items[i];
        if (figure->kind == kind && is_port_of_model(figure))
            LIST_PUSH(outliner->arena, &ports, figure);
    }
    for (int i = LEADING_PORTS; i < ports.count && ports.count > FEW_PORTS; i++)
        move_port(outliner, ports.items[i]);
}

static int *count_crossings(const struct picture *picture)
{
    int *crossing = NEW_ARRAY(picture->arena, int, picture->figures.count + 1);
    for (int i = 0; i < picture->tensors.count; i++) {
        const struct tensor *tensor = picture->tensors.items[i];
        if (!tensor->source)
            continue;
        int last = tensor->source->id;
        for (int j = 0; j < tensor->readers.count; j++)
            last = (int)max_int(last, tensor->readers.items[j]->id);
        crossing[tensor->source->id + 1]++;
        crossing[last + 1]--;
    }
    for (int i = 1; i <= picture->figures.count; i++)
        crossing[i] += crossing[i - 1];
    return crossing;
}

static int by_position(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    return a->position != b->position ? a->position - b->position : a->figure->id - b->figure->id;
}

// Where a section that starts at `first` should end: near its share, where the fewest tensors pass.
static int choose_cut(const struct outliner *outliner, struct group *const *members, int count, int first)
{
    int share = (int)max_int(outliner->most_members / 3, count / MOST_SECTIONS + 1), best = first + share;
    if (best + share / 2 >= count)
        return count;
    for (int distance = 1; distance <= share / 2; distance++)
        for (int cut = first + share - distance; cut <= first + share + distance; cut += 2 * distance)
            if (outliner->crossing[members[cut]->position] < outliner->crossing[members[best]->position])
                best = cut;
    return best;
}

// Where a run of members that are not modules ends. A short one is only its first member.
static int end_of_run(struct group *const *members, int count, int first)
{
    int end = first;
    while (end < count && members[end]->kind != GROUP_MODULE)
        end++;
    return end - first < SHORTEST_RUN ? first + 1 : end;
}

static void add_sections(struct outliner *outliner, struct group *group);

static void divide(struct outliner *outliner, struct group *group, bool spares_modules)
{
    int count = group->members.count;
    if (count <= outliner->most_members)
        return;
    struct group **members = LIST_COPY(outliner->arena, group->members);
    group->members.count = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        end =
            spares_modules ? end_of_run(members, count, first) : choose_cut(outliner, members, count, first);
        if (end == first + 1) {
            adopt(outliner, group, members[first]);
            continue;
        }
        struct group *section = add_group(outliner, group, GROUP_SECTION, members[first]->figure);
        section->position = members[first]->position;
        for (int i = first; i < end; i++)
            adopt(outliner, section, members[i]);
        add_sections(outliner, section);
    }
}

// First the nodes between modules go into sections, which may leave room for the modules themselves.
static void add_sections(struct outliner *outliner, struct group *group)
{
    int modules = 0;
    for (int i = 0; i < group->members.count; i++)
        modules += group->members.items[i]->kind == GROUP_MODULE;
    if (modules)
        divide(outliner, group, true);
    divide(outliner, group, false);
}

static void balance(struct outliner *outliner, struct group *group)
{
    for (int i = 0; i < group->members.count; i++) {
        struct group *member = group->members.items[i];
        while (member->members.count == 1 && (member->kind == GROUP_MODULE || member->kind == GROUP_NODE))
            member = member->members.items[0];
        member->outer = group;
        group->members.items[i] = member;
        balance(outliner, member);
    }
    if (group->members.count)
        qsort(group->members.items, (size_t)group->members.count, sizeof(void *), by_position);
    add_sections(outliner, group);
}

struct group *outline_balanced(struct picture *picture, int most_members)
{
    struct outliner outliner = start_outline(picture, false);
    outliner.most_members = most_members;
    outliner.crossing = count_crossings(picture);
    move_ports(&outliner, FIGURE_INPUT);
    move_ports(&outliner, FIGURE_OUTPUT);
    balance(&outliner, outliner.root);
    return finish_outline(&outliner);
}
