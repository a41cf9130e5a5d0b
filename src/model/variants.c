// Specialising on first use: for an axis list or rank that depends on what is fed, for dims of one name that
// differ, and for a default that is overridden.
#include <stdlib.h>
#include <string.h>

#include "kernels/cancel.h"
#include "model/model.h"
#include "model/options.h"
#include "os/clock.h"
#include "os/fork.h"
#include "runtime/containers.h"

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

static int input_named(const ingot_model *model, const char *name)
{
    const ingot_port *input = map_get_name(&model->input_names, name);
    if (!input)
        throw_error(INGOT_INTERNAL, "the program has an input, '%s', that the model lacks", name);
    return (int)(input - model->inputs);
}

void connect_variant(ingot_model *model, struct variant *variant)
{
    const struct program *program = variant->compiled.program;
    int *inputs = NEW_ARRAY(&variant->arena, int, program->input_count);
    for (int i = 0; i < program->input_count; i++)
        inputs[i] = input_named(model, program->inputs[i].port.name);
    variant->input_indices = inputs;
}

static bool holds(const struct assumption *assumption, const ingot_tensor *fed)
{
    const ingot_tensor *assumed = &assumption->tensor;
    if (assumption->fed != (fed->type != INGOT_UNDEFINED) || assumption->fixed == FIXED_NOTHING)
        return assumption->fed == (fed->type != INGOT_UNDEFINED);
    if (assumed->type == INGOT_SEQUENCE)
        return assumed->rank == container_item_rank(fed);
    if (assumed->rank != fed->rank ||
        memcmp(assumed->shape, fed->shape, (size_t)fed->rank * sizeof *fed->shape) != 0)
        return false;
    int64_t count = 0;
    count_elements(fed->rank, fed->shape, &count);
    if (assumption->fixed == FIXED_SHAPE || count == 0)
        return true;
    if (fed->type != INGOT_STRING)
        return memcmp(assumed->data, fed->data, (size_t)count * type_size(fed->type)) == 0;
    while (count > 0 && strcmp(((char **)assumed->data)[count - 1], ((char **)fed->data)[count - 1]) == 0)
        count--;
    return count == 0;
}

bool variant_fits(const ingot_model *model, const struct variant *variant, const ingot_tensor *feeds,
                  bool separate_dims)
{
    for (int i = 0; i < model->feedable_count; i++)
        if (!holds(&variant->assumptions[i], &feeds[i]))
            return false;
    return variant->separate_dims == separate_dims;
}

struct specialisation {
    ingot_model *model;
    const ingot_tensor *feeds;
    struct variant *variant;
    struct variant *evicted; // to make room for it
    struct arena scratch, log_arena;
    struct stage_log *log;
};

static struct lower_options options_for(struct specialisation *work)
{
    const ingot_model *model = work->model;
    struct lower_options options = lower_options_of(&model->options);
    LIST(ingot_named_tensor) constants = {0}, shapes = {0};
    LIST(const char *) defaults = {0};
    for (size_t i = 0; i < options.constant_count; i++)
        LIST_PUSH(&work->scratch, &constants, options.constants[i]);
    for (int i = 0; i < model->feedable_count; i++) {
        const struct assumption *assumption = &work->variant->assumptions[i];
        ingot_named_tensor named = {model->inputs[i].name, assumption->tensor};
        if (assumption->fixed == FIXED_CONTENTS)
            LIST_PUSH(&work->scratch, &constants, named);
        if (assumption->fixed == FIXED_SHAPE)
            LIST_PUSH(&work->scratch, &shapes, named);
        if (assumption->fed && i >= model->input_count)
            LIST_PUSH(&work->scratch, &defaults, named.name);
    }
    options.constants = constants.items;
    options.constant_count = (size_t)constants.count;
    options.shapes = shapes.items;
    options.shape_count = (size_t)shapes.count;
    options.fed_defaults = defaults.items;
    options.fed_default_count = (size_t)defaults.count;
    options.separate_dims = work->variant->separate_dims;
    return options;
}

static void meet_needs(struct specialisation *work, const struct lowered *lowered)
{
    bool progress = false;
    for (int i = 0; i < lowered->needs.count; i++) {
        const struct lower_need *need = &lowered->needs.items[i];
        int input = input_named(work->model, need->input);
        struct assumption *assumption = &work->variant->assumptions[input];
        enum fixed fixed = need->contents ? FIXED_CONTENTS : FIXED_SHAPE;
        if (work->model->inputs[input].kind != INGOT_KIND_TENSOR) {
            // Of a sequence or an optional, only the rank of its items is ever fixed.
            progress |= assumption->fixed == FIXED_NOTHING;
            assumption->fixed = FIXED_SHAPE;
            assumption->tensor =
                (ingot_tensor){INGOT_SEQUENCE, container_item_rank(&work->feeds[input]), NULL, NULL};
        } else if (assumption->fed && assumption->fixed < fixed) {
            *assumption = (struct assumption){
                true, fixed, copy_tensor(&work->variant->arena, &work->feeds[input], need->contents)};
            progress = true;
        }
    }
    if (!progress)
        throw_error(INGOT_UNSUPPORTED, "node '%s': %s", lowered->needs.items[0].node,
                    lowered->needs.items[0].reason);
}

static void specialise(void *argument)
{
    struct specialisation *work = argument;
    ingot_model *model = work->model;
    struct variant *variant = work->variant;
    variant->assumptions = NEW_ARRAY(&variant->arena, struct assumption, model->feedable_count);
    for (int i = 0; i < model->feedable_count; i++)
        variant->assumptions[i].fed = work->feeds[i].type != INGOT_UNDEFINED;
    work->log = begin_compilation(&work->log_arena, "specialise");
    struct compilation compilation = {.scratch = &work->scratch,
                                      .arena = &variant->arena,
                                      .options = &model->options,
                                      .pool = model->pool,
                                      .log = work->log};
    stage_begin(compilation.log, "read");
    compilation.onnx =
        model_as_compiled(&work->scratch, model, reread_source(&work->scratch, &model->source));
    stage_end(compilation.log);

    struct lowered lowered = {0};
    while (!lowered.graph) {
        struct lower_options options = options_for(work);
        lowered = compile_lower(&compilation, &options);
        if (!lowered.graph)
            meet_needs(work, &lowered);
    }
    variant->compiled = compile_graph(&compilation, lowered.graph);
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
    struct specialisation work = {.model = model, .feeds = feeds, .variant = variant_create()};
    if (!work.variant) {
        fail_no_memory(error);
        return NULL;
    }
    work.variant->separate_dims = separate_dims;
    bool built = try_call(specialise, &work, error);
    if (built) {
        model_lock(model);
        built = try_call(keep_variant, &work, error);
        model_unlock(model);
    }
    variant_release(work.evicted);
    arena_free(&work.scratch);
    arena_free(&work.log_arena);
    if (built)
        return work.variant;
    variant_release(work.variant);
    // The model lowered as far as it could at load, so what is wrong now came with the inputs.
    if (error->status == INGOT_BAD_MODEL || error->status == INGOT_BAD_ARGUMENT)
        error->status = INGOT_BAD_INPUT;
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
        model->specialising = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    }
    model_unlock(model);
    while (fail_if_cancelled(MUCH_WORK, error)) {
        struct timespec deadline = deadline_after(POLL_NANOSECONDS);
        if (pthread_mutex_timedlock(&model->specialising, &deadline) == 0)
            return true;
    }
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
