// A context's inputs and outputs, and the steps of a run.
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

#include "memory/public.h"
#include "runtime/containers.h"
#include "runtime/tensor_checks.h"

bool context_open(struct context *context, struct ports ports, const struct context_calls *calls,
                  struct error *error)
{
    context->ports = ports;
    context->calls = calls;
    context->copies = (struct heap){.quota = &context->quota, .what = "a copy of an input"};
    context->journal.heap = &context->copies;
    context->unpacked.quota = &context->quota;
    context->feeds = calloc((size_t)ports.input_count + 1, sizeof *context->feeds);
    context->bound = calloc((size_t)ports.input_count + 1, sizeof *context->bound);
    context->inputs = calloc((size_t)ports.input_count + 1, sizeof *context->inputs);
    context->outputs = calloc((size_t)ports.output_count + 1, sizeof *context->outputs);
    context->own_spans = spans_create(ports.output_count);
    context->callers_spans = spans_create(ports.output_count);
    return (context->feeds && context->bound && context->inputs && context->outputs && context->own_spans &&
            context->callers_spans) ||
           fail_no_memory(error);
}

void context_close(struct context *context)
{
    for (int i = 0; context->outputs && i < context->ports.output_count; i++) {
        ingot_free(context->outputs[i].memory);
        ingot_free(context->outputs[i].spare);
    }
    states_free(context->states);
    heap_free(&context->copies);
    heap_free(&context->unpacked);
    free(context->feeds);
    free(context->bound);
    free(context->inputs);
    free(context->outputs);
    free(context->own_spans);
    free(context->callers_spans);
}

void context_reset(struct context *context)
{
    for (int i = 0; i < context->ports.input_count; i++)
        context->feeds[i].type = INGOT_UNDEFINED;
    for (int i = 0; i < context->ports.output_count; i++)
        if (context->outputs[i].is_callers)
            context_set_output(context, i, NULL, NULL);
}

bool context_keep_state(struct context *context, const ingot_link *links, size_t count, struct error *error)
{
    if (context->states)
        return fail(error, INGOT_BAD_ARGUMENT, "the context keeps its state already");
    struct states *states = context->states = states_create(&context->ports, links, count, error);
    for (int i = 0; states && i < states->count; i++) {
        struct state *state = &states->items[i];
        context->inputs[state->input].state = context->outputs[state->output].state = state;
    }
    context_reset(context);
    return states != NULL;
}

// ---- Inputs ----

bool context_set_input(struct context *context, int index, const ingot_tensor *tensor, struct error *error)
{
    const ingot_port *port = &context->ports.inputs[index];
    struct context_input *input = &context->inputs[index];
    context->feeds[index].type = INGOT_UNDEFINED;
    input->bytes = 0;
    if (input->state)
        return fail(error, INGOT_BAD_INPUT, "input '%s' is fed by the stream, from output '%s'", port->name,
                    input->state->link.output);
    if (!tensor)
        return fail(error, INGOT_BAD_ARGUMENT, "input '%s': the tensor is NULL", port->name);
    bool fits = port->kind != INGOT_KIND_TENSOR
                    ? check_container(port, tensor, error)
                    : check_tensor(tensor, "input", port->name, &input->bytes, error) &&
                          port_accepts(port, tensor, error) && check_strings(tensor, port->name, error);
    if (fits)
        context->feeds[index] = with_shape_in(input->shape, tensor);
    return fits;
}

static bool check_all_fed(struct context *context, struct error *error)
{
    enum { MOST_SHOWN = 24 };
    int missing = 0;
    for (int i = 0; i < context->ports.required_count; i++) {
        char shape[SHAPE_TEXT_BYTES];
        const ingot_port *port = &context->ports.inputs[i];
        if (!context->feeds[i].type && port->kind & INGOT_KIND_OPTIONAL)
            context_set_input(context, i, &(ingot_tensor){.type = INGOT_NONE}, error);
        if (!context->feeds[i].type && missing++ < MOST_SHOWN)
            fail(error, INGOT_CODE_MISSING_INPUT, "%s%sinput '%s' is missing: expected %s %s",
                 error_message(error), missing > 1 ? "; " : "", port->name, type_name(port->type),
                 format_port_shape(shape, port));
    }
    if (missing > MOST_SHOWN)
        fail(error, INGOT_CODE_MISSING_INPUT, "%s; and %d more", error_message(error), missing - MOST_SHOWN);
    return missing == 0;
}

static bool is_updated_in_place(const struct context *context, int output, int input)
{
    const struct program_port *port = &context->results[output];
    return port->is_in_place &&
           (context->input_indices ? context->input_indices[port->past] : port->past) == input;
}

// Whether the running program can use a state where it lies, with any room that it has.
static bool stays_in_place(const struct context *context, const struct state *state)
{
    return !context->is_short_of_memory && is_updated_in_place(context, state->output, state->input) &&
           (!state->present.spare || state->present.axis == context->results[state->output].room_axis);
}

// A copy is made once, since a run that starts again may have written over the items of a sequence.
bool context_input(struct context *context, int index, ingot_tensor *tensor, struct error *error)
{
    const ingot_port *port = &context->ports.inputs[index];
    struct context_input *input = &context->inputs[index];
    *tensor = input->copy.type ? input->copy : context->feeds[index];
    if (input->copy.type)
        return true;
    if (input->state && !stays_in_place(context, input->state))
        state_make_dense(input->state);
    int output = input->shared_output;
    bool is_overwritten =
        input->is_overlapped && (output == NONE || !is_updated_in_place(context, output, index));
    if (port->kind != INGOT_KIND_TENSOR) {
        if (!container_to_boxes(&context->copies, port, tensor, tensor, error))
            return false;
        input->copy = *tensor;
    } else if (input->bytes && (is_overwritten || !is_aligned(tensor))) {
        void *aligned = heap_alloc(&context->copies, input->bytes, error);
        if (!aligned)
            return false;
        tensor->data = memcpy(aligned, tensor->data, input->bytes);
        input->copy = *tensor;
    }
    return true;
}

bool context_bind(struct context *context, const struct program *program, const int *input_indices,
                  struct error *error)
{
    journal_undo(&context->journal); // of an earlier try
    context->results = program->outputs;
    context->input_indices = input_indices;
    for (int i = 0; i < program->input_count; i++)
        if (!context_input(context, input_indices ? input_indices[i] : i, &context->bound[i], error))
            return false;
    return true;
}

// A cache that has outgrown its room gets half as much again, so its copies cost a few times its last size.
void context_start(struct context *context, struct executor *executor)
{
    enum { LEAST_SPARE = 64 };
    context->executor = executor;
    if (!context->states || !executor)
        return;
    executor_set_journal(executor, &context->journal);
    for (const struct state *state = context->states->items;
         state < context->states->items + context->states->count; state++) {
        int axis = context->results[state->output].room_axis;
        if (axis == NONE || !is_updated_in_place(context, state->output, state->input))
            continue;
        int64_t length = state->present.shape[axis];
        executor_set_room(executor, state->output, length + state->present.spare,
                          context->is_short_of_memory ? 0 : LEAST_SPARE + length / 2);
    }
}

// ---- Outputs ----

bool context_set_output(struct context *context, int index, const ingot_tensor *tensor, struct error *error)
{
    const char *name = context->ports.outputs[index].name;
    struct context_output *output = &context->outputs[index];
    output->is_callers = output->is_ready = false;
    if (!tensor)
        return true;
    if (output->state)
        return fail(error, INGOT_BAD_ARGUMENT, "output '%s' is kept by the stream", name);
    if (!check_tensor(tensor, "output", name, &output->bytes, error))
        return false;
    if (!is_aligned(tensor))
        return fail(error, INGOT_BAD_INPUT, "output '%s': the data is not aligned to its elements", name);
    output->tensor = with_shape_in(output->shape, tensor);
    output->is_callers = true;
    return true;
}

bool fail_overlap(struct error *error, const char *output, const char *other)
{
    return fail(error, INGOT_BAD_INPUT, "output '%s': its memory overlaps that of '%s'", output, other);
}

static size_t fed_bytes(const struct context *context, int index)
{
    return context->feeds[index].type ? context->inputs[index].bytes : 0;
}

// Outputs may not overlap each other. An input that one overlaps is copied, unless it is updated in place.
static bool find_overlaps(struct context *context, struct error *error)
{
    const struct ports *ports = &context->ports;
    struct span *spans = context->callers_spans;
    for (int i = 0; i < ports->output_count; i++) {
        const struct context_output *output = &context->outputs[spans[i].port];
        span_set(&spans[i], output->tensor.data, output->is_callers ? output->bytes : 0);
    }
    spans_sort(spans, ports->output_count);
    for (int i = 1; i < ports->output_count; i++)
        if (spans[i].begin < spans[i - 1].end)
            return fail_overlap(error, ports->outputs[spans[i - 1].port].name,
                                ports->outputs[spans[i].port].name);
    for (int i = 0; i < ports->input_count; i++) {
        const struct span *found =
            spans_find(spans, ports->output_count, context->feeds[i].data, fed_bytes(context, i));
        bool is_same = found && found->begin == (uintptr_t)context->feeds[i].data &&
                       found->end - found->begin == fed_bytes(context, i);
        context->inputs[i].shared_output = is_same ? found->port : NONE;
        context->inputs[i].is_overlapped = found != NULL;
    }
    return true;
}

static void swap_with_spare(struct context_output *output)
{
    void *memory = output->memory;
    output->memory = output->spare;
    output->spare = memory;
}

// A decoder feeds its last outputs straight back in, and the run would write over them. Strings and sequences
// are written only once the run is over.
static void set_fed_outputs_aside(struct context *context)
{
    struct span *spans = context->own_spans;
    int count = context->ports.output_count;
    for (int i = 0; i < count; i++) {
        const struct context_output *output = &context->outputs[spans[i].port];
        span_set(&spans[i], output->memory,
                 output->memory && !output->is_packed ? public_capacity(output->memory) : 0);
    }
    spans_sort(spans, count);
    for (int i = 0; i < context->ports.input_count; i++) {
        const struct span *found = spans_find(spans, count, context->feeds[i].data, fed_bytes(context, i));
        if (found && (uintptr_t)context->outputs[found->port].memory == found->begin)
            swap_with_spare(&context->outputs[found->port]);
    }
}

bool output_fits(const char *name, const ingot_tensor *given, const ingot_tensor *wanted, struct error *error)
{
    char expected[SHAPE_TEXT_BYTES];
    char got[SHAPE_TEXT_BYTES];
    if (given->type == wanted->type && given->rank == wanted->rank &&
        memcmp(given->shape, wanted->shape, (size_t)given->rank * sizeof *given->shape) == 0)
        return true;
    return fail(error, INGOT_BAD_INPUT, "output '%s': expected room for %s %s, got %s %s", name,
                type_name(wanted->type), format_sizes(expected, wanted->rank, wanted->shape),
                type_name(given->type), format_sizes(got, given->rank, given->shape));
}

// Its contents are lost.
static bool reserve(struct context *context, void **memory, size_t bytes, struct error *error)
{
    if (!quota_take_passing(&context->quota, bytes, "an output", error))
        return false;
    if (*memory && quota_reuses(&context->quota, public_capacity(*memory), bytes))
        return true;
    ingot_free(*memory);
    *memory = public_alloc(bytes);
    return *memory || fail_to_allocate(error, bytes, "an output");
}

static bool provide_state(struct context *context, struct state *state, ingot_tensor *tensor,
                          struct error *error)
{
    bool is_in_place = is_updated_in_place(context, state->output, state->input);
    int axis = is_in_place ? context->results[state->output].room_axis : NONE;
    int64_t room = axis == NONE ? 0 : executor_room(context->executor, state->output);
    for (int i = 0; axis != NONE && i < tensor->rank; i++)
        is_in_place &= i == axis ? room == state->present.shape[i] + state->present.spare
                                 : tensor->shape[i] == state->present.shape[i];
    return state_provide(state, tensor, axis, room, is_in_place, &context->quota, error);
}

static bool ask_caller(struct context *context, int index, ingot_tensor *tensor, struct error *error)
{
    const char *name = context->ports.outputs[index].name;
    size_t bytes = tensor_bytes(tensor);
    if (!quota_take_passing(&context->quota, bytes, "an output", error))
        return false;
    tensor->data = context->provide(context->provide_argument, (size_t)index, tensor);
    if (!tensor->data && bytes)
        return fail(error, INGOT_BAD_ARGUMENT, "output '%s': the caller gave no memory for its %zu bytes",
                    name, bytes);
    return is_aligned(tensor) ||
           fail(error, INGOT_BAD_ARGUMENT, "output '%s': the data is not aligned to its elements", name);
}

bool context_provide(void *argument, int index, ingot_tensor *tensor, struct error *error)
{
    struct context *context = argument;
    struct context_output *output = &context->outputs[index];
    const char *name = context->ports.outputs[index].name;
    bool is_packed = output->is_packed = needs_packing(&context->results[index]), provided;
    if (output->state)
        return is_packed
                   ? fail(error, INGOT_UNSUPPORTED, "output '%s': a state must be a tensor of numbers", name)
                   : provide_state(context, output->state, tensor, error);
    if (output->is_callers && is_packed)
        return fail(error, INGOT_BAD_ARGUMENT,
                    "output '%s': only a tensor of numbers can be written into the caller's memory", name);
    if (output->is_callers) {
        tensor->data = output->tensor.data;
        return output_fits(name, &output->tensor, tensor, error);
    }
    if (is_packed) {
        tensor->data = heap_alloc(&context->unpacked, tensor_bytes(tensor), error);
        provided = tensor->data != NULL;
    } else if (context->provide) {
        provided = ask_caller(context, index, tensor, error);
    } else {
        provided = reserve(context, &output->memory, tensor_bytes(tensor), error);
        tensor->data = output->memory;
    }
    output->tensor = with_shape_in(output->shape, tensor);
    return provided;
}

// The new strings may point into any of the last run's, so those stay as they are.
static bool pack_outputs(struct context *context, struct error *error)
{
    for (int i = 0; i < context->ports.output_count; i++) {
        struct context_output *output = &context->outputs[i];
        if (output->is_packed &&
            !reserve(context, &output->spare, packed_bytes(&context->results[i], &output->tensor), error))
            return false;
    }
    for (int i = 0; i < context->ports.output_count; i++) {
        struct context_output *output = &context->outputs[i];
        if (!output->is_packed)
            continue;
        swap_with_spare(output);
        ingot_tensor packed = pack_output(&context->results[i], &output->tensor, output->memory);
        output->tensor = with_shape_in(output->shape, &packed);
    }
    return true;
}

// ---- Runs ----

static void release_memory(struct context *context)
{
    heap_free(&context->unpacked);
    context->calls->release_memory(context);
}

void context_set_limit(struct context *context, size_t max_run_bytes)
{
    release_memory(context); // or a run could use it without asking
    heap_free(&context->copies);
    context->quota.limit = max_run_bytes;
}

static bool run_once(struct context *context, struct error *error)
{
    atomic_store_explicit(&context->quota.passing, 0, memory_order_relaxed);
    atomic_store_explicit(&context->quota.refused, false, memory_order_relaxed);
    heap_reset(&context->unpacked);
    bool done = context->calls->run(context, error) && pack_outputs(context, error);
    if (!done && context->states && context->calls->settle)
        context->calls->settle(context, false);
    if (!done && context->quota.refused)
        release_memory(context);
    return done;
}

static bool run(void *argument, struct error *error)
{
    struct context *context = argument;
    struct states *states = context->states_are_elsewhere ? NULL : context->states;
    if ((states && !states_feed(states, &context->ports, context->feeds, error)) ||
        (!context->states_are_elsewhere && !check_all_fed(context, error)) || !find_overlaps(context, error))
        return false;
    set_fed_outputs_aside(context);
    context->is_short_of_memory = false;
    bool can_save = context->quota.held > 0 || states, done = run_once(context, error);
    if (done || !context->quota.refused || !can_save)
        return done;
    context->is_short_of_memory = true;
    error_clear(error);
    return run_once(context, error);
}

void context_settle(struct context *context, bool keeps)
{
    if (context->states && context->calls->settle)
        context->calls->settle(context, keeps);
    if (keeps && context->states && !context->states_are_elsewhere)
        states_commit(context->states);
    if (!keeps)
        journal_undo(&context->journal);
    context->journal.last = NULL;
    heap_reset(&context->copies);
    for (int i = 0; i < context->ports.input_count; i++)
        context->inputs[i].copy.type = INGOT_UNDEFINED;
}

bool context_run(struct context *context, struct error *error)
{
    bool done = run_cancellable(&context->cancel, run, context, error);
    if (!done || !context->caller_settles)
        context_settle(context, done);
    for (int i = 0; i < context->ports.output_count; i++)
        context->outputs[i].is_ready = done && !context->outputs[i].state;
    if (context->states)
        for (int i = 0; i < context->ports.input_count; i++)
            context->feeds[i].type = INGOT_UNDEFINED;
    return done;
}

ingot_status context_cancel(struct context *context)
{
    if (!context)
        return INGOT_BAD_ARGUMENT;
    request_cancel(&context->cancel);
    return INGOT_OK;
}

void context_clear_cancel(struct context *context)
{
    if (context)
        context->cancel.requested = false;
}

ingot_status context_set_poll(struct context *context, ingot_poll *poll, void *argument)
{
    if (!context)
        return api_refuse(INGOT_BAD_ARGUMENT, "the context is NULL");
    context->cancel.poll = poll;
    context->cancel.poll_argument = argument;
    return INGOT_OK;
}
