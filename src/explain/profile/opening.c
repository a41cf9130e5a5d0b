// The summary with which a profile opens.
#include <string.h>

#include "explain/profile/profile.h"
#include "explain/summary.h"

static const struct timing *timing_of(const struct profile_sums *sums, ingot_event_type type,
                                      const char *name)
{
    for (int i = 0; i < sums->events.count; i++)
        if (sums->events.items[i]->type == type && strcmp(sums->events.items[i]->name, name) == 0)
            return &sums->events.items[i]->timing;
    return NULL;
}

static void write_runs(struct summary *summary, const struct profile_sums *sums)
{
    const struct timing *runs = timing_of(sums, INGOT_EVENT_OPERATOR, "run");
    if (!runs)
        return;
    double flops = 0, mean = runs->total / (double)runs->calls;
    for (int i = 0; i < sums->kernels.count; i++)
        flops += sums->kernels.items[i]->roofline.flops;
    int decimals = mean < 1e5 ? 4 : mean < 1e7 ? 2 : 1;
    text_add(&summary->text,
             "A run takes %.*f ms on average (from %.*f to %.*f), and does %s in %d kernel%s.\n", decimals,
             mean * 1e-6, decimals, runs->least * 1e-6, decimals, runs->most * 1e-6,
             flops_text(summary->text.arena, flops / (double)runs->calls), sums->kernels.count,
             sums->kernels.count == 1 ? "" : "s");
}

// Unless nearly all of it is in kernels.
static void write_types(struct summary *summary, const struct profile_sums *sums)
{
    static const double least_share = 0.05;
    struct text line = {.arena = summary->text.arena};
    bool has_others = false;
    for (int i = 0; i < sums->types.count; i++) {
        const struct profile_row *row = sums->types.items[i];
        if (row->role == INGOT_ROLE_SPECIAL || !(row->timing.self > least_share * sums->busy))
            continue;
        text_add(&line, "%s%s %.0f%%", line.length ? ", " : "", ingot_event_type_name(row->type),
                 100 * row->timing.self / sums->busy);
        has_others |= row->type != INGOT_EVENT_KERNEL;
    }
    if (has_others)
        text_add(&summary->text, "All the time, by type of event: %s.\n", text_string(&line));
}

static void add_kernels(struct summary *summary, const struct profile_sums *sums)
{
    for (int i = 0; i < sums->kernels.count; i++) {
        const struct profile_row *row = sums->kernels.items[i];
        const struct trace_memory *memory = sums->memories.items[row->program];
        unsigned absent = memory && memory->copies_caches ? 0 : 1U << REMEDY_STREAM;
        double calls = (double)row->timing.calls;
        summary_add_kernel(
            summary, (struct kernel_cost){row->kernel, row->timing.self, row->roofline.flops / calls,
                                          row->roofline.bytes / calls, row->kernel->remedies & ~absent});
    }
}

// Of the program that needs the most.
static void write_memory(struct summary *summary, const struct profile_sums *sums)
{
    const struct trace_memory *most = NULL;
    for (int i = 0; i < sums->memories.count; i++) {
        const struct trace_memory *memory = sums->memories.items[i];
        if (memory &&
            (!most || memory->weight_bytes + memory->peak_bytes > most->weight_bytes + most->peak_bytes))
            most = memory;
    }
    if (!most)
        return;
    write_weights_and_peak(summary, (double)most->weight_bytes, (double)most->peak_bytes, most->peak_kernel);
}

void summarise_profile(struct arena *arena, const struct profile_sums *sums, json_t *tables)
{
    struct summary summary = {.text.arena = arena};
    const struct timing *waits = timing_of(sums, INGOT_EVENT_DATA_LOADER, "wait for batch");
    summary.loader_share = waits && sums->busy > 0 ? waits->self / sums->busy : 0;
    write_runs(&summary, sums);
    write_types(&summary, sums);
    add_kernels(&summary, sums);
    if (summary.time > 0)
        text_add(&summary.text, "\nTime in kernels\n");
    write_times(&summary);
    write_memory(&summary, sums);
    finish_summary(&summary, tables);
}
