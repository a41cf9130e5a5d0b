// The layouts of a page's groups. All members have one size, so groups that are wired alike share a layout.
#ifndef INGOT_EXPLAIN_PAGE_LAYOUTS_H
#define INGOT_EXPLAIN_PAGE_LAYOUTS_H

#include "explain/drawing/ranks.h"
#include "explain/page/store.h"

// Its vertices are its members, and then the ports at which tensors enter at the top or leave at the bottom.
struct wiring_diagram {
    int member_count, vertex_count, edge_count;
    const struct edge *edges; // no two are equal
};

// Starts as {.dot.arena = arena}.
struct layouts {
    struct text dot; // a graph for each
    struct map numbers;
    LIST(struct wiring_diagram) diagrams;
};

int layout_number(struct layouts *layouts, struct wiring_diagram diagram);

// Runs Graphviz, and stores a list of them by number. Each has `x` and `y` by vertex, with y downwards, and
// `routes` by edge. A route is [x, y, x, y, ...], or empty if the edge is short or is to pass at the side.
int store_layouts(struct store *store, const struct layouts *layouts);

#endif
