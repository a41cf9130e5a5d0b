// Reads a model without loading it.
#include "model/analysis.h"

#include <string.h>

#include "io/result.h"
#include "kernels/cancel.h"
#include "model/options.h"
#include "model/ports.h"
#include "model/preprocess.h"

struct job {
    const ingot_options *given;
    analysis_work *work;
    void *argument;
    struct onnx_source source;
    struct analysis analysis;
    const char *text;
};

static void read_and_work(void *argument)
{
    struct job *job = argument;
    struct analysis *analysis = &job->analysis;
    struct arena *arena = analysis->arena;
    if (!analysis->path)
        throw_error(INGOT_BAD_ARGUMENT, "the model's path is NULL");
    analysis->options = copy_options(arena, job->given);
    set_poll(&analysis->options);
    job->source.options = &analysis->options;
    analysis->as_read = onnx_read(arena, job->source);
    choose_preparation(arena, analysis->as_read, job->source.path, &analysis->options);
    analysis->compilation =
        (struct compilation){.scratch = arena,
                             .arena = arena,
                             .onnx = add_preprocess(arena, analysis->as_read, &analysis->options),
                             .options = &analysis->options,
                             .log = stage_log_create(arena)};
    job->text = job->work(analysis, job->argument);
}

static const char *run_job(struct arena *arena, void *argument)
{
    struct job *job = argument;
    struct error error = {0};
    job->analysis.arena = arena;
    if (try_cancellable(read_and_work, job, &error))
        return job->text;
    if (job->analysis.as_read) // the reader's own messages name the file
        error_context(&error, "'%s'", job->analysis.path);
    rethrow(&error);
}

ingot_status analyse_model(const char *path, const ingot_options *options, analysis_work *work,
                           void *argument, char **text)
{
    return analyse_files(path, NULL, 0, options, work, argument, text);
}

ingot_status analyse_files(const char *path, const ingot_file *files, size_t file_count,
                           const ingot_options *options, analysis_work *work, void *argument, char **text)
{
    struct onnx_source source = {
        .path = file_count ? NULL : path, .files = file_count ? files : NULL, .file_count = file_count};
    return return_text(run_job, &(struct job){options, work, argument, source, .analysis.path = path}, text);
}

struct lowered analysis_lower(const struct analysis *analysis)
{
    struct lower_options options = lower_options_of(&analysis->options);
    return compile_lower(&analysis->compilation, &options);
}

ingot_model *analysis_ports(const struct analysis *analysis, const struct program *program)
{
    ingot_model *model = NEW(analysis->arena, ingot_model);
    model->options = analysis->options;
    arena_defer(analysis->arena, (void (*)(void *))arena_free, &model->arena);
    describe_inputs(model, analysis->compilation.onnx);
    describe_outputs(model, analysis->compilation.onnx, program);
    return model;
}

const char *need_remedy(const struct analysis *analysis, const struct lower_need *need)
{
    const struct onnx_graph *graph = &analysis->compilation.onnx->graph;
    struct text text = {.arena = analysis->arena};
    for (int i = 0; i < graph->inputs.count && !need->contents; i++) {
        if (strcmp(graph->inputs.items[i].name, need->input) != 0)
            continue;
        ingot_port port = declared_port(analysis->arena, &graph->inputs.items[i], &analysis->options);
        for (int axis = 0; axis < port.rank; axis++)
            if (port.dim_names[axis])
                text_add(&text, "%s--dim %s=SIZE", text.length ? " " : "", port.dim_names[axis]);
    }
    if (!text.length)
        text_add(&text, "--const %s=VALUE", need->input);
    return text_string(&text);
}
