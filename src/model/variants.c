// Specialising on first use: for an axis list or rank that depends on what is fed, for dims of one name that
// differ, and for a default that is overridden. A variant shares the weights of those before it.
#include <stdlib.h>
#include <string.h>

#include "kernels/cancel.h"
#include "model/assumptions.h"
#include "os/fork.h"
#include "os/thread.h"

void model_lock(const ingot_model *model)
{
    forks_postpone();
    pthread_mutex_lock((pthread_mutex_t *)&model->lock);
}

void model_unlock(const ingot_model *model)
{
    pthread_mutex_unlock((pthread_mutex_t *)&model->lock);
    forks_allow();
}

struct variant *variant_create(void)
{
    struct variant *variant = calloc(1, sizeof *variant);
    if (variant)
        atomic_init(&variant->references, 1);
    return variant;
}

void variant_release(struct variant *variant)
{
    if (variant && atomic_fetch_sub(&variant->references, 1) == 1) {
        arena_free(&variant->arena);
        free(variant);
    }
}

void connect_variant(ingot_model *model, struct variant *variant)
{
    const struct program *program = variant->compiled.program;
    int *inputs = NEW_ARRAY(&variant->arena, int, program->input_count);
    for (int i = 0; i < program->input_count; i++)
        inputs[i] = input_named(model, program->inputs[i].port.name);
    variant->input_indices = inputs;
}

struct specialisation {
    ingot_model *model;
    const ingot_tensor *feeds;
    bool separate_dims;
    struct variant *variant;
    struct variant *evicted; // to make room for it
    int earlier_count;
    struct variant
        *earlier[MAX_VARIANTS]; // with a reference to each, as a poll may run the model and evict them
    struct arena scratch, log_arena;
    struct stage_log *log;
};

static void share_weights(struct specialisation *work)
{
    const ingot_model *model = work->model;
    model_lock(model);
    for (; work->earlier_count < model->variant_count; work->earlier_count++) {
        work->earlier[work->earlier_count] = model->variants[work->earlier_count];
        atomic_fetch_add(&model->variants[work->earlier_count]->references, 1);
    }
    model_unlock(model);
    struct arena *arena = &work->variant->arena;
    struct weight_table *table = work->variant->weights = weight_table_create(arena, model->pool, 0);
    if (model->main)
        LIST_PUSH(arena, &table->earlier, model->main->weights);
    for (int i = 0; i < work->earlier_count; i++)
        LIST_PUSH(arena, &table->earlier, work->earlier[i]->weights);
}

static void specialise(void *argument)
{
    struct specialisation *work = argument;
    ingot_model *model = work->model;
    struct variant *variant = work->variant;
    work->log = begin_compilation(&work->log_arena, "specialise");
    share_weights(work);
    struct compilation compilation = {.scratch = &work->scratch,
                                      .arena = &variant->arena,
                                      .weight_table = variant->weights,
                                      .onnx = model->onnx,
                                      .options = &model->options,
                                      .pool = model->pool,
                                      .log = work->log};
    struct graph *graph = lower_for_feeds(model, &compilation, work->feeds, work->separate_dims, variant);
    variant->compiled = compile_graph(&compilation, graph);
    connect_variant(model, variant);
    end_compilation(&compilation);
}

// With the lock held. Whatever was at `place` is overwritten, and the caller gets a reference.
static void put_first(ingot_model *model, int place, struct variant *variant)
{
    memmove(&model->variants[1], &model->variants[0], (size_t)place * sizeof model->variants[0]);
    model->variants[0] = variant;
    atomic_fetch_add(&variant->references, 1);
}

// With the lock held.
static void keep_variant(void *argument)
{
    struct specialisation *work = argument;
    ingot_model *model = work->model;
    count_compilation(model, &work->variant->compiled, work->log, &work->log_arena);
    model->specialisations++;
    if (model->variant_count == MAX_VARIANTS)
        work->evicted = model->variants[MAX_VARIANTS - 1];
    else
        model->variant_count++;
    put_first(model, model->variant_count - 1, work->variant);
}

static struct variant *compile_variant(ingot_model *model, const ingot_tensor *feeds, bool separate_dims,
                                       struct error *error)
{
    struct specialisation work = {model, feeds, separate_dims, .variant = variant_create()};
    if (!work.variant) {
        fail_no_memory(error);
        return NULL;
    }
    bool built = try_call(specialise, &work, error);
    if (built) {
        model_lock(model);
        built = try_call(keep_variant, &work, error);
        model_unlock(model);
    }
    variant_release(work.evicted);
    for (int i = 0; i < work.earlier_count; i++)
        variant_release(work.earlier[i]);
    arena_free(&work.scratch);
    arena_free(&work.log_arena);
    if (built)
        return work.variant;
    variant_release(work.variant);
    // The model lowered as far as it could at load, so what is wrong now came with the inputs.
    if (error->status == INGOT_BAD_MODEL || error->status == INGOT_BAD_ARGUMENT)
        error->status = INGOT_BAD_INPUT;
    if (error->status == INGOT_IO_ERROR)
        error_context(error, "these inputs need the model to be compiled again");
    return NULL;
}

static struct variant *find_variant(ingot_model *model, const ingot_tensor *feeds, bool separate_dims)
{
    model_lock(model);
    int place = 0;
    while (place < model->variant_count && !variant_fits(model, model->variants[place], feeds, separate_dims))
        place++;
    struct variant *variant = place < model->variant_count ? model->variants[place] : NULL;
    if (variant)
        put_first(model, place, variant);
    model_unlock(model);
    return variant;
}

// A thread that was specialising when this process was forked would never end its turn. The lock is
// recursive, since a poll may run the model, as Python's signal handlers can.
static bool await_turn_to_specialise(ingot_model *model, struct error *error)
{
    model_lock(model);
    if (model->fork_generation != fork_generation()) {
        model->fork_generation = fork_generation();
        mutex_init_recursive(&model->specialising);
    }
    model_unlock(model);
    while (fail_if_cancelled(MUCH_WORK, error))
        if (mutex_lock_until(&model->specialising, monotonic_nanoseconds() + POLL_NANOSECONDS))
            return true;
    return false;
}

// Variants are compiled one at a time, so threads that need the same one share it, and the compiler's memory
// is needed once. A run whose variant exists waits for none of that.
struct variant *variant_acquire(ingot_model *model, const ingot_tensor *feeds, bool separate_dims,
                                struct error *error)
{
    struct variant *variant = find_variant(model, feeds, separate_dims);
    if (variant)
        return variant;
    if (!await_turn_to_specialise(model, error))
        return NULL;
    variant =
        find_variant(model, feeds, separate_dims) ?: compile_variant(model, feeds, separate_dims, error);
    pthread_mutex_unlock(&model->specialising);
    return variant;
}
