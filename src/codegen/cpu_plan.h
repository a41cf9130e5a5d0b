// How a CPU is to run one stage of a nest.
#ifndef INGOT_CODEGEN_CPU_PLAN_H
#define INGOT_CODEGEN_CPU_PLAN_H

#include "codegen/c_printer.h"

enum { SHORTEST_VECTOR_LOOP = 4 };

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

struct amount vector_stride(const struct cpu_stage *plan, const struct instruction *instruction);
bool operand_varies(const struct cpu_stage *plan, const struct instruction *instruction, int k);
bool is_gather(const struct cpu_stage *plan, const struct instruction *instruction); // or a scatter
bool local_is_array(const struct nest *nest, int local);

// A scalar loop would convert a half bit by bit, and could not reorder a reduction of floats along it.
bool needs_vectors(const struct nest *nest, const struct instruction *instruction);

#endif
