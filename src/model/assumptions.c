// Finds what a variant must assume of the feeds, and tests other feeds against that.
//
// A variant always assumes which inputs are fed, and their ranks. The model is lowered with no more than that
// fixed, and again with each size or content that a node then needed. Where a node only chose by sizes, as a
// Squeeze does by which of them are 1, the sizes stay symbolic and a guard tests the choice.
#include "model/assumptions.h"

#include <string.h>

#include "compiler/plan/dim_table.h"
#include "model/options.h"
#include "runtime/containers.h"
#include "runtime/state.h"

enum { MOST_GUARD_ENTRIES = 256 }; // they are evaluated on the stack, in each run

struct assumed_input {
    bool is_fed, has_contents;
    unsigned fixed_axes; // of a sequence or an optional, any stands for the rank of its items
    ingot_tensor tensor;
};

struct input_axis {
    int input, axis;
};

struct placed_guard {
    int place;
    int64_t value;
};

struct assumptions {
    struct assumed_input *inputs; // for each that can be fed
    bool separate_dims;
    // The guards' dims. A symbol's number is its place in `symbols`.
    LIST(struct dim_entry) entries;
    LIST(struct input_axis) symbols;
    LIST(struct placed_guard) guards;
};

int input_named(const ingot_model *model, const char *name)
{
    const ingot_port *input = map_get_name(&model->input_names, name);
    if (!input)
        throw_error(INGOT_INTERNAL, "the program has an input, '%s', that the model lacks", name);
    return (int)(input - model->inputs);
}

// ---- Testing ----

static bool has_same_contents(const ingot_tensor *assumed, const ingot_tensor *fed)
{
    int64_t count = 0;
    count_elements(fed->rank, fed->shape, &count);
    if (count > 0 && fed->type != INGOT_STRING)
        return memcmp(assumed->data, fed->data, (size_t)count * type_size(fed->type)) == 0;
    while (count > 0 && strcmp(((char **)assumed->data)[count - 1], ((char **)fed->data)[count - 1]) == 0)
        count--;
    return count == 0;
}

static bool input_holds(const struct assumed_input *input, const ingot_tensor *fed)
{
    const ingot_tensor *assumed = &input->tensor;
    if (!input->is_fed || fed->type == INGOT_UNDEFINED)
        return input->is_fed == (fed->type != INGOT_UNDEFINED);
    if (assumed->type == INGOT_SEQUENCE)
        return !input->fixed_axes || assumed->rank == container_item_rank(fed);
    if (assumed->rank != fed->rank)
        return false;
    for (int axis = 0; axis < fed->rank; axis++)
        if (input->fixed_axes >> axis & 1 && assumed->shape[axis] != fed->shape[axis])
            return false;
    return !input->has_contents || has_same_contents(assumed, fed);
}

static bool guards_hold(const struct assumptions *assumptions, const ingot_tensor *feeds)
{
    int64_t sizes[MOST_GUARD_ENTRIES], values[MOST_GUARD_ENTRIES];
    for (int i = 0; i < assumptions->symbols.count; i++)
        sizes[i] = feeds[assumptions->symbols.items[i].input].shape[assumptions->symbols.items[i].axis];
    bool hold =
        dims_evaluate(assumptions->entries.items, 0, assumptions->entries.count, false, sizes, values);
    for (int i = 0; i < assumptions->guards.count && hold; i++)
        hold = values[assumptions->guards.items[i].place] == assumptions->guards.items[i].value;
    return hold;
}

bool variant_fits(const ingot_model *model, const struct variant *variant, const ingot_tensor *feeds,
                  bool separate_dims)
{
    const struct assumptions *assumptions = variant->assumptions;
    for (int i = 0; i < model->feedable_count; i++)
        if (!input_holds(&assumptions->inputs[i], &feeds[i]))
            return false;
    return assumptions->separate_dims == separate_dims &&
           (!assumptions->guards.count || guards_hold(assumptions, feeds));
}

// ---- Finding ----

struct search {
    const ingot_model *model;
    const struct compilation *compilation;
    const ingot_tensor *feeds;
    struct assumptions *assumptions;
    bool separate_dims;
    struct lowered lowered;
};

static void lower_as_assumed(void *argument)
{
    struct search *search = argument;
    const ingot_model *model = search->model;
    struct arena *scratch = search->compilation->scratch;
    struct lower_options options = lower_options_of(&model->options);
    LIST(ingot_named_tensor) constants = {0}, feeds = {0};
    unsigned *fixed_axes = NEW_ARRAY(scratch, unsigned, model->feedable_count);
    for (size_t i = 0; i < options.constant_count; i++)
        LIST_PUSH(scratch, &constants, options.constants[i]);
    for (int i = 0; i < model->feedable_count; i++) {
        const struct assumed_input *input = &search->assumptions->inputs[i];
        fixed_axes[feeds.count] = input->fixed_axes;
        if (input->has_contents)
            LIST_PUSH(scratch, &constants, {model->inputs[i].name, input->tensor});
        else if (input->is_fed)
            LIST_PUSH(scratch, &feeds, {model->inputs[i].name, input->tensor});
    }
    options.constants = constants.items;
    options.constant_count = (size_t)constants.count;
    options.feeds = feeds.items;
    options.feed_count = (size_t)feeds.count;
    options.fixed_axes = fixed_axes;
    options.separate_dims = search->separate_dims;
    search->lowered = compile_lower(search->compilation, &options);
}

// These return whether more is assumed than before.
static bool assume(struct search *search, int index, unsigned axes, bool contents)
{
    struct assumed_input *input = &search->assumptions->inputs[index];
    contents &= input->tensor.type != INGOT_SEQUENCE;
    axes = contents || input->tensor.type == INGOT_SEQUENCE ? ~0U : axes;
    if (!input->is_fed || (!(axes & ~input->fixed_axes) && contents <= input->has_contents))
        return false;
    input->fixed_axes |= axes;
    input->has_contents |= contents;
    if (contents)
        input->tensor = copy_tensor(search->compilation->arena, &search->feeds[index], true);
    return true;
}

static bool assume_all_sizes(struct search *search)
{
    bool is_more = false;
    for (int i = 0; i < search->model->feedable_count; i++)
        if (search->model->inputs[i].kind == INGOT_KIND_TENSOR)
            is_more |= assume(search, i, ~0U, false);
    return is_more;
}

static bool meet_needs(struct search *search)
{
    // No guard can rest on a dim that has two sizes.
    if (search->lowered.dims_differ && !search->separate_dims)
        return search->separate_dims = true;
    bool is_more = false;
    for (int i = 0; i < search->lowered.needs.count; i++) {
        const struct lower_need *need = &search->lowered.needs.items[i];
        is_more |= assume(search, input_named(search->model, need->input), need->axes, need->contents);
    }
    return is_more;
}

// The first axis of a tensor input whose size is this symbol.
static struct input_axis find_symbol(const struct search *search, int64_t symbol)
{
    const struct graph *graph = search->lowered.graph;
    for (const struct graph_port *port = graph->inputs.items;
         port < graph->inputs.items + graph->inputs.count; port++) {
        for (int axis = 0; port->kind == INGOT_KIND_TENSOR && axis < port->shape.rank; axis++) {
            const struct atom *atom = dim_as_atom(port->shape.dims[axis]);
            if (atom && atom->symbol == symbol)
                return (struct input_axis){input_named(search->model, port->name), axis};
        }
    }
    throw_error(INGOT_INTERNAL, "a guard has a size that no input has");
}

static void keep_guards(struct search *search)
{
    struct arena *arena = search->compilation->arena;
    struct assumptions *assumptions = search->assumptions;
    struct dim_table table = {.arena = search->compilation->scratch};
    for (int i = 0; i < search->lowered.guards.count; i++) {
        const struct guard *guard = &search->lowered.guards.items[i];
        LIST_PUSH(arena, &assumptions->guards, {dim_table_add(&table, guard->dim), guard->value});
    }
    if (table.entries.count > MOST_GUARD_ENTRIES) {
        assumptions->guards.count = 0;
        assume_all_sizes(search);
        return;
    }
    for (int i = 0; i < table.entries.count; i++) {
        struct dim_entry entry = table.entries.items[i];
        if (entry.op == DIM_SYMBOL) {
            LIST_PUSH(arena, &assumptions->symbols, find_symbol(search, entry.value));
            entry.value = assumptions->symbols.count - 1;
        }
        LIST_PUSH(arena, &assumptions->entries, entry);
    }
}

struct graph *lower_for_feeds(const ingot_model *model, const struct compilation *compilation,
                              const ingot_tensor *feeds, bool separate_dims, struct variant *variant)
{
    struct assumptions *assumptions = variant->assumptions = NEW(&variant->arena, struct assumptions);
    assumptions->separate_dims = separate_dims;
    assumptions->inputs = NEW_ARRAY(&variant->arena, struct assumed_input, model->feedable_count);
    for (int i = 0; i < model->feedable_count; i++) {
        struct assumed_input *input = &assumptions->inputs[i];
        input->is_fed = feeds[i].type != INGOT_UNDEFINED;
        if (input->is_fed)
            input->tensor = model->inputs[i].kind == INGOT_KIND_TENSOR
                                ? copy_tensor(&variant->arena, &feeds[i], false)
                                : (ingot_tensor){INGOT_SEQUENCE, container_item_rank(&feeds[i]), NULL, NULL};
    }
    struct search search = {model, compilation, feeds, assumptions, .separate_dims = separate_dims};
    int cache_switch =
        find_cache_switch(&(struct ports){.required_count = model->input_count, .inputs = model->inputs});
    if (cache_switch != NONE)
        assume(&search, cache_switch, ~0U, true);
    while (!search.lowered.graph) {
        struct error error = {0};
        if (!try_call(lower_as_assumed, &search, &error)) {
            // Fixed sizes may rule out the branch that holds what is unsupported.
            if (error.status != INGOT_UNSUPPORTED || !assume_all_sizes(&search))
                rethrow(&error);
            error_clear(&error);
        } else if (!search.lowered.graph && !meet_needs(&search)) {
            throw_error(INGOT_UNSUPPORTED, "node '%s': %s", search.lowered.needs.items[0].node,
                        search.lowered.needs.items[0].reason);
        }
    }
    keep_guards(&search);
    return search.lowered.graph;
}
