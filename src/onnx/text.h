// Strings, for the operators that also take numbers.
#ifndef INGOT_ONNX_TEXT_H
#define INGOT_ONNX_TEXT_H

#include "onnx/lowering.h"

// An attribute's strings as a constant of rank 1, or, if it is not a list, of rank 0. NULL if it is absent.
struct value *attr_text_constant(struct lowering *op, const char *name, bool is_list);

struct value *text_equal(struct builder *b, struct value *x, struct value *y);
struct value *number_to_text(struct builder *b, struct value *x);
// Gives the widest type that is like `type`, for a cast to finish.
struct value *text_to_number(struct builder *b, struct value *x, ingot_type type);

// Writes an RE2 pattern as an extended regular expression for glibc in the C locale, which matches the same
// whole UTF-8 strings. It abandons with INGOT_UNSUPPORTED where that cannot be done.
const char *translate_pattern(struct arena *arena, const char *pattern);

#endif
