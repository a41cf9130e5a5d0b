// Counts transfers, and collects fallbacks.
#include "compiler/placement_summary.h"

#include "runtime/program.h"

static void add_fallback(struct arena *arena, struct placement_summary *summary, struct fallback_note note)
{
    if (map_get_name(&summary->noted, note.node))
        return;
    LIST_PUSH(arena, &summary->fallbacks,
              {arena_text(arena, note.node), arena_text(arena, note.op), arena_text(arena, note.reason)});
    map_put_name(arena, &summary->noted, note.node, arena);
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
    const struct module *module = graph->module;
    const struct placing *placing = &module->placing;
    struct placement_summary summary = {0};
    if (!placing->placements.count)
        return summary;
    summary.device = arena_text(arena, placement_name(placing, placing->scope.device));
    summary.transfers = count_transfers(graph);
    for (int i = 0; i < placing->fallbacks.count; i++) {
        const struct fallback *fallback = &placing->fallbacks.items[i];
        struct source source = fallback->source == NONE ? (struct source){"", "", NULL}
                                                        : module->sources.items[fallback->source];
        add_fallback(arena, &summary, (struct fallback_note){source.name, source.op, fallback->reason});
    }
    return summary;
}

void merge_summary(struct arena *arena, struct placement_summary *total,
                   const struct placement_summary *added)
{
    if (added->device && !total->device) {
        total->device = arena_text(arena, added->device);
        total->transfers = added->transfers;
    }
    for (int i = 0; i < added->fallbacks.count; i++)
        add_fallback(arena, total, added->fallbacks.items[i]);
}
