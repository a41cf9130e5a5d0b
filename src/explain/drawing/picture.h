// A picture: the figures, arrows and frames of a drawing, in no format yet.
//
// draw_onnx.c or draw_graph.c fills one, around.c may narrow it, fold.c may fold it, and dot.c writes it.
#ifndef INGOT_EXPLAIN_DRAWING_PICTURE_H
#define INGOT_EXPLAIN_DRAWING_PICTURE_H

#include "base/map.h"
#include "base/text.h"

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
    const char *name;           // of its chief ONNX node
    const char *module_path;    // of that node; if NULL, its name gives its module
    const char *what;           // its operator or kind
    LIST(const char *) sources; // its ONNX nodes' names and module paths
    int kernel;
    double seconds;
    bool has_graphs;
    struct cluster *home; // the graph that it is in

    int upstream, downstream; // 1 + its distance from what --around names, or 0
    bool is_shown;
    struct group *group; // see fold.c
};

struct figure {
    enum figure_kind kind;
    const char *label;
    const char *tooltip;
    enum mark mark;
    bool is_transfer;        // an operator that moves a tensor between placements
    struct cluster *cluster; // NULL stands for the model's graph
    struct part *part;       // of an operator, and of a value that it makes
    double seconds;          // of a module

    int id;
    bool hidden;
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
    LIST(struct figure *) readers;
};

struct arrow {
    struct figure *from, *to;
    const char *label;
    const char *tensor; // or NULL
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
    LIST(struct part *) parts; // each after the one whose graph it is in
};

// A label has one line for each '\n'. This makes a line of text from a model, whatever bytes it holds.
const char *picture_line(struct picture *picture, const char *text);

struct figure *picture_add(struct picture *picture, struct figure figure);
struct part *picture_add_part(struct picture *picture, struct part part);
struct cluster *picture_add_cluster(struct picture *picture, struct cluster cluster);
struct tensor *picture_add_tensor(struct picture *picture, struct tensor tensor);

// A frame for a graph of an if or a loop, which goes in a frame with that operator.
struct cluster *picture_add_graph(struct picture *picture, struct figure *opener, const char *label);
struct figure *picture_add_input(struct picture *picture, struct cluster *graph, const char *name);
// It reads the tensor. A nested graph's has an arrow back to the operator.
void picture_add_output(struct picture *picture, struct cluster *graph, const char *name,
                        struct tensor *tensor);

// Once all tensors have their readers: adds their arrows, and figures for those that need one.
void picture_connect(struct picture *picture);

// The commonest of the names, as "3 Conv, 2 Relu".
const char *picture_tally(struct picture *picture, const char *const *names, int count);

// Keeps what lies up to `radius` parts before or after the name. False, with nothing done, if there is none.
bool picture_keep_around(struct picture *picture, const char *name, int radius);

void picture_fold(struct picture *picture, int depth);

const char *picture_dot(struct picture *picture);

#endif
