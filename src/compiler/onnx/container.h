// Sequences and optionals while a model is lowered.
//
// One is a value with a `container` and no type, which no node of the IR ever reads. Its items are a plain
// list for as long as their number is known, and cost nothing. Otherwise they are boxes
// (kernels/builtin/boxes.h). An optional is a list of one item or none, and that item may be a sequence.
// A map is always two boxes, as <ingot/ingot.h> describes it, and its form is that of its values.
#ifndef INGOT_COMPILER_ONNX_CONTAINER_H
#define INGOT_COMPILER_ONNX_CONTAINER_H

#include "compiler/onnx/lowering.h"
#include "kernels/builtin/boxes.h"

// What all the tensors in a container are known to share.
struct item_form {
    ingot_type type;
    int rank;                // or NO_ITEMS or MIXED_RANKS
    int64_t sizes[MAX_RANK]; // -1 where they may differ
    // Set if some come from an input that declares no rank: asking for this dim specialises the model on it.
    const struct dim *undeclared;
};

struct container {
    ingot_kind kind;
    struct item_form form;
    struct value *boxes; // or NULL, and then:
    int count;
    struct value *const *items;
};

static inline ingot_kind kind_of(const struct value *x)
{
    return x->container ? x->container->kind : INGOT_KIND_TENSOR;
}

struct item_form form_of_rank(ingot_type type, int rank);
struct item_form form_of(const struct value *x); // of a tensor, or of those in a container
// Widens a form to cover another of the same type. True if it changed.
bool form_merge(struct item_form *form, const struct item_form *other);

// The items must last as long as the module.
struct value *container_of_items(struct builder *b, ingot_kind kind, ingot_type type, int count,
                                 struct value *const *items);
struct value *container_of_boxes(struct builder *b, ingot_kind kind, struct item_form form,
                                 struct value *boxes);
const struct dim *container_length(struct builder *b, const struct value *x);

// A container's boxes, and a tensor as it is.
struct value *as_tensor(struct builder *b, struct value *x);

// The item at a position that lies inside.
struct value *container_item(struct lowering *op, struct builder *b, struct value *x,
                             const struct dim *position);
struct value *optional_item(struct lowering *op, struct value *x); // requires that there is one
// The items of a sequence that is not empty, joined along an axis of the result.
struct value *join_boxes(struct lowering *op, struct builder *b, struct value *boxes,
                         const struct item_form *form, int64_t axis, bool new_axis);

// Keys [k] and values [maps, k].
struct value *list_of_maps(struct builder *b, struct value *keys, struct value *values);
struct map_parts {
    struct value *keys, *values;
};
struct map_parts map_input(struct lowering *op, int index);

// Refuses a container among the inputs of an operator that takes only tensors.
void check_containers(const struct lowering *op);

// The kind that a type declares, and the type of the tensors in it. False for a nested sequence and the like.
bool declared_kind(const struct onnx_type *type, ingot_kind *kind, const struct onnx_type **tensor);

// The name of an input's symbolic dim, made up if the file gives none.
const char *declared_dim_name(struct arena *arena, const struct onnx_port *port, const struct onnx_dim *dim,
                              int axis);

#endif
