// Counts transfers, and collects fallbacks.
#include "compiler/placement_summary.h"

static void add_fallback(struct arena *arena, struct placement_summary *summary, struct fallback fallback)
{
    if (map_get_name(&summary->noted, fallback.node))
        return;
    LIST_PUSH(arena, &summary->fallbacks,
              {arena_text(arena, fallback.node), arena_text(arena, fallback.op),
               arena_text(arena, fallback.reason)});
    map_put_name(arena, &summary->noted, fallback.node, arena);
}

static int count_transfers(const struct graph *graph)
{
    int count = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        count += node->op == OP_TRANSFER;
        for (int j = 0; j < node_graph_count(node); j++)
            count += count_transfers(node->attributes.control.graphs[j]);
    }
    return count;
}

struct placement_summary summarise_placement(struct arena *arena, const struct graph *graph)
{
    const struct placing *placing = &graph->module->placing;
    struct placement_summary summary = {0};
    if (!placing->placements.count)
        return summary;
    summary.device = arena_text(arena, placement_name(placing, placing->device));
    summary.transfers = count_transfers(graph);
    for (int i = 0; i < placing->fallbacks.count; i++)
        add_fallback(arena, &summary, placing->fallbacks.items[i]);
    return summary;
}

void merge_summary(struct arena *arena, struct placement_summary *total,
                   const struct placement_summary *added)
{
    if (added->device && !total->device) {
        total->device = arena_text(arena, added->device);
        total->transfers = added->transfers;
        total->weight_bytes = added->weight_bytes;
    }
    for (int i = 0; i < added->fallbacks.count; i++)
        add_fallback(arena, total, added->fallbacks.items[i]);
}
