// Prints a model's compile times from its statistics.
#include "session/compile_time.h"

#include "support/model.h"

static void note_blank_line(void)
{
    note_line("%s", "");
}

static void note_stage(const json_t *stage, double total_seconds)
{
    char nodes[64] = "";
    if (json_is_integer(json_object_get(stage, "nodes_before")))
        snprintf(nodes, sizeof nodes, "  %.0f -> %.0f", number_at(stage, "nodes_before"),
                 number_at(stage, "nodes_after"));
    double seconds = number_at(stage, "seconds");
    note_line("%-18s %5.0f %10.3f %6.1f%%%s", text_at(stage, "name"), number_at(stage, "calls"),
              seconds * 1e3, 100 * seconds / total_seconds, nodes);
}

static void note_stages(const json_t *stats)
{
    double total = number_at(stats, "compile_total_seconds");
    const json_t *stages = json_object_get(stats, "compile_stages");
    note_line("%-18s %5s %10s %7s  %s", "stage", "calls", "ms", "share", "nodes");
    for (size_t i = 0; i < json_array_size(stages); i++)
        note_stage(json_array_get(stages, i), total);
    note_line("%-24s %10.3f %6.1f%%", "total", total * 1e3, 100.0);
    note_blank_line();
}

static void note_slowest_functions(const json_t *functions)
{
    note_line("Slowest to compile. Only batches are timed: an estimate is a share of one, by source length.");
    note_line("%10s %8s %9s %9s %6s %7s  %-7s %s", "est. ms", "bytes", "batch ms", "functions", "kernel",
              "reuses", "kind", "name");
    for (size_t i = 0; i < json_array_size(functions); i++) {
        const json_t *function = json_array_get(functions, i);
        note_line("%10.1f %8.0f %9.1f %9.0f %6lld %7.0f  %-7s %s",
                  number_at(function, "estimated_seconds") * 1e3, number_at(function, "source_bytes"),
                  number_at(function, "batch_seconds") * 1e3, number_at(function, "batch_functions"),
                  json_integer_value(json_array_get(json_object_get(function, "ids"), 0)),
                  number_at(function, "kernel_count") - 1, text_at(function, "kind"),
                  text_at(function, "name"));
    }
    note_blank_line();
}

void report_compile_time(const json_t *stats)
{
    note_stages(stats);
    note_line("%.0f kernels; functions: %.0f generated (%.0f compiled, %.0f found in the cache), %.0f reused",
              number_at(stats, "kernels"), number_at(stats, "kernels_generated"),
              number_at(stats, "kernels_compiled"), number_at(stats, "cache_hits"),
              number_at(stats, "kernels_reused"));
    note_blank_line();
    const json_t *slowest = json_object_get(stats, "slowest_to_compile");
    if (json_array_size(slowest))
        note_slowest_functions(slowest);
}

void report_time_of_load(const char *path, const ingot_options *options)
{
    ingot_model *model = NULL;
    check(ingot_load(path, options, &model));
    json_auto_t *stats = model_stats(model);
    report_compile_time(stats);
    ingot_model_free(model);
}
