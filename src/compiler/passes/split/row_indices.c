// Proves that a gather reads each row of its result from the same row of its data, by writing its indices as
// expressions over the result's position. Exporters spell `mask[arange(batch), j]` so, often flattened.
#include "compiler/ir/index.h"
#include "compiler/passes/split/splitter.h"

enum { MAX_STEPS = 512 };

struct proof {
    struct splitter *splitter;
    const struct dim *row; // a variable
    int steps;
    bool reads_data; // the expression has a variable that stands for an element
};

static const struct dim *element_at(void *argument, const struct value *value, const struct index *index);

// NULL if no rule applies.
static const struct dim *formula_at(struct proof *proof, const struct value *value, const struct index *index)
{
    struct module *module = proof->splitter->module;
    const struct node *node = value->producer;
    if (value->type != INGOT_INT64 && value->type != INGOT_INT32)
        return NULL;
    if (value_is_constant(value) || value_made_by(value, OP_DIMS))
        return known_element(module, value, index);
    bool is_simple =
        node && (node_is_strided_view(node) || node->op == OP_CONCAT || node->op == OP_IOTA ||
                 node->op == OP_CAST || node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL);
    return is_simple ? node_element(module, node, index, element_at, proof) : NULL;
}

// An element that depends on data is unknown, but is at least the same on every device if it is the row's
// own.
static const struct dim *element_at(void *argument, const struct value *value, const struct index *index)
{
    struct proof *proof = argument;
    struct splitter *splitter = proof->splitter;
    const struct dim *formula = ++proof->steps < MAX_STEPS ? formula_at(proof, value, index) : NULL;
    if (formula || splitter->counters[value->id])
        return formula;
    for (int axis = 0; axis < value->shape.rank; axis++) {
        const struct dim *at = with_one_batch(splitter, index->at[axis]);
        bool is_split = value->split && value->split->axis == axis;
        if (is_split ? value->split->inner && dim_div(at, value->split->inner) != proof->row
                     : dim_contains(at, dim_as_atom(proof->row)))
            return NULL;
    }
    proof->reads_data = true;
    return dim_variable(dim_constant(&splitter->module->dims, MAX_ELEMENTS), NULL);
}

static const struct dim *last_position(void *unused, const struct atom *atom)
{
    (void)unused;
    return atom->kind == ATOM_VARIABLE ? dim_plus(atom->left, -1) : NULL;
}

static bool rises_with_positions(const struct dim *dim)
{
    for (const struct term *term = dim->terms; term < dim->terms + dim->term_count; term++)
        for (int i = 0; i < term->degree; i++)
            if (term->atoms[i]->self->varies &&
                (term->atoms[i]->kind != ATOM_VARIABLE || term->coefficient < 0))
                return false;
    return true;
}

static bool stays_below(struct builder *b, const struct dim *offset, const struct dim *limit)
{
    const struct dim *last = dim_substitute(offset, last_position, NULL);
    const struct dim *condition = dim_less(last, limit);
    if (offset->low < 0 || !rises_with_positions(offset) || condition->high <= 0)
        return false;
    ir_require(b, condition, "the batch cannot be split: index {} of a row of {} lies in the next row", last,
               limit);
    return true;
}

bool gathers_within_rows(struct splitter *splitter, struct graph *graph, const struct node *gather,
                         struct batch_split split)
{
    const struct value *data = gather->inputs[0];
    struct proof proof = {splitter, dim_variable(splitter->batch->self, NULL), 0, false};
    struct index position = index_of_variables(&gather->outputs[0]->shape);
    position.at[split.axis] = dim_mul(proof.row, split.inner);
    if (!dim_is(split.inner, 1))
        position.at[split.axis] = dim_add(position.at[split.axis], dim_variable(split.inner, NULL));

    for (int axis = 0, input = 1; axis < data->shape.rank; axis++) {
        if (gather->attributes.axes[axis] != FROM_INDEX)
            continue;
        proof.reads_data = false;
        const struct value *indices = gather->inputs[input++];
        struct index at = index_unbroadcast(&position, &gather->outputs[0]->shape, &indices->shape);
        const struct dim *index = element_at(&proof, indices, &at);
        bool picks_row = data->split && data->split->axis == axis;
        const struct dim *width = picks_row ? per_row(splitter, data->shape.dims[axis]) : NULL;
        if (!index || (picks_row && (proof.reads_data || (data->split->inner ?: width) != width)))
            return false;
        index = with_one_batch(splitter, picks_row ? dim_sub(index, dim_mul(proof.row, width)) : index);
        if (dim_contains(index, dim_as_atom(proof.row)) || dim_contains(index, splitter->batch))
            return false;
        if (picks_row &&
            !stays_below(&(struct builder){splitter->module, graph, gather->origin}, index, width))
            return false;
    }
    return true;
}
