// Describes placements, transfers and fallbacks.
#include "explain/placement_report.h"

#include <string.h>

#include "base/printable.h"
#include "compiler/placements.h"
#include "runtime/program.h"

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
