// ingot_compile(): a model's program, planned for a target and written as a library.
#include <string.h>

#include <ingot/compiled.h>

#include "base/status.h"
#include "base/versioned.h"
#include "compiler/placements.h"
#include "export/export.h"
#include "io/json.h"
#include "model/analysis.h"
#include "model/model.h"
#include "model/preprocess.h"

struct request {
    const char *library;
    const ingot_compile_options *given;
};

static _Noreturn void refuse_needs(const struct analysis *analysis, const struct lowered *lowered)
{
    struct text text = {.arena = analysis->arena};
    text_add(&text, "the model would need the compiler at run time, which a library lacks:");
    for (int i = 0; i < lowered->needs.count; i++) {
        const struct lower_need *need = &lowered->needs.items[i];
        text_add(&text, "\n  node '%s': %s; settle it with %s", need->node, need->reason,
                 need_remedy(analysis, need));
    }
    throw_error(INGOT_UNSUPPORTED, "%s", text_string(&text));
}

static void free_pool(void *pool)
{
    pool_free(pool);
}

static const struct program *plan(struct analysis *analysis, const struct target *target, struct arena *arena)
{
    struct error error = {0};
    struct compilation *compilation = &analysis->compilation;
    struct arena *while_planning = child_arena(analysis->arena);
    compilation->pool = pool_create(analysis->options.threads, &error);
    if (!compilation->pool)
        rethrow(&error);
    arena_defer(while_planning, free_pool, compilation->pool);
    compilation->arena = arena;
    compilation->target = target;
    analysis->options.no_jit = true; // the fused kernels are built with the library

    struct lowered lowered = analysis_lower(analysis);
    if (!lowered.graph)
        refuse_needs(analysis, &lowered);
    const struct program *program = compile_graph(compilation, lowered.graph).program;
    arena_free(while_planning); // its threads would take the interrupts that deploy() puts off
    compilation->pool = NULL;
    return program;
}

// They are those of the loaded model.
static void add_ports(struct analysis *analysis, struct deployment *deployment)
{
    const struct program *program = deployment->program;
    const ingot_model *model = analysis_ports(analysis, program);
    ingot_port *inputs = NEW_ARRAY(analysis->arena, ingot_port, program->input_count);
    for (int i = 0; i < program->input_count; i++) {
        const ingot_port *input = map_get_name(&model->input_names, program->inputs[i].port.name);
        inputs[i] = *input;
    }
    deployment->inputs = inputs;
    deployment->outputs = model->outputs;
}

static const char *images_in_words(struct arena *arena, const struct image_preparation *preparation)
{
    return arena_format(arena, "%s; %s", geometry_in_words(arena, preparation),
                        colours_in_words(arena, preparation));
}

static const char *compile_library(struct analysis *analysis, void *argument)
{
    struct request *request = argument;
    ingot_compile_options options = INGOT_COMPILE_OPTIONS_INIT;
    read_versioned_or_throw(&options, sizeof options, request->given, "INGOT_COMPILE_OPTIONS_INIT");
    if (gpu_of_options(&analysis->options))
        throw_error(INGOT_UNSUPPORTED, "a library runs on the CPU, not on '%s'",
                    gpu_of_options(&analysis->options));
    if (analysis->options.no_jit)
        throw_error(INGOT_BAD_ARGUMENT, "a library holds native code, and cannot use the evaluator");
    if (analysis->options.max_run_bytes)
        throw_error(INGOT_BAD_ARGUMENT,
                    "max_run_bytes is chosen when a library is opened, not when it is made");

    struct sized_arena *sized_arena = sized_arena_create(analysis->arena);
    const struct image_preparation *preparation = preparation_of(analysis->compilation.onnx);
    struct deployment deployment = {
        .destination = choose_destination(analysis->arena, request->library, options.name, options.target),
        .sized_arena = sized_arena,
        .description = describe_model(analysis->arena, analysis->compilation.onnx).json,
        .images = preparation ? images_in_words(analysis->arena, preparation) : NULL};
    const struct destination *destination = &deployment.destination;
    deployment.program = plan(analysis, &destination->target, &sized_arena->watched);
    add_ports(analysis, &deployment);
    struct deployed deployed = deploy(analysis->arena, &deployment);
    json_t *report =
        json_pack("{so so ss ss si sI sI ss ss*}", "library", json_text(destination->library), "header",
                  json_text(destination->header), "name", destination->name, "instruction_set",
                  destination->target.name, "kernels", deployment.program->kernel_count, "file_bytes",
                  (json_int_t)deployed.file_bytes, "weight_bytes", (json_int_t)deployed.weight_bytes,
                  "link_with", deployed.link_with, "images", deployment.images);
    return serialize_json(analysis->arena, keep_json(analysis->arena, report), 0);
}

ingot_status ingot_compile(const char *path, const ingot_options *options, const char *library,
                           const ingot_compile_options *compile_options, char **json)
{
    if (!library)
        return api_refuse(INGOT_BAD_ARGUMENT, "the library's path is NULL");
    return analyse_model(path, options, compile_library, &(struct request){library, compile_options}, json);
}
