// Builds a nest together with its dims and buffers, and runs it on every back end.
#ifndef INGOT_TESTS_SKETCH_H
#define INGOT_TESTS_SKETCH_H

#include "base/arena.h"
#include "kernels/fused/nest.h"
#include "kernels/target.h"

struct sketch_buffer {
    ingot_type type;
    int64_t count;
    void *data; // what a run starts with
};

struct sketch {
    struct arena *arena;
    struct nest nest;
    LIST(struct stage) stages;
    LIST(struct instruction) instructions; // of the last stage
    LIST(struct local) locals;
    LIST(int64_t) dims;
    LIST(struct sketch_buffer) buffers;
    nest_function *functions[ISA_COUNT];
};

// Bit k of `symbolic` makes amount k a dim.
struct sketch *sketch_create(struct arena *arena, bool by_columns, int outer_count, int loop_count,
                             const int64_t *extents, unsigned symbolic);
struct access sketch_access(struct sketch *sketch, int buffer, const int64_t *strides, unsigned symbolic);
int sketch_buffer(struct sketch *sketch, ingot_type type, int64_t count); // of zeros
int sketch_local(struct sketch *sketch, enum local_kind kind, enum lane lane);
// Gives every load and store so far the cache hint: as a dim that holds `streams` if `at_run_time`.
void sketch_stream(struct sketch *sketch, bool streams, bool at_run_time);
void sketch_stage(struct sketch *sketch, bool inner);

// These add an instruction to the last stage and return its number.
int add_instruction(struct sketch *sketch, enum instruction_kind kind, enum lane lane, int index, int a,
                    int b);
int add_constant(struct sketch *sketch, enum lane lane, double value);
int add_op(struct sketch *sketch, enum scalar_op op, int a, int b, int c);
int add_load(struct sketch *sketch, struct access access, int offset);
int add_store(struct sketch *sketch, struct access access, int offset, int value);
int add_get(struct sketch *sketch, int local);
int add_put(struct sketch *sketch, int local, int value);

void compile_sketches(struct sketch **sketches, int count);

// Back end 2k is the evaluator for instruction set k, and 2k + 1 is generated code.
int back_end_count(void);

struct outcome {
    void **buffers;
    struct fault fault;
};

// With a `split` other than 0, that seeds a division of the rows and columns among several calls. Touching
// memory beside a buffer or the scratch fails the test.
struct outcome run_sketch(const struct sketch *sketch, int back_end, uint64_t split);
struct outcome copy_buffers(const struct sketch *sketch);

// Compares values, so NaN equals NaN and 0 equals -0.
void assert_same_values(const struct sketch *sketch, struct outcome got, struct outcome expected,
                        int back_end);
void assert_splits_agree(const struct sketch *sketch, int back_end);

// From 0 up to `limit`, which is left out.
int64_t random_below(uint64_t *state, int64_t limit);

#endif
