// Describes placements, transfers and fallbacks.
#include "api/reports/placement_report.h"

#include <string.h>

#include "api/placements.h"
#include "base/printable.h"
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

void set_fallbacks(json_t *object, const struct placement_summary *summary)
{
    json_t *list = add_list(object, "host_fallbacks");
    for (int i = 0; i < summary->fallbacks.count; i++) {
        const struct fallback_note *note = &summary->fallbacks.items[i];
        add_item(list, json_pack("{so so so}", "node", json_text(note->node), "op", json_text(note->op),
                                 "reason", json_text(note->reason)));
    }
}

static const char *backend_reason(struct arena *arena, const struct placement_summary *summary,
                                  const char *gpu)
{
    int count = summary->fallbacks.count;
    const struct fallback_note *first = summary->fallbacks.items;
    if (!count)
        return arena_format(arena, "%s was asked for", gpu);
    return arena_format(arena, "%s was asked for, but %d node%s on the host, such as '%s' (%s): %s", gpu,
                        count, count == 1 ? " runs" : "s run", printable(arena, first->node),
                        printable(arena, first->op), first->reason);
}

void set_placement_stats(struct arena *arena, json_t *stats, const struct placement_summary *summary,
                         const ingot_options *options)
{
    const char *gpu = gpu_of_options(options);
    set_text(stats, "device", summary->device ?: options->device);
    set_member(stats, "transfers", json_integer(summary->transfers));
    set_fallbacks(stats, summary);
    if (gpu) {
        set_text(stats, "backend", arena_string(arena, gpu, strcspn(gpu, ":")));
        set_text(stats, "backend_reason", backend_reason(arena, summary, gpu));
    }
}

static void set_sharing(json_t *tensor, const struct module *module, const struct value *value)
{
    if (!module->placing.batch)
        return;
    set_member(tensor, "sharing", json_string(value->split ? "split" : "copied"));
    if (value->split)
        set_member(tensor, "split_axis", json_integer(value->split->axis));
}

void set_tensor_placement(json_t *tensor, const struct module *module, const struct value *value, int reader)
{
    int placement = value_is_constant(value) ? reader : value->placement;
    set_member(tensor, "device", json_string(placement_name(&module->placing, placement)));
    set_sharing(tensor, module, value);
}

static json_t *add_transfer(json_t *list, struct module *module, const struct node *node)
{
    const struct value *value = node->outputs[0];
    const struct dim *bytes = dim_times(shape_count(module, &value->shape), (int64_t)type_size(value->type));
    const char *name = value->name ?: arena_format(module->arena, "%%%d", node->inputs[0]->id);
    json_t *transfer =
        add_item(list, json_pack("{so ss ss ss sI}", "name", json_text(name), "from",
                                 placement_name(&module->placing, node->inputs[0]->placement), "to",
                                 placement_name(&module->placing, value->placement), "type",
                                 type_name(value->type), "bytes", (json_int_t)dim_nominal(bytes)));
    set_text(transfer, "bytes_formula", dim_text(bytes));
    set_sharing(transfer, module, value);
    return transfer;
}

static void add_transfers_within(json_t *list, const struct graph *graph, const struct node *within)
{
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        for (int j = 0; j < node_graph_count(node); j++)
            add_transfers_within(list, node->attributes.control.graphs[j], node);
        if (node->op != OP_TRANSFER)
            continue;
        json_t *transfer = add_transfer(list, graph->module, node);
        if (within)
            set_member(transfer, "within", json_integer(within->kernel->id));
    }
}

void add_transfers(json_t *list, const struct graph *graph)
{
    add_transfers_within(list, graph, NULL);
}
