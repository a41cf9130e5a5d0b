// Leads each tensor through the groups between its maker and its readers, and stores the groups.
#include "explain/page/groups.h"

#include "base/types.h"
#include "explain/drawing/outline.h"

enum { MOST_MEMBERS = 48, MOST_PORTS = 12 }; // ports on each side; further tensors share the last

enum side { ENTRANCE, EXIT };

// What joins a group's vertices; see struct wiring_diagram.
struct wiring {
    LIST(struct edge) edges;
    LIST(references) tensors; // by edge
    int port_counts[2], last_ports[2];
};

struct describer {
    struct store *store;
    struct layouts *layouts;
    struct picture *picture;
    struct arena *arena;
    struct map tensors; // their references, by their addresses
    struct map ports, edges;
};

static int store_tensor(struct describer *describer, const struct tensor *tensor)
{
    struct store *store = describer->store;
    int *known = map_number(describer->arena, &describer->tensors, &tensor, sizeof(void *));
    if (*known < 0)
        *known = STORE_RECORD(store, {"value", store_number(store, tensor->value)},
                              {"scope", store_number(store, tensor->kernel + 1)},
                              {"name", store_text(store, tensor->caption)},
                              {"label", store_text(store, tensor->label)},
                              {"note", store_text(store, tensor->literal ?: tensor->tooltip)});
    return *known;
}

static int store_tensors(struct describer *describer, struct tensor *const *tensors, int count)
{
    int *items = NEW_ARRAY(describer->arena, int, count);
    for (int i = 0; i < count; i++)
        items[i] = store_tensor(describer, tensors[i]);
    return store_list(describer->store, items, count);
}

// ---- Wiring ----

static struct wiring *wiring_of(struct describer *describer, struct group *group)
{
    if (!group->wiring)
        group->wiring = NEW(describer->arena, struct wiring);
    return group->wiring;
}

static int *number_for(struct describer *describer, struct map *map, const struct group *group, int a, int b)
{
    return map_number(describer->arena, map, (intptr_t[]){(intptr_t)group, a, b}, sizeof(intptr_t[3]));
}

// Tensors of one maker share a port.
static int port_for(struct describer *describer, struct group *group, enum side side,
                    const struct tensor *tensor)
{
    struct wiring *wiring = wiring_of(describer, group);
    int *port = number_for(describer, &describer->ports, group, (int)side, tensor->source->id);
    if (*port < 0 && wiring->port_counts[side] < MOST_PORTS) {
        wiring->last_ports[side] =
            group->members.count + wiring->port_counts[ENTRANCE] + wiring->port_counts[EXIT];
        wiring->port_counts[side]++;
    }
    return *port = *port < 0 ? wiring->last_ports[side] : *port;
}

static void join(struct describer *describer, struct group *group, struct edge edge,
                 const struct tensor *tensor)
{
    struct wiring *wiring = wiring_of(describer, group);
    int *index = number_for(describer, &describer->edges, group, edge.from, edge.to);
    if (*index < 0) {
        *index = wiring->edges.count;
        LIST_PUSH(describer->arena, &wiring->edges, edge);
        LIST_PUSH(describer->arena, &wiring->tensors, {0});
    }
    references *tensors = &wiring->tensors.items[*index];
    int reference = store_tensor(describer, tensor);
    if (!tensors->count || tensors->items[tensors->count - 1] != reference)
        LIST_PUSH(describer->arena, tensors, reference);
}

static void lead(struct describer *describer, const struct tensor *tensor, struct group *from,
                 struct group *to)
{
    struct group *common = common_group(from, to);
    for (; from->outer != common; from = from->outer)
        join(describer, from->outer,
             (struct edge){from->index, port_for(describer, from->outer, EXIT, tensor)}, tensor);
    for (; to->outer != common; to = to->outer)
        join(describer, to->outer, (struct edge){port_for(describer, to->outer, ENTRANCE, tensor), to->index},
             tensor);
    join(describer, common, (struct edge){from->index, to->index}, tensor);
}

// ---- Storing ----

static int store_leaf(struct describer *describer, const struct group *leaf)
{
    static const char *const marks[] = {
        [MARK_ADDED] = "added", [MARK_CHANGED] = "changed", [MARK_UNSUPPORTED] = "unsupported"};
    struct store *store = describer->store;
    const struct figure *figure = leaf->figure;
    return STORE_RECORD(
        store,
        {"kind", store_text(store, figure->kind == FIGURE_OPERATOR ? "operator" : group_operator(leaf))},
        {"name", store_text(store, group_name(leaf))},
        {"short", store_text(store, group_short_name(describer->picture, leaf))},
        {"op", store_text(store, group_operator(leaf))}, {"heading", store_text(store, figure->heading)},
        {"node", store_number(store, figure->node)}, {"mark", store_text(store, marks[figure->mark])},
        {"problem", store_text(store, figure->problem)},
        {"sources", store_texts(store, figure->sources.items, figure->sources.count)},
        {"attributes", store_texts(store, figure->attributes.items, figure->attributes.count)},
        {"operands", store_tensors(describer, figure->operands.items, figure->operands.count)},
        {"results", store_tensors(describer, figure->results.items, figure->results.count)});
}

static int store_links(struct describer *describer, const struct wiring *wiring)
{
    struct store *store = describer->store;
    int *links = NEW_ARRAY(describer->arena, int, wiring->edges.count);
    for (int i = 0; i < wiring->edges.count; i++) {
        const struct edge *edge = &wiring->edges.items[i];
        const references *tensors = &wiring->tensors.items[i];
        int link[] = {store_number(store, edge->from), store_number(store, edge->to),
                      store_list(store, tensors->items, tensors->count)};
        links[i] = store_list(store, link, COUNT_OF(link));
    }
    return store_list(store, links, wiring->edges.count);
}

static int store_group(struct describer *describer, struct group *group)
{
    static const char *const kinds[] = {[GROUP_GRAPH] = "graph",
                                        [GROUP_MODULE] = "module",
                                        [GROUP_SECTION] = "section",
                                        [GROUP_KERNEL] = "kernel",
                                        [GROUP_NODE] = "node"};
    if (group->kind == GROUP_LEAF)
        return store_leaf(describer, group);
    struct store *store = describer->store;
    struct picture *picture = describer->picture;
    int count = group->members.count, *members = NEW_ARRAY(describer->arena, int, count);
    for (int i = 0; i < count; i++)
        members[i] = store_group(describer, group->members.items[i]);
    const struct wiring *wiring = wiring_of(describer, group);
    struct wiring_diagram diagram = {count, count + wiring->port_counts[ENTRANCE] + wiring->port_counts[EXIT],
                                     wiring->edges.count, wiring->edges.items};
    bool is_kernel = group->kind == GROUP_KERNEL;
    const char *contents = group->kind == GROUP_NODE ? NULL
                           : is_kernel               ? group_formula(picture, group)
                                                     : group_tally(picture, group, " ");
    return STORE_RECORD(
        store, {"kind", store_text(store, kinds[group->kind])},
        {"name", store_text(store, group_name(group))},
        {"short", store_text(store, group_short_name(picture, group))},
        {"op", store_text(store, group->kind >= GROUP_KERNEL ? group_operator(group) : NULL)},
        {"contents", store_text(store, contents)},
        {"kernel", is_kernel ? store_number(store, group->figure->part->kernel) : store_text(store, NULL)},
        {"members", store_list(store, members, count)}, {"links", store_links(describer, wiring)},
        {"layout", store_number(store, layout_number(describer->layouts, diagram))});
}

int store_groups(struct store *store, struct layouts *layouts, struct picture *picture)
{
    struct describer describer = {store, layouts, picture, .arena = picture->arena};
    struct group *root = outline_balanced(picture, MOST_MEMBERS);
    for (int i = 0; i < picture->tensors.count; i++) {
        const struct tensor *tensor = picture->tensors.items[i];
        for (int j = 0; tensor->source && j < tensor->readers.count; j++)
            if (tensor->readers.items[j] != tensor->source)
                lead(&describer, tensor, tensor->source->group, tensor->readers.items[j]->group);
    }
    return store_group(&describer, root);
}
