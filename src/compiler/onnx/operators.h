// The table of ONNX operators, which is the tables of the families in ops/ put together.
#ifndef INGOT_COMPILER_ONNX_OPERATORS_H
#define INGOT_COMPILER_ONNX_OPERATORS_H

#include "base/arena.h"

#define STANDARD ""
#define MICROSOFT "com.microsoft"
#define ML "ai.onnx.ml"
#define PREVIEW "ai.onnx.preview"

// The last opsets of the standard domain and of ai.onnx.ml that the lowerings were written against.
enum { NEWEST = 29, NEWEST_ML = 5 };

struct lowering;

struct operator_row {
    const char *domain, *name;
    int first_opset, last_opset;
    void (*lower)(struct lowering *op);
    int variant; // tells apart the operators that share a function
};

struct family {
    const struct operator_row *rows;
    int count;
};

// Ends a file in ops/, whose name also goes into the list in operators.c.
#define FAMILY(name, rows) const struct family name##_family = {rows, COUNT_OF(rows)}

const struct operator_row *operator_at(int index); // NULL past the end

// NULL, with the reason in `*why`, if no row serves it.
const struct operator_row *operator_find(struct arena *arena, const char *domain, const char *name,
                                         long long opset, const char **why);

#endif
