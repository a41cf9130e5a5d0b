// The IR at any stage. Once it is fused, each kernel is a cluster, and a view that several kernels read
// through is drawn in each of them.
#include <string.h>

#include "compiler/plan/planner.h"
#include "explain/drawing/draw.h"

enum { SOURCES_IN_TOOLTIP = 20 };

struct past_node {
    const char *op, *signature;
    bool survives;
};

// Where a value comes from, and who reads it there.
struct spring {
    const struct value *value;
    struct figure *figure; // NULL for a constant
    LIST(struct figure *) readers;
};

struct artist {
    struct picture *picture;
    struct arena *arena;
    struct module *module;
    const struct graph_drawing *drawing;
    struct history present;
    struct map springs; // by value id, and the kernel for a value that stays inside one
    LIST(struct spring *) spring_list;
    int counts[MARK_REMOVED + 1];
    int node_count, kernel_count;
    bool is_placed, is_fused;
};

// Where figures are being put.
struct setting {
    struct cluster *cluster;
    struct figure *opener;       // the node whose graph this is, or NULL
    const struct kernel *kernel; // or NULL
    struct part *part;           // of that kernel
    const char *last_name;       // that was shown in it
};

const char *value_label(struct picture *picture, struct module *module, ingot_type type,
                        const struct shape *shape)
{
    struct shape resolved = *shape;
    shape_resolve(&resolved);
    return picture_line(picture,
                        arena_format(picture->arena, "%s%s", type_name(type), shape_text(module, &resolved)));
}

static const char *label_with_order(struct artist *artist, const struct value *value)
{
    struct text text = {.arena = artist->arena};
    text_add(&text, "%s", value_label(artist->picture, artist->module, value->type, &value->shape));
    for (int i = 0; value->has_order && value->stored && i < value->shape.rank; i++)
        text_add(&text, "%s%d", i ? "," : " in order ", value->order[i]);
    if (value->split)
        text_add(&text, " split on %d", value->split->axis);
    return text_string(&text);
}

// Empty until the graph has been placed, and when there is only the host.
static const char *placement_label(const struct artist *artist, const struct node *node)
{
    if (!artist->is_placed)
        return "";
    return arena_format(artist->arena, " on %s", placement_name(&artist->module->placing, node->placement));
}

static const char *name_of(const struct artist *artist, const struct value *value)
{
    return value->name ? value->name : arena_format(artist->arena, "%%%d", value->id);
}

static const char *chief_name(const struct artist *artist, const struct node *node)
{
    int source = node_source(node);
    return source == NONE ? "" : artist->module->sources.items[source].name;
}

static const char *chief_module_path(const struct artist *artist, const struct node *node)
{
    int source = node_source(node);
    return source == NONE ? NULL : artist->module->sources.items[source].module_path;
}

// ---- What a pass changed ----

static const char *signature_of(struct module *module, const struct node *node, const struct kernel *kernel)
{
    struct text text = {.arena = module->arena};
    node_print_attributes(&text, node);
    for (int i = 0; i < node->input_count; i++)
        text_add(&text, " %d", node->inputs[i]->id);
    for (int i = 0; i < node->output_count; i++) {
        const struct value *value = node->outputs[i];
        text_add(&text, " %s", type_name(value->type));
        for (int j = 0; value->has_order && j < value->shape.rank; j++)
            text_add(&text, ",%d", value->order[j]);
    }
    text_add(&text, " %d", node->placement);
    text_add(&text, "%s", kernel && kernel->nodes.count > 1 ? " fused" : "");
    return text_string(&text);
}

static enum mark mark_of(struct artist *artist, const struct node *node, const struct kernel *kernel)
{
    const struct history *history = artist->drawing->history;
    if (!history)
        return MARK_NONE;
    struct arena *lasting = artist->module->arena;
    struct past_node *past = map_get(&history->by_id, &node->id, sizeof node->id);
    const char *signature = signature_of(artist->module, node, kernel);
    enum mark mark = !history->nodes.count                     ? MARK_NONE
                     : !past                                   ? MARK_ADDED
                     : strcmp(past->signature, signature) != 0 ? MARK_CHANGED
                                                               : MARK_NONE;
    if (past)
        past->survives = true;
    if (!map_get(&artist->present.by_id, &node->id, sizeof node->id)) {
        struct past_node *now = NEW(lasting, struct past_node);
        *now = (struct past_node){op_info(node->op)->name, signature, false};
        *map_slot(lasting, &artist->present.by_id, &node->id, sizeof node->id) = now;
        LIST_PUSH(lasting, &artist->present.nodes, now);
        artist->counts[mark]++;
    }
    return mark;
}

static void note_changes(struct artist *artist, struct text *title)
{
    struct history *history = artist->drawing->history;
    struct tally removed = {0};
    int *counts = artist->counts;
    for (int i = 0; i < history->nodes.count; i++) {
        if (!history->nodes.items[i]->survives) {
            tally_add(artist->picture, &removed, history->nodes.items[i]->op);
            counts[MARK_REMOVED]++;
        }
    }
    if (counts[MARK_REMOVED])
        picture_add(artist->picture,
                    (struct figure){.kind = FIGURE_NOTE,
                                    .label = arena_format(artist->arena, "removed\n%s",
                                                          tally_text(artist->picture, &removed)),
                                    .mark = MARK_REMOVED});
    if (history->nodes.count)
        text_add(title, "\n%d added (green), %d changed (yellow), %d removed", counts[MARK_ADDED],
                 counts[MARK_CHANGED], counts[MARK_REMOVED]);
    *history = artist->present;
}

// ---- Values ----

static struct spring *spring_of(struct artist *artist, const struct value *value, const struct kernel *kernel)
{
    int key[] = {value->id, kernel ? kernel->id : NO_KERNEL};
    struct spring **slot = (struct spring **)map_slot(artist->arena, &artist->springs, key, sizeof key);
    if (!*slot) {
        *slot = NEW(artist->arena, struct spring);
        (*slot)->value = value;
        LIST_PUSH(artist->arena, &artist->spring_list, *slot);
    }
    return *slot;
}

static void add_reader(struct artist *artist, const struct value *value, const struct kernel *kernel,
                       struct figure *reader)
{
    // A transfer belongs to no kernel, and reads through any view that none holds.
    if (reader->is_transfer && value->producer && artist->is_fused)
        value = value_base((struct value *)value);
    bool inside = value->producer && (!value->stored || value->producer->kernel == kernel);
    struct spring *spring = spring_of(artist, value, inside ? kernel : NULL);
    LIST_PUSH(artist->arena, &spring->readers, reader);
}

// A value has a figure if it is in memory between kernels or, before fusion, if it is read more than once.
static void draw_arrows(struct artist *artist, const struct spring *spring)
{
    struct picture *picture = artist->picture;
    const struct value *value = spring->value;
    const char *label = label_with_order(artist, value);
    struct figure *from = spring->figure;
    if (!spring->readers.count)
        return;
    if (!from) {
        from = picture_add_tensor(picture, FIGURE_WEIGHT, value->name ? value->name : "constant", NULL, NULL);
    } else if (from->kind == FIGURE_OPERATOR) {
        const struct figure *reader = spring->readers.items[0];
        bool leaves = from->part->kernel != NO_KERNEL && reader->part != from->part;
        if (leaves ? spring->readers.count > 1 || reader->kind != FIGURE_OUTPUT
                   : from->part->kernel == NO_KERNEL && spring->readers.count > 1) {
            from = picture_add_tensor(picture, FIGURE_VALUE, name_of(artist, value), from->part->home,
                                      from->part);
            from->tooltip = value->stored;
            LIST_PUSH(artist->arena, &picture->arrows, {spring->figure, from, label, value->name});
        }
    }
    for (int i = 0; i < spring->readers.count; i++)
        LIST_PUSH(artist->arena, &picture->arrows, {from, spring->readers.items[i], label, value->name});
}

// ---- Nodes and kernels ----

static void add_sources(struct artist *artist, struct part *part, const int *sources, int count)
{
    for (int i = 0; i < count; i++) {
        const struct source *source = &artist->module->sources.items[sources[i]];
        LIST_PUSH(artist->arena, &part->sources, source->name);
        if (source->module_path)
            LIST_PUSH(artist->arena, &part->sources, source->module_path);
    }
}

static const char *sources_text(struct artist *artist, const int *sources, int count)
{
    struct text text = {.arena = artist->arena};
    for (int i = 0; i < count && i < SOURCES_IN_TOOLTIP; i++)
        text_add(&text, "%s%s", i ? ", " : "",
                 picture_line(artist->picture, artist->module->sources.items[sources[i]].name));
    return count ? text_string(&text) : NULL;
}

static void draw_contents(struct artist *artist, struct setting setting, const struct graph *graph);

static void draw_graphs_of(struct artist *artist, const struct node *node, struct figure *figure)
{
    struct picture *picture = artist->picture;
    figure->part->has_graphs = true;
    if (figure->part->kernel == NO_KERNEL)
        figure->cluster =
            picture_add_cluster(picture, (struct cluster){.kind = CLUSTER_NODE,
                                                          .label = picture_line(picture, figure->part->name),
                                                          .outer = figure->cluster});
    for (int i = 0; i < node_graph_count(node); i++) {
        struct cluster frame = {.kind = CLUSTER_GRAPH,
                                .label = node->op == OP_LOOP ? "body"
                                         : i                 ? "else"
                                                             : "then",
                                .outer = figure->cluster};
        draw_contents(artist,
                      (struct setting){.cluster = picture_add_cluster(picture, frame), .opener = figure},
                      node->attributes.control.graphs[i]);
    }
}

static void draw_node(struct artist *artist, struct setting *setting, const struct node *node)
{
    struct picture *picture = artist->picture;
    const char *name = chief_name(artist, node);
    int *sources;
    int source_count = origin_sources(artist->module, node->origin, &sources);
    struct part *part = setting->part;
    if (!part) {
        part = picture_add_part(picture,
                                (struct part){.name = name,
                                              .module_path = chief_module_path(artist, node),
                                              .what = op_info(node->op)->name,
                                              .kernel = NO_KERNEL,
                                              .home = setting->cluster,
                                              .opener = setting->opener ? setting->opener->part : NULL});
        add_sources(artist, part, sources, source_count);
    }
    struct figure *figure =
        picture_add(picture, (struct figure){.kind = FIGURE_OPERATOR,
                                             .is_transfer = node->op == OP_TRANSFER,
                                             .tooltip = sources_text(artist, sources, source_count),
                                             .mark = mark_of(artist, node, setting->kernel),
                                             .cluster = setting->cluster,
                                             .part = part});
    struct text heading = {.arena = artist->arena};
    text_add(&heading, "%s", op_info(node->op)->name);
    node_print_attributes(&heading, node);
    if (node->op == OP_TRANSFER)
        text_add(&heading, " %s -> %s", placement_name(&artist->module->placing, node->inputs[0]->placement),
                 placement_name(&artist->module->placing, node->placement));
    else if (!setting->kernel)
        text_add(&heading, "%s", placement_label(artist, node));
    for (int i = 0; i < node->input_count; i++) {
        double number;
        if (value_is_constant(node->inputs[i]) && value_as_number(node->inputs[i], &number))
            text_add(&heading, i == 0 && node->input_count == 2 ? " %g, ·" : " %g", number);
        else
            add_reader(artist, node->inputs[i], setting->kernel, figure);
    }
    bool named = *name && node->op != OP_TRANSFER && !(setting->kernel && name == setting->last_name);
    figure->label = arena_format(artist->arena, "%s%s%s", picture_line(picture, text_string(&heading)),
                                 named ? "\n" : "", named ? picture_line(picture, name) : "");
    setting->last_name = name;
    for (int i = 0; i < node->output_count; i++) {
        spring_of(artist, node->outputs[i], setting->kernel)->figure = figure;
        if (node->kernel == setting->kernel)
            spring_of(artist, node->outputs[i], NULL)->figure = figure;
    }
    if (node_graph_count(node))
        draw_graphs_of(artist, node, figure);
}

static void draw_kernel(struct artist *artist, const struct setting *outer, const struct kernel *kernel)
{
    const struct graph_drawing *drawing = artist->drawing;
    bool timed = (size_t)kernel->id < drawing->kernel_count;
    const struct node *chief = kernel->heavy ? kernel->heavy : kernel->root;
    struct part *part = picture_add_part(
        artist->picture, (struct part){.name = chief_name(artist, chief),
                                       .module_path = chief_module_path(artist, chief),
                                       .what = kernel_kind_name(kernel),
                                       .kernel = kernel->id,
                                       .seconds = timed ? drawing->kernel_seconds[kernel->id] : 0,
                                       .home = outer->cluster,
                                       .opener = outer->opener ? outer->opener->part : NULL});
    artist->picture->seconds += part->seconds;
    int *sources;
    int source_count = kernel_sources(artist->module, kernel, &sources);
    add_sources(artist, part, sources, source_count);
    struct cluster frame = {.kind = CLUSTER_KERNEL,
                            .label = arena_format(artist->arena, "kernel %d: %s%s", kernel->id, part->what,
                                                  placement_label(artist, kernel->root)),
                            .part = part,
                            .outer = outer->cluster};
    struct setting setting = {picture_add_cluster(artist->picture, frame), outer->opener, kernel, part, NULL};
    for (int i = 0; i < kernel->nodes.count; i++) {
        const struct node *node = kernel->nodes.items[i];
        bool is_repeat = node->output_count && spring_of(artist, node->outputs[0], kernel)->figure;
        if (!is_repeat)
            draw_node(artist, &setting, node);
    }
}

static struct figure *draw_port(struct artist *artist, const struct setting *setting, enum figure_kind kind,
                                const struct graph_port *port)
{
    const char *name = port->name && *port->name ? port->name : name_of(artist, port->value);
    return picture_add_tensor(artist->picture, kind, name, setting->cluster,
                              setting->opener ? setting->opener->part : NULL);
}

static void draw_contents(struct artist *artist, struct setting setting, const struct graph *graph)
{
    for (int i = 0; i < graph->inputs.count; i++) {
        struct figure *input = draw_port(artist, &setting, FIGURE_INPUT, &graph->inputs.items[i]);
        spring_of(artist, graph->inputs.items[i].value, NULL)->figure = input;
    }
    for (int i = 0; i < graph->kernels.count; i++)
        draw_kernel(artist, &setting, graph->kernels.items[i]);
    for (int i = 0; i < graph->nodes.count; i++) {
        if (graph->nodes.items[i]->op == OP_CHECK)
            continue;
        artist->node_count++;
        if (!graph->kernels.count || graph->nodes.items[i]->op == OP_TRANSFER)
            draw_node(artist, &setting, graph->nodes.items[i]);
    }
    artist->kernel_count += graph->kernels.count;
    for (int i = 0; i < graph->outputs.count; i++) {
        const struct value *value = graph->outputs.items[i].value;
        struct figure *output = draw_port(artist, &setting, FIGURE_OUTPUT, &graph->outputs.items[i]);
        add_reader(artist, value, NULL, output);
        if (setting.opener)
            LIST_PUSH(artist->arena, &artist->picture->arrows,
                      {output, setting.opener, label_with_order(artist, value), NULL});
    }
}

void draw_graph(struct picture *picture, const struct graph *graph, const struct graph_drawing *drawing)
{
    struct artist artist = {.picture = picture,
                            .arena = picture->arena,
                            .module = graph->module,
                            .drawing = drawing,
                            .is_fused = graph->module->kernels.count > 0,
                            .is_placed = graph->module->placing.is_done};
    draw_contents(&artist, (struct setting){0}, graph);
    for (int i = 0; i < artist.spring_list.count; i++)
        draw_arrows(&artist, artist.spring_list.items[i]);

    struct text title = {.arena = picture->arena};
    if (drawing->stage)
        text_add(&title, "after %s: ", drawing->stage);
    text_add(&title, "%d node%s", artist.node_count, artist.node_count == 1 ? "" : "s");
    if (artist.kernel_count)
        text_add(&title, " in %d kernel%s", artist.kernel_count, artist.kernel_count == 1 ? "" : "s");
    if (picture->seconds > 0)
        text_add(&title, ", %.3f ms", picture->seconds * 1e3);
    if (drawing->history)
        note_changes(&artist, &title);
    picture->title = text_string(&title);
}
