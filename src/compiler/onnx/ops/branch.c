// If: the branch taken when that is known, and otherwise a nested graph for each.
#include <stdio.h>

#include "compiler/ir/control.h"
#include "compiler/onnx/container.h"
#include "compiler/onnx/scope.h"

struct branch {
    struct lowering *op;
    const struct onnx_graph *graph;
    struct builder *builder;
    struct value **results;
    const char *failure; // why it cannot run on these shapes, or NULL
};

static void lower_branch(void *argument)
{
    struct branch *branch = argument;
    branch->results = nested_lower(branch->op, branch->graph, branch->builder, NULL, branch->op->wanted);
}

static void try_branch(struct branch *branch)
{
    struct error error = {0};
    branch->builder = ir_nested(branch->op->builder);
    if (try_call(lower_branch, branch, &error))
        return;
    if (error.status != INGOT_BAD_MODEL)
        rethrow(&error);
    char reason[REASON_BYTES];
    snprintf(reason, sizeof reason, "%s", error_message(&error));
    error_clear(&error);
    branch->failure = arena_format(branch->op->arena, "the branch that is taken cannot run: %s", reason);
}

static void inline_branch(struct lowering *op, const struct branch *branch)
{
    struct value **results = nested_lower(op, branch->graph, op->builder, NULL, op->wanted);
    for (int i = 0; i < op->output_count; i++)
        set_output(op, i, results[i]);
}

static bool ranks_agree(const struct lowering *op, const struct branch branches[2])
{
    for (int i = 0; i < op->output_count; i++)
        if (op->wanted[i] && branches[0].results[i]->shape.rank != branches[1].results[i]->shape.rank)
            return false;
    return true;
}

static void join_branches(struct lowering *op, struct value *condition, const struct branch branches[2])
{
    for (int i = 0; i < op->output_count; i++) {
        for (int j = 0; j < 2 && op->wanted[i]; j++) {
            struct builder *b = branches[j].builder;
            if (kind_of(branches[j].results[i]) != kind_of(branches[0].results[i]))
                invalid("the branches give different kinds of value for output %d", i);
            ir_output(b, branches[j].graph->outputs.items[i].name, as_tensor(b, branches[j].results[i]));
        }
    }
    struct graph *graphs[] = {branches[0].builder->graph, branches[1].builder->graph};
    struct value *const *results = ir_if(op->builder, condition, graphs);
    for (int i = 0; i < op->output_count; i++) {
        if (!op->wanted[i])
            continue;
        struct value *result = *results++;
        if (branches[0].results[i]->container) {
            struct item_form form = form_of(branches[0].results[i]);
            form_merge(&form, &branches[1].results[i]->container->form);
            result = container_of_boxes(op->builder, kind_of(branches[0].results[i]), form, result);
        }
        set_output(op, i, result);
    }
}

static void lower_if(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *condition = as_condition(b, input(op, 0));
    struct branch branches[] = {{.op = op, .graph = attr_graph(op, "then_branch")},
                                {.op = op, .graph = attr_graph(op, "else_branch")}};
    for (int i = 0; i < 2; i++)
        if (branches[i].graph->outputs.count != op->output_count)
            invalid("the node has %d outputs, but a branch has %d", op->output_count,
                    branches[i].graph->outputs.count);
    const struct dim *const *known = ir_contents(b, condition);
    if (known && dim_is_constant(known[0])) {
        inline_branch(op, &branches[dim_is(known[0], 0)]);
        return;
    }
    try_branch(&branches[0]);
    try_branch(&branches[1]);
    if (branches[0].failure || branches[1].failure) {
        int live = branches[0].failure != NULL;
        const struct dim *is_true = dim_less(ir_dim(b, 0), dim_of(op, condition));
        ir_require(b, live ? dim_not(is_true) : is_true, branches[!live].failure, NULL, NULL);
        inline_branch(op, &branches[live]);
    } else if (ranks_agree(op, branches)) {
        join_branches(op, condition, branches);
    } else {
        bool taken = static_number(op, condition, "its condition, as its branches differ in rank,") != 0;
        inline_branch(op, &branches[!taken]);
    }
}

static const struct operator_row operators[] = {
    {STANDARD, "If", 1, NEWEST, lower_if, 0},
};
FAMILY(branch, operators);
