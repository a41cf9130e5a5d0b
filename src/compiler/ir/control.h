// Building ifs and loops, whose nodes hold graphs of their own.
//
// A nested graph may use any constant and any dim of the graphs around it. Any other outer value must go
// through ir_capture(), which makes it one of the graph's last inputs.
#ifndef INGOT_COMPILER_IR_CONTROL_H
#define INGOT_COMPILER_IR_CONTROL_H

#include "compiler/ir/builder.h"

struct builder *ir_nested(struct builder *outer); // for a new, empty graph

// What stands in a nested graph for a value of the graph just around it.
struct value *ir_capture(struct builder *inner, struct value *outer);

// Runs the first graph if the bool scalar is true, and otherwise the second. Their outputs agree in number,
// type and rank; sizes that differ become new symbols. Returns the results.
struct value *const *ir_if(struct builder *b, struct value *condition, struct graph *const branches[2]);

// One iteration of a loop, as its body sees it.
struct iteration {
    struct builder *builder;
    struct value *number;         // an int64 scalar, from 0
    struct value *const *carried; // what the last iteration left, or the initial values

    // For the body to set:
    struct value **results; // the next carried values, of the same types and ranks; then the scanned ones
    struct value *proceed;  // a bool scalar that ends the loop when it is false; or NULL
    bool again;             // the body has learnt something, and asks to be built afresh
};

struct loop_spec {
    struct value *trip_count; // an int64 scalar: the most iterations
    int carried_count, scan_count;
    struct value *const *initial;
    // Called again, on a new graph, if a carried size turns out to change.
    void (*body)(struct iteration *iteration, void *argument);
    void *argument;
};

// Returns the last carried values, then each scanned value stacked along a new first axis.
struct value *const *ir_loop(struct builder *b, const struct loop_spec *spec);

#endif
