// Sums a model's compile events into its statistics.
#include "model/stats.h"

#include <string.h>

#include "model/model.h"

struct stage_log *begin_compilation(struct arena *log_arena, const char *name)
{
    struct stage_log *log = stage_log_create(log_arena);
    stage_begin(log, name);
    return log;
}

// Node counts stay those of the first compilation.
static void count_stage(struct compile_times *times, struct stage_row row)
{
    for (int i = 0; i < times->stage_count; i++) {
        if (strcmp(times->stages[i].name, row.name) == 0) {
            times->stages[i].calls += row.calls;
            times->stages[i].seconds += row.seconds;
            return;
        }
    }
    if (times->stage_count < MAX_STAGES)
        times->stages[times->stage_count++] = row;
    else
        times->other.seconds += row.seconds;
}

static void find_kernels(const struct program *program, const char *function_name, struct slow_function *slow)
{
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        bool calls_it = false;
        for (int i = 0; i < step->nest_count; i++)
            calls_it |= step->nests[i].name && strcmp(step->nests[i].name, function_name) == 0;
        if (calls_it && slow->kernel_count++ < MAX_KERNEL_IDS)
            slow->kernel_ids[slow->kernel_count - 1] = step->kernel;
        for (int i = 0; i < step_program_count(step); i++)
            find_kernels(step->control.programs[i], function_name, slow);
    }
}

static void rank_function(ingot_model *model, const struct program *program, const char *function_name,
                          struct slow_function slow)
{
    struct compile_times *times = &model->compile_times;
    int place = times->slow_count;
    while (place > 0 && times->slowest[place - 1].seconds < slow.seconds)
        place--;
    if (place == MAX_SLOW_FUNCTIONS)
        return;
    find_kernels(program, function_name, &slow);
    if (!slow.kernel_count)
        return;
    const struct trace_kernel *kernel = &program->kernels->kernels[slow.kernel_ids[0]];
    slow.name = arena_text(&model->arena, kernel->name);
    slow.kind = arena_text(&model->arena, kernel->kind);
    times->slow_count += times->slow_count < MAX_SLOW_FUNCTIONS;
    memmove(&times->slowest[place + 1], &times->slowest[place],
            (size_t)(times->slow_count - 1 - place) * sizeof slow);
    times->slowest[place] = slow;
}

// The compiler is timed only as a whole, so its time is shared among the functions by their length.
static void count_batch(ingot_model *model, const struct program *program, const struct stage_batch *batch)
{
    size_t total = 0;
    for (int i = 0; i < batch->function_count; i++)
        total += batch->lengths[i];
    for (int i = 0; i < batch->function_count; i++)
        rank_function(
            model, program, batch->functions[i],
            (struct slow_function){.seconds = batch->seconds * (double)batch->lengths[i] / (double)total,
                                   .batch_seconds = batch->seconds,
                                   .source_bytes = batch->lengths[i],
                                   .batch_functions = batch->function_count});
    model->compile_times.compiler_runs++;
}

static void count_kernels(ingot_model *model, const struct compiled *compiled)
{
    if (!model->main || compiled == &model->main->compiled)
        model->kernels = compiled->program->kernel_count;
    model->kernels_compiled += compiled->jit.compiled;
    model->cache_hits += compiled->jit.cache_hits;
    model->compile_times.reused += compiled->jit.reused;
    model->compile_times.generated += compiled->jit.generated;
    merge_summary(&model->arena, &model->placement, &compiled->placement);
    if (compiled->jit.failure && !model->jit_failure)
        model->jit_failure = arena_text(&model->arena, compiled->jit.failure);
    if (compiled->jit.cache_problem && !model->cache_problem)
        model->cache_problem = arena_text(&model->arena, compiled->jit.cache_problem);
}

void end_compilation(const struct compilation *compilation)
{
    struct stage_log *log = compilation->log;
    stage_begin(log, "free graph");
    arena_free(compilation->scratch);
    stage_end(log);
    stage_end(log);
}

void count_compilation(ingot_model *model, const struct compiled *compiled, const struct stage_log *log,
                       struct arena *log_arena)
{
    struct compile_times *times = &model->compile_times;
    struct stage_row *rows;
    int count = stage_rows(log, log_arena, &rows);
    // The first row is the event that holds the others.
    times->other =
        (struct stage_row){"other", times->other.calls + 1, times->other.seconds + rows[0].seconds, -1, -1};
    for (int i = 1; i < count; i++)
        count_stage(times, rows[i]);
    if (!compiled)
        return;
    count_kernels(model, compiled);
    struct stage_batch *batches;
    count = stage_batches(log, log_arena, &batches);
    for (int i = 0; i < count; i++)
        count_batch(model, compiled->program, &batches[i]);
}
