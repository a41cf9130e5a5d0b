// A picture's outline: the tree of groups by which it is folded, with its figures as the leaves.
#ifndef INGOT_EXPLAIN_DRAWING_OUTLINE_H
#define INGOT_EXPLAIN_DRAWING_OUTLINE_H

#include "explain/drawing/picture.h"

// Each may hold those that follow it, and a node may hold graphs.
enum group_kind {
    GROUP_GRAPH,
    GROUP_MODULE,
    GROUP_SECTION, // a run of the members of a crowded group
    GROUP_KERNEL,
    GROUP_NODE, // what one ONNX node became
    GROUP_LEAF
};

struct group {
    enum group_kind kind;
    struct group *outer; // NULL for the model's graph
    LIST(struct group *) members;
    struct figure *figure; // the first in it
    struct cluster *home;  // the graph that it is, or is in
    const char *path;      // of the module that it is, or is in
    int module_depth;
    int position; // among the picture's figures
    int size;     // its kernels, and its leaves that are in none
    int depth;
    int index; // among the members of `outer`

    struct figure *box;    // see fold.c
    struct wiring *wiring; // see page/groups.c
};

// Of the figures that are not hidden, but for weights, values and notes. Modules are as the names spell them.
struct group *outline_exact(struct picture *picture);

// One for browsing. A group with one member gives way to it, and one with over `most_members` gets sections.
// Of many inputs or outputs, all but the first few lie in the groups that use them. A node whose name gives
// no module lies in that of its neighbours.
struct group *outline_balanced(struct picture *picture, int most_members);

// The innermost that holds both.
struct group *common_group(struct group *a, struct group *b);

// Where the next module ends in a node's name, after the one that ends at `from`; or 0. The last name is the
// node's own.
size_t module_end(const char *name, size_t from);

// ---- group_text.c ----

const char *group_name(const struct group *group); // in full: a module's path, or a node's name
const char *group_short_name(struct picture *picture, const struct group *group); // within its outer group
const char *group_operator(const struct group *group); // of a kernel, a node or a leaf

// Its ONNX operators, as "3 Conv, 2 Relu" for a module, and as "Conv + Add + Relu" for a kernel.
const char *group_tally(struct picture *picture, const struct group *group, const char *line_break);
const char *group_formula(struct picture *picture, const struct group *group);

#endif
