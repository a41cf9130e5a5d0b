// A model's statistics.
#include <string.h>

#include "api/json.h"
#include "api/model.h"
#include "api/status.h"

static void count_stage(ingot_model *model, struct stage_row row)
{
    for (int i = 0; i < model->stage_count; i++) {
        if (strcmp(model->stages[i].name, row.name) == 0) {
            model->stages[i].calls += row.calls;
            model->stages[i].seconds += row.seconds;
            return;
        }
    }
    if (model->stage_count < MAX_STAGES)
        model->stages[model->stage_count++] = row;
}

void count_compilation(ingot_model *model, const struct compiled *compiled, const struct stage_log *log,
                       struct arena *scratch)
{
    struct stage_row *rows;
    for (int i = 0, count = stage_rows(log, scratch, &rows); i < count; i++)
        count_stage(model, rows[i]);
    if (!compiled)
        return;
    if (!model->main || compiled == &model->main->compiled)
        model->kernels = compiled->program->kernel_count;
    model->kernels_compiled += compiled->jit.compiled;
    model->cache_hits += compiled->jit.cache_hits;
    if (compiled->jit.failure && !model->jit_failure)
        model->jit_failure = arena_format(&model->arena, "%s", compiled->jit.failure);
}

static json_t *stats_of(const ingot_model *model)
{
    json_t *seconds = json_object();
    for (int i = 0; i < model->stage_count; i++)
        json_object_set_new(seconds, model->stages[i].name, json_real(model->stages[i].seconds));
    const char *obstacle = model->options.no_jit ? "the evaluator was asked for" : model->jit_failure;
    return json_pack("{si si si si ss so sI so si ss}", "kernels", model->kernels, "kernels_compiled",
                     model->kernels_compiled, "cache_hits", model->cache_hits, "specialisations",
                     model->specialisations, "backend", obstacle ? "evaluator" : "jit", "backend_reason",
                     json_text(obstacle ? obstacle : "every fused kernel has native code"), "workspace_bytes",
                     (json_int_t)model->workspace_bytes, "compile_seconds", seconds, "threads",
                     model->options.threads, "instruction_set", target_host().name);
}

ingot_status ingot_model_stats(const ingot_model *model, char **json)
{
    if (!model || !json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model or the place for its statistics is NULL");
    pthread_mutex_t *lock = (pthread_mutex_t *)&model->lock;
    pthread_mutex_lock(lock);
    json_t *stats = stats_of(model);
    pthread_mutex_unlock(lock);
    return handover_json(stats, json);
}
