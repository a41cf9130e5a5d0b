// The IR at any stage. Once it is fused, each kernel is a cluster, and a view that several kernels read
// through is drawn in each of them.
#include <string.h>

#include "compiler/ir/index.h"
#include "compiler/ir/kernel.h"
#include "explain/drawing/draw.h"

enum { MOST_SOURCES_LISTED = 20 };

struct drawer {
    struct picture *picture;
    struct arena *arena;
    struct module *module;
    const struct graph_drawing *drawing;
    struct map tensors; // by value id, and the kernel for a value that stays inside one
    struct map figures; // of the finished graph, by kernel and ONNX node
    struct history present;
    int marks[MARK_REMOVED]; // how many nodes have each
    int node_count;
    const char *last_name; // that was shown in the present kernel
};

const char *value_label(struct picture *picture, struct module *module, const struct value *value)
{
    struct shape shape = value->shape;
    shape_resolve(&shape);
    return picture_line(
        picture, arena_format(picture->arena, "%s%s", type_name(value->type), shape_text(module, &shape)));
}

// With PyTorch's word for the operator, where that is shorter: "LayerNorm". A copy that changes the layout is
// made for a node but is no part of it, so it has a name at an address of its own.
static struct source named_source(const struct drawer *drawer, const struct node *node)
{
    struct source source = source_of(drawer->module, node);
    if (node->op == OP_COPY)
        return (struct source){arena_text(drawer->arena, source.name), "Copy", source.module_path};
    const char *ending = strstr(source.op, "Normalization");
    if (ending)
        source.op = arena_string(drawer->arena, source.op, (size_t)(ending - source.op) + strlen("Norm"));
    return source;
}

// Empty until the graph has been placed, and when there is only the host.
static const char *placement_label(const struct drawer *drawer, const struct node *node)
{
    const struct placing *placing = &drawer->module->placing;
    return placing->is_done ? arena_format(drawer->arena, " on %s", placement_name(placing, node->placement))
                            : "";
}

// ---- What a pass changed ----

static bool may_stream(const struct kernel *kernel, const struct value *value)
{
    const struct cache_hint *hint = kernel ? kernel_hint(kernel, value) : NULL;
    return hint && !dim_is(hint->stream, 0);
}

static const char *signature_of(struct module *module, const struct node *node, const struct kernel *kernel)
{
    struct text text = {.arena = module->arena};
    node_print_attributes(&text, node);
    for (int i = 0; i < node->input_count; i++)
        text_add(&text, " %d:%d", node->inputs[i]->id, may_stream(kernel, node->inputs[i]));
    for (int i = 0; i < node->output_count; i++) {
        const struct value *value = node->outputs[i];
        text_add(&text, " %s:%d:%d", type_name(value->type), may_stream(kernel, value), value->home != NULL);
        for (int j = 0; value->has_order && j < value->shape.rank; j++)
            text_add(&text, ",%d", value->order[j]);
    }
    text_add(&text, " %d%s", node->placement, kernel && kernel->nodes.count > 1 ? " fused" : "");
    return text_string(&text);
}

static enum mark mark_of(struct drawer *drawer, const struct node *node, const struct kernel *kernel)
{
    const struct history *history = drawer->drawing->history;
    if (!history)
        return MARK_NONE;
    const char *before = map_get_id(&history->signatures, node->id);
    const char *now = signature_of(drawer->module, node, kernel);
    enum mark mark = !history->nodes.count      ? MARK_NONE
                     : !before                  ? MARK_ADDED
                     : strcmp(before, now) != 0 ? MARK_CHANGED
                                                : MARK_NONE;
    if (!map_get_id(&drawer->present.signatures, node->id)) {
        map_put_id(drawer->module->arena, &drawer->present.signatures, node->id, now);
        LIST_PUSH(drawer->module->arena, &drawer->present.nodes, node);
        drawer->marks[mark]++;
    }
    return mark;
}

static void note_changes(struct drawer *drawer, struct text *title)
{
    struct history *history = drawer->drawing->history;
    LIST(const char *) removed = {0};
    for (int i = 0; i < history->nodes.count; i++) {
        const struct node *node = history->nodes.items[i];
        if (map_get_id(&drawer->present.signatures, node->id))
            continue;
        LIST_PUSH(drawer->arena, &removed, op_info(node->op)->name);
        LIST_PUSH(drawer->arena, &drawer->picture->removed,
                  {op_info(node->op)->name, source_of(drawer->module, node).name});
    }
    if (removed.count) {
        const char *tally = picture_tally(drawer->picture, removed.items, removed.count, "\n");
        picture_add(drawer->picture,
                    (struct figure){FIGURE_NOTE, arena_format(drawer->arena, "removed\n%s", tally),
                                    .mark = MARK_REMOVED});
    }
    if (history->nodes.count)
        text_add(title, "\n%d added (green), %d changed (yellow), %d removed", drawer->marks[MARK_ADDED],
                 drawer->marks[MARK_CHANGED], removed.count);
    *history = drawer->present;
}

// ---- Values ----

static void add_order(struct text *label, const struct value *value)
{
    int rank = value->shape.rank;
    bool is_channels_last = rank > 2 && value->order[0] == 0;
    for (int i = 1; i < rank; i++)
        is_channels_last &= value->order[i] == (i + 1 < rank ? i + 1 : 1);
    if (is_channels_last)
        text_add(label, " channels last");
    for (int i = 0; !is_channels_last && i < rank; i++)
        text_add(label, "%s%d", i ? "," : " in order ", value->order[i]);
}

static struct tensor *tensor_of(struct drawer *drawer, const struct value *value, const struct kernel *kernel)
{
    int key[] = {value->id, kernel ? kernel->id : NO_KERNEL};
    void **slot = map_slot(drawer->arena, &drawer->tensors, key, sizeof key);
    if (*slot)
        return *slot;
    struct text label = {.arena = drawer->arena};
    text_add(&label, "%s", value_label(drawer->picture, drawer->module, value));
    if (value->has_order && (value->stored || !drawer->module->kernels.count))
        add_order(&label, value);
    if (value->split)
        text_add(&label, " split on %d", value->split->axis);
    const char *caption = value->name || value->producer ? value_name(drawer->arena, value) : "constant";
    *slot = picture_add_tensor(drawer->picture,
                               (struct tensor){value->name, caption, text_string(&label),
                                               .tooltip = value->stored, .value = key[0], .kernel = key[1]});
    return *slot;
}

static void add_reader(struct drawer *drawer, struct value *value, const struct kernel *kernel,
                       struct figure *reader)
{
    // A transfer belongs to no kernel, and reads through any view that none holds.
    if (reader->is_transfer && drawer->module->kernels.count)
        value = value_base(value);
    bool inside = value->producer && (!value->stored || value->producer->kernel == kernel);
    struct tensor *tensor = tensor_of(drawer, value, inside ? kernel : NULL);
    int count = tensor->readers.count;
    if (tensor->source != reader && !(count && tensor->readers.items[count - 1] == reader))
        picture_add_reader(drawer->picture, tensor, reader);
}

// ---- Nodes and kernels ----

static struct part *add_part(struct drawer *drawer, struct cluster *home, const struct node *chief,
                             const int *sources, int count)
{
    struct part *part = picture_add_part(
        drawer->picture, (struct part){named_source(drawer, chief), .kernel = NO_KERNEL, .home = home});
    for (int i = 0; i < count; i++) {
        const struct source *source = &drawer->module->sources.items[sources[i]];
        LIST_PUSH(drawer->arena, &part->sources, source->name);
        if (source->module_path)
            LIST_PUSH(drawer->arena, &part->sources, source->module_path);
    }
    return part;
}

static void list_source(struct drawer *drawer, struct figure *figure, const char *name)
{
    for (int i = 0; i < figure->sources.count; i++)
        if (figure->sources.items[i] == name)
            return;
    if (figure->sources.count < MOST_SOURCES_LISTED)
        LIST_PUSH(drawer->arena, &figure->sources, name);
}

static struct figure *figure_for(struct drawer *drawer, const struct node *node, const struct kernel *kernel)
{
    void *unshared = NULL, **slot = &unshared;
    if (kernel && !drawer->drawing->stage && node_source(node) != NONE && node->op != OP_COPY)
        slot =
            map_slot(drawer->arena, &drawer->figures, (int[]){kernel->id, node_source(node)}, sizeof(int[2]));
    if (!*slot)
        *slot = picture_add(drawer->picture, (struct figure){.kind = FIGURE_OPERATOR,
                                                             .is_transfer = node->op == OP_TRANSFER,
                                                             .mark = mark_of(drawer, node, kernel),
                                                             .source = named_source(drawer, node),
                                                             .node = node->id,
                                                             .is_view = true});
    return *slot;
}

// The ONNX operator, with the attributes of the op that does its work, if it has such a one.
static void label_merged(struct drawer *drawer, const struct node *node, struct figure *figure)
{
    bool does_the_work = op_info(node->op)->class >= CLASS_HEAVY;
    if (figure->label && !does_the_work)
        return;
    struct text heading = {.arena = drawer->arena};
    text_add(&heading, "%s", figure->source.op);
    if (does_the_work)
        node_print_attributes(&heading, node);
    char *dims = strstr(heading.data + strlen(figure->source.op), " (");
    if (dims)
        *dims = '\0';
    figure->label = arena_format(drawer->arena, "%s\n%s", picture_line(drawer->picture, heading.data),
                                 picture_line(drawer->picture, figure->source.name));
}

// Labels the figure. Operands that are single numbers go into the label, and the figure reads the others.
static void draw_operands(struct drawer *drawer, const struct node *node, const struct kernel *kernel,
                          struct figure *figure)
{
    struct text heading = {.arena = drawer->arena};
    text_add(&heading, "%s", op_info(node->op)->name);
    node_print_attributes(&heading, node);
    if (figure->is_transfer)
        text_add(&heading, " %s -> %s", placement_name(&drawer->module->placing, node->inputs[0]->placement),
                 placement_name(&drawer->module->placing, node->placement));
    else if (!kernel)
        text_add(&heading, "%s", placement_label(drawer, node));
    for (int i = 0; i < node->input_count; i++) {
        double number;
        if (value_is_constant(node->inputs[i]) && value_as_number(node->inputs[i], &number))
            text_add(&heading, i == 0 && node->input_count == 2 ? " %g, ·" : " %g", number);
        else
            add_reader(drawer, node->inputs[i], kernel, figure);
    }
    if (kernel && !drawer->drawing->stage) {
        label_merged(drawer, node, figure);
        return;
    }
    const char *name = figure->source.name;
    figure->label = figure->heading = picture_line(drawer->picture, text_string(&heading));
    if (*name && !figure->is_transfer && !(kernel && name == drawer->last_name))
        figure->label =
            arena_format(drawer->arena, "%s\n%s", figure->label, picture_line(drawer->picture, name));
    drawer->last_name = name;
}

static void draw_contents(struct drawer *drawer, struct cluster *cluster, const struct graph *graph);

// The cluster is the kernel's, or else a graph's.
static void draw_node(struct drawer *drawer, struct cluster *cluster, const struct node *node,
                      const struct kernel *kernel)
{
    int *sources;
    int count = origin_sources(drawer->module, node->origin, &sources);
    struct part *part = kernel ? cluster->part : add_part(drawer, cluster, node, sources, count);
    struct figure *figure = figure_for(drawer, node, kernel);
    figure->cluster = cluster;
    figure->part = part;
    figure->is_view &=
        op_info(node->op)->class == CLASS_VIEW && node->op != OP_GATHER && node->op != OP_CONCAT;
    for (int i = 0; i < count; i++)
        list_source(drawer, figure, drawer->module->sources.items[sources[i]].name);
    draw_operands(drawer, node, kernel, figure);
    for (int i = 0; i < node->output_count; i++) {
        tensor_of(drawer, node->outputs[i], kernel)->source = figure;
        if (node->kernel == kernel)
            tensor_of(drawer, node->outputs[i], NULL)->source = figure;
    }
    for (int i = 0; i < node_graph_count(node); i++)
        draw_contents(drawer, picture_add_graph(drawer->picture, figure, node_graph_name(node, i)),
                      node->attributes.control.graphs[i]);
}

static void draw_kernel(struct drawer *drawer, struct cluster *home, const struct kernel *kernel)
{
    int *sources;
    int count = kernel_sources(drawer->module, kernel, &sources);
    struct part *part = add_part(drawer, home, kernel_chief(kernel), sources, count);
    part->kind = kernel_kind_name(kernel);
    part->kernel = kernel->id;
    if ((size_t)kernel->id < drawer->drawing->kernel_count)
        part->seconds = drawer->drawing->kernel_seconds[kernel->id];
    drawer->picture->seconds += part->seconds;
    const char *label = arena_format(drawer->arena, "kernel %d: %s%s", kernel->id, part->kind,
                                     placement_label(drawer, kernel->root));
    struct cluster *cluster =
        picture_add_cluster(drawer->picture, (struct cluster){CLUSTER_KERNEL, label, home, .part = part});
    drawer->last_name = NULL;
    for (int i = 0; i < kernel->nodes.count; i++) {
        const struct node *node = kernel->nodes.items[i];
        bool is_repeat = node->output_count && tensor_of(drawer, node->outputs[0], kernel)->source;
        if (!is_repeat)
            draw_node(drawer, cluster, node, kernel);
    }
}

static const char *port_name(struct drawer *drawer, const struct graph_port *port)
{
    return port->name && *port->name ? port->name : value_name(drawer->arena, port->value);
}

// The value of a cache also has room to grow, which its port's shape leaves out.
static struct tensor *port_tensor(struct drawer *drawer, const struct graph_port *port, bool takes_its_shape)
{
    struct tensor *tensor = tensor_of(drawer, port->value, NULL);
    if (takes_its_shape && !port->value->split)
        tensor->label = value_label(drawer->picture, drawer->module,
                                    &(struct value){.type = port->value->type, .shape = port->shape});
    return tensor;
}

static void draw_contents(struct drawer *drawer, struct cluster *cluster, const struct graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct graph_port *port = &graph->inputs.items[i];
        port_tensor(drawer, port, !graph->nested && port->kind == INGOT_KIND_TENSOR)->source =
            picture_add_input(drawer->picture, cluster, port_name(drawer, port));
    }
    for (int i = 0; i < graph->kernels.count; i++)
        draw_kernel(drawer, cluster, graph->kernels.items[i]);
    for (int i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        drawer->node_count += node->op != OP_CHECK;
        if (graph->kernels.count ? node->op == OP_TRANSFER : node->op != OP_CHECK)
            draw_node(drawer, cluster, node, NULL);
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        const struct graph_port *port = &graph->outputs.items[i];
        picture_add_output(drawer->picture, cluster, port_name(drawer, port),
                           port_tensor(drawer, port, port->in_place != NULL));
    }
}

void draw_graph(struct picture *picture, const struct graph *graph, const struct graph_drawing *drawing)
{
    struct drawer drawer = {picture, picture->arena, graph->module, .drawing = drawing};
    draw_contents(&drawer, &picture->top, graph);
    picture_connect(picture);

    struct text title = {.arena = picture->arena};
    int kernel_count = graph->module->kernels.count;
    if (drawing->stage)
        text_add(&title, "after %s: ", drawing->stage);
    text_add(&title, "%d node%s", drawer.node_count, drawer.node_count == 1 ? "" : "s");
    if (kernel_count)
        text_add(&title, " in %d kernel%s", kernel_count, kernel_count == 1 ? "" : "s");
    if (picture->seconds > 0)
        text_add(&title, ", %.3f ms", picture->seconds * 1e3);
    if (drawing->history)
        note_changes(&drawer, &title);
    picture->title = text_string(&title);
}
