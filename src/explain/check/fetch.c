// Loads and runs either program, for some of its tensors.
#include <string.h>

#include "explain/check/check.h"
#include "model/model.h"

static void require(ingot_status status, enum side side)
{
    if (status != INGOT_OK)
        throw_error(status, "the %s program: %s", side == PLAIN ? "plain" : "optimised",
                    ingot_error_message());
}

struct loaded {
    ingot_model *model;
    ingot_context *context;
};

static void unload(void *argument)
{
    struct loaded *loaded = argument;
    ingot_context_free(loaded->context);
    ingot_model_free(loaded->model);
    *loaded = (struct loaded){0};
}

ingot_tensor *fetch_tensors(const struct checker *checker, enum side side, const char *const *names,
                            int count)
{
    struct arena *arena = checker->fetched;
    ingot_options options = checker->analysis->options;
    options.outputs = names;
    options.output_count = (size_t)count;
    options.no_optimize |= side == PLAIN;
    options.precision = side == LOWERED ? options.precision : INGOT_PRECISION_EXACT;
    options.no_jit |= side == PLAIN;
    // Not every tensor within a model can be joined from several devices, so the first is checked.
    options.device =
        side == PLAIN ? "cpu" : arena_string(arena, options.device, strcspn(options.device, ","));
    options.pin_count = side == PLAIN ? 0 : options.pin_count;
    struct loaded *loaded = NEW(arena, struct loaded);
    arena_defer(arena, unload, loaded);
    int cut_count = side == PLAIN ? 0 : checker->cuts.count;
    struct model_edit edit = {cut_count ? apply_cuts : NULL, checker};
    require(
        load_edited((struct model_source){.path = checker->analysis->path}, &options, edit, &loaded->model),
        side);
    require(ingot_context_create(loaded->model, &loaded->context), side);
    require(ingot_set_poll(loaded->context, options.poll, options.poll_argument), side);
    for (size_t i = 0; i < checker->input_count; i++)
        require(ingot_set_input(loaded->context, checker->inputs[i].name, &checker->inputs[i].tensor), side);
    for (int i = 0; i < cut_count; i++) {
        const ingot_named_tensor *fed = &checker->cuts.items[i]->plain_input;
        require(ingot_set_input(loaded->context, fed->name, &fed->tensor), side);
    }
    require(ingot_run(loaded->context), side);
    ingot_tensor *tensors = NEW_ARRAY(arena, ingot_tensor, count);
    for (int i = 0; i < count; i++) {
        require(ingot_take_output(loaded->context, (size_t)i, &tensors[i]), side);
        arena_defer(arena, ingot_free, tensors[i].data);
        tensors[i].shape = arena_copy(arena, tensors[i].shape, (size_t)tensors[i].rank * sizeof(int64_t));
    }
    unload(loaded);
    return tensors;
}
