// Drives the compiler.
#include "compiler/compile.h"

#include <inttypes.h>

#include "base/printable.h"
#include "compiler/passes/passes.h"
#include "compiler/placements.h"
#include "compiler/plan/plan.h"
#include "compiler/remedies.h"
#include "compiler/upload.h"
#include "kernels/cancel.h"
#include "os/machine.h"

enum { MOST_UNSUPPORTED_SHOWN = 40 };

static _Noreturn void refuse_unsupported(struct arena *arena, const struct lowered *lowered)
{
    struct text text = {.arena = arena};
    int count = lowered->unsupported.count;
    text_add(&text, "%d node%s not supported:", count, count == 1 ? " is" : "s are");
    for (int i = 0; i < count && i < MOST_UNSUPPORTED_SHOWN; i++) {
        const struct unsupported_node *node = &lowered->unsupported.items[i];
        text_add(&text, "\n  %s%s%s (opset %" PRId64 "), node '%s': %s", printable(arena, node->domain),
                 *node->domain ? "." : "", printable(arena, node->op), node->opset,
                 printable(arena, node->node), node->reason);
    }
    if (count > MOST_UNSUPPORTED_SHOWN)
        text_add(&text, "\n  and %d more; `ingot inspect` lists them all", count - MOST_UNSUPPORTED_SHOWN);
    throw_error(INGOT_UNSUPPORTED, "%s", text_string(&text));
}

static void choose_precision(struct module *module, ingot_precision precision)
{
    if (precision != INGOT_PRECISION_EXACT && module->placing.placements.count)
        throw_error(INGOT_UNSUPPORTED, "only the precision 'exact' runs on a GPU");
    if (precision == INGOT_PRECISION_BFLOAT16 && !(module->target.features & FEATURE_AVX512_BF16))
        throw_error(INGOT_UNSUPPORTED, "the precision 'bfloat16' needs AVX-512 BF16, which %s lacks",
                    target_full_name(&module->target));
    module->precision = precision;
    module->target.allows_bfloat16 = precision == INGOT_PRECISION_BFLOAT16;
}

struct lowered compile_lower(const struct compilation *compilation, const struct lower_options *options)
{
    struct module *module = module_create(compilation->scratch);
    module->weight_table = compilation->weight_table;
    module->pool = compilation->pool;
    struct stage_log *opening = gpu_of_options(compilation->options) ? compilation->log : NULL;
    stage_begin(opening, "open devices");
    choose_placements(module, compilation->options);
    stage_end(opening);

    stage_begin(compilation->log, "lower");
    if (compilation->target)
        module->target = *compilation->target;
    choose_precision(module, compilation->options->precision);
    struct lower_options loosened = *options;
    const struct onnx_model *onnx = compilation->onnx;
    if (placing_splits(&module->placing))
        onnx = loosen_batch(module->arena, onnx, &loosened);
    struct lowered lowered = lower_model(module, onnx, &loosened);
    if (lowered.graph) {
        check_pins(module, onnx, compilation->options);
        graph_verify(lowered.graph, "lowering");
        stage_count_nodes(compilation->log, compilation->onnx->graph.nodes.count, lowered.graph->nodes.count);
    }
    stage_end(compilation->log);
    if (lowered.unsupported.count)
        refuse_unsupported(compilation->scratch, &lowered);
    return lowered;
}

static struct jit_result generate_code(const struct compilation *compilation, struct program *program)
{
    step_pointers steps = {0};
    list_steps(compilation->scratch, program, &steps);
    LIST(struct nest_launch *) launches = {0};
    for (int i = 0; i < steps.count; i++)
        for (int j = 0; j < steps.items[i]->nest_count && steps.items[i]->placement == ON_HOST; j++)
            LIST_PUSH(compilation->scratch, &launches, &steps.items[i]->nests[j]);
    struct jit_item *items = NEW_ARRAY(compilation->scratch, struct jit_item, launches.count);
    for (int i = 0; i < launches.count; i++)
        items[i].nest = &launches.items[i]->nest;
    struct jit_result result = jit_build(compilation->arena, &program->target, items, launches.count,
                                         usable_cores(), compilation->log);
    for (int i = 0; i < launches.count; i++) {
        launches.items[i]->function = items[i].function;
        launches.items[i]->name = items[i].name;
    }
    return result;
}

void compile_passes(const struct compilation *compilation, struct graph *graph,
                    void (*after)(void *argument, const char *pass, const struct graph *graph),
                    void *argument)
{
    run_passes(graph, &(struct pass_options){.optimize = !compilation->options->no_optimize,
                                             .cache_hints = !compilation->options->no_cache_hints,
                                             .log = compilation->log,
                                             .after = after,
                                             .argument = argument});
}

struct compiled compile_graph(const struct compilation *compilation, struct graph *graph)
{
    compile_passes(compilation, graph, NULL, NULL);
    struct plan_options options = {.arena = compilation->arena, .log = compilation->log};
    struct upload upload = {0};
    if (graph->module->placing.placements.count && !compilation->plans_only) {
        upload = start_upload(compilation, &graph->module->placing);
        options.upload = &upload;
    }
    struct program *program = plan_program(graph, &options);
    throw_if_cancelled(); // which leaves weights unpacked
    if (compilation->weight_table)
        weight_table_finish(compilation->weight_table);
    struct compiled compiled = {.program = program,
                                .device_program = upload.device_program,
                                .placement = summarise_placement(compilation->arena, graph)};
    if (!compilation->options->no_jit)
        compiled.jit = generate_code(compilation, program);
    find_remedies(compilation, graph->module, program);
    if (upload.device_program) {
        finish_upload(&upload, program, &compiled.jit);
        compiled.placement.weight_bytes = upload.device_program->constant_bytes;
    }
    return compiled;
}
