// A profile's sums as JSON.
#include "explain/describe.h"
#include "explain/profile/profile.h"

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

static json_t *type_json(const struct profile_row *row)
{
    return json_pack("{ss sb}", "type", ingot_event_type_name(row->type), "special",
                     row->role == INGOT_ROLE_SPECIAL);
}

static json_t *event_json(const struct profile_row *row)
{
    return json_pack("{so ss ss so si}", "name", json_text(row->name), "type",
                     ingot_event_type_name(row->type), "role", ingot_event_role_name(row->role), "parent",
                     row->parent ? json_text(row->parent->name) : json_null(), "depth", row->depth);
}

static json_t *operator_json(const struct profile_row *row)
{
    return json_pack("{so}", "op_type", json_text(row->name));
}

static json_t *module_json(const struct profile_row *row)
{
    return json_pack("{so si}", "path", json_text(row->name), "depth", row->depth);
}

// Each row is followed by those that are summed under it. A module's share includes theirs.
static void add_rows(json_t *table, const struct row_list *rows,
                     json_t *(*describe)(const struct profile_row *row), double whole)
{
    for (int i = 0; i < rows->count; i++) {
        const struct profile_row *row = rows->items[i];
        double part = describe == module_json ? row->timing.total : row->timing.self;
        add_timing(add_item(table, describe(row)), row, part, whole);
        add_rows(table, &row->inner, describe, whole);
    }
}

static void add_kernel_row(json_t *table, const struct profile_row *row, const struct profile_sums *sums)
{
    const struct trace_kernel *kernel = row->kernel;
    json_t *item = add_kernel(table, kernel, row->device ?: "cpu", "op_types");
    set_integer(item, "program", row->program);
    set_member(item, "algorithm", *kernel->algorithm ? json_string(kernel->algorithm) : json_null());
    json_t *shares = add_list(item, "node_shares");
    for (int i = 0; i < kernel->node_count; i++)
        add_item(shares, json_real(kernel->nodes[i].share));
    add_timing(item, row, row->timing.self, sums->kernel_time);
    set_members(item, roofline_json(row));
    add_rows(add_list(item, "inner"), &row->inner, event_json, sums->busy);
}

static void add_memory(json_t *table, int program, const struct trace_memory *memory)
{
    json_t *item =
        add_item(table, json_pack("{si sI sI si so sI}", "program", program, "workspace_bytes",
                                  (json_int_t)memory->workspace_bytes, "peak_bytes",
                                  (json_int_t)memory->peak_bytes, "peak_kernel_id", memory->peak_kernel->id,
                                  "peak_kernel_name", json_text(memory->peak_kernel->name), "alive_count",
                                  (json_int_t)memory->alive_count));
    set_integer(item, "weight_bytes", memory->weight_bytes);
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
    add_rows(add_list(tables, "overview"), &sums.types, type_json, sums.busy);
    add_rows(add_list(tables, "events"), &sums.events, event_json, sums.busy);
    json_t *kernels = add_list(tables, "kernels");
    for (int i = 0; i < sums.kernels.count; i++)
        add_kernel_row(kernels, sums.kernels.items[i], &sums);
    add_rows(add_list(tables, "operators"), &sums.operators, operator_json, sums.kernel_time);
    add_rows(add_list(tables, "modules"), &sums.modules, module_json, sums.kernel_time);
    json_t *memories = add_list(tables, "memory");
    for (int i = 0; i < sums.memories.count; i++)
        if (sums.memories.items[i])
            add_memory(memories, i, sums.memories.items[i]);
    summarise_profile(arena, &sums, tables);
    return tables;
}
