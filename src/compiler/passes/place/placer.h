// What the files of the placement pass share.
#ifndef INGOT_COMPILER_PASSES_PLACE_PLACER_H
#define INGOT_COMPILER_PASSES_PLACE_PLACER_H

#include "compiler/ir/node.h"

// What a value's readers want of it, a bit each.
enum need {
    NEED_HOST = 1,
    NEED_DEVICE = 2,
    NEED_CONTROL = 4, // a size, a branch or a loop's end follows from it
    NEED_OUTPUT = 8
};

struct value_facts {
    unsigned needs;
    bool is_boxes;  // its elements are addresses on the host (kernels/builtin/boxes.h)
    bool from_host; // a node on the host made it, and not the model's caller
    int recomputed; // above 0 if each placement can make its own from constants and dims: the nodes it takes
};

struct placer {
    struct module *module;
    struct value_facts *facts; // by the ids of the values that were there before the pass
    bool learned;              // a sweep has added to the facts
};

// ---- choice.c ----
// A `device` is the placement that was asked for, for the graph that the node is in.

// The placement that the user gave the node, or NONE.
int node_pin(struct module *module, const struct node *node);

// The device of the graphs in an if or a loop.
int device_within(struct module *module, int device, const struct node *node);

// Why kernels at that placement cannot take the value, or NULL.
const char *why_not_at(const struct placer *placer, int placement, const struct value *value);

// What the node asks of its operands, given what is asked of its results. Not for an if or a loop.
unsigned needs_of_operands(const struct placer *placer, int device, const struct node *node);

// Once its operands have their placements. Notes a fallback, and throws at a pin that cannot be kept. `why`
// is NULL for the device.
int choose_placement(struct placer *placer, int device, const struct node *node, const char **why);

// ---- needs.c ----

// Sets `is_boxes` and `needs` for the graph and those inside it.
void find_needs(struct placer *placer, const struct graph *graph);

#endif
