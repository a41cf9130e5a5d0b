// Nests that put every op, conversion and element type to work on awkward values.
#ifndef INGOT_TESTS_OP_TABLES_H
#define INGOT_TESTS_OP_TABLES_H

#include "sketch.h"

enum { VALUES = 21, PAIRS = VALUES * VALUES };
extern const double floats[VALUES];
extern const int64_t integers[VALUES];
extern const ingot_type lane_types[LANE_COUNT];

bool applies(enum scalar_op op, enum lane lane);

// Buffer 1 + op holds op(values[i], values[j]) at [i][j], and the conversions of values[i] follow. With
// `first_varies`, i runs along the vector loop; without, the unary ops are hoisted from it.
struct sketch *op_table(struct arena *arena, enum lane lane, bool first_varies);

// Widens buffer 0 into 1, and narrows buffer 2 into 3. The inputs are random bits.
struct sketch *type_round_trip(struct arena *arena, ingot_type type, int64_t count);

#endif
