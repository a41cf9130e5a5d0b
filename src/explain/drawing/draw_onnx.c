// The ONNX graph as the file has it.
#include <inttypes.h>
#include <string.h>

#include "compiler/onnx/container.h"
#include "compiler/onnx/scope.h"
#include "explain/describe.h"
#include "explain/drawing/draw.h"
#include "kernels/fused/elements.h"

// A list of integers up to this long, or one number, is written in the label of each node that reads it.
enum { LISTED_INTEGERS = 6, ATTRIBUTES_SHOWN = 6, ATTRIBUTES_PER_LINE = 2 };

// A graph's names.
struct names {
    const struct names *outer;
    struct map tensors;
    struct cluster *cluster;
    const char *prefix; // of its nodes' names
};

struct drawer {
    struct picture *picture;
    struct arena *arena;
    struct module *module;
    struct map values;      // by the address of a node's output name
    struct map inputs;      // the lowered graph's, by name
    struct map unsupported; // by node name
    int node_count;
};

static const char *type_text(struct arena *arena, const struct onnx_type *type)
{
    static const char *const kinds[] = {
        [ONNX_UNTYPED] = "?", [ONNX_SEQUENCE] = "sequence", [ONNX_OPTIONAL] = "optional",
        [ONNX_MAP] = "map",   [ONNX_SPARSE] = "sparse",     [ONNX_OPAQUE] = "opaque"};
    if (type->inner)
        return arena_format(arena, "%s of %s", kinds[type->kind], type_text(arena, type->inner));
    if (type->kind != ONNX_TENSOR)
        return kinds[type->kind];
    struct text text = {.arena = arena};
    text_add(&text, "%s%s", type_name(type->element), type->has_shape ? "[" : "");
    for (int i = 0; i < type->dims.count; i++) {
        const struct onnx_dim *dim = &type->dims.items[i];
        if (dim->size >= 0)
            text_add(&text, "%s%" PRId64, i ? ", " : "", dim->size);
        else
            text_add(&text, "%s%s", i ? ", " : "", *dim->name ? dim->name : "?");
    }
    text_add(&text, "%s", type->has_shape ? "]" : "");
    return text_string(&text);
}

static const char *lowered_label(struct drawer *drawer, const struct value *value)
{
    if (value->container)
        return arena_format(drawer->arena, "%s%s", kind_prefix(kind_of(value)),
                            type_name(form_of(value).type));
    return value_label(drawer->picture, drawer->module, value);
}

static const char *list_text(struct arena *arena, int count, const int64_t *numbers)
{
    char buffer[SHAPE_TEXT_BYTES];
    return arena_text(arena, format_sizes(buffer, count, numbers));
}

static const char *literal_of(struct arena *arena, const struct onnx_tensor *tensor)
{
    if (tensor->count == 1 && type_is_float(tensor->type))
        return arena_format(arena, "%g", element_as_double(tensor->type, tensor->data, 0));
    if (!type_is_integer(tensor->type) || tensor->rank > 1 || tensor->count > LISTED_INTEGERS)
        return NULL;
    int64_t numbers[LISTED_INTEGERS] = {0};
    for (int64_t i = 0; i < tensor->count; i++)
        numbers[i] = element_as_int(tensor->type, tensor->data, i);
    return tensor->rank ? list_text(arena, (int)tensor->count, numbers)
                        : arena_format(arena, "%" PRId64, numbers[0]);
}

static struct tensor *define(struct drawer *drawer, struct names *names, const char *name, const char *label)
{
    struct tensor *tensor = picture_add_tensor(
        drawer->picture, (struct tensor){name, name, label, .home = names->cluster,
                                         .value = drawer->picture->tensors.count, .kernel = NO_KERNEL});
    map_put_name(drawer->arena, &names->tensors, name, tensor);
    return tensor;
}

static void define_weight(struct drawer *drawer, struct names *names, const char *name,
                          const struct onnx_tensor *weight)
{
    const char *label = arena_format(drawer->arena, "%s%s", type_name(weight->type),
                                     list_text(drawer->arena, weight->rank, weight->shape));
    define(drawer, names, name, label)->literal = literal_of(drawer->arena, weight);
}

// A name that nothing defines gets a figure too, so that a broken model can be looked at.
static struct tensor *find(struct drawer *drawer, struct names *names, const char *name)
{
    for (const struct names *scope = names; scope; scope = scope->outer) {
        struct tensor *tensor = map_get_name(&scope->tensors, name);
        if (tensor)
            return tensor;
    }
    struct tensor *tensor = define(drawer, names, name, "undefined");
    tensor->source =
        picture_add(drawer->picture, (struct figure){FIGURE_VALUE, picture_line(drawer->picture, name),
                                                     .mark = MARK_UNSUPPORTED, .cluster = names->cluster,
                                                     .source.name = name, .problem = "nothing defines it"});
    return tensor;
}

static const struct onnx_tensor *constant_in(const struct onnx_node *node)
{
    const struct onnx_attribute *value = onnx_find_attribute(node, "value");
    bool is_constant = strcmp(node->op, "Constant") == 0 && !*node->domain && node->outputs.count == 1 &&
                       value && value->kind == ATTRIBUTE_TENSOR && value->tensors.count == 1;
    return is_constant ? &value->tensors.items[0] : NULL;
}

// NULL for one that is too long to show.
static const char *attribute_text(struct drawer *drawer, const struct onnx_attribute *attribute)
{
    bool single = !attribute->is_list && attribute->ints.count == 1;
    if (attribute->kind == ATTRIBUTE_INT && single)
        return arena_format(drawer->arena, "%" PRId64, attribute->ints.items[0]);
    if (attribute->kind == ATTRIBUTE_INT && attribute->ints.count <= LISTED_INTEGERS)
        return list_text(drawer->arena, attribute->ints.count, attribute->ints.items);
    if (attribute->kind == ATTRIBUTE_FLOAT && single)
        return arena_format(drawer->arena, "%g", attribute->floats.items[0]);
    return attribute->kind == ATTRIBUTE_STRING && single ? attribute->strings.items[0] : NULL;
}

// The figure gets them all, and its label the first few.
static void add_attributes(struct drawer *drawer, struct text *label, const struct onnx_node *node,
                           struct figure *figure)
{
    for (int i = 0, shown = 0; i < node->attributes.count; i++) {
        const struct onnx_attribute *attribute = &node->attributes.items[i];
        const char *value = attribute_text(drawer, attribute);
        const char *text =
            arena_format(drawer->arena, "%s=%s", picture_line(drawer->picture, attribute->name),
                         value ? picture_line(drawer->picture, value) : "…");
        LIST_PUSH(drawer->arena, &figure->attributes, text);
        if (value && shown < ATTRIBUTES_SHOWN)
            text_add(label, "%s%s", shown++ % ATTRIBUTES_PER_LINE ? " " : "\n", text);
    }
}

static void draw_contents(struct drawer *drawer, const struct onnx_graph *graph, struct names names);

static void draw_graphs_of(struct drawer *drawer, struct names *names, const struct onnx_node *node,
                           struct figure *figure)
{
    for (int i = 0; i < node->attributes.count; i++) {
        const struct onnx_attribute *attribute = &node->attributes.items[i];
        for (int j = 0; attribute->kind == ATTRIBUTE_GRAPH && j < attribute->graphs.count; j++) {
            struct names inner = {.outer = names,
                                  .cluster = picture_add_graph(drawer->picture, figure, attribute->name),
                                  .prefix = arena_format(drawer->arena, "%.200s/", figure->source.name)};
            draw_contents(drawer, attribute->graphs.items[j], inner);
        }
    }
}

static void finish_operator(struct drawer *drawer, struct names *names, const struct onnx_node *node,
                            struct figure *figure)
{
    struct picture *picture = drawer->picture;
    struct text heading = {.arena = drawer->arena};
    text_add(&heading, "%s", figure->source.op);
    for (int i = 0, literals = 0; i < node->inputs.count; i++) {
        struct tensor *tensor = *node->inputs.items[i] ? find(drawer, names, node->inputs.items[i]) : NULL;
        if (tensor && tensor->literal)
            text_add(&heading, "%s%s%s", literals++ ? ", " : " ", tensor->literal,
                     i == 0 && node->inputs.count == 2 ? ", ·" : "");
        if (tensor && tensor->literal)
            LIST_PUSH(drawer->arena, &figure->operands, tensor);
        else if (tensor)
            picture_add_reader(picture, tensor, figure);
    }
    struct text label = {.arena = drawer->arena};
    text_add(&label, "%s", picture_line(picture, text_string(&heading)));
    add_attributes(drawer, &label, node, figure);
    text_add(&label, "\n%s", picture_line(picture, figure->source.name + strlen(names->prefix)));
    figure->problem = map_get_name(&drawer->unsupported, figure->source.name);
    if (figure->problem) {
        text_add(&label, "\nunsupported: %s", picture_line(picture, figure->problem));
        figure->mark = MARK_UNSUPPORTED;
    }
    figure->label = text_string(&label);
    draw_graphs_of(drawer, names, node, figure);
}

static struct figure *start_operator(struct drawer *drawer, struct names *names,
                                     const struct onnx_graph *graph, int index)
{
    const struct onnx_node *node = &graph->nodes.items[index];
    struct source source = {node_name(drawer->arena, names->prefix, graph, index),
                            operator_name(drawer->arena, node), node->module_path};
    struct part *part =
        picture_add_part(drawer->picture, (struct part){source, .kernel = NO_KERNEL, .home = names->cluster});
    LIST_PUSH(drawer->arena, &part->sources, source.name);
    LIST_PUSH(drawer->arena, &part->sources, source.name + strlen(names->prefix));
    if (node->module_path)
        LIST_PUSH(drawer->arena, &part->sources, node->module_path);
    struct figure *figure =
        picture_add(drawer->picture, (struct figure){FIGURE_OPERATOR, .cluster = names->cluster, .part = part,
                                                     .source = source});
    for (int i = 0; i < node->outputs.count; i++) {
        const struct value *value = map_get(&drawer->values, &node->outputs.items[i], sizeof(char *));
        define(drawer, names, node->outputs.items[i], value ? lowered_label(drawer, value) : "?")->source =
            figure;
    }
    return figure;
}

static void draw_inputs(struct drawer *drawer, struct names *names, const struct onnx_graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct onnx_port *port = &graph->inputs.items[i];
        if (map_get_name(&names->tensors, port->name))
            continue;
        const struct value *value =
            names->outer || port->type.inner ? NULL : map_get_name(&drawer->inputs, port->name);
        const char *label = value ? value_label(drawer->picture, drawer->module, value)
                                  : picture_line(drawer->picture, type_text(drawer->arena, &port->type));
        define(drawer, names, port->name, label)->source =
            picture_add_input(drawer->picture, names->cluster, port->name);
    }
}

// All results are defined before any is read, since a file's nodes need not be in order.
static void draw_contents(struct drawer *drawer, const struct onnx_graph *graph, struct names names)
{
    drawer->node_count += graph->nodes.count;
    for (int i = 0; i < graph->initializers.count; i++)
        define_weight(drawer, &names, graph->initializers.items[i].name, &graph->initializers.items[i]);
    draw_inputs(drawer, &names, graph);
    struct figure **figures = NEW_ARRAY(drawer->arena, struct figure *, graph->nodes.count);
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct onnx_tensor *constant = constant_in(&graph->nodes.items[i]);
        if (constant)
            define_weight(drawer, &names, graph->nodes.items[i].outputs.items[0], constant);
        else
            figures[i] = start_operator(drawer, &names, graph, i);
    }
    for (int i = 0; i < graph->nodes.count; i++)
        if (figures[i])
            finish_operator(drawer, &names, &graph->nodes.items[i], figures[i]);
    for (int i = 0; i < graph->outputs.count; i++) {
        const struct onnx_port *port = &graph->outputs.items[i];
        struct tensor *tensor = find(drawer, &names, port->name);
        if (strcmp(tensor->label, "?") == 0)
            tensor->label = picture_line(drawer->picture, type_text(drawer->arena, &port->type));
        picture_add_output(drawer->picture, names.cluster, port->name, tensor);
    }
}

void draw_onnx(struct picture *picture, struct module *module, const struct onnx_model *model,
               const struct lowered *lowered)
{
    struct arena *arena = picture->arena;
    struct drawer drawer = {.picture = picture, .arena = arena, .module = module};
    for (int i = 0; i < lowered->tensors.count; i++) {
        const struct lowered_tensor *tensor = &lowered->tensors.items[i];
        *map_slot(arena, &drawer.values, &tensor->name, sizeof(char *)) = (void *)tensor->value;
    }
    for (int i = 0; lowered->graph && i < lowered->graph->inputs.count; i++)
        map_put_name(arena, &drawer.inputs, lowered->graph->inputs.items[i].name,
                     lowered->graph->inputs.items[i].value);
    for (int i = 0; i < lowered->unsupported.count; i++)
        map_put_name(arena, &drawer.unsupported, lowered->unsupported.items[i].node,
                     lowered->unsupported.items[i].reason);
    draw_contents(&drawer, &model->graph, (struct names){.cluster = &picture->top, .prefix = ""});
    picture_connect(picture);
    picture->title =
        arena_format(arena, "as read: %d ONNX node%s", drawer.node_count, drawer.node_count == 1 ? "" : "s");
}
