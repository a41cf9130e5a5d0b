// A model's metadata, its ports as it declares them, and the paths of its files.
#include "model/description.h"

#include "compiler/onnx/container.h"
#include "io/json.h"
#include "model/model.h"
#include "model/preprocess.h"

static json_t *dim_json(const struct onnx_dim *dim)
{
    if (dim->size >= 0)
        return json_integer(dim->size);
    return *dim->name ? json_text(dim->name) : json_null();
}

static void add_declarations(json_t *list, const struct onnx_port *ports, int count)
{
    for (int index = 0; index < count; index++) {
        const struct onnx_port *port = &ports[index];
        ingot_kind kind;
        const struct onnx_type *tensor;
        declared_kind(&port->type, &kind, &tensor);
        json_t *item = add_item(
            list, json_pack("{so ss}", "name", json_text(port->name), "type", type_name(tensor->element)));
        json_t *shape = set_member(item, "shape", tensor->has_shape ? json_array() : json_null());
        for (int i = 0; tensor->has_shape && i < tensor->dims.count; i++)
            add_item(shape, dim_json(&tensor->dims.items[i]));
    }
}

static const char *description_text(struct arena *arena, const struct onnx_model *onnx)
{
    const struct onnx_graph *graph = &onnx->graph;
    struct arena *scratch = child_arena(arena);
    json_t *json = keep_json(
        scratch, json_pack("{so so sI sI so so so}", "producer", json_text(onnx->producer_name), "domain",
                           json_text(onnx->domain), "version", (json_int_t)onnx->model_version, "ir_version",
                           (json_int_t)onnx->ir_version, "doc", json_text(onnx->doc), "graph_name",
                           json_text(graph->name), "graph_doc", json_text(graph->doc ?: "")));
    json_t *metadata = set_member(json, "metadata", json_object());
    for (int i = 0; i < onnx->metadata.count; i++)
        set_text(metadata, onnx->metadata.items[i].key, onnx->metadata.items[i].value);
    add_declarations(add_list(json, "inputs"), graph->inputs.items, graph->inputs.count);
    add_declarations(add_list(json, "outputs"), graph->outputs.items, graph->outputs.count);
    if (preparation_of(onnx))
        describe_preparation(scratch, set_member(json, "images", json_object()), preparation_of(onnx));
    const char *text = serialize_json(arena, json, 0);
    arena_free(scratch);
    return text;
}

struct description describe_model(struct arena *arena, const struct onnx_model *onnx)
{
    struct description description = {.json = description_text(arena, onnx)};
    for (int i = 0; i < onnx->files.count; i++)
        LIST_PUSH(arena, &description.paths, arena_text(arena, onnx->files.items[i]->path));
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
