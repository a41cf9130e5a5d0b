// Loading and freeing a model.
#include <stdlib.h>

#include "base/status.h"
#include "compiler/onnx/stored.h"
#include "kernels/cancel.h"
#include "memory/public.h"
#include "model/context.h"
#include "model/options.h"
#include "model/ports.h"
#include "model/preprocess.h"
#include "os/pages.h"
#include "runtime/executor.h"

struct load {
    ingot_model *model;
    struct onnx_source source;
    struct model_edit edit;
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

static const struct onnx_model *read_source(struct arena *arena, struct load *load)
{
    load->source.options = &load->model->options;
    const struct onnx_model *onnx = onnx_read(arena, load->source);
    load->was_read = true;
    choose_preparation(&load->model->arena, onnx, load->source.path, &load->model->options);
    onnx = add_preprocess(arena, onnx, &load->model->options);
    return load->edit.apply ? load->edit.apply(arena, onnx, load->edit.argument) : onnx;
}

// Leaves the model with no main program if every run needs a variant. Returns whether any can.
static bool compile_main(ingot_model *model, struct compilation *compilation)
{
    struct variant *main = model->main = variant_create();
    if (!main)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    compilation->arena = &main->arena;
    compilation->weight_table = main->weights =
        weight_table_create(&main->arena, model->pool, compilation->onnx->stored_bytes);
    struct lower_options options = lower_options_of(&model->options);
    struct lowered lowered = compile_lower(compilation, &options);
    struct graph *graph = lowered.graph;
    model->main_assumes = lowered.assumes;
    describe_inputs(model, compilation->onnx);
    if (!graph) {
        model->main = NULL;
        variant_release(main);
        return true;
    }
    bool may_specialise = lowered.assumes || model->feedable_count > model->input_count ||
                          shares_a_dim(graph, compilation->scratch);
    main->compiled = compile_graph(compilation, graph);
    connect_variant(model, main);
    note_workspace(model, main->compiled.program);
    return may_specialise;
}

// A variant finds most weights packed, and reads the rest from the files. The caller's bytes will be gone, so
// those are copied. With no program yet, the weights wait in memory until the first one takes them.
static void keep_weights(const struct load *load, struct arena *arena)
{
    enum { SMALL_MODEL_BYTES = 4 << 20 }; // whose copy is worth not depending on its files
    const ingot_model *model = load->model;
    if (load->source.bytes.data || (load->source.path && model->onnx->stored_bytes <= SMALL_MODEL_BYTES))
        copy_stored(arena, model->onnx, model->pool);
    else if (load->source.path || model->options.data_folder)
        (model->main ? checksum_stored : read_stored_ahead)(arena, model->onnx, model->pool);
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
    struct arena *source_arena = child_arena(&model->arena);
    const struct onnx_model *onnx = compilation.onnx = read_source(source_arena, load);
    stage_end(log);

    model->onnx = compile_main(model, &compilation) ? onnx : NULL;
    const struct program *program = model->main ? model->main->compiled.program : NULL;
    model->description = describe_model(&model->arena, onnx);
    describe_outputs(model, onnx, program);
    if (model->onnx) {
        stage_begin(log, "keep weights");
        keep_weights(load, source_arena);
        stage_end(log);
    }
    check_files_unchanged(onnx);
    end_compilation(&compilation);
    if (!model->onnx)
        arena_free(source_arena);
    count_compilation(model, program ? &model->main->compiled : NULL, log, &load->log_arena);
}

ingot_status load_edited(struct onnx_source source, const ingot_options *options, struct model_edit edit,
                         ingot_model **model)
{
    if (!model)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the model is NULL");
    *model = NULL;
    if (!source.path && !source.bytes.data && !source.files)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model's path or bytes are NULL");
    struct load load = {
        .model = calloc(1, sizeof *load.model), .source = source, .edit = edit, .options = options};
    if (!load.model)
        return api_refuse(INGOT_NO_MEMORY, "out of memory");
    pthread_mutex_init(&load.model->lock, NULL);
    struct error error = {0};
    bool built = try_cancellable(build_model, &load, &error);
    arena_free(&load.scratch);
    arena_free(&load.log_arena);
    trim_heap(); // the graph can be half as large as 8-bit weights
    if (built) {
        *model = load.model;
        return INGOT_OK;
    }
    ingot_model_free(load.model);
    if (load.was_read && source.path)
        error_context(&error, "'%s'", source.path);
    return api_fail(&error);
}

static ingot_status load_model(struct onnx_source source, const ingot_options *options, ingot_model **model)
{
    return load_edited(source, options, (struct model_edit){0}, model);
}

ingot_status ingot_load(const char *path, const ingot_options *options, ingot_model **model)
{
    return load_model((struct onnx_source){.path = path}, options, model);
}

ingot_status ingot_load_bytes(const void *bytes, size_t size, const ingot_options *options,
                              ingot_model **model)
{
    return load_model((struct onnx_source){.bytes = {size ? bytes : "", size}}, options, model);
}

ingot_status ingot_load_files(const ingot_file *files, size_t count, const ingot_options *options,
                              ingot_model **model)
{
    return load_model((struct onnx_source){.files = count ? files : NULL, .file_count = count}, options,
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
