// An element of a node's result as a dim, from its operands' elements. Each function gives NULL for what it
// cannot express.
#include <string.h>

#include "compiler/ir/dims/polynomial.h"
#include "compiler/ir/index.h"
#include "compiler/ir/node.h"
#include "kernels/fused/elements.h"

// What is computed from a larger expression is left to a kernel.
enum { DEEPEST_OPERAND = MAX_DEPTH / 4, MOST_OPERAND_TERMS = 32 };

struct operands {
    struct module *module;
    const struct node *node;
    element_reader *read;
    void *argument;
};

static const struct dim *element_of(const struct operands *operands, int input, const struct index *index)
{
    return operands->read(operands->argument, operands->node->inputs[input], index);
}

static const struct dim *operand_at(const struct operands *operands, int input, const struct index *index)
{
    const struct node *node = operands->node;
    struct index at = index_unbroadcast(index, &node->outputs[0]->shape, &node->inputs[input]->shape);
    return element_of(operands, input, &at);
}

// C's division, which truncates.
static const struct dim *truncated_div(const struct dim *x, const struct dim *y)
{
    const struct dim *zero = dim_constant(x->pool, 0);
    if (y->low < 0)
        return NULL;
    return dim_select(dim_less(x, zero), dim_sub(zero, dim_div(dim_sub(zero, x), y)), dim_div(x, y));
}

static const struct dim *apply_arithmetic(enum op op, const struct dim *x, const struct dim *y)
{
    if (!dim_is_moderate(x) || !dim_is_moderate(y))
        return NULL;
    switch (op) {
    case OP_ADD:
        return dim_add(x, y);
    case OP_SUB:
        return dim_sub(x, y);
    case OP_MUL:
        return dim_moderate_product(x, y);
    case OP_NEG:
        return dim_times(x, -1);
    case OP_ABS:
        return dim_max(x, dim_times(x, -1));
    case OP_DIV:
        return truncated_div(x, y);
    case OP_REM:
        return x->low >= 0 && y->low >= 0 ? dim_mod(x, y) : NULL;
    case OP_FLOOR_DIV:
        return dim_div(x, y);
    case OP_MOD:
        return dim_mod(x, y);
    default:
        return NULL;
    }
}

static const struct dim *apply_scalar(const struct node *node, enum op op, const struct dim *const x[3])
{
    for (int i = 0; i < 3; i++)
        if (!x[i] || x[i]->depth > DEEPEST_OPERAND || x[i]->term_count > MOST_OPERAND_TERMS)
            return NULL;
    bool logic = node->outputs[0]->type == INGOT_BOOL;
    switch (op) {
    case OP_CAST:
        return logic ? dim_not(dim_equal(x[0], dim_constant(x[0]->pool, 0))) : x[0];
    case OP_MIN:
        return dim_min(x[0], x[1]);
    case OP_MAX:
        return dim_max(x[0], x[1]);
    case OP_EQUAL:
        return dim_equal(x[0], x[1]);
    case OP_LESS:
        return dim_less(x[0], x[1]);
    case OP_LESS_EQUAL:
        return dim_less_equal(x[0], x[1]);
    case OP_SELECT:
        return dim_select(x[0], x[1], x[2]);
    case OP_AND:
        return logic ? dim_min(x[0], x[1]) : NULL;
    case OP_OR:
        return logic ? dim_max(x[0], x[1]) : NULL;
    case OP_XOR:
        return logic ? dim_not(dim_equal(x[0], x[1])) : NULL;
    case OP_NOT:
        return logic ? dim_not(x[0]) : NULL;
    default:
        return apply_arithmetic(op, x[0], x[1]);
    }
}

static const struct dim *scalar_element(const struct operands *operands, const struct index *index)
{
    const struct dim *x[3] = {operand_at(operands, 0, index)};
    for (int i = 1; i < 3; i++)
        x[i] = i < operands->node->input_count && x[0] ? operand_at(operands, i, index) : x[0];
    return apply_scalar(operands->node, operands->node->op, x);
}

static const struct dim *joined_element(const struct operands *operands, struct index index)
{
    const struct node *node = operands->node;
    const struct dim **position = &index.at[node->attributes.axis];
    if (node->op == OP_PAD)
        *position = dim_sub(*position, node->dims[0]);
    for (int i = 0; i < node->input_count && dim_is_constant(*position); i++) {
        const struct dim *size = node->inputs[i]->shape.dims[node->attributes.axis];
        if (dim_value(*position) >= 0 && dim_is(dim_less(*position, size), 1))
            return element_of(operands, i, &index);
        if (node->op == OP_PAD)
            return dim_is_constant(size) ? element_of(operands, 1, &index) : NULL;
        *position = dim_sub(*position, size);
    }
    return NULL;
}

static const struct dim *gathered_element(const struct operands *operands, const struct index *index)
{
    const struct shape *data = &operands->node->inputs[0]->shape;
    struct index at = {0};
    for (int i = 0, next = 1; i < data->rank; i++) {
        int from = (int)operands->node->attributes.axes[i];
        at.at[i] = from == FROM_INDEX ? operand_at(operands, next++, index) : index->at[from];
        if (!at.at[i])
            return NULL;
        if (at.at[i]->high < 0)
            at.at[i] = dim_add(at.at[i], data->dims[i]);
    }
    return element_of(operands, 0, &at);
}

static const struct dim *reduced_element(const struct operands *operands, const struct index *index)
{
    static const enum op steps[] = {
        [REDUCE_SUM] = OP_ADD, [REDUCE_PRODUCT] = OP_MUL, [REDUCE_MAX] = OP_MAX, [REDUCE_MIN] = OP_MIN};
    const struct node *node = operands->node;
    const struct shape *shape = &node->inputs[0]->shape;
    const struct dim *result = NULL;
    for (int64_t i = 0, count = shape_fixed_count(shape); i < count; i++) {
        struct index at = index_at_offset(dim_constant(&operands->module->dims, i), shape);
        struct index row = index_unbroadcast(&at, shape, &node->outputs[0]->shape);
        if (memcmp(&row, index, sizeof row) != 0)
            continue;
        const struct dim *element = element_of(operands, 0, &at);
        const struct dim *x[3] = {result, element, element};
        result = result ? apply_scalar(node, steps[node->attributes.reduce.kind], x) : element;
        if (!result)
            return NULL;
    }
    return result;
}

const struct dim *node_element(struct module *module, const struct node *node, const struct index *index,
                               element_reader *read, void *argument)
{
    struct operands operands = {module, node, read, argument};
    if (node_is_strided_view(node)) {
        struct index at = index_into_input(module, node, index);
        return element_of(&operands, 0, &at);
    }
    switch (node->op) {
    case OP_IOTA:
        return index->at[0];
    case OP_PAD:
    case OP_CONCAT:
        return joined_element(&operands, *index);
    case OP_GATHER:
        return gathered_element(&operands, index);
    case OP_REDUCE:
        return reduced_element(&operands, index);
    default:
        return scalar_element(&operands, index);
    }
}

const struct dim *known_element(void *module, const struct value *value, const struct index *index)
{
    for (int i = 0; i < value->shape.rank; i++)
        if (!dim_is_constant(index->at[i]) || index->at[i]->low < 0 ||
            index->at[i]->low >= value->shape.dims[i]->low)
            return NULL;
    const struct dim *offset = index_offset(module, index, &value->shape);
    if (value->producer)
        return dim_resolve(value->producer->dims[dim_value(offset)]);
    return dim_constant(offset->pool, element_as_int(value->type, value_data(value), dim_value(offset)));
}
