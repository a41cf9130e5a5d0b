// A picture: the figures, arrows and frames of a drawing, before it is narrowed, folded and written as DOT.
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
    const struct part *part; // of a kernel
    struct cluster *outer;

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
    struct cluster *home; // the graph that it is in; NULL for the model's
    struct part *opener;  // the part whose graph that is

    int upstream, downstream; // 1 + its distance from what --around names, or 0
    struct group *group;      // see fold.c
};

struct figure {
    enum figure_kind kind;
    const char *label;
    const char *tensor; // the name of a figure that is one, or NULL
    const char *tooltip;
    enum mark mark;
    bool is_transfer; // an operator that moves a tensor between placements
    struct cluster *cluster;
    struct part *part; // of an operator, and of a value that it makes
    double seconds;    // of a module

    int id;
    bool hidden;
    bool is_centre;          // of a picture that is narrowed
    struct figure *stand_in; // at which its arrows now end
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
    double seconds; // of all kernels; 0 without a profile
    LIST(struct figure *) figures;
    LIST(struct arrow) arrows;
    LIST(struct part *) parts; // each after its opener
};

// A label has one line for each '\n'. This makes a line of text from a model, whatever bytes it holds.
const char *picture_line(struct picture *picture, const char *text);

struct figure *picture_add(struct picture *picture, struct figure figure);
struct part *picture_add_part(struct picture *picture, struct part part);
struct cluster *picture_add_cluster(struct picture *picture, struct cluster cluster);
// A figure for a tensor, labelled with its name.
struct figure *picture_add_tensor(struct picture *picture, enum figure_kind kind, const char *name,
                                  struct cluster *cluster, struct part *part);

// Counts names, and lists the commonest as "3 Conv, 2 Relu". Starts as {0}.
struct tally {
    struct map places;
    LIST(struct tally_entry *) entries;
};
void tally_add(struct picture *picture, struct tally *tally, const char *name);
const char *tally_text(struct picture *picture, struct tally *tally);

// Keeps what lies up to `radius` parts before or after the name. False, with nothing done, if there is none.
bool picture_keep_around(struct picture *picture, const char *name, int radius);

void picture_fold(struct picture *picture, int depth);

const char *picture_dot(struct picture *picture);

#endif
