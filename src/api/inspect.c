// Describes a model without compiling it.
#include "api/json.h"
#include "api/model.h"
#include "api/options.h"
#include "api/status.h"
#include "onnx/preprocess.h"

struct inspection {
    const char *path;
    const ingot_options *given;
    struct arena arena;
    json_t *result;
};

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
        json_object_set_new(sizes->operators, name,
                            json_integer(json_integer_value(json_object_get(sizes->operators, name)) + 1));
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

json_t *port_json(const ingot_port *port)
{
    json_t *shape = port->rank < 0 ? json_null() : json_array();
    for (int i = 0; i < port->rank; i++)
        json_array_append_new(shape, port->dim_names[i] ? json_text(port->dim_names[i])
                                                        : json_integer(port->shape[i]));
    json_t *type =
        json_sprintf("%s%s%s", port->kind & INGOT_KIND_OPTIONAL ? "optional " : "",
                     port->kind & INGOT_KIND_SEQUENCE ? "sequence of " : "", type_name(port->type));
    return json_pack("{so so so}", "name", json_text(port->name), "type", type, "shape", shape);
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

static json_t *add_list(json_t *result, const char *key)
{
    json_object_set_new(result, key, json_array());
    return json_object_get(result, key);
}

static void add_ports(struct inspection *inspection, const struct onnx_model *onnx, const struct graph *graph,
                      ingot_options options)
{
    ingot_model *model = NEW(&inspection->arena, ingot_model);
    model->options = options;
    arena_defer(&inspection->arena, (void (*)(void *))arena_free, &model->arena);
    describe_ports(model, onnx, NULL);
    json_t *inputs = add_list(inspection->result, "inputs");
    for (int i = 0; i < model->input_count; i++)
        json_array_append_new(inputs, port_json(&model->inlets[i].port));
    json_t *outputs = add_list(inspection->result, "outputs");
    for (int i = 0; i < model->output_count; i++) {
        ingot_port port = graph ? output_port(&inspection->arena, &graph->outputs.items[i])
                          : options.output_count
                              ? model->outputs[i]
                              : declared_port(&inspection->arena, &onnx->graph.outputs.items[i], &options);
        json_array_append_new(outputs, port_json(&port));
    }
}

static void inspect(void *argument)
{
    struct inspection *inspection = argument;
    struct arena *arena = &inspection->arena;
    ingot_options options = copy_options(arena, inspection->given);
    const struct onnx_model *onnx =
        add_preprocess(arena, onnx_read_file(arena, inspection->path, ONNX_BORROW), &options);
    struct lower_options lower_options = lower_options_of(&options);
    struct lowered lowered = lower_model(module_create(arena), onnx, &lower_options);

    const char *producer = arena_format(arena, "%s%s%s", onnx->producer_name,
                                        *onnx->producer_version ? " " : "", onnx->producer_version);
    json_t *result = inspection->result =
        json_pack("{sI so s{} s{}}", "ir_version", (json_int_t)onnx->ir_version, "producer",
                  json_text(producer), "opsets", "operators");
    for (int i = 0; i < onnx->opsets.count; i++)
        json_object_set_new(json_object_get(result, "opsets"), onnx->opsets.items[i].domain,
                            json_integer(onnx->opsets.items[i].version));
    add_ports(inspection, onnx, lowered.graph, options);

    struct sizes sizes = {.operators = json_object_get(result, "operators")};
    count_graph(arena, &sizes, &onnx->graph);
    json_int_t file_bytes = 0;
    for (int i = 0; i < onnx->files.count; i++)
        file_bytes += (json_int_t)onnx->files.items[i].bytes.size;
    json_object_update_new(result,
                           json_pack("{sI sI sI sI}", "nodes", sizes.nodes, "parameters", sizes.parameters,
                                     "weight_bytes", sizes.weight_bytes, "file_bytes", file_bytes));
    json_t *unsupported = add_list(result, "unsupported");
    for (int i = 0; i < lowered.unsupported.count; i++) {
        const struct unsupported_node *node = &lowered.unsupported.items[i];
        json_array_append_new(unsupported,
                              json_pack("{so so sI so so}", "operator", json_text(node->op), "domain",
                                        json_text(node->domain), "opset", (json_int_t)node->opset, "node",
                                        json_text(node->node), "reason", json_text(node->reason)));
    }
}

ingot_status ingot_inspect(const char *path, const ingot_options *options, char **json)
{
    if (!path || !json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the path or the place for the description is NULL");
    struct inspection inspection = {.path = path, .given = options};
    struct error error = {0};
    bool done = attempt(inspect, &inspection, &error);
    arena_free(&inspection.arena);
    if (done)
        return handover_json(inspection.result, json);
    json_decref(inspection.result);
    return api_fail(&error);
}
