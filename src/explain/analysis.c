// Reads a model for a report on it.
#include "explain/analysis.h"

#include <string.h>

#include "base/status.h"
#include "compiler/onnx/preprocess.h"
#include "io/json_result.h"
#include "memory/cancel.h"
#include "model/options.h"
#include "model/ports.h"

typedef const struct onnx_model *model_reader(struct arena *arena, const char *path);

struct job {
    struct study study;
    model_reader *read;
    const ingot_options *given;
    void (*work)(struct study *study, void *argument);
    void *argument;
};

static void run_job(void *argument)
{
    struct job *job = argument;
    struct study *study = &job->study;
    study->options = copy_options(study->arena, job->given);
    supervisor_poll_here(present_supervisor(), study->options.poll, study->options.poll_argument);
    study->compilation = (struct compilation){.scratch = study->arena,
                                              .arena = study->arena,
                                              .onnx = job->read(study->arena, study->path),
                                              .options = &study->options};
    study->compilation.onnx = add_preprocess(study->arena, study->compilation.onnx, &study->options);
    study->compilation.log = stage_log_create(study->arena);
    job->work(study, job->argument);
}

static ingot_status read_and_study(model_reader *read, const char *path, const ingot_options *options,
                                   void (*work)(struct study *study, void *argument), void *argument)
{
    if (!path)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model's path is NULL");
    struct arena arena = {0};
    struct job job = {{.arena = &arena, .path = path}, read, options, work, argument};
    struct error error = {0};
    bool done = attempt_supervised(&(struct supervisor){0}, run_job, &job, &error);
    arena_free(&arena);
    if (done)
        return INGOT_OK;
    if (job.study.compilation.onnx)
        error_context(&error, "'%s'", path);
    return api_fail(&error);
}

ingot_status study_model(const char *path, const ingot_options *options,
                         void (*work)(struct study *study, void *argument), void *argument)
{
    return read_and_study(onnx_read_file, path, options, work, argument);
}

struct description_job {
    void (*describe)(struct study *study, json_t *answer, void *argument);
    void *argument;
    json_t *answer;
};

static void run_description(struct study *study, void *argument)
{
    struct description_job *job = argument;
    job->answer = json_incref(keep_json(study->arena, json_object()));
    job->describe(study, job->answer, job->argument);
}

static ingot_status read_and_describe(model_reader *read, const char *path, const ingot_options *options,
                                      struct description_job job, char **text)
{
    *text = NULL;
    ingot_status status = read_and_study(read, path, options, run_description, &job);
    if (status == INGOT_OK)
        return public_json(job.answer, text);
    json_decref(job.answer);
    return status;
}

ingot_status study_in_json(const char *path, const ingot_options *options,
                           void (*describe)(struct study *study, json_t *answer, void *argument),
                           void *argument, char **text)
{
    return read_and_describe(onnx_read_file, path, options,
                             (struct description_job){describe, argument, NULL}, text);
}

ingot_status study_outline_in_json(const char *path, const ingot_options *options,
                                   void (*describe)(struct study *study, json_t *answer, void *argument),
                                   char **text)
{
    return read_and_describe(onnx_read_outline, path, options, (struct description_job){describe, NULL, NULL},
                             text);
}

const ingot_model *study_ports(const struct study *study, const struct program *program)
{
    ingot_model *model = NEW(study->arena, ingot_model);
    model->options = study->options;
    arena_defer(study->arena, (void (*)(void *))arena_free, &model->arena);
    describe_inputs(model, study->compilation.onnx);
    describe_outputs(model, study->compilation.onnx, program);
    return model;
}

const char *need_remedy(const struct study *study, const struct lower_need *need)
{
    const struct onnx_graph *graph = &study->compilation.onnx->graph;
    struct text text = {.arena = study->arena};
    for (int i = 0; i < graph->inputs.count && !need->contents; i++) {
        if (strcmp(graph->inputs.items[i].name, need->input) != 0)
            continue;
        ingot_port port = declared_port(study->arena, &graph->inputs.items[i], &study->options);
        for (int axis = 0; axis < port.rank; axis++)
            if (port.dim_names[axis])
                text_add(&text, "%s--dim %s=SIZE", text.length ? " " : "", port.dim_names[axis]);
    }
    if (!text.length)
        text_add(&text, "--const %s=VALUE", need->input);
    return text_string(&text);
}
