// What the lowering of one ONNX node sees. Each file in ops/ holds a family of lowerings and their table.
//
// Every call here may throw, so a lowering needs no checks between its steps. Errors get the node's name
// and operator put in front. One with the status INGOT_UNSUPPORTED lists the node, and the other nodes go on.
#ifndef INGOT_COMPILER_ONNX_LOWERING_H
#define INGOT_COMPILER_ONNX_LOWERING_H

#include "compiler/ir/builder.h"
#include "compiler/onnx/model.h"
#include "compiler/onnx/operators.h"

struct lowering {
    struct builder *builder;
    struct arena *arena; // the module's
    struct scope *scope; // that holds the node; see compiler/onnx/scope.h
    const struct onnx_node *node;
    const char *name; // never empty
    int64_t opset;    // of the node's domain
    int variant;      // from its row of the table
    int input_count, output_count;
    struct value **inputs, **outputs; // NULL where one is left out
    bool *wanted;                     // for each output
};

// The node breaks the specification.
_Noreturn void invalid(const char *format, ...) PRINTF_LIKE(1);
// The node is valid, but asks for what Ingot lacks. The reason is shown after its name and operator.
_Noreturn void unsupported(struct lowering *op, const char *format, ...) PRINTF_LIKE(2);

// ---- Inputs and outputs ----

struct value *input(struct lowering *op, int index) __attribute__((returns_nonnull));
struct value *optional_input(struct lowering *op, int index); // NULL if it is left out
struct value *input_of_rank(struct lowering *op, int index, int least, int most)
    __attribute__((returns_nonnull));
struct value *optional_of_rank(struct lowering *op, int index, int rank);
struct value *scalar_input(struct lowering *op, int index); // any one element, as rank 0
struct value *optional_scalar(struct lowering *op, int index);
// Likewise, but some exporters write an empty tensor for one that is left out. If that only shows in a run,
// the scalar is `otherwise`.
struct value *scalar_unless_empty(struct lowering *op, int index, double otherwise);

bool wants_output(const struct lowering *op, int index);          // false when nothing reads it
void set_output(struct lowering *op, int index, struct value *x); // ignores an output that is not wanted
void set_result(struct lowering *op, struct value *x);            // output 0, cast to the type of input 0

// The first output of a standard operator with these inputs and this node's attributes.
struct value *lower_as(struct lowering *op, const char *name, int64_t opset, int count,
                       struct value *const *inputs);

ingot_type known_type(ingot_type type); // refuses one that Ingot lacks
struct value *constant_of(struct builder *b, const struct onnx_tensor *tensor);

// ---- Attributes ----

struct ints {
    int count;
    const int64_t *items;
};

// NULL if it is absent. In a function's body, references to the caller's attributes are followed.
const struct onnx_attribute *attr_any(const struct lowering *op, const char *name);
// Likewise, and checks its kind. A single value has at least one item.
const struct onnx_attribute *attr_of_kind(const struct lowering *op, const char *name,
                                          enum attribute_kind kind, bool is_list);
const struct onnx_attribute *attr_required(const struct lowering *op, const char *name);

int64_t attr_int(const struct lowering *op, const char *name, int64_t otherwise);
bool attr_is_one(const struct lowering *op, const char *name); // as ONNX Runtime reads its own flags
int64_t attr_required_int(const struct lowering *op, const char *name);
double attr_float(const struct lowering *op, const char *name, double otherwise);
const char *attr_string(const struct lowering *op, const char *name, const char *otherwise);
struct ints attr_ints(const struct lowering *op, const char *name); // none if it is absent
// Exactly `count` numbers, from `least` to INT32_MAX. An absent attribute gives `least` for each.
void attr_list(const struct lowering *op, const char *name, int count, int64_t least, int64_t *items);
int64_t attr_between(const struct lowering *op, const char *name, int64_t otherwise, int64_t least,
                     int64_t most);
// From 1 to INT32_MAX. It is required if `otherwise` is 0.
int64_t attr_count(const struct lowering *op, const char *name, int64_t otherwise);
struct shape attr_shape(struct lowering *op, const char *name); // required
// A tensor, or numbers or strings as one of rank 0 or 1. NULL if it is absent.
struct value *attr_constant(struct lowering *op, const char *name, enum attribute_kind kind, bool is_list);
const struct onnx_graph *attr_graph(const struct lowering *op, const char *name); // required
// `otherwise` if it is absent or 0. It is required if `otherwise` is UNDEFINED.
ingot_type attr_type(struct lowering *op, const char *name, ingot_type otherwise);
// The position of a string among choices such as "constant|reflect|edge". The first is the default.
int attr_choice(const struct lowering *op, const char *name, const char *choices);

// ---- Axes. ONNX's may count from the end; a set of them has a bit for each. ----

int axis_index(int64_t axis, int rank);
unsigned axis_set(struct ints axes, int rank); // refuses a repeat
// The same axes in their order, counted from the start. If none is listed, it gives all of them.
struct ints axis_list(struct lowering *op, struct ints axes, int rank);
unsigned one_axis(const struct value *x, int64_t axis);
unsigned axes_from(const struct value *x, int64_t axis); // it and all after it
unsigned axes_between(int first, int end);

// ---- Integer tensors that decide shapes ----

struct dims {
    int count;
    const struct dim *const *items;
};

// Its elements as dims, bound when the model runs if they are not known sooner. Prefer this to static_ints().
struct dims dims_of(struct lowering *op, struct value *x);
const struct dim *dim_of(struct lowering *op, struct value *x); // of one element
struct dims dims_of_ints(struct lowering *op, struct ints ints);
const struct dim *as_size(struct builder *b, const struct dim *dim); // requires that it is not negative
struct shape shape_from(struct lowering *op, struct value *x);       // its elements, each as_size()

// For an operator that knows how long a list must be. If the list's length depends on data, the run checks
// it.
struct value *list_of_length(struct lowering *op, struct value *list, int length);
// Notes that `count` is the number of steps from one element of `starts` to that of `ends`, unless an axis
// cuts it short. In a loop, static_size() relies on that.
void expect_steps_between(struct lowering *op, const struct dim *count, struct value *starts,
                          struct value *ends, int index, const struct dim *step);

// For what the lowering itself must know. If that depends on what is fed, these stop the lowering and report
// the inputs as needs, for the model to be specialised on first use. `what` is a phrase such as "its axes".
int64_t static_size(struct lowering *op, const struct dim *dim, const char *what);
bool size_is_one(struct lowering *op, const struct dim *dim, const char *what); // fixes nothing more
struct ints static_ints(struct lowering *op, struct value *x, const char *what);
double static_number(struct lowering *op, struct value *x, const char *what); // of one element

// Whether the graph may be built as if a condition holds, which it does at least while the size is not 0. The
// run checks it, and if that fails with an empty input, the model is specialised.
bool assume_unless_zero(struct lowering *op, const struct dim *size, const struct dim *condition,
                        const char *message);

// For a list that moved from an attribute to an input. None if both are absent.
struct ints static_axes(struct lowering *op, const char *attribute, int index);

#endif
