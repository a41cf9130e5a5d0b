// Strings, for the operators that also take numbers. These are defined in ops/text.c.
#ifndef INGOT_COMPILER_ONNX_TEXT_H
#define INGOT_COMPILER_ONNX_TEXT_H

#include "compiler/onnx/lowering.h"

struct value *strings_only(struct value *x); // x, or a refusal

// An attribute's strings as a constant of rank 1, or, if it is not a list, of rank 0. NULL if it is absent.
struct value *attr_text_constant(struct lowering *op, const char *name, bool is_list);

struct value *text_equal(struct builder *b, struct value *x, struct value *y);
struct value *number_to_text(struct builder *b, struct value *x);
// Gives the widest type that is like `type`, for a cast to finish.
struct value *text_to_number(struct builder *b, struct value *x, ingot_type type);

#endif
