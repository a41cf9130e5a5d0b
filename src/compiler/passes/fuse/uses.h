// How a kernel reads a value, which decides whether it may compute the value itself.
#ifndef INGOT_COMPILER_PASSES_FUSE_USES_H
#define INGOT_COMPILER_PASSES_FUSE_USES_H

#include "compiler/ir/kernel.h"

// In the first three, each element is read at one point of the kernel's loops, in row-major order.
enum level {
    LEVEL_ROOT,    // an element for each of the root's
    LEVEL_ELEMENT, // an element for each of the kernel's frame
    LEVEL_ROW,     // an element for each row of the use's frame, which may or may not be the kernel's
    LEVEL_OTHER,   // in any other way
    LEVEL_MEMORY   // by a tuned or built-in kernel
};

struct use {
    struct group *group;
    enum level level;
    struct frame frame; // at LEVEL_ROW
    int reshapes;       // on the way there, each of which may nest the indices in another division
    bool repeated;      // an element is read many times, through a broadcast or a gather
    bool cuttable;      // each index is a loop's position plus an offset, so a loop can be cut at any of them
};

// How a kernel that reads a node's result in this way reads the node's input.
struct use use_of_input(struct use use, const struct node *node, int input);

// Whether two frames have the same rows, whatever their shapes.
bool frames_match(struct module *module, struct frame a, struct frame b);

#endif
