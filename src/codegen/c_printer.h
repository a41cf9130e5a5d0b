// How a nest's pieces are written in a C-like language, whatever the schedule. The names are the prelude's.
//
// A printed function has dims in d0, d1, ..., buffers in b0, b1, ... and loop positions in p0, p1, ...
#ifndef INGOT_CODEGEN_C_PRINTER_H
#define INGOT_CODEGEN_C_PRINTER_H

#include "base/text.h"
#include "kernels/fused/nest.h"

// Indented lines of code.
struct code {
    struct text text;
    int depth;
};

void code_line(struct code *code, const char *format, ...) PRINTF_LIKE(2);
void code_open(struct code *code, const char *format, ...) PRINTF_LIKE(2); // a line, then a brace
void code_close(struct code *code);

const char *spell_lane(enum lane lane);
const char *spell_op(enum scalar_op op);
const char *spell_amount(struct arena *arena, struct amount amount);
const char *spell_constant(struct arena *arena, enum lane lane, union lane_value value);

// The sum of positions times strides, over the first `loop_count` loops but for `left_out`.
const char *spell_offset(struct arena *arena, const struct amount *strides, int loop_count, int left_out);

// The value of an instruction that only computes: any but a position, load, store, get or put. With the
// prefix "vector_", an op or a conversion is spelled for vectors.
const char *spell_computation(struct arena *arena, const struct stage *stage, int index, const char *prefix,
                              const char *const operands[3]);

#endif
