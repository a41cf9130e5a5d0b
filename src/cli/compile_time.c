// Prints a model's compile times from its statistics.
#include "compile_time.h"

#include <stdio.h>

#include "terminal.h"

static void print_stages(const json_t *stats)
{
    double total = number_at(stats, "compile_total_seconds");
    fprintf(stderr, "%-18s %5s %10s %7s  %s\n", "stage", "calls", "ms", "share", "nodes");
    const json_t *stages = json_object_get(stats, "compile_stages");
    for (size_t i = 0; i < json_array_size(stages); i++) {
        const json_t *stage = json_array_get(stages, i);
        double seconds = number_at(stage, "seconds");
        fprintf(stderr, "%-18s %5.0f %10.3f %6.1f%%", text_at(stage, "name"), number_at(stage, "calls"),
                seconds * 1e3, 100 * seconds / total);
        if (json_is_integer(json_object_get(stage, "nodes_before")))
            fprintf(stderr, "  %.0f -> %.0f", number_at(stage, "nodes_before"),
                    number_at(stage, "nodes_after"));
        fputc('\n', stderr);
    }
    fprintf(stderr, "%-24s %10.3f %6.1f%%\n", "total", total * 1e3, 100.0);
}

static void print_slow_function(const json_t *function)
{
    const json_t *ids = json_object_get(function, "ids");
    fprintf(stderr, "%10.1f %8.0f %9.1f %9.0f %6lld %7.0f  %-7s ",
            number_at(function, "estimated_seconds") * 1e3, number_at(function, "source_bytes"),
            number_at(function, "batch_seconds") * 1e3, number_at(function, "batch_functions"),
            json_integer_value(json_array_get(ids, 0)), number_at(function, "kernel_count") - 1,
            text_at(function, "kind"));
    write_safely(stderr, text_at(function, "name"), false);
    fputc('\n', stderr);
}

void report_compile_time(const ingot_model *model)
{
    char *text = NULL;
    check(ingot_model_stats(model, &text));
    json_t *stats = json_from_library(text);
    fflush(stdout);
    print_stages(stats);
    fprintf(
        stderr,
        "\n%.0f kernels; functions: %.0f generated (%.0f compiled, %.0f found in the cache), %.0f reused\n",
        number_at(stats, "kernels"), number_at(stats, "kernels_generated"),
        number_at(stats, "kernels_compiled"), number_at(stats, "cache_hits"),
        number_at(stats, "kernels_reused"));
    const json_t *slowest = json_object_get(stats, "slowest_to_compile");
    if (json_array_size(slowest))
        fprintf(
            stderr,
            "\nSlowest to compile. Only batches are timed: an estimate is a share of one, by source length.\n"
            "%10s %8s %9s %9s %6s %7s  %-7s %s\n",
            "est. ms", "bytes", "batch ms", "functions", "kernel", "reuses", "kind", "name");
    for (size_t i = 0; i < json_array_size(slowest); i++)
        print_slow_function(json_array_get(slowest, i));
    fputc('\n', stderr);
    json_decref(stats);
}

void report_time_of_load(const char *path, const ingot_options *options)
{
    ingot_model *model = NULL;
    check(ingot_load(path, options, &model));
    report_compile_time(model);
    ingot_model_free(model);
}
