// The evaluator's precompiled loops, which isa/ builds once for each instruction set.
#ifndef INGOT_KERNELS_FUSED_EVALUATOR_LOOPS_H
#define INGOT_KERNELS_FUSED_EVALUATOR_LOOPS_H

#include "kernels/fused/nest.h"
#include "kernels/target.h"

enum { LEAST_TILE_PADDING = 8, MOST_TILE_PADDING = 16 };

// Rows of adjacent lanes.
struct view {
    char *data;
    int64_t pitch; // bytes from one row to the next
};

// views[0] is the result, and the operands follow. Rows are done in order, and the result may be an operand.
typedef void tile_loop(const struct view *views, int64_t rows, int64_t columns);

struct op_loops {
    // A loop over 4-byte lanes may read and write each row of a view up to a multiple of this many columns.
    int64_t padding;
    tile_loop *op[LANE_COUNT][SCALAR_OP_COUNT]; // by the lane of the last operand
    // For F32, where operand 0 or 1 has a single column that stands for all. NULL for most ops.
    tile_loop *op_with_one_column[2][SCALAR_OP_COUNT];
    tile_loop *convert[LANE_COUNT][LANE_COUNT]; // to, from
    tile_loop *repeat[LANE_COUNT];              // the operand's first column into all
    // These combine the operand into the result, in which an F32 sum is a double.
    tile_loop *fold[LANE_COUNT][SCALAR_OP_COUNT]; // each row into a single column
    tile_loop *add_to_doubles;                    // element by element
};

// Between `count` adjacent lanes and the elements at i * stride, plus offsets[i] unless that is NULL.
typedef void element_loop(void *to, const void *from, int64_t stride, const int64_t *offsets, int64_t count);

struct element_loops {
    element_loop *load[TYPE_COUNT], *store[TYPE_COUNT];
    tile_loop *narrow[TYPE_COUNT];
};

extern const struct op_loops EACH_BUILD(op_loops);
extern const struct element_loops EACH_BUILD(element_loops);

#define PASTE_ISA(name, isa) name##_##isa
#define WITH_ISA(name, isa) PASTE_ISA(name, isa)

static inline void *view_row(struct view view, int64_t row)
{
    return view.data + row * view.pitch;
}

#endif
