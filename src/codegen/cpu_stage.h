// Prints one stage's instructions for a CPU, inside loops that cpu_nest.c prints.
//
// The vector loop runs `i` from `begin` to `end`. Instruction k is the variable vk. Local k is the variable
// localk, or an array of that name if it has a value for each column or inner position.
#ifndef INGOT_CODEGEN_CPU_STAGE_H
#define INGOT_CODEGEN_CPU_STAGE_H

#include "codegen/c_printer.h"

enum form {
    FORM_HOISTED, // a scalar, computed before the vector loop
    FORM_SCALAR,  // a scalar in a loop that takes one element at a time
    FORM_VECTOR,
    FORM_LANES // computed lane by lane into an array, in a loop that the compiler may vectorise
};

struct cpu_stage {
    struct code *code;
    const struct nest *nest;
    const struct stage *stage;
    bool looped;      // false for a stage that runs once in a nest that goes by rows
    bool vectorised;  // the loop takes LANES elements at a time
    bool jammed;      // it goes by columns, and each vector of them takes a run of the last inner loop
    bool scalar_tail; // a few lanes take longer than as many scalars
    int partials;     // vectors partialk_0, partialk_1, ... that carry a 4-byte reduction along either loop
    int tile_width;   // which the caller sets if the nest goes by tiles
    int cost;         // of one turn of the loop, in additions
    enum form *forms;
};

struct cpu_stage plan_cpu_stage(struct code *code, const struct nest *nest, const struct stage *stage);

// Whether the one stores what the other loads, and a copy of its bits would do.
bool only_moves(const struct instruction *load, const struct instruction *store);

// A tail has `count` elements, fewer than LANES. A streaming body streams store k if streamsk is true.
enum body { BODY_WHOLE, BODY_STREAMING, BODY_TAIL };

void print_hoisted(const struct cpu_stage *plan);
void print_body(const struct cpu_stage *plan, enum body body);

// The vector loop from `first` to its end, one element at a time.
void print_scalar_loop(const struct cpu_stage *plan, const char *first);

// If the stage only moves adjacent elements, a statement that copies `count` of them from `first`. Else NULL.
const char *spell_copy(const struct cpu_stage *plan, const char *first, const char *count);

#endif
