// Lengths that depend on data, but are as good as known.
//
// In a loop, list[i : i + 2] has two elements unless it runs off the end, though no dim can show that. No
// specialising can settle it either, so a lowering that must know takes it to be 2, and the run checks.
#include "compiler/ir/dims/polynomial.h"
#include "compiler/onnx/scope.h"

// Of the values that are looked at to find the distance between two integers.
enum { MOST_TRACED = 64 };

struct expectation {
    const struct atom *atom;
    const struct dim *value;
};

struct tracing {
    struct builder *builder;
    int steps, unknown_count;
    struct unknown {
        const struct value *value;
        int64_t index;
        const struct dim *variable;
    } unknowns[MOST_TRACED];
};

static const struct dim *unknown_element(struct tracing *tracing, const struct value *x, int64_t index)
{
    for (int i = 0; i < tracing->unknown_count; i++)
        if (tracing->unknowns[i].value == x && tracing->unknowns[i].index == index)
            return tracing->unknowns[i].variable;
    const struct dim *variable = dim_variable(ir_dim(tracing->builder, INT32_MAX), NULL);
    tracing->unknowns[tracing->unknown_count++] = (struct unknown){x, index, variable};
    return variable;
}

static const struct dim *trace_element(struct tracing *tracing, struct value *x, int64_t index);

static const struct dim *trace_arithmetic(struct tracing *tracing, const struct node *node, int64_t index)
{
    const struct dim *operands[2];
    for (int i = 0; i < 2; i++) {
        int64_t count = shape_fixed_count(&node->inputs[i]->shape);
        if (count != 1 && count != shape_fixed_count(&node->outputs[0]->shape))
            return NULL;
        operands[i] = trace_element(tracing, node->inputs[i], count == 1 ? 0 : index);
        if (!operands[i] || !dim_is_moderate(operands[i]))
            return NULL;
    }
    return (node->op == OP_ADD   ? dim_add
            : node->op == OP_SUB ? dim_sub
                                 : dim_moderate_product)(operands[0], operands[1]);
}

static const struct dim *trace_part(struct tracing *tracing, const struct node *concat, int64_t index)
{
    for (int i = 0; i < concat->input_count; i++) {
        int64_t count = shape_fixed_count(&concat->inputs[i]->shape);
        if (index < count)
            return trace_element(tracing, concat->inputs[i], index);
        index -= count;
    }
    return NULL;
}

// As a polynomial, with a variable for each element that is not made by arithmetic. NULL if it is too
// involved. It folds nothing, since that would end the variables' lives.
static const struct dim *trace_element(struct tracing *tracing, struct value *x, int64_t index)
{
    int64_t count = shape_fixed_count(&x->shape);
    if (++tracing->steps > MOST_TRACED || !type_is_integer(x->type))
        return NULL;
    if (count >= 0 && count <= SMALL_CONTENTS && (value_is_constant(x) || value_made_by(x, OP_DIMS)))
        return ir_contents(tracing->builder, x)[index];
    const struct node *node = count >= 0 ? x->producer : NULL;
    if (node && (node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL))
        return trace_arithmetic(tracing, node, index);
    if (node && node->op == OP_CONCAT && x->shape.rank == 1)
        return trace_part(tracing, node, index);
    if (node && (node->op == OP_RESHAPE || node->op == OP_CAST) && type_is_integer(node->inputs[0]->type))
        return trace_element(tracing, node->inputs[0], index);
    return unknown_element(tracing, x, index);
}

static bool is_in_loop(const struct lowering *op)
{
    for (const struct scope *scope = op->scope; scope->opener; scope = scope->opener->scope)
        if (is_loop_body(scope))
            return true;
    return false;
}

void expect_steps_between(struct lowering *op, const struct dim *count, struct value *starts,
                          struct value *ends, int index, const struct dim *step)
{
    if (!count->late || !dim_is_constant(step) || dim_is(step, 0) || !is_in_loop(op))
        return;
    struct tracing tracing = {.builder = op->builder};
    const struct dim *start = trace_element(&tracing, starts, index),
                     *end = trace_element(&tracing, ends, index);
    if (!start || !end || !dim_is_moderate(start) || !dim_is_moderate(end))
        return;
    const struct dim *back = dim_sub(start, end);
    // The length is kept as what it means for one of its atoms, so that sums and multiples of it are known
    // too.
    const struct atom *atom = count->terms[0].atoms[0];
    const struct dim *coefficient, *rest;
    dim_split(count, atom, &coefficient, &rest);
    if (back->varies || back->late || !(dim_is(coefficient, 1) || dim_is(coefficient, -1)))
        return;
    const struct dim *steps = dim_max(dim_times(dim_div(back, step), -1), ir_dim(op->builder, 0));
    struct expectation *expectation = NEW(op->arena, struct expectation);
    *expectation = (struct expectation){atom, dim_mul(dim_sub(steps, rest), coefficient)};
    LIST_PUSH(op->arena, &op->scope->translation->expectations, expectation);
}

const struct dim *expected_size(struct lowering *op, const struct dim *size)
{
    const struct translation *translation = op->scope->translation;
    for (int i = translation->expectations.count - 1; i >= 0 && size->late; i--) {
        const struct expectation *expectation = translation->expectations.items[i];
        const struct dim *coefficient, *rest;
        dim_split(size, expectation->atom, &coefficient, &rest);
        size = dim_add(dim_mul(coefficient, expectation->value), rest);
    }
    return dim_resolve(size);
}

struct value *list_of_length(struct lowering *op, struct value *list, int length)
{
    struct builder *b = op->builder;
    const struct dim *count = shape_count(b->module, &list->shape);
    if (!count->late)
        return list;
    ir_require_equal(b, count, ir_dim(b, length), "a list has {} elements where {} are expected");
    return ir_reshape(b, list, &(struct shape){1, {ir_dim(b, length)}});
}
