// A picture: the figures, arrows and frames of a drawing, in no format yet.
//
// draw_onnx.c or draw_graph.c fills one, around.c may narrow it, fold.c may fold it, and dot.c writes it. A
// page takes it whole.
#ifndef INGOT_EXPLAIN_DRAWING_PICTURE_H
#define INGOT_EXPLAIN_DRAWING_PICTURE_H

#include "base/map.h"
#include "base/text.h"
#include "runtime/source.h"

enum { NO_KERNEL = -1 };

enum figure_kind {
    FIGURE_OPERATOR,
    FIGURE_VALUE,
    FIGURE_WEIGHT,
    FIGURE_INPUT,
    FIGURE_OUTPUT,
    FIGURE_MODULE,   // stands for the parts that were folded into it
    FIGURE_ELLIPSIS, // stands for what was left out
    FIGURE_NOTE
};

enum mark { MARK_NONE, MARK_ADDED, MARK_CHANGED, MARK_REMOVED, MARK_UNSUPPORTED };

enum cluster_kind { CLUSTER_KERNEL, CLUSTER_NODE, CLUSTER_GRAPH };

// A frame around figures. Those that hold none are not drawn.
struct cluster {
    enum cluster_kind kind;
    const char *label;
    struct cluster *outer; // NULL for the model's graph
    struct part *part;     // the kernel, or the one whose graph this is; or NULL
    struct figure *opener; // the operator whose graph this is, or NULL

    // For the writer.
    LIST(struct cluster *) clusters;
    LIST(const struct figure *) figures;
};

// What is kept, left out or folded as a whole: a kernel, or else an operator.
struct part {
    struct source chief;        // its chief ONNX node; with no module path, the name gives its module
    const char *kind;           // of a kernel
    LIST(const char *) sources; // its ONNX nodes' names and module paths
    int kernel;
    double seconds;
    bool has_graphs;
    struct cluster *home; // the graph that it is in

    int upstream, downstream; // 1 + its distance from what --around names, or 0
};

struct figure {
    enum figure_kind kind;
    const char *label;
    const char *tooltip;
    enum mark mark;
    bool is_transfer;        // an operator that moves a tensor between placements
    struct cluster *cluster; // NULL stands for the model's graph
    struct part *part;       // of an operator, and of a value that it makes
    struct figure *maker;    // of a value
    double seconds;          // of a module

    // Of an operator. An input or an output has only a name and its tensor.
    struct source source;          // the ONNX node that it chiefly stands for
    LIST(const char *) sources;    // the names of the first few that it came from
    const char *heading;           // its op in the IR, with attributes; NULL in the graph as read
    LIST(const char *) attributes; // of an ONNX node, as "name=value"
    const char *problem;           // why it is not supported, or NULL
    int node;                      // in the IR, the same from pass to pass
    bool is_view;                  // it only reshapes, so a summary may leave it out
    LIST(struct tensor *) operands, results;

    int id;
    struct group *group; // its leaf in the outline, or NULL
    bool hidden, is_folded;
    bool is_centre;        // of a picture that is narrowed
    struct figure *module; // that it is folded into, or NULL
};

// What flows from one figure to others.
struct tensor {
    const char *name;    // in the model, or NULL
    const char *caption; // of its own figure, if it gets one
    const char *label;   // of its arrows, such as "float32[batch, 10]"
    const char *literal; // for its readers' labels, in place of a figure; or NULL
    const char *tooltip;
    struct figure *source; // NULL for a weight
    struct cluster *home;  // of a weight
    int value, kernel;     // together they tell it from the others: `kernel` is one that it stays inside
    LIST(struct figure *) readers;
};

struct arrow {
    struct figure *from, *to;
    const char *label;
    const char *tensor; // or NULL
};

struct removal {
    const char *op, *name;
};

// Starts as {.arena = arena}.
struct picture {
    struct arena *arena;
    const char *title;
    double seconds;     // of all kernels; 0 without a profile
    struct cluster top; // the model's graph
    LIST(struct figure *) figures;
    LIST(struct tensor *) tensors;
    LIST(struct arrow) arrows;
    LIST(struct part *) parts;    // each after the one whose graph it is in
    LIST(struct removal) removed; // by the last pass
};

// A label has one line for each '\n'. This makes a line of text from a model, whatever bytes it holds.
const char *picture_line(struct picture *picture, const char *text);

struct figure *picture_add(struct picture *picture, struct figure figure);
struct part *picture_add_part(struct picture *picture, struct part part);
struct cluster *picture_add_cluster(struct picture *picture, struct cluster cluster);
struct tensor *picture_add_tensor(struct picture *picture, struct tensor tensor);
void picture_add_reader(struct picture *picture, struct tensor *tensor, struct figure *reader);

// A frame for a graph of an if or a loop, which goes in a frame with that operator.
struct cluster *picture_add_graph(struct picture *picture, struct figure *opener, const char *label);
struct figure *picture_add_input(struct picture *picture, struct cluster *graph, const char *name);
// It reads the tensor. A nested graph's has an arrow back to the operator.
void picture_add_output(struct picture *picture, struct cluster *graph, const char *name,
                        struct tensor *tensor);

// Once all tensors have their readers: adds their arrows, and figures for those that need one.
void picture_connect(struct picture *picture);

static inline bool figure_is_drawn(const struct figure *figure)
{
    return !figure->hidden && !figure->is_folded;
}

// The commonest of the names, as "3 Conv, 2 Relu". `line_break` comes after every third.
const char *picture_tally(struct picture *picture, const char *const *names, int count,
                          const char *line_break);

// Keeps what lies up to `radius` parts before or after the name. False, with nothing done, if there is none.
bool picture_keep_around(struct picture *picture, const char *name, int radius);
// For a message about a name that it lacks; see suggest_names().
const char *picture_suggest_names(struct picture *picture, const char *name);

// Draws each module of that depth as one box. A depth of 0 folds as little as lets the picture fit.
void picture_fold(struct picture *picture, int depth);

// The longest side of a picture that fits: 4,000 pixels, at Graphviz's 96 to the inch.
enum { FITTING_POINTS = 3000 };
bool picture_fits(struct picture *picture); // by an estimate, for which Graphviz is not needed

// With `is_fitted`, Graphviz scales down a picture that turns out too large.
const char *picture_dot(struct picture *picture, bool is_fitted);

#endif
