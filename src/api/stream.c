// The calls of <ingot/stream.h>. A stream is a context with state, or one whose compiled library keeps that.
#include <ingot/stream.h>

#include "api/context.h"
#include "base/status.h"
#include "model/device_state.h"
#include "model/from_library.h"

static ingot_context *context_of(const ingot_stream *stream)
{
    return (ingot_context *)stream;
}

// NULL unless a library keeps the stream's state.
static const ingot_entry_v3 *library_of(const ingot_context *context)
{
    return context->base.states_are_elsewhere ? context->model->library->streams : NULL;
}

ingot_status ingot_stream_create(ingot_model *model, const ingot_link *links, size_t link_count,
                                 ingot_stream **stream)
{
    if (!model || !stream)
        return api_refuse(INGOT_BAD_ARGUMENT, "the model or the place for its stream is NULL");
    struct error error = {0};
    ingot_context *context = model_context_create(model, &error);
    bool done = context && context_keep_state(&context->base, links, link_count, &error) &&
                (!model->library || leave_state_to_library(context, links, link_count, &error));
    if (!done)
        model_context_free(context);
    *stream = done ? (ingot_stream *)context : NULL;
    return api_result(done, &error);
}

void ingot_stream_free(ingot_stream *stream)
{
    model_context_free(context_of(stream));
}

const ingot_link *ingot_stream_link(const ingot_stream *stream, size_t index)
{
    const struct states *states = stream ? context_of(stream)->base.states : NULL;
    return states && index < (size_t)states->count ? &states->items[index].link : NULL;
}

ingot_status ingot_stream_run(ingot_stream *stream, const ingot_named_tensor *inputs, size_t input_count,
                              const char *const *output_names, ingot_value **outputs, size_t output_count,
                              const ingot_run_options *options)
{
    ingot_context *context = context_of(stream);
    return run_request(
        context ? context->model : NULL, context,
        (struct run_request){inputs, input_count, output_names, outputs, output_count, options});
}

int64_t ingot_stream_length(const ingot_stream *stream)
{
    const ingot_context *context = context_of(stream);
    if (!context)
        return 0;
    return library_of(context) ? library_of(context)->length(context->library_context)
                               : states_length(context->base.states);
}

ingot_status ingot_stream_rewind(ingot_stream *stream, int64_t length)
{
    ingot_context *context = context_of(stream);
    if (!context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the stream is NULL");
    struct error error = {0};
    if (!library_of(context))
        return api_result(states_rewind(context->base.states, length, &error), &error);
    ingot_status status = library_of(context)->rewind(context->library_context, length);
    return status ? api_refuse(status, "%s", context->model->library->entry->error_message()) : INGOT_OK;
}

void ingot_stream_reset(ingot_stream *stream)
{
    ingot_context *context = context_of(stream);
    if (!context)
        return;
    device_states_reset(context);
    if (library_of(context))
        library_of(context)->reset(context->library_context);
    else
        states_reset(context->base.states);
}
