// Estimates each kernel's time and a run's memory, at the nominal sizes.
#include "explain/plan_summary.h"

#include <math.h>
#include <string.h>

#include "base/printable.h"
#include "explain/summary.h"

static const char *name_at(struct arena *arena, const json_t *object, const char *key)
{
    return printable(arena, json_string_value(json_object_get(object, key)));
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void write_specialisations(struct text *text, const json_t *needs)
{
    text_add(text, "The model is specialised on first use, so it has no plan until it is fed.\n");
    size_t i;
    const json_t *need;
    json_array_foreach(needs, i, need)
    {
        bool is_shape = strcmp(json_string_value(json_object_get(need, "needs")), "shape") == 0;
        text_add(
            text,
            "\nnode '%s': %s\n  It is compiled anew for each %s of input '%s'.\n  %s settles it at load.\n",
            name_at(text->arena, need, "node"), name_at(text->arena, need, "reason"),
            is_shape ? "choice that follows from the shape" : "value", name_at(text->arena, need, "input"),
            name_at(text->arena, need, "remedy"));
    }
}

// The room of a cache is no size that the user chooses.
static struct map hidden_symbols(struct arena *arena, const struct graph *graph)
{
    struct map hidden = {0};
    for (int i = 0; i < graph->outputs.count; i++) {
        const struct in_place *cache = graph->outputs.items[i].in_place;
        if (cache && cache->axis != NONE) {
            map_put_name(arena, &hidden, dim_as_atom(cache->input_room)->name, cache);
            map_put_name(arena, &hidden, dim_as_atom(cache->spare)->name, cache);
        }
    }
    return hidden;
}

static void write_totals(struct text *text, const json_t *report, const struct graph *graph)
{
    enum { MOST_SIZES = 6, LONGEST_SYMBOL = 40 };
    struct map hidden = hidden_symbols(text->arena, graph);
    size_t count = json_array_size(json_object_get(report, "kernels"));
    text_add(text, "%zu kernel%s: %s and %s of traffic", count, count == 1 ? "" : "s",
             flops_text(text->arena, number_at(report, "flops")),
             bytes_text(text->arena, number_at(report, "bytes")));
    int shown = 0;
    const char *name;
    json_t *size;
    json_object_foreach (json_object_get(report, "sizes"), name, size) {
        if (!map_get_name(&hidden, name) && shown++ < MOST_SIZES)
            text_add(text, "%s%s=%lld", shown == 1 ? " at " : ", ",
                     printable_within(text->arena, name, LONGEST_SYMBOL), json_integer_value(size));
    }
    text_add(text, "%s\n", shown > MOST_SIZES ? ", ..." : "");
}

// ---- Time ----

// In operations of the float32 tile at its peak: the longer of the kernel's arithmetic and its traffic.
static double estimate_time(struct module *module, const struct kernel *kernel,
                            const struct trace_kernel *described, double bytes)
{
    enum {
        FLOPS_A_BYTE = 4
    }; // a core's peak over its bandwidth past the second cache: 3 on Zen 3, 5 on Zen 5
    double speed = described->operands == INGOT_UINT8
                       ? tile_table[best_tile(&module->target, INGOT_UINT8, 1)].speed
                   : described->operands == INGOT_BFLOAT16 ? 2.0
                                                           : 1.0;
    double arithmetic = 0;
    for (int i = 0; i < kernel->nodes.count; i++) {
        const struct op_info *info = op_info(kernel->nodes.items[i]->op);
        double flops = (double)dim_nominal(node_flops(module, kernel->nodes.items[i]));
        // An addition takes as long as a multiply-add, which counts as two operations.
        arithmetic +=
            flops * (info->class == CLASS_HEAVY ? (1 - described->flops_saved) / speed : 2 * info->cost);
    }
    return fmax(arithmetic, FLOPS_A_BYTE * bytes);
}

static void add_kernels(struct summary *summary, const json_t *rows, struct module *module,
                        const struct program *program, unsigned remedies)
{
    size_t i;
    const json_t *row;
    json_array_foreach(rows, i, row)
    {
        int id = (int)number_at(row, "id");
        const struct trace_kernel *kernel = &program->kernels->kernels[id];
        double bytes = number_at(row, "bytes");
        summary_add_kernel(
            summary,
            (struct kernel_cost){kernel, estimate_time(module, module->kernels.items[id], kernel, bytes),
                                 number_at(row, "flops"), bytes, kernel->remedies & remedies});
    }
}

// ---- Memory ----

struct lifetime {
    double bytes;
    int first, last; // among the graph's kernels
};

static const struct value *holder_of(const struct value *value)
{
    while (value->home)
        value = value->home;
    return value;
}

// For each of the graph's kernels, how the bytes of the tensors between kernels change just before it.
static double *changes_of_memory(struct arena *arena, const struct graph *graph)
{
    struct map lifetimes = {0};
    LIST(struct lifetime *) all = {0};
    for (int i = 0; i < graph->outputs.count; i++) // they are the caller's, so they count for nothing
        map_put_id(arena, &lifetimes, graph->outputs.items[i].value->id, NEW(arena, struct lifetime));
    for (int place = 0; place < graph->kernels.count; place++) {
        const struct kernel *kernel = graph->kernels.items[place];
        struct value **inputs;
        for (int i = 0, count = kernel_inputs(graph->module, kernel, &inputs); i < count; i++) {
            struct lifetime *lifetime = map_get_id(&lifetimes, holder_of(inputs[i])->id);
            if (lifetime)
                lifetime->last = place;
        }
        for (int i = 0; i < kernel->outputs.count; i++) {
            const struct value *value = holder_of(kernel->outputs.items[i].value);
            if (map_get_id(&lifetimes, value->id))
                continue;
            struct lifetime born = {(double)dim_nominal(value_bytes_as_dim(graph->module, value)), place,
                                    place};
            LIST_PUSH(arena, &all, arena_copy(arena, &born, sizeof born));
            map_put_id(arena, &lifetimes, value->id, all.items[all.count - 1]);
        }
        module_clear_scratch(graph->module);
    }
    double *changes = NEW_ARRAY(arena, double, graph->kernels.count + 1);
    for (int i = 0; i < all.count; i++) {
        changes[all.items[i]->first] += all.items[i]->bytes;
        changes[all.items[i]->last + 1] -= all.items[i]->bytes;
    }
    return changes;
}

static double bytes_of(struct module *module, const struct graph_port *port)
{
    return (double)dim_nominal(shape_count(module, &port->shape)) * (double)type_size(port->value->type);
}

static void set_bytes(json_t *report, const char *key, double bytes)
{
    set_integer(report, key, bytes < 0x1p63 ? (json_int_t)bytes : INT64_MAX);
}

static void write_memory(struct summary *summary, json_t *report, const struct graph *graph,
                         const struct program *program)
{
    const double *changes = changes_of_memory(summary->text.arena, graph);
    const struct trace_kernel *fullest = NULL;
    double alive = 0, peak = 0, outputs = 0;
    for (int place = 0; place < graph->kernels.count; place++) {
        alive += changes[place];
        fullest = alive > peak ? &program->kernels->kernels[graph->kernels.items[place]->id] : fullest;
        peak = fmax(peak, alive);
    }
    const struct graph_port *largest = graph->outputs.items;
    for (int i = 0; i < graph->outputs.count; i++) {
        const struct graph_port *port = &graph->outputs.items[i];
        outputs += bytes_of(graph->module, port);
        largest = bytes_of(graph->module, port) > bytes_of(graph->module, largest) ? port : largest;
    }
    // A GPU's weights are not packed for a plan, so their size is not known.
    int64_t weights = program->gpu_placements ? 0 : program->kernels->weight_bytes;
    write_weights_and_peak(summary, (double)weights, peak, fullest);
    if (graph->outputs.count > 1)
        write_memory_line(summary, outputs, "its %d outputs, of which the largest is '%s'",
                          graph->outputs.count, printable_within(summary->text.arena, largest->name, 40));
    else
        write_memory_line(summary, outputs, "its output");
    set_member(report, "weight_bytes", program->gpu_placements ? json_null() : json_integer(weights));
    set_bytes(report, "peak_bytes", peak);
    set_bytes(report, "output_bytes", outputs);
}

void summarise_plan(struct arena *arena, json_t *report, const struct graph *graph,
                    const struct program *program, unsigned remedies)
{
    struct summary summary = {.text.arena = arena};
    if (graph) {
        write_totals(&summary.text, report, graph);
        add_kernels(&summary, json_object_get(report, "kernels"), graph->module, program, remedies);
        if (summary.time > 0)
            text_add(&summary.text, "\nTime, as estimated%s; 'ingot profile' measures it\n",
                     json_object_size(json_object_get(report, "sizes"))
                         ? " at those sizes, which --dim changes"
                         : "");
        write_times(&summary);
        write_memory(&summary, report, graph, program);
    } else {
        write_specialisations(&summary.text, json_object_get(report, "specialisations"));
    }
    finish_summary(&summary, report);
}
