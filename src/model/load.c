// Loading and freeing a model.
#include <stdlib.h>

#include "base/status.h"
#include "compiler/onnx/preprocess.h"
#include "kernels/cancel.h"
#include "memory/public.h"
#include "model/context.h"
#include "model/options.h"
#include "model/ports.h"
#include "runtime/executor.h"

struct load {
    ingot_model *model;
    struct model_source source;
    const ingot_options *options;
    struct arena scratch, log_arena;
    bool was_read; // so that a message does not yet name the file
};

static bool shares_a_dim(const struct graph *graph, struct arena *scratch)
{
    struct map seen = {0};
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct shape *shape = &graph->inputs.items[i].shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            void **slot = map_slot(scratch, &seen, &shape->dims[axis]->id, sizeof shape->dims[axis]->id);
            if (*slot && !dim_is_constant(shape->dims[axis]))
                return true;
            *slot = &seen;
        }
    }
    return false;
}

static void start_pool(ingot_model *model)
{
    struct error error = {0};
    model->pool = pool_create(model->options.threads, &error);
    if (!model->pool)
        rethrow(&error);
}

static void note_workspace(ingot_model *model, const struct program *program)
{
    struct executor *executor = executor_create(program, NULL, NULL);
    if (!executor)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    model->workspace_bytes = executor_workspace_bytes(executor);
    executor_free(executor);
}

static const struct program *compile_main(ingot_model *model, struct compilation *compilation,
                                          struct graph *graph)
{
    model->main = variant_create();
    if (!model->main)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    compilation->arena = &model->main->arena;
    model->main->compiled = compile_graph(compilation, graph);
    connect_variant(model, model->main);
    note_workspace(model, model->main->compiled.program);
    return model->main->compiled.program;
}

const struct onnx_model *model_as_compiled(struct arena *arena, const ingot_model *model,
                                           const struct onnx_model *read)
{
    const struct onnx_model *onnx = add_preprocess(arena, read, &model->options);
    return model->edit.apply ? model->edit.apply(arena, onnx, model->edit.argument) : onnx;
}

static void build_model(void *argument)
{
    struct load *load = argument;
    ingot_model *model = load->model;
    struct stage_log *log = begin_compilation(&load->log_arena, "load");
    model->options = copy_options(&model->arena, load->options);
    set_poll(&model->options);
    stage_begin(log, "start threads");
    start_pool(model);
    stage_end(log);
    struct compilation compilation = {
        .scratch = &load->scratch, .options = &model->options, .pool = model->pool, .log = log};
    stage_begin(compilation.log, "read");
    struct opened_source source = open_source(&load->scratch, load->source);
    stage_end(compilation.log);
    load->was_read = true;
    compilation.onnx = model_as_compiled(&load->scratch, model, source.onnx);

    struct lower_options options = lower_options_of(&model->options);
    struct graph *graph = compile_lower(&compilation, &options).graph;
    model->description = describe_model(&model->arena, compilation.onnx);
    describe_inputs(model, compilation.onnx);
    bool may_specialise =
        !graph || model->feedable_count > model->input_count || shares_a_dim(graph, &load->scratch);
    if (may_specialise)
        prepare_to_keep(&model->arena, &source);
    const struct program *program = graph ? compile_main(model, &compilation, graph) : NULL;
    describe_outputs(model, compilation.onnx, program);
    if (may_specialise) {
        stage_begin(log, "keep source");
        model->source = keep_source(&model->arena, &source, !program);
        stage_end(log);
    }
    check_source_unchanged(&source);
    end_compilation(&compilation);
    count_compilation(model, program ? &model->main->compiled : NULL, log, &load->log_arena);
}

ingot_status load_edited(struct model_source source, const ingot_options *options, struct model_edit edit,
                         ingot_model **model)
{
    if (!model)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the model is NULL");
    *model = NULL;
    if (!source.path && !source.bytes.data && !source.files)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model's path or bytes are NULL");
    struct load load = {.model = calloc(1, sizeof *load.model), .source = source, .options = options};
    if (!load.model)
        return api_refuse(INGOT_NO_MEMORY, "out of memory");
    pthread_mutex_init(&load.model->lock, NULL);
    load.model->edit = edit;
    struct error error = {0};
    bool built = try_cancellable(build_model, &load, &error);
    arena_free(&load.scratch);
    arena_free(&load.log_arena);
    if (built) {
        *model = load.model;
        return INGOT_OK;
    }
    ingot_model_free(load.model);
    if (load.was_read && source.path)
        error_context(&error, "'%s'", source.path);
    return api_fail(&error);
}

static ingot_status load_model(struct model_source source, const ingot_options *options, ingot_model **model)
{
    return load_edited(source, options, (struct model_edit){0}, model);
}

ingot_status ingot_load(const char *path, const ingot_options *options, ingot_model **model)
{
    return load_model((struct model_source){.path = path}, options, model);
}

ingot_status ingot_load_bytes(const void *bytes, size_t size, const ingot_options *options,
                              ingot_model **model)
{
    return load_model((struct model_source){.bytes = {size ? bytes : "", size}}, options, model);
}

ingot_status ingot_load_files(const ingot_file *files, size_t count, const ingot_options *options,
                              ingot_model **model)
{
    return load_model((struct model_source){.files = count ? files : NULL, .file_count = count}, options,
                      model);
}

void ingot_model_free(ingot_model *model)
{
    if (!model)
        return;
    model_free_idle_contexts(model);
    for (int i = 0; i < model->variant_count; i++)
        variant_release(model->variants[i]);
    variant_release(model->main);
    pool_free(model->pool);
    arena_free(&model->arena);
    pthread_mutex_destroy(&model->lock);
    free(model);
    public_drop_spares();
}
