// The pipeline. Each pass is a file of this folder. One that needs more files has a folder of its name, and
// what several passes use is in common/.
#include "compiler/passes/passes.h"

enum when { ALWAYS, OPTIMIZED, PLAIN, HINTED, ON_CPU, ON_GPU, UNSPLIT, IN_INT8, PLACED, SPLIT };

static const struct pass {
    const char *name;
    void (*run)(struct graph *graph);
    enum when when;
} passes[] = {
    {"dead-code", remove_dead_code, ALWAYS},
    {"widen-halves", widen_halves, ALWAYS},
    {"fold-dequantize", fold_dequantize, OPTIMIZED},
    {"read-halves", read_halves, OPTIMIZED},
    {"pack-codes", pack_codes, ON_GPU},
    {"fold-constants", fold_constants, OPTIMIZED},
    {"share", share_subexpressions, OPTIMIZED},
    {"simplify", simplify, OPTIMIZED},
    {"move-transposes", move_transposes, OPTIMIZED},
    {"fold-pads", fold_pads, OPTIMIZED},
    {"fold-scales", fold_scales, OPTIMIZED},
    {"read-in-place", read_in_place, OPTIMIZED},
    {"simplify", simplify, OPTIMIZED},
    {"read-halves", read_halves, OPTIMIZED},
    {"fold-constants", fold_constants, OPTIMIZED},
    {"share", share_subexpressions, OPTIMIZED},
    {"quantize-weights", quantize_weights, IN_INT8},
    {"merge-matmuls", merge_matmuls, OPTIMIZED},
    {"in-place", update_in_place, UNSPLIT},
    {"share-tables", share_tables, ON_CPU},
    {"split", split_batch, SPLIT},
    {"place", place_on_devices, PLACED},
    {"center-bytes", center_bytes, PLACED},
    {"ungroup-channels", ungroup_channels, ON_CPU},
    {"layout", choose_layouts, ALWAYS},
    {"split-reductions", split_reductions, ON_CPU},
    {"concats", assemble_concats, OPTIMIZED},
    {"fuse", fuse, OPTIMIZED},
    {"fuse", keep_apart, PLAIN},
    {"cache-hints", mark_cache_hints, HINTED},
};

// On the graph, and then on those that are left inside it.
static void run_within(struct graph *graph, const struct pass *pass)
{
    pass->run(graph);
    module_clear_scratch(graph->module);
    arena_clear(graph->module->pass_arena);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < node_graph_count(graph->nodes.items[i]); j++)
            run_within(graph->nodes.items[i]->attributes.control.graphs[j], pass);
}

void run_passes(struct graph *graph, const struct pass_options *options)
{
    const bool wanted[] = {[ALWAYS] = true,
                           [OPTIMIZED] = options->optimize,
                           [PLAIN] = !options->optimize,
                           [HINTED] = options->optimize && options->cache_hints,
                           [ON_CPU] = options->optimize && graph->module->placing.placements.count == 0,
                           [ON_GPU] = options->optimize && graph->module->placing.placements.count > 0,
                           [UNSPLIT] = options->optimize && !placing_splits(&graph->module->placing),
                           [IN_INT8] = graph->module->precision == INGOT_PRECISION_INT8,
                           [PLACED] = graph->module->placing.placements.count > 0,
                           [SPLIT] = placing_splits(&graph->module->placing)};
    for (int i = 0; i < COUNT_OF(passes); i++) {
        const struct pass *pass = &passes[i];
        if (!wanted[pass->when])
            continue;
        int before = graph->nodes.count;
        stage_begin(options->log, pass->name);
        run_within(graph, pass);
        graph_verify(graph, pass->name);
        arena_clear(graph->module->pass_arena);
        stage_count_nodes(options->log, before, graph->nodes.count);
        stage_end(options->log);
        if (options->after)
            options->after(options->argument, pass->name, graph);
    }
}
