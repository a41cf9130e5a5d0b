// Ranks vertices by their longest paths.
#include "explain/drawing/ranks.h"

#include <limits.h>

#include "base/types.h"

struct ranking {
    const struct edge *edges;
    int edge_count;
    int *ranks;
    bool *is_seen;
};

// A vertex has the rank -1 while those above it are visited, so an edge that closes a cycle adds nothing.
static int rank_of(struct ranking *ranking, int vertex)
{
    if (ranking->is_seen[vertex])
        return ranking->ranks[vertex];
    ranking->is_seen[vertex] = true;
    ranking->ranks[vertex] = -1;
    int rank = 0;
    for (int i = 0; i < ranking->edge_count; i++)
        if (ranking->edges[i].to == vertex)
            rank = (int)max_int(rank, rank_of(ranking, ranking->edges[i].from) + 1);
    return ranking->ranks[vertex] = rank;
}

int *rank_vertices(struct arena *arena, int vertex_count, const struct edge *edges, int edge_count)
{
    struct ranking ranking = {edges, edge_count, NEW_ARRAY(arena, int, vertex_count),
                              NEW_ARRAY(arena, bool, vertex_count)};
    for (int vertex = vertex_count - 1; vertex >= 0; vertex--)
        rank_of(&ranking, vertex);
    // A source, such as a weight, comes down to just above its first reader.
    for (int vertex = 0; vertex < vertex_count; vertex++) {
        int first_reader = INT_MAX;
        for (int i = 0; i < edge_count && ranking.ranks[vertex] == 0; i++)
            if (edges[i].from == vertex)
                first_reader = (int)min_int(first_reader, ranking.ranks[edges[i].to]);
        if (first_reader != INT_MAX && first_reader > 0)
            ranking.ranks[vertex] = first_reader - 1;
    }
    return ranking.ranks;
}
