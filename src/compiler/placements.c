// Opens the devices that the options name, and readies a model for being split among them.
#include "compiler/placements.h"
#include "compiler/near_names.h"

#include <string.h>

#include "compiler/onnx/container.h"
#include "gpu/devices.h"

static bool is_host(const char *device)
{
    return strcmp(device, "cpu") == 0;
}

const char *gpu_of_options(const ingot_options *options)
{
    const char *device = options->device;
    for (size_t i = 0; i < options->pin_count && is_host(device); i++)
        device = options->pins[i].device;
    return is_host(device) ? NULL : device;
}

static int placement_for(struct module *module, const char *text)
{
    if (is_host(text))
        return ON_HOST;
    struct gpu_list *list = NEW(module->arena, struct gpu_list);
    struct error error = {0};
    if (!gpu_open(text, list, &error))
        rethrow(&error);
    struct text name = {.arena = module->arena};
    text_add(&name, "%s", list->devices[0]->name);
    for (int i = 1; i < list->count; i++)
        text_add(&name, ",%d", list->devices[i]->index);

    __auto_type placements = &module->placing.placements;
    if (!placements->count)
        LIST_PUSH(module->arena, placements, {.name = "cpu"});
    for (int i = 0; i < placements->count; i++)
        if (strcmp(placements->items[i].name, text_string(&name)) == 0)
            return i;
    LIST_PUSH(module->arena, placements, {text_string(&name), list->count, list->devices});
    return placements->count - 1;
}

void choose_placements(struct module *module, const ingot_options *options)
{
    struct placing *placing = &module->placing;
    placing->device = placement_for(module, options->device);
    for (size_t i = 0; i < options->pin_count; i++) {
        int placement = placement_for(module, options->pins[i].device);
        map_put_name(module->arena, &placing->pins, options->pins[i].node,
                     arena_copy(module->arena, &placement, sizeof placement));
    }
}

// ---- The batch ----

// Those that a run is fed, as tensors with axes. A list of images has the dims of the tensor that it stands
// for.
static bool *find_fed(struct arena *arena, const struct onnx_graph *graph,
                      const struct lower_options *options)
{
    struct map fixed = {0};
    for (int i = 0; i < graph->initializers.count; i++)
        map_put_name(arena, &fixed, graph->initializers.items[i].name, graph);
    for (size_t i = 0; i < options->constant_count; i++)
        map_put_name(arena, &fixed, options->constants[i].name, graph);
    bool *fed = NEW_ARRAY(arena, bool, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct onnx_port *port = &graph->inputs.items[i];
        fed[i] = (port->type.kind == ONNX_TENSOR ? port->type.dims.count : port->type.dims.count == 4) &&
                 !map_get_name(&fixed, port->name);
    }
    return fed;
}

static void forget_dim(struct arena *arena, struct lower_options *options, const char *name)
{
    LIST(ingot_dim_size) kept = {0};
    for (size_t i = 0; i < options->dim_count; i++)
        if (strcmp(options->dims[i].name, name) != 0)
            LIST_PUSH(arena, &kept, options->dims[i]);
    options->dims = kept.items;
    options->dim_count = (size_t)kept.count;
}

// The inputs whose first size is that of the first input are taken to share a batch.
static const struct onnx_model *name_batch(struct arena *arena, const struct onnx_model *onnx,
                                           const bool *fed, int first)
{
    int64_t size = onnx->graph.inputs.items[first].type.dims.items[0].size;
    if (size <= 1)
        throw_error(INGOT_UNSUPPORTED,
                    "input '%s' has a fixed batch of %d, which several devices cannot share",
                    onnx->graph.inputs.items[first].name, (int)size);
    struct onnx_model *copy = arena_copy(arena, onnx, sizeof *onnx);
    __auto_type inputs = &copy->graph.inputs;
    inputs->items = arena_copy(arena, inputs->items, (size_t)inputs->count * sizeof *inputs->items);
    for (int i = first; i < inputs->count; i++) {
        __auto_type dims = &inputs->items[i].type.dims;
        if (!fed[i] || dims->items[0].size != size)
            continue;
        dims->items = arena_copy(arena, dims->items, (size_t)dims->count * sizeof *dims->items);
        dims->items[0] = (struct onnx_dim){-1, "batch"};
    }
    return copy;
}

// The pass that splits takes the same dim for the batch.
const struct onnx_model *loosen_batch(struct arena *arena, const struct onnx_model *onnx,
                                      struct lower_options *options)
{
    const struct onnx_graph *graph = &onnx->graph;
    const bool *fed = find_fed(arena, graph, options);
    const char *name = NULL;
    int first = NONE;
    for (int i = graph->inputs.count - 1; i >= 0; i--) {
        first = fed[i] ? i : first;
        for (int axis = fed[i] ? graph->inputs.items[i].type.dims.count - 1 : -1; axis >= 0; axis--)
            if (is_batch_name(graph->inputs.items[i].type.dims.items[axis].name))
                name = graph->inputs.items[i].type.dims.items[axis].name;
    }
    if (first == NONE)
        return onnx;
    const struct onnx_port *port = &graph->inputs.items[first];
    if (!name && port->type.dims.items[0].size >= 0)
        return name_batch(arena, onnx, fed, first);
    forget_dim(arena, options, name ?: declared_dim_name(arena, port, &port->type.dims.items[0], 0));
    return onnx;
}

// ---- Pins ----

// A node that was not lowered, because nothing that is asked for needs it, may be pinned too.
void check_pins(const struct module *module, const struct onnx_model *onnx, const ingot_options *options)
{
    struct map known = {0};
    for (int i = 0; i < module->sources.count && options->pin_count; i++)
        map_put_name(module->arena, &known, module->sources.items[i].name, module);
    for (int i = 0; i < onnx->graph.nodes.count && options->pin_count; i++)
        map_put_name(module->arena, &known, onnx->graph.nodes.items[i].name, module);
    for (size_t i = 0; i < options->pin_count; i++) {
        struct near_names near = {.arena = module->arena, .wanted = options->pins[i].node};
        if (*near.wanted && map_get_name(&known, near.wanted))
            continue;
        for (int j = 0; j < module->sources.count; j++)
            consider_name(&near, module->sources.items[j].name);
        throw_error(INGOT_CODE_UNKNOWN_NAME, "the model has no node named '%s' to pin; %s", near.wanted,
                    suggest_names(&near) ?: "`ingot explain` lists them");
    }
}
