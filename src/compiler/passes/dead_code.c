// Removes the nodes whose results nothing reads.
#include "compiler/passes/passes.h"

static bool is_needed(const struct node *node)
{
    bool needed = op_info(node->op)->class == CLASS_CONTROL;
    for (int i = 0; i < node->output_count; i++)
        needed |= node->outputs[i]->use_count > 0;
    return needed;
}

void remove_dead_code(struct graph *graph)
{
    graph_count_uses(graph);
    struct node **nodes = graph->nodes.items;
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        if (is_needed(nodes[i]))
            continue;
        for (int j = 0; j < nodes[i]->input_count; j++)
            nodes[i]->inputs[j]->use_count--;
        nodes[i] = NULL;
    }
    int kept = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        if (nodes[i]) {
            nodes[i]->position = kept;
            nodes[kept++] = nodes[i];
        }
    }
    graph->nodes.count = kept;
}
