// Makes a model's contexts, and runs the program that fits what was fed.
#include "model/context.h"

#include <stdlib.h>

#include "model/device_state.h"
#include "model/from_library.h"
#include "trace/trace.h"

// ---- Running ----

// Also those that the program holds as constants, by which a second try chooses its variant.
static bool copy_overlapped_inputs(struct context *base, struct error *error)
{
    for (int i = 0; i < base->ports.input_count; i++)
        if (base->inputs[i].is_overlapped && !context_input(base, i, &(ingot_tensor){0}, error))
            return false;
    return true;
}

// As they were before an earlier try wrote any output. They last until a program is bound.
static const ingot_tensor *original_feeds(struct context *base)
{
    for (int i = 0; i < base->ports.input_count; i++) {
        const struct context_input *input = &base->inputs[i];
        base->bound[i] = input->is_overlapped && input->copy.type ? input->copy : base->feeds[i];
    }
    return base->bound;
}

static bool bind_inputs(ingot_context *context, const struct variant *variant, struct engine engine,
                        struct error *error)
{
    bool keeps_states = engine.group && context->base.states;
    if ((keeps_states && !device_io_start(context, error)) ||
        !device_io_bind(context, variant, engine.group, error) ||
        (keeps_states && !device_states_bind(context, variant, engine.group, error)) ||
        !context_bind(&context->base, variant->compiled.program, variant->input_indices, error) ||
        !copy_overlapped_inputs(&context->base, error) || !engine_bind(engine, context->base.bound, error))
        return false;
    context_start(&context->base, engine_executor(engine));
    return true;
}

static bool run_variant(ingot_context *context, const struct variant *variant, struct engine engine,
                        struct error *error)
{
    ingot_span span = trace_begin(INGOT_OPERATOR_LEVEL);
    if (!bind_inputs(context, variant, engine, error) ||
        !engine_run(engine, context_provide, &context->base, error) || !device_io_deliver(context, error)) {
        device_states_settle(context, false);
        return false;
    }
    if (span.begin)
        engine_trace_run(engine, span);
    atomic_store_explicit(&context->model->workspace_bytes, engine_workspace_bytes(engine),
                          memory_order_relaxed);
    return true;
}

static bool switch_variant(ingot_context *context, const ingot_tensor *feeds, bool separate_dims,
                           struct error *error)
{
    ingot_model *model = context->model;
    struct variant *variant = variant_acquire(model, feeds, separate_dims, error);
    struct engine engine = {0};
    if (!variant || !engine_start(&engine, &variant->compiled, model->pool, &context->base.quota, error)) {
        variant_release(variant);
        return false;
    }
    engine_stop(context->special);
    variant_release(context->variant);
    context->special = engine;
    context->variant = variant;
    return true;
}

static bool run_specialised(ingot_context *context, bool separate_dims, struct error *error)
{
    if (!device_io_fetch_all(context, error))
        return false;
    const ingot_tensor *feeds = original_feeds(&context->base);
    bool fits = context->variant && variant_fits(context->model, context->variant, feeds, separate_dims);
    return (fits || switch_variant(context, feeds, separate_dims, error)) &&
           run_variant(context, context->variant, context->special, error);
}

static bool blames_the_inputs(ingot_status status)
{
    return status == INGOT_BAD_INPUT || status == INGOT_BAD_ARGUMENT || status == INGOT_BAD_MODEL ||
           status == INGOT_UNSUPPORTED;
}

// Exporters give one name to dims that need not be equal. If the model cannot run so, both facts are told.
static bool run_with_separate_dims(ingot_context *context, struct error *difference)
{
    struct error error = {0};
    bool done = run_specialised(context, true, &error);
    if (done)
        error_clear(difference);
    else
        fail(difference, blames_the_inputs(error.status) ? difference->code : error.code,
             "%s; with these sizes, %s", error_message(difference), error_message(&error));
    error_clear(&error);
    return done;
}

static bool has_empty_feed(const ingot_context *context)
{
    for (int i = 0; i < context->model->input_count; i++)
        for (int axis = 0; axis < context->base.feeds[i].rank; axis++)
            if (context->base.feeds[i].shape[axis] == 0)
                return true;
    return false;
}

static bool run_main(ingot_context *context, struct error *error)
{
    if (run_variant(context, context->model->main, context->main, error))
        return true;
    if (error->code != INGOT_BAD_INPUT || !context->model->main_assumes || !has_empty_feed(context))
        return false;
    error_clear(error);
    return run_specialised(context, false, error);
}

static bool run(struct context *base, struct error *error)
{
    ingot_context *context = (ingot_context *)base;
    const ingot_model *model = context->model;
    if (!device_io_begin(context, error))
        return false;
    if (model->library)
        return device_io_fetch_all(context, error) && run_opened_library(context, error) &&
               device_io_deliver(context, error);
    bool needs_variant = !model->main;
    for (int i = model->input_count; i < model->feedable_count; i++)
        needs_variant |= base->feeds[i].type != INGOT_UNDEFINED;
    if (needs_variant && !device_states_fetch(context, error)) // it may be chosen by their contents
        return false;
    // Inside a merged decoder's If, no cache could be updated in place. A variant has only one of its
    // branches.
    needs_variant |= base->states && base->states->switch_input != NONE && model->onnx;
    return (needs_variant ? run_specialised(context, false, error) : run_main(context, error)) ||
           (error->code == INGOT_CODE_DIMS_DIFFER && run_with_separate_dims(context, error));
}

static void release_memory(struct context *base)
{
    engine_release_memory(((ingot_context *)base)->main);
    engine_release_memory(((ingot_context *)base)->special);
}

static void settle(struct context *base, bool keeps)
{
    if (base->states_are_elsewhere)
        settle_library_state(base, keeps);
    else
        device_states_settle((ingot_context *)base, keeps);
}

// ---- Contexts ----

ingot_context *model_context_create(ingot_model *model, struct error *error)
{
    static const struct context_calls calls = {run, release_memory, settle};
    ingot_context *context = calloc(1, sizeof *context);
    if (!context) {
        fail_no_memory(error);
        return NULL;
    }
    context->model = model;
    context->base.quota.limit = model->options.max_run_bytes;
    struct ports ports = {model->feedable_count, model->input_count, model->output_count, model->inputs,
                          model->outputs};
    if (context_open(&context->base, ports, &calls, error) &&
        (!model->main ||
         engine_start(&context->main, &model->main->compiled, model->pool, &context->base.quota, error)))
        return context;
    model_context_free(context);
    return NULL;
}

void model_context_free(ingot_context *context)
{
    if (!context)
        return;
    if (context->library_context)
        context->model->library->entry->context_free(context->library_context);
    engine_stop(context->main);
    engine_stop(context->special);
    device_io_free(context);
    variant_release(context->variant);
    context_close(&context->base);
    free(context);
}

void model_context_reset(ingot_context *context)
{
    device_io_reset(context);
    context_reset(&context->base);
}

ingot_context *model_context_borrow(ingot_model *model, struct error *error)
{
    // One caller at a time needs no lock.
    ingot_context *context = atomic_exchange(&model->idle_context, NULL);
    if (context)
        return context;
    model_lock(model);
    context = model->more_idle_contexts;
    model->more_idle_contexts = context ? context->next_idle : NULL;
    model_unlock(model);
    return context ?: model_context_create(model, error);
}

void model_context_return(ingot_context *context)
{
    ingot_model *model = context->model;
    model_context_reset(context);
    context = atomic_exchange(&model->idle_context, context);
    if (!context)
        return;
    model_lock(model);
    context->next_idle = model->more_idle_contexts;
    model->more_idle_contexts = context;
    model_unlock(model);
}

void model_free_idle_contexts(ingot_model *model)
{
    model_context_free(model->idle_context);
    for (ingot_context *context = model->more_idle_contexts, *next; context; context = next) {
        next = context->next_idle;
        model_context_free(context);
    }
}
