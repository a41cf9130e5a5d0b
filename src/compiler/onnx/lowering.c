// A lowering's access to its node's inputs, outputs and attributes.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "compiler/onnx/formulas.h"
#include "compiler/onnx/scope.h"
#include "compiler/onnx/stored.h"

void invalid(const char *format, ...)
{
    char reason[REASON_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    throw_error(INGOT_BAD_MODEL, "%s", reason);
}

void unsupported(struct lowering *op, const char *format, ...)
{
    struct text reason = {.arena = op->arena};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&reason, format, arguments);
    va_end(arguments);
    throw_error(INGOT_UNSUPPORTED, "%s", text_string(&reason));
}

// ---- Inputs and outputs ----

struct value *optional_input(struct lowering *op, int index)
{
    return index < op->input_count ? op->inputs[index] : NULL;
}

struct value *input(struct lowering *op, int index)
{
    struct value *x = optional_input(op, index);
    if (!x)
        invalid("input %d is required, but is missing", index);
    return x;
}

struct value *input_of_rank(struct lowering *op, int index, int least, int most)
{
    struct value *x = input(op, index);
    int rank = x->shape.rank;
    if (rank >= least && rank <= most)
        return x;
    const char *bound = rank < least ? "at least " : "at most ";
    invalid("expected %s%d axes in input %d, but its shape is %s", least == most ? "" : bound,
            rank < least ? least : most, index, shape_text(op->builder->module, &x->shape));
}

struct value *optional_of_rank(struct lowering *op, int index, int rank)
{
    return optional_input(op, index) ? input_of_rank(op, index, rank, rank) : NULL;
}

static struct value *as_scalar(struct builder *b, struct value *x)
{
    ir_require_equal(b, shape_count(b->module, &x->shape), ir_dim(b, 1),
                     "found {} elements where {} is expected");
    return ir_reshape(b, x, &(struct shape){0});
}

struct value *scalar_input(struct lowering *op, int index)
{
    return as_scalar(op->builder, input(op, index));
}

struct value *optional_scalar(struct lowering *op, int index)
{
    return optional_input(op, index) ? scalar_input(op, index) : NULL;
}

struct value *scalar_unless_empty(struct lowering *op, int index, double otherwise)
{
    struct builder *b = op->builder;
    struct value *x = optional_input(op, index);
    if (!x || shape_fixed_count(&x->shape) == 0)
        return NULL;
    const struct dim *count = dim_resolve(shape_count(b->module, &x->shape));
    if (count->low > 0 || x->type == INGOT_STRING)
        return as_scalar(b, x);
    x = ir_reshape(b, x, &(struct shape){1, {count}});
    return as_scalar(
        b, ir_pad(b, x, 0, ir_dim(b, 0), dim_equal(count, ir_dim(b, 0)), ir_number(b, x->type, otherwise)));
}

bool wants_output(const struct lowering *op, int index)
{
    return index < op->output_count && op->wanted[index];
}

void set_output(struct lowering *op, int index, struct value *x)
{
    if (wants_output(op, index))
        op->outputs[index] = x;
}

void set_result(struct lowering *op, struct value *x)
{
    set_output(op, 0, narrowed(op->builder, x, input(op, 0)->type));
}

struct value *lower_as(struct lowering *op, const char *name, int64_t opset, int count,
                       struct value *const *inputs)
{
    const char *why = "";
    const struct operator_row *row = operator_find(op->arena, STANDARD, name, opset, &why);
    if (!row)
        unsupported(op, "it needs %s, but %s", name, why);
    struct lowering other = *op;
    other.opset = opset;
    other.variant = row->variant;
    other.input_count = count;
    other.inputs = arena_copy(op->arena, inputs, (size_t)count * sizeof(struct value *));
    other.outputs = NEW_ARRAY(op->arena, struct value *, op->output_count + 1);
    row->lower(&other);
    if (!other.outputs[0])
        invalid("output 0 is required, but is missing");
    return other.outputs[0];
}

ingot_type known_type(ingot_type type)
{
    if (type == INGOT_UNDEFINED)
        invalid("expected an element type, but found none");
    if (type_size(type) == 0)
        throw_error(INGOT_UNSUPPORTED, "element type number %d is not implemented", (int)type);
    if (!type_is_float(type) && !type_is_integer(type) && type != INGOT_BOOL && type != INGOT_STRING)
        throw_error(INGOT_UNSUPPORTED, "%s tensors are not implemented", type_name(type));
    return type;
}

static void make_stored(const struct weight *weight, void *target)
{
    read_stored(weight->source, weight->module->pool, target);
}

struct value *constant_of(struct builder *b, const struct onnx_tensor *tensor)
{
    ingot_type type = known_type(tensor->type);
    if (!tensor->stored)
        return ir_lasting_constant(b, type, tensor->rank, tensor->shape, tensor->data);
    struct weight *weight =
        weight_of(b->module, tensor->stored->digest, (size_t)tensor->count * type_size(type));
    weight->make = make_stored;
    weight->source = tensor->stored;
    return ir_weight(b, type, tensor->rank, tensor->shape, weight);
}

// ---- Attributes ----

const struct onnx_attribute *attr_any(const struct lowering *op, const char *name)
{
    const struct onnx_attribute *attribute = onnx_find_attribute(op->node, name);
    if (!attribute || !attribute->reference[0])
        return attribute;
    const struct onnx_function *function = op->scope->function;
    if (!function)
        invalid("attribute '%s' refers to '%s', but the node is not in a function", name,
                attribute->reference);
    const struct onnx_attribute *given = attr_any(op->scope->call, attribute->reference);
    for (int i = 0; i < function->defaults.count && !given; i++)
        if (strcmp(function->defaults.items[i].name, attribute->reference) == 0)
            given = &function->defaults.items[i];
    return given;
}

static const char *kind_name(enum attribute_kind kind, bool is_list)
{
    static const char *const names[][2] = {
        [ATTRIBUTE_NONE] = {"nothing", "nothing"},    [ATTRIBUTE_FLOAT] = {"a float", "floats"},
        [ATTRIBUTE_INT] = {"an integer", "integers"}, [ATTRIBUTE_STRING] = {"a string", "strings"},
        [ATTRIBUTE_TENSOR] = {"a tensor", "tensors"}, [ATTRIBUTE_GRAPH] = {"a graph", "graphs"},
        [ATTRIBUTE_TYPE] = {"a type", "types"},
    };
    return names[kind][is_list];
}

const struct onnx_attribute *attr_of_kind(const struct lowering *op, const char *name,
                                          enum attribute_kind kind, bool is_list)
{
    const struct onnx_attribute *attribute = attr_any(op, name);
    if (attribute && (attribute->kind != kind || attribute->is_list != is_list))
        invalid("expected %s in attribute '%s', but found %s", kind_name(kind, is_list), name,
                kind_name(attribute->kind, attribute->is_list));
    return attribute;
}

const struct onnx_attribute *attr_required(const struct lowering *op, const char *name)
{
    const struct onnx_attribute *attribute = attr_any(op, name);
    if (!attribute)
        invalid("attribute '%s' is required, but is missing", name);
    return attribute;
}

int64_t attr_int(const struct lowering *op, const char *name, int64_t otherwise)
{
    const struct onnx_attribute *attribute = attr_of_kind(op, name, ATTRIBUTE_INT, false);
    return attribute ? attribute->ints.items[0] : otherwise;
}

bool attr_is_one(const struct lowering *op, const char *name)
{
    return attr_int(op, name, 0) == 1;
}

int64_t attr_required_int(const struct lowering *op, const char *name)
{
    attr_required(op, name);
    return attr_int(op, name, 0);
}

double attr_float(const struct lowering *op, const char *name, double otherwise)
{
    const struct onnx_attribute *attribute = attr_of_kind(op, name, ATTRIBUTE_FLOAT, false);
    return attribute ? attribute->floats.items[0] : otherwise;
}

const char *attr_string(const struct lowering *op, const char *name, const char *otherwise)
{
    const struct onnx_attribute *attribute = attr_of_kind(op, name, ATTRIBUTE_STRING, false);
    return attribute ? attribute->strings.items[0] : otherwise;
}

struct ints attr_ints(const struct lowering *op, const char *name)
{
    const struct onnx_attribute *attribute = attr_of_kind(op, name, ATTRIBUTE_INT, true);
    return attribute ? (struct ints){attribute->ints.count, attribute->ints.items} : (struct ints){0};
}

void attr_list(const struct lowering *op, const char *name, int count, int64_t least, int64_t *items)
{
    struct ints list = attr_ints(op, name);
    if (list.count && list.count != count)
        invalid("expected %d numbers in attribute '%s', but found %d", count, name, list.count);
    for (int i = 0; i < count; i++) {
        items[i] = list.count ? list.items[i] : least;
        if (items[i] < least || items[i] > INT32_MAX)
            invalid("attribute '%s' cannot hold %" PRId64, name, items[i]);
    }
}

int64_t attr_between(const struct lowering *op, const char *name, int64_t otherwise, int64_t least,
                     int64_t most)
{
    int64_t number = attr_int(op, name, otherwise);
    if (number < least || number > most)
        invalid("attribute '%s' cannot be %" PRId64, name, number);
    return number;
}

int64_t attr_count(const struct lowering *op, const char *name, int64_t otherwise)
{
    return attr_between(op, name, otherwise ?: attr_required_int(op, name), 1, INT32_MAX);
}

struct shape attr_shape(struct lowering *op, const char *name)
{
    attr_required(op, name);
    return shape_from(op, attr_constant(op, name, ATTRIBUTE_INT, true));
}

struct value *attr_constant(struct lowering *op, const char *name, enum attribute_kind kind, bool is_list)
{
    static const ingot_type types[] = {
        [ATTRIBUTE_FLOAT] = INGOT_FLOAT32, [ATTRIBUTE_INT] = INGOT_INT64, [ATTRIBUTE_STRING] = INGOT_STRING};
    const struct onnx_attribute *attribute = attr_of_kind(op, name, kind, is_list);
    if (!attribute)
        return NULL;
    if (kind == ATTRIBUTE_TENSOR)
        return constant_of(op->builder, attribute->tensors.items);
    int64_t count = attribute->ints.count; // the lists of all kinds are laid out alike
    return ir_constant(op->builder, types[kind], is_list, &count,
                       count ? (const void *)attribute->ints.items : "");
}

const struct onnx_graph *attr_graph(const struct lowering *op, const char *name)
{
    attr_required(op, name);
    return attr_of_kind(op, name, ATTRIBUTE_GRAPH, false)->graphs.items[0];
}

ingot_type attr_type(struct lowering *op, const char *name, ingot_type otherwise)
{
    bool is_unset = otherwise && attr_int(op, name, INGOT_UNDEFINED) == INGOT_UNDEFINED;
    return known_type(is_unset ? otherwise : (ingot_type)attr_count(op, name, INGOT_UNDEFINED));
}

int attr_choice(const struct lowering *op, const char *name, const char *choices)
{
    const char *given = attr_string(op, name, "");
    if (!given[0])
        return 0;
    const char *choice = choices;
    for (int index = 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(given) && memcmp(choice, given, length) == 0)
            return index;
        choice += length + (choice[length] == '|');
    }
    invalid("expected one of %s in attribute '%s', but found '%s'", choices, name, given);
}

// ---- Axes ----

int axis_index(int64_t axis, int rank)
{
    if (axis < -rank || axis >= rank)
        invalid("axis %" PRId64 " is out of range for a tensor with %d axes", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

unsigned axis_set(struct ints axes, int rank)
{
    if (rank > MAX_RANK)
        throw_error(INGOT_LIMIT, "a tensor would have %d axes, over the limit of %d", rank, MAX_RANK);
    unsigned set = 0;
    for (int i = 0; i < axes.count; i++) {
        unsigned bit = 1U << axis_index(axes.items[i], rank);
        if (set & bit)
            invalid("axis %" PRId64 " is listed twice", axes.items[i]);
        set |= bit;
    }
    return set;
}

struct ints axis_list(struct lowering *op, struct ints axes, int rank)
{
    axis_set(axes, rank);
    int64_t *items = NEW_ARRAY(op->arena, int64_t, rank);
    for (int i = 0; i < (axes.count ?: rank); i++)
        items[i] = axes.count ? axis_index(axes.items[i], rank) : i;
    return (struct ints){axes.count ?: rank, items};
}

unsigned one_axis(const struct value *x, int64_t axis)
{
    return 1U << axis_index(axis, x->shape.rank);
}

unsigned axes_between(int first, int end)
{
    return first < end ? (1U << end) - (1U << first) : 0;
}

unsigned axes_from(const struct value *x, int64_t axis)
{
    return axes_between(axis_index(axis, x->shape.rank), x->shape.rank);
}

// ---- Integer tensors that decide shapes ----

struct dims dims_of_ints(struct lowering *op, struct ints ints)
{
    const struct dim **items = NEW_ARRAY(op->arena, const struct dim *, ints.count);
    for (int i = 0; i < ints.count; i++)
        items[i] = ir_dim(op->builder, ints.items[i]);
    return (struct dims){ints.count, items};
}

struct dims dims_of(struct lowering *op, struct value *x)
{
    struct builder *b = op->builder;
    if (!type_is_integer(x->type) && x->type != INGOT_BOOL)
        invalid("expected a list of integers, but found %s", type_name(x->type));
    int64_t count = static_size(op, shape_count(b->module, &x->shape), "the length of a list that it reads");
    if (count == 0)
        return (struct dims){0};
    struct shape flat = shape_of_sizes(b->module, 1, &count);
    return (struct dims){(int)count, ir_bind(b, ir_reshape(b, x, &flat), INT64_MIN)};
}

const struct dim *dim_of(struct lowering *op, struct value *x)
{
    return ir_bind(op->builder, as_scalar(op->builder, x), INT64_MIN)[0];
}

const struct dim *as_size(struct builder *b, const struct dim *dim)
{
    if (dim->low >= 0)
        return dim;
    ir_require(b, dim_less(ir_dim(b, -1), dim), "a size cannot be {}", dim, NULL);
    return dim_max(dim, ir_dim(b, 0));
}

struct shape shape_from(struct lowering *op, struct value *x)
{
    struct dims dims = dims_of(op, x);
    struct shape shape = {0};
    for (int i = 0; i < dims.count; i++)
        shape_append(&shape, as_size(op->builder, dims.items[i]));
    return shape;
}
