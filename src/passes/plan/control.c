// Plans an if or a loop as two steps. The first runs the nested programs and so learns the results' sizes;
// the second puts the results in their buffers.
#include "passes/plan/planner.h"

static const int *plan_symbols(struct planner *planner, const struct node *node, const struct shape *shape)
{
    int *symbols = NEW_ARRAY(planner->arena, int, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++) {
        symbols[axis] = NONE;
        for (int i = 0; i < node->dim_count; i++)
            if (node->dims[i] == shape->dims[axis])
                symbols[axis] = dim_as_atom(node->dims[i])->symbol;
    }
    return symbols;
}

void plan_control(struct planner *planner, const struct kernel *kernel)
{
    const struct node *node = kernel->root;
    const struct control_attributes *attributes = &node->attributes.control;
    struct operand *inputs = NEW_ARRAY(planner->arena, struct operand, node->input_count);
    inputs[0] = plan_operand(planner, node->inputs[0], &node->inputs[0]->shape);
    for (int i = 0, next = 1; i < attributes->graph_count; i++) {
        for (int j = node->op == OP_LOOP; j < attributes->graphs[i]->inputs.count; j++, next++) {
            planner->placement = attributes->graphs[i]->inputs.items[j].placement;
            inputs[next] = plan_operand(planner, node->inputs[next], &node->inputs[next]->shape);
        }
    }
    const int **symbols = NEW_ARRAY(planner->arena, const int *, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        symbols[i] = plan_symbols(planner, node, &node->outputs[i]->shape);

    int nothing = plan_dim(planner, dim_constant(&planner->module->dims, 0));
    struct step step = {.kind = node->op == OP_IF ? STEP_IF : STEP_LOOP,
                        .kernel = kernel->id,
                        .source = node_source(node),
                        .dims_end = planner->late_end,
                        .flops = nothing,
                        .bytes = nothing,
                        .control = {.number = planner->program->control_count++,
                                    .program_count = attributes->graph_count,
                                    .carried_count = attributes->carried_count,
                                    .result_count = node->output_count,
                                    .operands = inputs,
                                    .symbols = symbols}};
    for (int i = 0; i < attributes->graph_count; i++)
        step.control.programs[i] = plan_graph(attributes->graphs[i], planner->options, planner);
    LIST_PUSH(planner->scratch, &planner->steps, step);
    for (int i = 0; i < node->dim_count; i++)
        number_slot(planner, &planner->late_symbols, &dim_as_atom(node->dims[i])->symbol, sizeof(int));
}

void plan_results(struct planner *planner, const struct node *node, struct step *step)
{
    struct operand *results = NEW_ARRAY(planner->arena, struct operand, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        results[i] = plan_operand(planner, node->outputs[i], &node->outputs[i]->shape);
    step->kind = STEP_RESULTS;
    step->kernel = NONE;
    step->control = (struct control_step){.number = planner->program->control_count - 1,
                                          .result_count = node->output_count,
                                          .operands = results};
}
