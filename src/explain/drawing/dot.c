// Writes a picture in Graphviz's DOT language. Text from a model appears only inside quoted strings.
#include <math.h>

#include "explain/drawing/picture.h"

// Beyond this, dot's search for a tidy layout takes minutes and is cut short.
enum { MANY_FIGURES = 600 };

enum { POINTS_PER_INCH = 72 };

struct look {
    const char *name, *attributes, *fill, *line;
};

static const struct look figure_looks[] = {
    [FIGURE_OPERATOR] = {"operator", "shape=box, style=\"rounded,filled\"", "#dbe8f8", "#4a6f9b"},
    [FIGURE_VALUE] = {"value", "shape=box, style=\"filled,dashed\", height=0.24", "#ffffff", "#555555"},
    [FIGURE_WEIGHT] = {"weight", "shape=cylinder, style=filled, fontsize=9", "#ece9e2", "#8c8676"},
    [FIGURE_INPUT] = {"input", "shape=invhouse, style=filled", "#d5f0ee", "#2b7d77"},
    [FIGURE_OUTPUT] = {"output", "shape=house, style=filled", "#ecdff5", "#7a4d9c"},
    [FIGURE_MODULE] = {"module", "shape=box3d, style=filled, margin=\"0.2,0.1\"", "#dbe8f8", "#4a6f9b"},
    [FIGURE_ELLIPSIS] = {"ellipsis", "shape=plaintext, fontcolor=\"#777777\"", "#ffffff", "#ffffff"},
    [FIGURE_NOTE] = {"note", "shape=note, style=filled", "#ffffff", "#555555"},
};

static const struct look mark_looks[] = {
    [MARK_ADDED] = {"added", NULL, "#c3ecbb", "#23801a"},
    [MARK_CHANGED] = {"changed", NULL, "#ffe9a8", "#b57d00"},
    [MARK_REMOVED] = {"removed", NULL, "#fbe0de", "#b3261e"},
    [MARK_UNSUPPORTED] = {"unsupported", NULL, "#fbc9c5", "#b3261e"},
};

static const struct look cluster_looks[] = {
    [CLUSTER_KERNEL] = {"kernel", "style=\"rounded,filled\"", "#f4f6f9", "#8793a3"},
    [CLUSTER_NODE] = {"node", "style=\"rounded,filled\"", "#eef3fb", "#4a6f9b"},
    [CLUSTER_GRAPH] = {"graph", "style=\"dashed,filled\"", "#ffffff", "#4a6f9b"},
};

struct writer {
    struct picture *picture;
    struct text text;
    double slowest; // of the kernels and modules that are drawn
    int cluster_count;
};

// Graphviz reads HTML entities in any label, and gives a meaning to a backslash before some letters.
static void add_attribute(struct text *text, const char *name, const char *string)
{
    text_add(text, "%s=\"", name);
    for (; *string; string++) {
        if (*string == '"' || *string == '\\')
            text_add(text, "\\%c", *string);
        else if (*string == '\n')
            text_add(text, "\\n");
        else if (*string == '&')
            text_add(text, "&amp;");
        else
            text_append(text, string, 1);
    }
    text_add(text, "\"");
}

static const char *with_time(const struct writer *writer, const char *label, double seconds)
{
    bool brief = seconds < 1e-3;
    return arena_format(writer->picture->arena, "%s\n%.*f %s, %.1f%%", label, brief ? 1 : 2,
                        seconds * (brief ? 1e6 : 1e3), brief ? "µs" : "ms",
                        100 * seconds / writer->picture->seconds);
}

// From near white to a red on which black text can still be read.
static const char *heat(const struct writer *writer, double seconds)
{
    double share = writer->slowest > 0 ? seconds / writer->slowest : 0;
    return arena_format(writer->picture->arena, "#%02lx%02lx%02lx", lround(255 - 10 * share),
                        lround(250 - 145 * share), lround(235 - 165 * share));
}

static const char *tooltip_of(const struct writer *writer, const struct figure *figure)
{
    struct text text = {.arena = writer->picture->arena};
    for (int i = 0; i < figure->sources.count; i++)
        text_add(&text, "%s%s", i ? ", " : "", picture_line(writer->picture, figure->sources.items[i]));
    return text.length ? text_string(&text) : figure->tooltip;
}

static void write_figure(struct writer *writer, const struct figure *figure)
{
    struct text *text = &writer->text;
    static const struct look transfer = {"transfer", "shape=cds, style=filled, margin=0.2", "#eadcf7",
                                         "#6b3fa0"};
    const struct look *look = figure->is_transfer ? &transfer : &figure_looks[figure->kind];
    const struct look *mark = figure->mark == MARK_NONE ? NULL : &mark_looks[figure->mark];
    const struct look *colours = mark ? mark : look;
    bool timed = figure->kind == FIGURE_MODULE && writer->picture->seconds > 0;
    text_add(text, "  n%d [", figure->id);
    add_attribute(text, "label", timed ? with_time(writer, figure->label, figure->seconds) : figure->label);
    const char *tooltip = tooltip_of(writer, figure);
    if (tooltip)
        add_attribute(text, ", tooltip", tooltip);
    text_add(text, ", class=\"%s%s%s\", %s, fillcolor=\"%s\", color=\"%s\"%s];\n", look->name,
             mark ? " " : "", mark ? mark->name : "", look->attributes,
             timed ? heat(writer, figure->seconds) : colours->fill, colours->line,
             mark || figure->is_centre ? ", penwidth=2.5" : "");
}

static void write_cluster(struct writer *writer, const struct cluster *cluster);

static void write_contents(struct writer *writer, const struct cluster *cluster)
{
    for (int i = 0; i < cluster->figures.count; i++)
        write_figure(writer, cluster->figures.items[i]);
    for (int i = 0; i < cluster->clusters.count; i++)
        write_cluster(writer, cluster->clusters.items[i]);
}

static void write_cluster(struct writer *writer, const struct cluster *cluster)
{
    struct text *text = &writer->text;
    const struct look *look = &cluster_looks[cluster->kind];
    bool is_kernel = cluster->kind == CLUSTER_KERNEL, timed = is_kernel && writer->picture->seconds > 0;
    text_add(text, "  subgraph cluster_%s_%d {\n  graph [", look->name,
             is_kernel ? cluster->part->kernel : writer->cluster_count++);
    add_attribute(text, "label",
                  timed ? with_time(writer, cluster->label, cluster->part->seconds) : cluster->label);
    text_add(text, ", class=\"%s\", %s, fillcolor=\"%s\", color=\"%s\", labeljust=l, fontsize=11];\n",
             look->name, look->attributes, timed ? heat(writer, cluster->part->seconds) : look->fill,
             look->line);
    write_contents(writer, cluster);
    text_add(text, "  }\n");
}

// A cluster joins the one around it when it gets its first member.
static void enter(struct writer *writer, struct cluster *cluster)
{
    if (!cluster->outer || cluster->figures.count || cluster->clusters.count)
        return;
    enter(writer, cluster->outer);
    LIST_PUSH(writer->picture->arena, &cluster->outer->clusters, cluster);
    if (cluster->kind == CLUSTER_KERNEL)
        writer->slowest = fmax(writer->slowest, cluster->part->seconds);
}

const char *picture_dot(struct picture *picture, bool is_fitted)
{
    struct writer writer = {.picture = picture, .text = {.arena = picture->arena}};
    struct text *text = &writer.text;
    int drawn = 0;
    for (int i = 0; i < picture->figures.count; i++) {
        const struct figure *figure = picture->figures.items[i];
        if (!figure_is_drawn(figure))
            continue;
        struct cluster *cluster = figure->cluster ?: &picture->top;
        enter(&writer, cluster);
        LIST_PUSH(picture->arena, &cluster->figures, figure);
        writer.slowest = fmax(writer.slowest, figure->seconds);
        drawn++;
    }

    text_add(text, "digraph model {\n  graph [");
    add_attribute(text, "label", picture->title);
    if (is_fitted)
        text_add(text, ", size=%d", FITTING_POINTS / POINTS_PER_INCH);
    text_add(text, ", labelloc=t, fontname=Helvetica, fontsize=13, ranksep=0.22, nodesep=0.25%s];\n",
             drawn > MANY_FIGURES ? ", nslimit=2, mclimit=0.3" : "");
    text_add(text, "  node [fontname=Helvetica, fontsize=10, height=0.3, margin=\"0.1,0.04\"];\n"
                   "  edge [fontname=Helvetica, fontsize=8, fontcolor=\"#555555\", color=\"#777777\", "
                   "arrowsize=0.6];\n");
    write_contents(&writer, &picture->top);
    for (int i = 0; i < picture->arrows.count; i++) {
        const struct arrow *arrow = &picture->arrows.items[i];
        text_add(text, "  n%d -> n%d [", arrow->from->id, arrow->to->id);
        add_attribute(text, "label", arena_format(picture->arena, " %s ", arrow->label));
        if (arrow->tensor)
            add_attribute(text, ", labeltooltip", picture_line(picture, arrow->tensor));
        text_add(text, "];\n");
    }
    text_add(text, "}\n");
    return text_string(text);
}
