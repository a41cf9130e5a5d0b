// A loop nest: the body of a fused kernel, as data. The evaluator interprets it and codegen prints it.
//
// A nest names buffers and dims by their place in a call, so equal layers have equal nests.
//
// Its outer loops are independent of each other, and its inner loops are the reduced ones. At each position
// of the outer loops the stages run in order, each either once or once for every position of the inner loops.
// One loop is the vector loop:
//   by_columns   the last outer loop, whose positions are the call's columns. The other outer loops, in
//                row-major order, are its rows. Every map is of this kind, as is a reduction over outer axes.
//   otherwise    the last inner loop. All the outer loops are rows, and the call's columns are ignored.
// Any extent may be 0. Results do not depend on how rows and columns are divided among calls.
#ifndef INGOT_KERNELS_FUSED_NEST_H
#define INGOT_KERNELS_FUSED_NEST_H

#include "base/error.h"
#include "base/types.h"
#include "kernels/fused/nest_call.h"
#include "kernels/fused/scalar_ops.h"

enum { MAX_LOOPS = 2 * MAX_RANK, NO_OPERAND = -1 };

// The types that arithmetic is done in.
enum lane { LANE_F32, LANE_F64, LANE_I32, LANE_I64, LANE_U64, LANE_COUNT };

// The lane type that holds every value of an element type: F32 for narrower floats, I32 for narrower
// integers and for bool (as a truth value), I64 for uint32.
enum lane lane_of(ingot_type type);

// Generated code gains by knowing the extent of one of the last two loops if that is below the first of
// these, or for the vector loop of a nest that goes by rows, below the second.
enum { SHORT_LOOP = 16, SHORT_REDUCTION = 32 };

// A size or stride: `constant` if `dim` is NO_OPERAND, and otherwise call->dims[dim].
struct amount {
    int64_t constant;
    int dim;
};

// The element at the sum of each loop's position times its stride, plus the instruction's offset operand.
// Buffers are aligned to their elements and no more. A store's buffer may be loaded from at the same element
// earlier in the same stage; there is no other overlap.
//
// `stream` is a hint that the data should not stay in the cache. It never changes a result.
//   constant 0                   never, whatever `dim` is, so an access that leaves it out is kept
//   constant 1, dim NO_OPERAND   always
//   constant 1, dim i            when call->dims[i] is not 0
struct access {
    int buffer;
    ingot_type type;
    const struct amount *strides; // one for each loop; 0 for the inner loops in a stage that runs once
    struct amount stream;
};

enum instruction_kind {
    INSTRUCTION_CONSTANT, // `constant`
    INSTRUCTION_DIM,      // call->dims[index]. Its low bytes are the lane's, and are never NaN.
    INSTRUCTION_POSITION, // the position of loop `index`, as I64 or I32
    INSTRUCTION_SCALAR,   // `op` of the operands
    INSTRUCTION_CONVERT, // operand 0 in this lane type: integers wrap; floats truncate, saturate and take NaN
                         // to 0. An `index` of INGOT_UINT16 promises that a float is NaN or one of those.
    INSTRUCTION_NARROW,  // operand 0 as it would come back from a store and a load of element type `index`
    INSTRUCTION_INDEX,   // operand 0, plus operand 1 if negative, clamped to [0, max(operand 1, 1)), all I64.
                         // If the clamp mattered, the call's fault records it with site `index`.
                         // An operand 1 of minus an element_fault raises that fault.
    INSTRUCTION_LOAD,    // `access`, offset by operand 0 (I64) if there is one
    INSTRUCTION_STORE,   // operand 1 to `access`, likewise. Integers wrap, floats round to nearest even.
    INSTRUCTION_GET,     // local `index`
    INSTRUCTION_PUT      // operand 0 into local `index`
};

union lane_value {
    float f32;
    double f64;
    int32_t i32;
    int64_t i64;
    uint64_t u64;
};

struct instruction {
    enum instruction_kind kind;
    enum lane lane;  // of the result, or of what is stored or put
    int operands[3]; // earlier instructions of the same stage, or NO_OPERAND
    enum scalar_op op;
    int index;
    union lane_value constant;
    struct access access;
};

// Locals carry values from one stage to later ones. Each has one put.
enum local_kind {
    LOCAL_ROW,     // one value, put by a stage that runs once
    LOCAL_ELEMENT, // a value for each inner position; never in a nest that goes by columns
    // Reductions of all that an inner stage puts. They start at 0, 1, the lane's least value (-infinity) and
    // its greatest. A long F32 sum is carried in double between short runs, so its error does not grow with
    // length.
    LOCAL_SUM,
    LOCAL_PRODUCT,
    LOCAL_MAX,
    LOCAL_MIN
};

struct local {
    enum local_kind kind;
    enum lane lane;
};

struct stage {
    bool inner; // runs for every inner position
    int instruction_count;
    const struct instruction *instructions;
};

struct nest {
    bool by_columns;
    bool stores_rows;            // outside the inner loops, so even if those are empty
    int outer_count, loop_count; // the outer loops come first
    const struct amount *extents;
    int stage_count, local_count;
    const struct stage *stages;
    const struct local *locals;
    int buffer_count, dim_count;
};

static inline int64_t amount_value(struct amount amount, const int64_t *dims)
{
    return amount.dim == NO_OPERAND ? amount.constant : dims[amount.dim];
}

static inline bool amount_is(struct amount amount, int64_t constant)
{
    return amount.dim == NO_OPERAND && amount.constant == constant;
}

static inline bool nest_is_map(const struct nest *nest)
{
    return nest->by_columns && nest->loop_count == nest->outer_count && !nest->local_count;
}

static inline bool is_access(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_LOAD || instruction->kind == INSTRUCTION_STORE;
}

static inline bool stage_loads(const struct stage *stage, int buffer)
{
    for (int k = 0; k < stage->instruction_count; k++)
        if (stage->instructions[k].kind == INSTRUCTION_LOAD && stage->instructions[k].access.buffer == buffer)
            return true;
    return false;
}

int64_t nest_rows(const struct nest *nest, const int64_t *dims);
int64_t nest_columns(const struct nest *nest, const int64_t *dims); // 1 unless it goes by columns
int64_t nest_inner_positions(const struct nest *nest, const int64_t *dims);
bool nest_is_idle(const struct nest *nest, const int64_t *dims); // an empty loop leaves it nothing to store

static inline int64_t lane_size(enum lane lane)
{
    return lane == LANE_F32 || lane == LANE_I32 ? 4 : 8;
}

// A nest with no vector loop has one column, or one inner position.
enum { NO_LOOP = -1 };
int nest_vector_loop(const struct nest *nest);
int nest_row_loops(const struct nest *nest); // how many loops, from the first, make up the rows

// An access's offset counts, even if it is NO_OPERAND. Later entries of `operands` are ignored.
int instruction_operand_count(const struct instruction *instruction);

static inline bool local_is_f32_sum(struct local local)
{
    return local.kind == LOCAL_SUM && local.lane == LANE_F32;
}

// Words the fault of an INSTRUCTION_INDEX. Returns false.
bool fail_index(struct error *error, int64_t index, int64_t extent);

// For the locals that are reductions.
enum scalar_op reduction_op(enum local_kind kind);
union lane_value reduction_start(enum local_kind kind, enum lane lane);

// Generated code takes columns a block at a time when it has locals. Each has 12 bytes a column, which is
// enough for an F32 sum and its double, and a line more so that they fall in different cache sets.
enum { COLUMN_BLOCK = 1024, COLUMN_LOCAL_BYTES = 12 * COLUMN_BLOCK + 64 };

// Otherwise it takes each stage through a group of rows, since a row's stages wait for one another. A group
// has at most so many rows and elements, or else one row. An element local pads each row to whole vectors.
enum { GROUP_ROWS = 8, GROUP_ELEMENTS = 2048, WIDEST_VECTOR = 16 };

// The scratch that one call of generated code needs: a multiple of 64, and 0 for a map.
size_t nest_scratch_bytes(const struct nest *nest, const int64_t *dims);

#endif
