// Describes a model without compiling it.
#include "base/status.h"
#include "explain/describe.h"
#include "model/analysis.h"
#include "model/options.h"
#include "model/ports.h"

static void count_tensors(json_t *report, const struct onnx_tensor *tensors, int count)
{
    for (int i = 0; i < count; i++) {
        add_to_member(report, "parameters", tensors[i].count);
        add_to_member(report, "weight_bytes", divide_up(tensors[i].count * type_bits(tensors[i].type), 8));
    }
}

static void count_graph(struct arena *arena, json_t *report, const struct onnx_graph *graph)
{
    count_tensors(report, graph->initializers.items, graph->initializers.count);
    add_to_member(report, "nodes", graph->nodes.count);
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct onnx_node *node = &graph->nodes.items[i];
        add_to_member(json_object_get(report, "operators"), operator_name(arena, node), 1);
        for (int j = 0; j < node->attributes.count; j++) {
            const struct onnx_attribute *attribute = &node->attributes.items[j];
            for (int k = 0; attribute->kind == ATTRIBUTE_GRAPH && k < attribute->graphs.count; k++)
                count_graph(arena, report, attribute->graphs.items[k]);
            if (attribute->kind == ATTRIBUTE_TENSOR)
                count_tensors(report, attribute->tensors.items, attribute->tensors.count);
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

static const ingot_model *find_ports(const struct analysis *analysis, const struct graph *graph)
{
    ingot_model *model = analysis_ports(analysis, NULL);
    const struct onnx_port *declared = analysis->compilation.onnx->graph.outputs.items;
    for (int i = 0; i < model->output_count; i++) {
        if (graph)
            model->outputs[i] = output_port(analysis->arena, &graph->outputs.items[i]);
        else if (!analysis->options.output_count)
            model->outputs[i] = declared_port(analysis->arena, &declared[i], &analysis->options);
    }
    return model;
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

static const char *inspect(struct analysis *analysis, void *unused)
{
    (void)unused;
    struct arena *arena = analysis->arena;
    const struct onnx_model *onnx = analysis->compilation.onnx;
    struct lower_options options = lower_options_of(&analysis->options);
    struct lowered lowered = lower_model(module_create(arena), onnx, &options);

    const char *producer = arena_format(arena, "%s%s%s", onnx->producer_name,
                                        *onnx->producer_version ? " " : "", onnx->producer_version);
    json_t *report = keep_json(arena, json_pack("{sI so s{} s{} si si}", "ir_version",
                                                (json_int_t)onnx->ir_version, "producer", json_text(producer),
                                                "opsets", "operators", "parameters", 0, "weight_bytes", 0));
    for (int i = 0; i < onnx->opsets.count; i++)
        set_integer(json_object_get(report, "opsets"), onnx->opsets.items[i].domain,
                    onnx->opsets.items[i].version);
    set_ports(report, find_ports(analysis, lowered.graph));
    count_graph(arena, report, &onnx->graph);
    set_integer(report, "file_bytes", onnx->file_bytes);
    add_unsupported(add_list(report, "unsupported"), &lowered);
    return serialize_json(arena, report, 0);
}

ingot_status ingot_inspect(const char *path, const ingot_options *options, char **json)
{
    if (!json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the description is NULL");
    return analyse_model(path, options, inspect, NULL, json);
}
