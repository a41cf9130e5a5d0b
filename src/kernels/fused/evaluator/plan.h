// The state of one call of the evaluator, which lives in the call's scratch.
//
// A stage runs a tile at a time. A tile spans two of the nest's loops, so that short rows share the cost of
// choosing each op's loop. A value that does not vary along one of the two has a single row or column.
#ifndef INGOT_KERNELS_FUSED_EVALUATOR_PLAN_H
#define INGOT_KERNELS_FUSED_EVALUATOR_PLAN_H

#include "kernels/fused/evaluator/loops.h"
#include "kernels/target.h"

// One instruction.
struct step {
    const struct instruction *instruction;
    struct step *operands[3];
    struct step *next; // of those that run for every tile
    struct step *next_reduction;
    int operand_count, last_use;
    bool by_row, by_column; // what the value varies along
    bool fixed;             // computed once for the call
    bool direct;     // a load that may point into its buffer, or a store that may be written in advance
    bool written;    // the step before has put its result where this one would
    bool one_column; // `loop` takes an operand's single column as it is
    tile_loop *loop;
    int64_t element_bytes, row_stride, column_stride; // of a load or a store, with strides in elements
    struct view value;
    char *slot;
    union lane_value fixed_slot[MOST_TILE_PADDING / 2];
};

struct stage_plan {
    int row_loop, column_loop; // what its tiles span, or NO_LOOP
    struct step *first;
    struct step *reductions; // the puts to them
};

struct local_plan {
    char *values;
    char *totals; // where a reduction is carried: `values`, except for the doubles of an F32 sum
};

struct evaluation {
    const struct nest *nest;
    const struct nest_call *call;
    const struct op_loops *ops;
    const struct element_loops *elements;
    struct stage_plan *stages;
    struct local_plan *locals;
    char *spares[3];        // for operands that must be repeated along the columns
    int64_t tile_elements;  // the most in a tile, padding included
    int64_t local_elements; // in a row of an element local, where each run of the vector loop is padded

    // The present tile.
    const struct stage_plan *stage;
    int64_t rows, columns;
    int64_t positions[MAX_LOOPS]; // of its first element
    int64_t local_position;       // of its first column in an element local
};

void plan_evaluation(struct evaluation *evaluation, enum isa isa, const struct nest *nest,
                     const struct nest_call *call);

// Runs `first` and the steps after it on the present tile.
void run_steps(struct evaluation *evaluation, struct step *first);

static inline int64_t loop_extent(const struct nest *nest, const int64_t *dims, int loop)
{
    return loop == NO_LOOP ? 1 : amount_value(nest->extents[loop], dims);
}

#endif
