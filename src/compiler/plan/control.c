// Plans an if or a loop as two steps. The first runs the nested programs and so learns the results' sizes;
// the second puts the results in their buffers.
#include "compiler/plan/planner.h"

// For each axis of each result, the symbol that the node binds to its size, or NONE.
static const int **plan_symbols(struct planner *planner, const struct node *node)
{
    struct map bound = {0};
    for (int i = 0; i < node->dim_count; i++)
        *map_number(planner->scratch, &bound, &node->dims[i]->id, sizeof(int)) =
            dim_as_atom(node->dims[i])->symbol;
    const int **all = NEW_ARRAY(planner->arena, const int *, node->output_count);
    for (int i = 0; i < node->output_count; i++) {
        const struct shape *shape = &node->outputs[i]->shape;
        int *symbols = NEW_ARRAY(planner->arena, int, shape->rank);
        for (int axis = 0; axis < shape->rank; axis++) {
            const int *symbol = map_get(&bound, &shape->dims[axis]->id, sizeof(int));
            symbols[axis] = symbol ? *symbol : NONE;
        }
        all[i] = symbols;
    }
    return all;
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
            module_clear_scratch(planner->module);
        }
    }

    int nothing = plan_dim(planner, dim_constant(&planner->module->dims, 0));
    struct step step = {.kind = node->op == OP_IF ? STEP_IF : STEP_LOOP,
                        .kernel = kernel->id,
                        .source = node_source(node),
                        .dims_end = planner->dims.late_end,
                        .flops = nothing,
                        .bytes = nothing,
                        .control = {.number = planner->program->control_count++,
                                    .program_count = attributes->graph_count,
                                    .carried_count = attributes->carried_count,
                                    .result_count = node->output_count,
                                    .operands = inputs,
                                    .symbols = plan_symbols(planner, node)}};
    for (int i = 0; i < attributes->graph_count; i++)
        step.control.programs[i] = plan_graph(attributes->graphs[i], planner->options, planner);
    LIST_PUSH(planner->scratch, &planner->steps, step);
    plan_late_symbols(planner, node);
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
