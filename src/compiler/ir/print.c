// The text form of a graph, one node a line:
//
//     %3: float32[batch, 10] = add %2, const[10]  ; /head/Gemm
#include <inttypes.h>

#include "base/printable.h"
#include "compiler/ir/kernel.h"

static void print_numbers(struct text *text, const char *name, const int64_t *numbers, int count)
{
    char buffer[SHAPE_TEXT_BYTES];
    text_add(text, " %s=%s", name, format_sizes(buffer, count, numbers));
}

static void print_axes(struct text *text, const char *name, const int8_t *axes, int count)
{
    int64_t numbers[MAX_RANK];
    for (int i = 0; i < count; i++)
        numbers[i] = (int64_t)axes[i];
    print_numbers(text, name, numbers, count);
}

static void print_reduce(struct text *text, const struct node *node)
{
    static const char *const kinds[] = {
        [REDUCE_SUM] = "sum", [REDUCE_PRODUCT] = "product", [REDUCE_MAX] = "max", [REDUCE_MIN] = "min"};
    int64_t axes[MAX_RANK];
    int count = 0;
    for (int i = 0; i < MAX_RANK; i++)
        if (node->attributes.reduce.axes >> i & 1)
            axes[count++] = i;
    text_add(text, " %s", kinds[node->attributes.reduce.kind]);
    print_numbers(text, "axes", axes, count);
}

static void print_window(struct text *text, const struct node *node)
{
    const struct window_attributes *window = &node->attributes.window;
    int axes = node->inputs[0]->shape.rank - 2;
    if (node->op == OP_POOL)
        text_add(text, " %s", window->pooling == POOLING_MAX ? "max" : "average");
    else if (window->groups > 1)
        text_add(text, " groups=%" PRId64, window->groups);
    print_numbers(text, "kernel", window->kernel, axes);
    print_numbers(text, "stride", window->stride, axes);
    if (window->dilation[0] > 1 || window->dilation[1] > 1 || window->dilation[2] > 1)
        print_numbers(text, "dilation", window->dilation, axes);
}

void node_print_attributes(struct text *text, const struct node *node)
{
    switch (node->op) {
    case OP_PERMUTE:
    case OP_GATHER:
        print_axes(text, node->op == OP_GATHER ? "from" : "axes", node->attributes.axes,
                   node->inputs[0]->shape.rank);
        break;
    case OP_SLICE:
    case OP_PAD:
    case OP_CONCAT:
        text_add(text, " axis=%d", node->attributes.axis);
        break;
    case OP_REDUCE:
        print_reduce(text, node);
        break;
    case OP_MATMUL:
        if (node_is_blockwise(node))
            text_add(text, " bits=%d block=%lld", node->attributes.product.bits,
                     (long long)node->attributes.product.block);
        break;
    case OP_CONV:
    case OP_POOL:
        print_window(text, node);
        break;
    case OP_BUILTIN:
        text_add(text, " %s", node->attributes.builtin.kernel->name);
        break;
    default:
        break;
    }
    for (int i = 0; i < node->dim_count; i++) {
        text_add(text, "%s", i ? ", " : " (");
        text_add(text, "%s", printable(text->arena, dim_text(node->dims[i])));
    }
    text_add(text, "%s", node->dim_count ? ")" : "");
}

static void print_use(struct text *text, struct module *module, const struct value *value)
{
    double number;
    if (!value_is_constant(value))
        text_add(text, "%%%d", value->id);
    else if (value_as_number(value, &number))
        text_add(text, "%.9g", number);
    else
        text_add(text, "const%s", printable(text->arena, shape_text(module, &value->shape)));
}

static void print_definition(struct text *text, struct module *module, const struct value *value)
{
    text_add(text, "%%%d: %s%s", value->id, type_name(value->type),
             printable(text->arena, shape_text(module, &value->shape)));
    if (value->has_order)
        print_axes(text, "order", value->order, value->shape.rank);
    if (value->placement != ON_HOST)
        text_add(text, " on %s", placement_name(&module->placing, value->placement));
    if (value->split)
        text_add(text, " split=%d", value->split->axis);
}

static void print_node(struct text *text, struct module *module, const struct node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        print_definition(text, module, node->outputs[i]);
        text_add(text, "%s", i + 1 < node->output_count ? ", " : " = ");
    }
    text_add(text, "%s", op_info(node->op)->name);
    for (int i = 0; i < node->input_count; i++) {
        text_add(text, "%s", i ? ", " : " ");
        print_use(text, module, node->inputs[i]);
    }
    node_print_attributes(text, node);
    if (node->kernel)
        text_add(text, " in kernel %d", node->kernel->id);
    int *sources;
    for (int i = 0, count = origin_sources(module, node->origin, &sources); i < count; i++)
        text_add(text, "%s%s", i ? ", " : "  ; ",
                 printable(text->arena, module->sources.items[sources[i]].name));
    text_add(text, "\n");
    for (int i = 0; i < node_graph_count(node); i++) {
        text_add(text, "%s {\n", node_graph_name(node, i));
        graph_print(text, node->attributes.control.graphs[i]);
        text_add(text, "}\n");
    }
}

void graph_print(struct text *text, const struct graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++) {
        print_definition(text, graph->module, graph->inputs.items[i].value);
        text_add(text, " = input %s\n", printable(text->arena, graph->inputs.items[i].name ?: ""));
    }
    for (int i = 0; i < graph->nodes.count; i++)
        print_node(text, graph->module, graph->nodes.items[i]);
    for (int i = 0; i < graph->outputs.count; i++) {
        text_add(text, "output %s = ", printable(text->arena, graph->outputs.items[i].name ?: ""));
        print_use(text, graph->module, graph->outputs.items[i].value);
        text_add(text, "\n");
    }
}
