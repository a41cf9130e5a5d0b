// The rows of a small graph that is drawn from top to bottom, roughly as Graphviz will choose them.
#ifndef INGOT_EXPLAIN_DRAWING_RANKS_H
#define INGOT_EXPLAIN_DRAWING_RANKS_H

#include "base/arena.h"

struct edge {
    int from, to;
};

// By vertex, from 0. An edge leads to a higher rank, unless it closes a cycle. It takes vertices x edges
// steps.
int *rank_vertices(struct arena *arena, int vertex_count, const struct edge *edges, int edge_count);

#endif
