// Index arithmetic: where a view reads its input, and where an element lies in memory.
#ifndef INGOT_COMPILER_IR_INDEX_H
#define INGOT_COMPILER_IR_INDEX_H

#include "compiler/ir/graph.h"

// A position in a tensor, whose rank goes with it.
struct index {
    const struct dim *at[MAX_RANK];
};

// A new variable for each axis, or 0 for an axis of size 1.
struct index index_of_variables(const struct shape *shape);

// The position that a row-major offset names, and back.
struct index index_at_offset(const struct dim *offset, const struct shape *shape);
const struct dim *index_offset(struct module *module, const struct index *index, const struct shape *shape);

// A position in `from` as the same element of a reshaped tensor, and as the element of an operand that
// broadcasts to `from`.
struct index index_reshape(struct module *module, const struct index *index, const struct shape *from,
                           const struct shape *to);
struct index index_unbroadcast(const struct index *index, const struct shape *from,
                               const struct shape *operand);

// Where a strided view (reshape, permute, broadcast, slice) reads its input.
struct index index_into_input(struct module *module, const struct node *view, const struct index *index);
// Where an element of the input of a reshape or permute goes.
struct index index_into_output(struct module *module, const struct node *view, const struct index *index);

// The axis that is `place`th from the outermost in memory.
static inline int value_axis(const struct value *value, int place)
{
    return value->has_order ? value->order[place] : place;
}

// The offset, in elements, in a value that is stored densely in its own order, or in its home.
const struct dim *index_address(struct module *module, const struct value *value, const struct index *index);

struct strided {
    struct value *base;
    const struct dim *offset;
    const struct dim *strides[MAX_RANK]; // 0 for an axis of size 1
};

// The most strided views that are read through in a row. The layout pass stores the next.
enum { MAX_VIEW_CHAIN = 32 };

// Whether it is a strided view that is not stored.
bool value_is_read_through(const struct value *value);

// The first value behind it that is not read through. Before the layout pass, a longer chain of views gives
// the one that is MAX_VIEW_CHAIN back.
struct value *value_base(struct value *value);
void store_base(struct value *value, const char *why); // unless it is in memory already

// Of a view of a constant: whether `count` of its elements are many, and more than the constant holds. A copy
// of those, such as packed weights, could be far larger than the model.
bool value_is_large_broadcast(struct value *view, int64_t count);

// Describes `value`, broadcast to `shape`, as strides into its base. False if no strides can.
bool value_as_strided(struct module *module, struct value *value, const struct shape *shape,
                      struct strided *view);

// Whether those strides are a dense row-major tensor's.
bool strided_is_dense(struct module *module, const struct strided *view, const struct shape *shape);

#endif
