// Describes a model without compiling it.
#include "base/status.h"
#include "explain/analysis.h"
#include "io/json_result.h"
#include "model/options.h"
#include "model/ports.h"

struct sizes {
    json_int_t nodes, parameters, weight_bytes;
    json_t *operators;
};

static void count_tensor(struct sizes *sizes, const struct onnx_tensor *tensor)
{
    sizes->parameters += tensor->count;
    sizes->weight_bytes += divide_up(tensor->count * type_bits(tensor->type), 8);
}

static void count_graph(struct arena *arena, struct sizes *sizes, const struct onnx_graph *graph)
{
    for (int i = 0; i < graph->initializers.count; i++)
        count_tensor(sizes, &graph->initializers.items[i]);
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct onnx_node *node = &graph->nodes.items[i];
        const char *name = arena_format(arena, "%s%s%s", node->domain, *node->domain ? "." : "", node->op);
        add_to_member(sizes->operators, name, 1);
        sizes->nodes++;
        for (int j = 0; j < node->attributes.count; j++) {
            const struct onnx_attribute *attribute = &node->attributes.items[j];
            for (int k = 0; attribute->kind == ATTRIBUTE_GRAPH && k < attribute->graphs.count; k++)
                count_graph(arena, sizes, attribute->graphs.items[k]);
            for (int k = 0; attribute->kind == ATTRIBUTE_TENSOR && k < attribute->tensors.count; k++)
                count_tensor(sizes, &attribute->tensors.items[k]);
        }
    }
}

// Shapes that were worked out are truer than those that the file declares.
static ingot_port output_port(struct arena *arena, const struct graph_port *output)
{
    if (output->kind != INGOT_KIND_TENSOR)
        return (ingot_port){
            .name = output->name, .type = output->item_type, .rank = -1, .kind = output->kind};
    int64_t *sizes = NEW_ARRAY(arena, int64_t, output->shape.rank);
    const char **names = NEW_ARRAY(arena, const char *, output->shape.rank);
    for (int i = 0; i < output->shape.rank; i++) {
        const struct dim *dim = output->shape.dims[i];
        sizes[i] = dim_value(dim);
        names[i] = dim_is_constant(dim) ? NULL : dim_text(dim);
    }
    return (ingot_port){output->name, output->value->type, output->shape.rank, sizes,
                        names,        INGOT_KIND_TENSOR};
}

static void add_ports(json_t *answer, const struct study *study, const struct graph *graph)
{
    const ingot_model *model = study_ports(study, NULL);
    const struct onnx_port *declared = study->compilation.onnx->graph.outputs.items;
    json_t *inputs = add_list(answer, "inputs"), *outputs = add_list(answer, "outputs");
    for (int i = 0; i < model->input_count; i++)
        add_port(inputs, &model->inputs[i]);
    for (int i = 0; i < model->output_count; i++) {
        ingot_port port = model->outputs[i];
        if (graph)
            port = output_port(study->arena, &graph->outputs.items[i]);
        else if (!study->options.output_count)
            port = declared_port(study->arena, &declared[i], &study->options);
        add_port(outputs, &port);
    }
}

static void add_sizes(json_t *answer, struct arena *arena, const struct onnx_model *onnx)
{
    struct sizes sizes = {.operators = json_object_get(answer, "operators")};
    count_graph(arena, &sizes, &onnx->graph);
    json_int_t file_bytes = 0;
    for (int i = 0; i < onnx->files.count; i++)
        file_bytes += (json_int_t)onnx->files.items[i].bytes.size;
    set_members(answer, json_pack("{sI sI sI sI}", "nodes", sizes.nodes, "parameters", sizes.parameters,
                                  "weight_bytes", sizes.weight_bytes, "file_bytes", file_bytes));
}

static void add_unsupported(json_t *list, const struct lowered *lowered)
{
    for (int i = 0; i < lowered->unsupported.count; i++) {
        const struct unsupported_node *node = &lowered->unsupported.items[i];
        add_item(list, json_pack("{so so sI so so}", "operator", json_text(node->op), "domain",
                                 json_text(node->domain), "opset", (json_int_t)node->opset, "node",
                                 json_text(node->node), "reason", json_text(node->reason)));
    }
}

static void inspect(struct study *study, json_t *answer, void *nothing)
{
    (void)nothing;
    const struct onnx_model *onnx = study->compilation.onnx;
    struct lower_options options = lower_options_of(&study->options);
    struct lowered lowered = lower_model(module_create(study->arena), onnx, &options);

    const char *producer = arena_format(study->arena, "%s%s%s", onnx->producer_name,
                                        *onnx->producer_version ? " " : "", onnx->producer_version);
    set_members(answer, json_pack("{sI so s{} s{}}", "ir_version", (json_int_t)onnx->ir_version, "producer",
                                  json_text(producer), "opsets", "operators"));
    for (int i = 0; i < onnx->opsets.count; i++)
        set_member(json_object_get(answer, "opsets"), onnx->opsets.items[i].domain,
                   json_integer(onnx->opsets.items[i].version));
    add_ports(answer, study, lowered.graph);
    add_sizes(answer, study->arena, onnx);
    add_unsupported(add_list(answer, "unsupported"), &lowered);
}

ingot_status ingot_inspect(const char *path, const ingot_options *options, char **json)
{
    if (!path || !json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the path or the place for the description is NULL");
    return study_outline_in_json(path, options, inspect, json);
}
