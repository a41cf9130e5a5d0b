// Works out from a model's ports which outputs feed which inputs, and what shape a state starts with.
#include <stdlib.h>
#include <string.h>

#include "memory/public.h"
#include "runtime/executor.h"
#include "runtime/state.h"
#include "runtime/tensor_checks.h"

// ---- Links ----

// Whether `input` is `output` with one of its words replaced.
static bool differs_by(const char *output, const char *input, const char *word, const char *replacement)
{
    for (const char *at = output; (at = strstr(at, word)); at++) {
        size_t before = (size_t)(at - output), length = strlen(replacement);
        if (strncmp(input, output, before) == 0 && strncmp(input + before, replacement, length) == 0 &&
            strcmp(input + before + length, at + strlen(word)) == 0)
            return true;
    }
    return false;
}

bool is_usual_link(const char *output, const char *input)
{
    static const char words[][2][16] = {{"present", "past_key_values"},
                                        {"present", "past"},
                                        {"new_", ""},
                                        {"next_", ""},
                                        {"updated_", ""},
                                        {"_next", ""},
                                        {"_new", ""}};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (differs_by(output, input, words[i][0], words[i][1]))
            return true;
    // Silero's h and hn, and state and stateN.
    size_t length = strlen(input);
    return strncmp(output, input, length) == 0 &&
           (strcmp(output + length, "n") == 0 || strcmp(output + length, "N") == 0);
}

static int find_port(const ingot_port *ports, int count, const char *name)
{
    for (int i = 0; name && i < count; i++)
        if (strcmp(ports[i].name, name) == 0)
            return i;
    return NONE;
}

int find_cache_switch(const struct ports *ports)
{
    int index = find_port(ports->inputs, ports->required_count, "use_cache_branch");
    const ingot_port *port = index == NONE ? NULL : &ports->inputs[index];
    return port && port->kind == INGOT_KIND_TENSOR && port->type == INGOT_BOOL && port->rank <= 1 ? index
                                                                                                  : NONE;
}

static bool add_state(struct states *states, const struct ports *ports, int output, int input,
                      struct error *error)
{
    const ingot_port *from = &ports->outputs[output], *to = &ports->inputs[input];
    if (from->kind != INGOT_KIND_TENSOR || to->kind != INGOT_KIND_TENSOR || to->type == INGOT_STRING ||
        to->rank < 0)
        return fail(error, INGOT_UNSUPPORTED,
                    "input '%s': a state must be a tensor of numbers with a declared rank", to->name);
    if ((from->type && from->type != to->type) || (from->rank >= 0 && from->rank != to->rank))
        return fail(error, INGOT_BAD_ARGUMENT,
                    "output '%s' cannot feed input '%s', which has another type or rank", from->name,
                    to->name);
    for (int i = 0; i < states->count; i++)
        if (states->items[i].input == input || states->items[i].output == output)
            return fail(error, INGOT_BAD_ARGUMENT, "output '%s' or input '%s' is linked twice", from->name,
                        to->name);
    states->items[states->count++] =
        (struct state){{from->name, to->name}, input, output, .has_begun = false};
    return true;
}

static bool add_given(struct states *states, const struct ports *ports, ingot_link link, struct error *error)
{
    int output = find_port(ports->outputs, ports->output_count, link.output);
    int input = find_port(ports->inputs, ports->input_count, link.input);
    if (output == NONE || input == NONE)
        return fail(error, INGOT_CODE_UNKNOWN_NAME, "the model has no %s '%s'",
                    output == NONE ? "output" : "input", (output == NONE ? link.output : link.input) ?: "");
    return add_state(states, ports, output, input, error);
}

static bool add_usual(struct states *states, const struct ports *ports, struct error *error)
{
    for (int output = 0; output < ports->output_count; output++)
        for (int input = 0; input < ports->input_count; input++)
            if (is_usual_link(ports->outputs[output].name, ports->inputs[input].name) &&
                !add_state(states, ports, output, input, error))
                return false;
    return states->count || fail(error, INGOT_BAD_ARGUMENT,
                                 "no output has a usual name for state, such as 'present.0.key'; say which "
                                 "output feeds which input");
}

struct states *states_create(const struct ports *ports, const ingot_link *links, size_t count,
                             struct error *error)
{
    struct states *states = calloc(1, sizeof *states + (size_t)ports->output_count * sizeof states->items[0]);
    if (!states) {
        fail_no_memory(error);
        return NULL;
    }
    states->switch_input = find_cache_switch(ports);
    bool done = count ? links || fail(error, INGOT_BAD_ARGUMENT, "the links are NULL")
                      : add_usual(states, ports, error);
    for (size_t i = 0; done && links && i < count; i++)
        done = add_given(states, ports, links[i], error);
    if (done)
        return states;
    free(states);
    return NULL;
}

// ---- First shapes ----

// The size of a dim of that name among the caller's feeds, or -1. With `is_batch` only first axes count.
static int64_t fed_size(const struct ports *ports, const ingot_tensor *feeds, const char *name, bool is_batch)
{
    for (int i = 0; i < ports->input_count; i++) {
        const ingot_port *port = &ports->inputs[i];
        int rank = feeds[i].type && port->kind == INGOT_KIND_TENSOR ? port->rank : 0;
        for (int axis = 0; axis < (is_batch ? min_int(rank, 1) : rank); axis++)
            if (!name || (port->dim_names[axis] && strcmp(port->dim_names[axis], name) == 0))
                return feeds[i].shape[axis];
    }
    return -1;
}

static bool is_named_like_a_cache(const char *name)
{
    return strstr(name, "past") || strstr(name, "cache") || strstr(name, "seq");
}

// Whether a size, as dim_text() writes it, has the symbol or a multiple of it as a term, or as an operand of
// max.
static bool adds_to(const char *size, const char *symbol)
{
    bool is_max = strncmp(size, "max(", 4) == 0;
    for (const char *term = is_max ? size + 4 : size; term;) {
        size_t digits = strspn(term, "0123456789");
        term += digits && strncmp(term + digits, " * ", 3) == 0 ? digits + 3 : 0;
        const char *rest = strncmp(term, symbol, strlen(symbol)) == 0 ? term + strlen(symbol) : "?";
        if (!*rest || strncmp(rest, " + ", 3) == 0 || (is_max && strchr(",)", *rest)))
            return true;
        term = strpbrk(term, is_max ? "+," : "+");
        term = term && term[1] ? term + 2 : NULL;
    }
    return false;
}

// An open axis grows if the output's size adds to it, or is the greater of it and another. Where the output
// does not tell, the last one does, unless it may just as well be the batch.
static int growing_axis(const ingot_port *input, const ingot_port *output, const struct ports *ports,
                        const ingot_tensor *feeds)
{
    int found = NONE;
    for (int axis = 0, open = 0; axis < input->rank; axis++) {
        const char *name = input->dim_names[axis], *result = output->rank < 0 ? "" : output->dim_names[axis];
        if (!name || !result || strcmp(name, result) == 0)
            continue;
        if (adds_to(result, name))
            return axis;
        open++;
        if (fed_size(ports, feeds, name, true) < 0 &&
            (open > 1 || is_named_like_a_cache(name) || (axis > 0 && is_named_like_a_cache(input->name))))
            found = axis;
    }
    return found;
}

// Any other open size is the output's, that of a dim of its name, or else the batch of the first feed.
static void shape_state(struct state *state, const struct ports *ports, const ingot_tensor *feeds)
{
    const ingot_port *input = &ports->inputs[state->input], *output = &ports->outputs[state->output];
    struct state_value *value = &state->present;
    value->axis = growing_axis(input, output, ports, feeds);
    value->spare = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t size = axis == value->axis ? 0 : input->shape[axis];
        size = size < 0 && output->rank >= 0 ? output->shape[axis] : size;
        size = size < 0 ? fed_size(ports, feeds, input->dim_names[axis], false) : size;
        size = size < 0 ? fed_size(ports, feeds, NULL, true) : size;
        value->shape[axis] = size < 0 ? 1 : size;
    }
    value->tensor = (ingot_tensor){input->type, input->rank, value->shape, value};
}

static bool start_state(struct state *state, const struct ports *ports, const ingot_tensor *feeds,
                        struct error *error)
{
    struct state_value *value = &state->present;
    size_t bytes = 0;
    shape_state(state, ports, feeds);
    if (!check_tensor(&value->tensor, "state", state->link.input, &bytes, error))
        return false;
    ingot_free(value->memory);
    value->tensor.data = value->memory = public_alloc(bytes);
    if (!value->memory)
        return fail_to_allocate(error, bytes, "a state");
    memset(value->memory, 0, bytes);
    return true;
}

bool states_feed(struct states *states, const struct ports *ports, ingot_tensor *feeds, struct error *error)
{
    static const int64_t one = 1;
    for (struct state *state = states->items; state < states->items + states->count; state++) {
        if (!state->has_begun && !start_state(state, ports, feeds, error))
            return false;
    }
    for (struct state *state = states->items; state < states->items + states->count; state++) {
        if (!port_accepts(&ports->inputs[state->input], &state->present.tensor, error))
            return error_context(error, "output '%s' cannot be fed back", state->link.output);
        feeds[state->input] = state->present.tensor;
    }
    int index = states->switch_input;
    states->has_cache = states->items[0].has_begun;
    if (index != NONE && !feeds[index].type)
        feeds[index] = (ingot_tensor){INGOT_BOOL, ports->inputs[index].rank != 0, &one, &states->has_cache};
    return true;
}
