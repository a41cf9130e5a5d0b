// ingot_load_compiled(), and the runs of what it opens.
#include "model/from_library.h"

#include <stdlib.h>
#include <string.h>

#include <ingot/compiled.h>

#include "base/status.h"
#include "model/entry_point.h"
#include "model/options.h"
#include "runtime/containers.h"
#include "runtime/tensor_checks.h"
#include "trace/trace.h"

// Every library that has been written has these layouts built in.
_Static_assert(sizeof(ingot_tensor) == 24 && sizeof(ingot_port) == 40 && sizeof(ingot_entry_v1) == 120,
               "version 1 of the entry point is a stored format");

// ---- Opening ----

struct opening {
    ingot_model *model;
    const char *path;
    const ingot_options *options;
    struct arena scratch;
};

static void check_options(const ingot_options *options)
{
    if (strcmp(options->device, "cpu") != 0)
        throw_error(INGOT_UNSUPPORTED, "a library runs on the CPU, not on '%s'", options->device);
    if (options->no_optimize || options->no_jit || options->no_cache_hints || options->dim_count ||
        options->constant_count || options->output_count || options->preprocess || options->pin_count ||
        options->precision || options->initializer_count || options->data_folder)
        throw_error(
            INGOT_BAD_ARGUMENT,
            "only the threads and max_run_bytes can be chosen now; other options are for `ingot compile`");
}

static int count_ports(const ingot_port *(*port_at)(size_t index))
{
    int count = 0;
    while (port_at((size_t)count))
        count++;
    return count;
}

static void copy_ports(ingot_model *model, struct opened_library *library)
{
    struct arena *arena = &model->arena;
    model->feedable_count = model->input_count = count_ports(library->entry->input);
    model->inputs = NEW_ARRAY(arena, ingot_port, model->feedable_count);
    for (int i = 0; i < model->input_count; i++) {
        model->inputs[i] = *library->entry->input((size_t)i);
        map_put_name(arena, &model->input_names, model->inputs[i].name, &model->inputs[i]);
    }
    model->output_count = count_ports(library->entry->output);
    model->outputs = NEW_ARRAY(arena, ingot_port, model->output_count);
    struct program_port *outputs = NEW_ARRAY(arena, struct program_port, model->output_count);
    for (int i = model->output_count - 1; i >= 0; i--) {
        ingot_port port = model->outputs[i] = *library->entry->output((size_t)i);
        map_put_name(arena, &model->output_names, port.name, &model->outputs[i]);
        outputs[i] =
            (struct program_port){.port = port, .kind = port.kind, .item_type = port.type, .room_axis = NONE};
    }
    library->outputs = outputs;
}

static void open_library(void *argument)
{
    struct opening *opening = argument;
    ingot_model *model = opening->model;
    model->options = copy_options(&model->arena, opening->options);
    check_options(&model->options);
    struct opened_library *library = model->library = NEW(&model->arena, struct opened_library);
    const ingot_entry_v1 *entry = library->entry = open_entry_point(
        &model->arena, &opening->scratch, opening->path, &library->controls, &library->streams);
    ingot_status status = entry->model_open(model->options.threads, &library->model);
    if (status != INGOT_OK)
        throw_error(status, "%s", entry->error_message());
    arena_defer(&model->arena, entry->model_close, library->model);
    copy_ports(model, library);
    model->kernels = (int)entry->kernel_count;
    model->description.json = entry->description;
    LIST_PUSH(&model->arena, &model->description.paths, arena_format(&model->arena, "%s", opening->path));
}

ingot_status ingot_load_compiled(const char *library, const ingot_options *options, ingot_model **model)
{
    if (!library || !model)
        return api_refuse(INGOT_BAD_ARGUMENT, "the library's path or the place for the model is NULL");
    struct opening opening = {
        .model = *model = calloc(1, sizeof **model), .path = library, .options = options};
    if (!*model)
        return api_refuse(INGOT_NO_MEMORY, "out of memory");
    pthread_mutex_init(&opening.model->lock, NULL);
    struct error error = {0};
    bool opened = try_call(open_library, &opening, &error);
    arena_free(&opening.scratch);
    if (opened)
        return INGOT_OK;
    ingot_model_free(*model);
    *model = NULL;
    error_context(&error, "cannot open '%s' as a compiled model", library);
    return api_fail(&error);
}

// ---- Running ----

struct library_run {
    struct context *context;
    struct error *error;
};

static void *give_output_memory(void *argument, size_t index, const ingot_tensor *wanted)
{
    const struct library_run *run = argument;
    ingot_tensor tensor = *wanted;
    return context_provide(run->context, (int)index, &tensor, run->error) ? tensor.data : NULL;
}

// Strings and sequences come back in the library's memory. They are put as a program here leaves them.
static bool take_result(struct context *context, int index, ingot_tensor result, struct error *error)
{
    const struct program_port *port = &context->results[index];
    if (!needs_packing(port))
        return true;
    if (port->kind != INGOT_KIND_TENSOR &&
        !container_to_boxes(&context->unpacked, &port->port, &result, &result, error))
        return false;
    ingot_tensor own = result;
    if (!context_provide(context, index, &own, error))
        return false;
    if (tensor_bytes(&own))
        memcpy(own.data, result.data, tensor_bytes(&own));
    return true;
}

// The library has a token of its own, and decides when a poll is due.
static int relay_poll(void *argument)
{
    const struct cancel_token *token = argument;
    return token->stopped || (token->poll && token->poll(token->poll_argument));
}

static bool fail_as_library(const struct opened_library *library, ingot_status status, struct error *error)
{
    int code = library->streams ? library->streams->error_code() : (int)status;
    error->image = library->streams ? library->streams->error_image() + 1 : 0;
    return fail(error, code, "%s", library->entry->error_message());
}

static ingot_status start_library_context(ingot_context *context)
{
    const struct opened_library *library = context->model->library;
    ingot_status status = library->entry->context_create(library->model, &context->library_context);
    if (status == INGOT_OK) {
        library->controls->set_max_run_bytes(context->library_context, context->base.quota.limit);
        library->controls->set_poll(context->library_context, relay_poll, &context->base.cancel);
    }
    return status;
}

bool leave_state_to_library(ingot_context *context, const ingot_link *links, size_t count,
                            struct error *error)
{
    const struct opened_library *library = context->model->library;
    if (!library->streams)
        return true;
    context->base.states_are_elsewhere = true;
    ingot_status status = start_library_context(context)
                              ?: library->streams->keep_state(context->library_context, links, count);
    return status == INGOT_OK || fail_as_library(library, status, error);
}

void settle_library_state(struct context *base, bool keeps)
{
    ingot_context *context = (ingot_context *)base;
    context->model->library->streams->settle(context->library_context, keeps);
}

bool run_opened_library(ingot_context *context, struct error *error)
{
    ingot_model *model = context->model;
    struct context *base = &context->base;
    const ingot_entry_v1 *entry = model->library->entry;
    ingot_span span = trace_begin(INGOT_OPERATOR_LEVEL);
    base->results = model->library->outputs;
    ingot_tensor *results = heap_alloc(&base->unpacked, (size_t)model->output_count * sizeof *results, error);
    if (!results)
        return false;
    for (int i = 0; i < model->input_count; i++) {
        base->bound[i] = base->feeds[i];
        if (base->feeds[i].type && model->inputs[i].kind == INGOT_KIND_TENSOR &&
            !context_input(base, i, &base->bound[i], error))
            return false;
    }
    ingot_status status = context->library_context ? INGOT_OK : start_library_context(context);
    if (status == INGOT_OK)
        status = entry->run_into(context->library_context, base->bound, results, give_output_memory,
                                 &(struct library_run){base, error});
    if (error->status != INGOT_OK)
        return false;
    if (status != INGOT_OK)
        return fail_as_library(model->library, status, error);
    if (span.begin)
        trace_add_run(span, NULL);
    atomic_store_explicit(&model->workspace_bytes, entry->workspace_used(context->library_context),
                          memory_order_relaxed);
    for (int i = 0; i < model->output_count; i++)
        if (!take_result(base, i, results[i], error))
            return false;
    return true;
}
