// A model's inputs and outputs, as its users see them.
#include "model/ports.h"

#include <string.h>

#include "compiler/onnx/container.h"

ingot_port declared_port(struct arena *arena, const struct onnx_port *port, const ingot_options *options)
{
    ingot_kind kind;
    const struct onnx_type *type;
    declared_kind(&port->type, &kind, &type);
    int64_t *sizes = NEW_ARRAY(arena, int64_t, type->dims.count);
    const char **names = NEW_ARRAY(arena, const char *, type->dims.count);
    for (int i = 0; i < type->dims.count; i++) {
        const struct onnx_dim *dim = &type->dims.items[i];
        const char *name = declared_dim_name(arena, port, dim, i);
        sizes[i] = dim->size;
        for (size_t j = 0; j < options->dim_count && dim->size < 0; j++)
            sizes[i] = strcmp(options->dims[j].name, name) == 0 ? options->dims[j].size : sizes[i];
        names[i] = sizes[i] < 0 ? name : NULL;
    }
    return (ingot_port){arena_text(arena, port->name),
                        type->element,
                        type->has_shape ? type->dims.count : -1,
                        sizes,
                        names,
                        kind};
}

void describe_inputs(ingot_model *model, const struct onnx_model *onnx)
{
    enum { FIRST_IR_WITH_DEFAULTS = 4 }; // before it, every initializer had to be listed as an input
    struct arena *arena = &model->arena;
    const struct onnx_graph *graph = &onnx->graph;
    struct map initializers = inputs_with_defaults(arena, graph);
    struct map constants = {0};
    for (size_t i = 0; i < model->options.constant_count; i++)
        map_put_name(arena, &constants, model->options.constants[i].name, graph);

    model->inputs = NEW_ARRAY(arena, ingot_port, graph->inputs.count);
    for (int defaults = 0; defaults <= (onnx->ir_version >= FIRST_IR_WITH_DEFAULTS); defaults++) {
        for (int i = 0; i < graph->inputs.count; i++) {
            const struct onnx_port *port = &graph->inputs.items[i];
            if (map_get_name(&constants, port->name) ||
                (map_get_name(&initializers, port->name) != NULL) != defaults)
                continue;
            ingot_port *input = &model->inputs[model->feedable_count++];
            *input = declared_port(arena, port, &model->options);
            map_put_name(arena, &model->input_names, port->name, input);
            model->input_count += !defaults;
        }
    }
}

// With no program, an output's declared type is all that is known of it.
static ingot_port deferred_output(ingot_model *model, const struct onnx_graph *graph, const char *name)
{
    ingot_port port = {.name = arena_text(&model->arena, name), .rank = -1};
    for (int i = 0; i < graph->outputs.count && !port.type; i++) {
        const struct onnx_type *tensor;
        if (strcmp(graph->outputs.items[i].name, name) == 0 &&
            declared_kind(&graph->outputs.items[i].type, &port.kind, &tensor))
            port.type = tensor->element;
    }
    return port;
}

static ingot_port planned_output(const struct program_port *output)
{
    if (output->kind == INGOT_KIND_TENSOR)
        return output->port;
    return (ingot_port){
        .name = output->port.name, .type = output->item_type, .rank = -1, .kind = output->kind};
}

void describe_outputs(ingot_model *model, const struct onnx_model *onnx, const struct program *program)
{
    const ingot_options *options = &model->options;
    model->output_count = options->output_count ? (int)options->output_count : onnx->graph.outputs.count;
    model->outputs = NEW_ARRAY(&model->arena, ingot_port, model->output_count);
    for (int i = model->output_count - 1; i >= 0; i--) {
        const char *name = options->output_count ? options->outputs[i] : onnx->graph.outputs.items[i].name;
        model->outputs[i] =
            program ? planned_output(&program->outputs[i]) : deferred_output(model, &onnx->graph, name);
        map_put_name(&model->arena, &model->output_names, name, &model->outputs[i]);
    }
}

size_t ingot_input_count(const ingot_model *model)
{
    return model ? (size_t)model->input_count : 0;
}

const ingot_port *ingot_input(const ingot_model *model, size_t index)
{
    return index < ingot_input_count(model) ? &model->inputs[index] : NULL;
}

size_t ingot_output_count(const ingot_model *model)
{
    return model ? (size_t)model->output_count : 0;
}

const ingot_port *ingot_output(const ingot_model *model, size_t index)
{
    return index < ingot_output_count(model) ? &model->outputs[index] : NULL;
}
