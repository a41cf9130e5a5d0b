// A model's metadata, its ports as it declares them, and the paths of its files.
#include "api/description.h"

#include <string.h>

#include "api/json.h"
#include "api/model.h"
#include "onnx/container.h"

static json_t *dim_json(const struct onnx_dim *dim)
{
    if (dim->size >= 0)
        return json_integer(dim->size);
    return *dim->name ? json_text(dim->name) : json_null();
}

static json_t *declaration_json(const struct onnx_port *port)
{
    ingot_kind kind;
    const struct onnx_type *tensor;
    declared_kind(&port->type, &kind, &tensor);
    json_t *shape = tensor->has_shape ? json_array() : json_null();
    for (int i = 0; i < tensor->dims.count; i++)
        json_array_append_new(shape, dim_json(&tensor->dims.items[i]));
    return json_pack("{so so so}", "name", json_text(port->name), "type",
                     json_text(type_name(tensor->element)), "shape", shape);
}

static json_t *declarations_json(const struct onnx_port *ports, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, declaration_json(&ports[i]));
    return list;
}

static json_t *metadata_json(const struct onnx_model *onnx)
{
    json_t *metadata = json_object();
    for (int i = 0; i < onnx->metadata.count; i++) {
        json_t *key = json_text(onnx->metadata.items[i].key);
        json_object_set_new(metadata, json_string_value(key), json_text(onnx->metadata.items[i].value));
        json_decref(key);
    }
    return metadata;
}

static const char *description_text(struct arena *arena, const struct onnx_model *onnx)
{
    const struct onnx_graph *graph = &onnx->graph;
    json_t *json =
        json_pack("{so so sI sI so so so so so so}", "producer", json_text(onnx->producer_name), "domain",
                  json_text(onnx->domain), "version", (json_int_t)onnx->model_version, "ir_version",
                  (json_int_t)onnx->ir_version, "doc", json_text(onnx->doc), "graph_name",
                  json_text(graph->name), "graph_doc", json_text(graph->doc ?: ""), "metadata",
                  metadata_json(onnx), "inputs", declarations_json(graph->inputs.items, graph->inputs.count),
                  "outputs", declarations_json(graph->outputs.items, graph->outputs.count));
    char *text = NULL;
    if (handover_json(json, &text) != INGOT_OK)
        abandon(INGOT_NO_MEMORY, "out of memory");
    arena_defer(arena, ingot_free, text);
    return text;
}

struct description describe_model(struct arena *arena, const struct onnx_model *onnx)
{
    struct description description = {.json = description_text(arena, onnx)};
    for (int i = 0; i < onnx->files.count; i++) {
        const char *path = onnx->files.items[i].path;
        LIST_PUSH(arena, &description.paths, arena_string(arena, path, strlen(path)));
    }
    return description;
}

const char *ingot_model_description(const ingot_model *model)
{
    return model && model->description.json ? model->description.json : "{}";
}

const char *ingot_model_file(const ingot_model *model, size_t index)
{
    return model && index < (size_t)model->description.paths.count ? model->description.paths.items[index]
                                                                   : NULL;
}
