// A profile's sums as JSON.
#include "explain/profile/report.h"
#include "explain/profile/sums.h"
#include "io/json.h"
#include "trace/names.h"

static json_t *seconds(double nanoseconds)
{
    return json_real(nanoseconds * 1e-9);
}

// Special events overlap the others, so they have no share.
static void add_timing(json_t *object, const struct profile_row *row, double part, double whole)
{
    const struct timing *timing = &row->timing;
    json_t *share = row->role == INGOT_ROLE_SPECIAL ? json_null() : json_real(whole > 0 ? part / whole : 0);
    set_members(object,
                json_pack("{sI so so so so so so}", "calls", (json_int_t)timing->calls, "total_seconds",
                          seconds(timing->total - row->nested), "self_seconds", seconds(timing->self),
                          "mean_seconds", seconds(timing->total / (double)timing->calls), "min_seconds",
                          seconds(timing->least), "max_seconds", seconds(timing->most), "share", share));
}

static void add_types(json_t *table, const struct profile_sums *sums)
{
    for (int i = 0; i < sums->types.count; i++) {
        const struct profile_row *row = sums->types.items[i];
        json_t *item = add_item(table, json_pack("{ss sb}", "type", event_type_name(row->type), "special",
                                                 row->role == INGOT_ROLE_SPECIAL));
        add_timing(item, row, row->timing.self, sums->busy);
    }
}

// Each row is followed by those that are summed under it.
static void add_events(json_t *table, const struct row_list *rows, double busy)
{
    for (int i = 0; i < rows->count; i++) {
        const struct profile_row *row = rows->items[i];
        json_t *item = add_item(
            table, json_pack("{so ss ss so si}", "name", json_text(row->name), "type",
                             event_type_name(row->type), "role", event_role_name(row->role), "parent",
                             row->parent ? json_text(row->parent->name) : json_null(), "depth", row->depth));
        add_timing(item, row, row->timing.self, busy);
        add_events(table, &row->inner, busy);
    }
}

static void add_kernel(json_t *table, const struct profile_row *row, const struct profile_sums *sums)
{
    const struct trace_kernel *kernel = row->kernel;
    json_t *item = add_item(
        table, json_pack("{si ss si so ss so}", "id", kernel->id, "device", row->device ?: "cpu", "program",
                         row->program, "name", json_text(kernel->name), "kind", kernel->kind, "algorithm",
                         *kernel->algorithm ? json_string(kernel->algorithm) : json_null()));
    json_t *nodes = add_list(item, "nodes"), *op_types = add_list(item, "op_types");
    json_t *shares = add_list(item, "node_shares");
    for (const struct trace_node *node = kernel->nodes; node < kernel->nodes + kernel->node_count; node++) {
        add_item(nodes, json_text(node->name));
        add_item(op_types, json_text(node->op_type));
        add_item(shares, json_real(node->share));
    }
    add_timing(item, row, row->timing.self, sums->kernel_time);
    set_members(item, roofline_json(&row->roofline, kernel, row->timing.calls, row->timing.total * 1e-9));
    add_events(add_list(item, "inner"), &row->inner, sums->busy);
}

static void add_operators(json_t *table, const struct profile_sums *sums)
{
    for (int i = 0; i < sums->operators.count; i++) {
        const struct profile_row *row = sums->operators.items[i];
        add_timing(add_item(table, json_pack("{so}", "op_type", json_text(row->name))), row,
                   row->timing.total, sums->kernel_time);
    }
}

static void add_modules(json_t *table, const struct row_list *rows, double kernel_time)
{
    for (int i = 0; i < rows->count; i++) {
        const struct profile_row *row = rows->items[i];
        add_timing(add_item(table, json_pack("{so si}", "path", json_text(row->name), "depth", row->depth)),
                   row, row->timing.total, kernel_time);
        add_modules(table, &row->inner, kernel_time);
    }
}

static void add_memory(json_t *table, int program, const struct trace_memory *memory)
{
    json_t *item =
        add_item(table, json_pack("{si sI sI si so sI}", "program", program, "workspace_bytes",
                                  (json_int_t)memory->workspace_bytes, "peak_bytes",
                                  (json_int_t)memory->peak_bytes, "peak_kernel_id", memory->peak_kernel->id,
                                  "peak_kernel_name", json_text(memory->peak_kernel->name), "alive_count",
                                  (json_int_t)memory->alive_count));
    json_t *alive = add_list(item, "alive");
    for (int i = 0; i < trace_listed_tensors(memory); i++)
        add_item(alive, json_pack("{so sI}", "name", json_text(memory->largest[i].name), "bytes",
                                  (json_int_t)memory->largest[i].bytes));
}

json_t *profile_tables(struct arena *arena, const struct ingot_profile *profile, bool ceilings)
{
    struct profile_sums sums = profile_sum(arena, profile, ceilings);
    json_t *tables = json_pack("{si sI sI sI si so}", "level", profile->level, "steps",
                               (json_int_t)profile->steps, "event_count", (json_int_t)profile->event_count,
                               "dropped_events", (json_int_t)profile->dropped, "programs",
                               sums.memories.count, "kernel_seconds", seconds(sums.kernel_time));
    keep_json(arena, tables);
    add_types(add_list(tables, "overview"), &sums);
    add_events(add_list(tables, "events"), &sums.events, sums.busy);
    json_t *kernels = add_list(tables, "kernels");
    for (int i = 0; i < sums.kernels.count; i++)
        add_kernel(kernels, sums.kernels.items[i], &sums);
    add_operators(add_list(tables, "operators"), &sums);
    add_modules(add_list(tables, "modules"), &sums.modules, sums.kernel_time);
    json_t *memories = add_list(tables, "memory");
    for (int i = 0; i < sums.memories.count; i++)
        if (sums.memories.items[i])
            add_memory(memories, i, sums.memories.items[i]);
    return tables;
}
