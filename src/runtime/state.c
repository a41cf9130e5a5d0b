// Gives states their memory, and takes them from one run to the next.
#include "runtime/state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "memory/public.h"
#include "runtime/tensor_checks.h"

void states_free(struct states *states)
{
    if (states)
        states_reset(states);
    free(states);
}

void states_reset(struct states *states)
{
    for (struct state *state = states->items; state < states->items + states->count; state++) {
        ingot_free(state->present.memory);
        ingot_free(state->next.memory);
        *state = (struct state){state->link, state->input, state->output, .has_begun = false};
    }
}

void state_make_dense(struct state *state)
{
    struct state_value *value = &state->present;
    size_t rows = 1, bytes = tensor_bytes(&value->tensor);
    for (int axis = 0; value->spare && axis < value->axis; axis++)
        rows *= (size_t)value->shape[axis];
    for (size_t row = 1; row < rows && bytes; row++) {
        size_t length = (size_t)value->shape[value->axis], row_bytes = bytes / rows;
        size_t stride = row_bytes / length * (length + (size_t)value->spare);
        memmove((char *)value->memory + row * row_bytes, (char *)value->memory + row * stride, row_bytes);
    }
    value->spare = 0;
}

bool state_provide(struct state *state, ingot_tensor *tensor, int axis, int64_t room, bool is_in_place,
                   struct quota *quota, struct error *error)
{
    struct state_value *next = &state->next;
    next->tensor = with_shape_in(next->shape, tensor);
    next->axis = axis == NONE ? state->present.axis : axis;
    next->spare = axis == NONE ? 0 : room - tensor->shape[axis];
    if (axis != NONE)
        next->shape[axis] = room;
    size_t bytes = tensor_bytes(&next->tensor);
    with_shape_in(next->shape, tensor);
    if (!quota_take_passing(quota, bytes, "a state", error))
        return false;
    if (!is_in_place && (!next->memory || public_capacity(next->memory) < bytes)) {
        ingot_free(next->memory);
        // A cache that is copied at each step would otherwise need new pages at each step too.
        next->memory =
            public_alloc(axis == NONE && next->axis != NONE ? quota_stretch(quota, bytes, 2 * bytes) : bytes);
    }
    tensor->data = next->tensor.data = is_in_place ? state->present.memory : next->memory;
    return tensor->data || fail_to_allocate(error, bytes, "a state");
}

// A merged decoder gives an empty tensor for each cache that it leaves as it is.
bool state_is_left_as_it_is(const struct states *states, const struct state *state)
{
    return states->switch_input != NONE && state->has_begun && tensor_bytes(&state->next.tensor) == 0;
}

static void commit(struct state *state)
{
    struct state_value *present = &state->present, *next = &state->next;
    void *unused = next->tensor.data == present->memory ? next->memory : present->memory;
    *present = *next;
    present->tensor.shape = present->shape;
    present->memory = present->tensor.data;
    // One with room is not copied again until it has outgrown that.
    next->memory = present->spare ? NULL : unused;
    if (present->spare)
        ingot_free(unused);
    state->has_begun = true;
}

void states_commit(struct states *states)
{
    for (int i = 0; i < states->count; i++)
        if (!state_is_left_as_it_is(states, &states->items[i]))
            commit(&states->items[i]);
}

// ---- Rewinding ----

// The keys and values of an encoder's output have no positions of the decoder's.
static bool follows_the_steps(const struct state *state)
{
    return state->has_begun && !strstr(state->link.input, "encoder") && !strstr(state->link.input, "cross");
}

int64_t states_length(const struct states *states)
{
    int64_t length = INT64_MAX;
    for (const struct state *state = states->items; state < states->items + states->count; state++)
        if (follows_the_steps(state) && state->present.axis != NONE)
            length = min_int(length, state->present.shape[state->present.axis]);
    return length == INT64_MAX ? 0 : length;
}

bool states_rewind(struct states *states, int64_t length, struct error *error)
{
    for (const struct state *state = states->items; state < states->items + states->count; state++)
        if (follows_the_steps(state) && state->present.axis == NONE)
            return fail(error, INGOT_BAD_ARGUMENT,
                        "state '%s' has no positions to go back to; it can only be reset", state->link.input);
    if (length < 0 || length > states_length(states))
        return fail(error, INGOT_BAD_ARGUMENT, "expected a length from 0 to %" PRId64 ", got %" PRId64,
                    states_length(states), length);
    for (struct state *state = states->items; state < states->items + states->count; state++) {
        struct state_value *value = &state->present;
        if (!follows_the_steps(state))
            continue;
        value->spare += value->shape[value->axis] - length;
        value->shape[value->axis] = length;
    }
    return true;
}
