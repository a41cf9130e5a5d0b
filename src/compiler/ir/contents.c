// Symbolic contents: small integer tensors whose elements are dims, so that shape arithmetic needs no kernel.
#include <string.h>

#include "compiler/ir/index.h"
#include "compiler/ir/node.h"
#include "compiler/ir/polynomial.h"
#include "kernels/fused/elements.h"

// More sizes than any operator takes in one tensor, short of a split into that many parts.
enum { MAX_BOUND = 1 << 16 };

// What is computed from a larger expression is left to a kernel.
enum { DEEPEST_CONTENTS = MAX_DEPTH / 4, MOST_CONTENT_TERMS = 32 };

static bool holds_dims(ingot_type type)
{
    return type_is_integer(type) || type == INGOT_BOOL;
}

static const struct dim **constant_contents(struct builder *b, const struct value *x, int64_t count)
{
    dim_spend_work(&b->module->dims, count);
    const struct dim **elements = NEW_ARRAY(b->module->arena, const struct dim *, count);
    for (int64_t i = 0; i < count; i++)
        elements[i] = ir_dim(b, element_as_int(x->type, x->data, i));
    return elements;
}

const struct dim *const *ir_contents(struct builder *b, struct value *x)
{
    struct node *dims = value_made_by(x, OP_DIMS);
    if (dims) {
        for (int i = 0; i < dims->dim_count; i++)
            dims->dims[i] = dim_resolve(dims->dims[i]);
        return dims->dims;
    }
    int64_t count = x->foldable && holds_dims(x->type) ? shape_fixed_count(&x->shape) : -1;
    x = count >= 0 && count <= MAX_BOUND ? ir_fold(b, x) : NULL;
    return x ? constant_contents(b, x, count) : NULL;
}

struct value *ir_dims(struct builder *b, ingot_type type, const struct shape *shape,
                      const struct dim *const *elements)
{
    struct shape fixed = *shape;
    shape_resolve(&fixed);
    int count = (int)shape_fixed_count(&fixed);
    if (count < 0)
        throw_error(INGOT_INTERNAL, "a tensor of dims has the symbolic shape %s",
                    shape_text(b->module, shape));
    struct node *node = node_create(b, OP_DIMS, 0, NULL, count, elements, 1);
    struct value *result = node->outputs[0];
    result->type = type;
    result->shape = fixed;
    void *data = arena_alloc(b->module->arena, (size_t)count, type_size(type));
    for (int i = 0; i < count; i++) {
        if (!dim_is_constant(node->dims[i])) {
            node_append(b, node);
            return result;
        }
        element_from_int(type, data, i, dim_value(node->dims[i]));
    }
    result->producer = NULL;
    result->data = data;
    result->foldable = true;
    return result;
}

struct value *ir_dim_scalar(struct builder *b, const struct dim *dim)
{
    return ir_dims(b, INGOT_INT64, &(struct shape){0}, &dim);
}

static const struct dim **bind_elements(struct builder *b, struct value *x, int count, int64_t low)
{
    struct arena *arena = b->module->arena;
    const struct dim **symbols = NEW_ARRAY(arena, const struct dim *, count);
    for (int i = 0; i < count; i++) {
        const char *name = arena_format(arena, "n%d", b->module->dims.symbol_count);
        symbols[i] = dim_symbol(&b->module->dims, name, low, INT64_MAX, true);
    }
    x = ir_cast(b, x, INGOT_INT64);
    node_append(b, node_create(b, OP_BIND, 1, &x, count, symbols, 0));
    return symbols;
}

// Binding a list part by part keeps what is known of it, such as a reshape's -1.
static const struct dim **bind_parts(struct builder *b, const struct node *concat, int count, int64_t low)
{
    const struct dim **elements = NEW_ARRAY(b->module->arena, const struct dim *, count);
    for (int i = 0, filled = 0; i < concat->input_count; i++) {
        const struct dim *const *part = ir_bind(b, concat->inputs[i], low);
        for (int64_t j = 0, size = shape_fixed_count(&concat->inputs[i]->shape); j < size; j++)
            elements[filled++] = part[j];
    }
    return elements;
}

static bool is_reshape_of_fixed(const struct value *x)
{
    return value_made_by(x, OP_RESHAPE) && shape_fixed_count(&x->producer->inputs[0]->shape) >= 0;
}

const struct dim *const *ir_bind(struct builder *b, struct value *x, int64_t low)
{
    shape_resolve(&x->shape);
    int64_t count = shape_fixed_count(&x->shape);
    if (!holds_dims(x->type))
        throw_error(INGOT_BAD_MODEL, "expected integers, got %s", type_name(x->type));
    if (count < 0)
        throw_error(INGOT_UNSUPPORTED, "a list of sizes has the symbolic shape %s",
                    shape_text(b->module, &x->shape));
    if (count > MAX_BOUND)
        throw_error(INGOT_LIMIT, "a list has more than %d sizes", MAX_BOUND);
    for (int i = 0; i < MAX_VIEW_CHAIN && is_reshape_of_fixed(x); i++)
        x = x->producer->inputs[0];
    const struct dim *const *elements = ir_contents(b, x);
    if (!elements)
        elements = map_get(&b->graph->bound, &x->id, sizeof x->id);
    if (elements)
        return elements;
    const struct node *concat = value_made_by(x, OP_CONCAT);
    bool by_parts = concat && x->shape.rank == 1 && count <= SMALL_CONTENTS;
    elements = by_parts ? bind_parts(b, concat, (int)count, low) : bind_elements(b, x, (int)count, low);
    *map_slot(b->module->arena, &b->graph->bound, &x->id, sizeof x->id) = (void *)elements;
    return elements;
}

// ---- Carrying contents through a node. Each function gives NULL for what it cannot express. ----

struct known_inputs {
    struct builder *builder;
    const struct node *node;
    const struct dim *const **contents;
};

static const struct dim *element_of(const struct known_inputs *known, int input, const struct index *index)
{
    const struct shape *shape = &known->node->inputs[input]->shape;
    for (int i = 0; i < shape->rank; i++)
        if (!dim_is_constant(index->at[i]) || index->at[i]->low < 0 ||
            index->at[i]->low >= shape->dims[i]->low)
            return NULL;
    return known->contents[input][dim_value(index_offset(known->builder->module, index, shape))];
}

static const struct dim *operand_at(const struct known_inputs *known, int input, const struct index *index)
{
    struct index at =
        index_unbroadcast(index, &known->node->outputs[0]->shape, &known->node->inputs[input]->shape);
    return element_of(known, input, &at);
}

// C's division, which truncates.
static const struct dim *truncated_div(const struct dim *x, const struct dim *y)
{
    const struct dim *zero = dim_constant(x->pool, 0);
    if (y->low < 0)
        return NULL;
    return dim_select(dim_less(x, zero), dim_sub(zero, dim_div(dim_sub(zero, x), y)), dim_div(x, y));
}

static const struct dim *apply_arithmetic(enum op op, const struct dim *x, const struct dim *y)
{
    if (!dim_is_moderate(x) || !dim_is_moderate(y))
        return NULL;
    switch (op) {
    case OP_ADD:
        return dim_add(x, y);
    case OP_SUB:
        return dim_sub(x, y);
    case OP_MUL:
        return dim_moderate_product(x, y);
    case OP_NEG:
        return dim_times(x, -1);
    case OP_ABS:
        return dim_max(x, dim_times(x, -1));
    case OP_DIV:
        return truncated_div(x, y);
    case OP_REM:
        return x->low >= 0 && y->low >= 0 ? dim_mod(x, y) : NULL;
    case OP_FLOOR_DIV:
        return dim_div(x, y);
    case OP_MOD:
        return dim_mod(x, y);
    default:
        return NULL;
    }
}

static const struct dim *apply_scalar(const struct node *node, enum op op, const struct dim *const x[3])
{
    for (int i = 0; i < 3; i++)
        if (x[i]->depth > DEEPEST_CONTENTS || x[i]->term_count > MOST_CONTENT_TERMS)
            return NULL;
    bool logic = node->outputs[0]->type == INGOT_BOOL;
    switch (op) {
    case OP_CAST:
        return logic ? dim_not(dim_equal(x[0], dim_constant(x[0]->pool, 0))) : x[0];
    case OP_MIN:
        return dim_min(x[0], x[1]);
    case OP_MAX:
        return dim_max(x[0], x[1]);
    case OP_EQUAL:
        return dim_equal(x[0], x[1]);
    case OP_LESS:
        return dim_less(x[0], x[1]);
    case OP_LESS_EQUAL:
        return dim_less_equal(x[0], x[1]);
    case OP_SELECT:
        return dim_select(x[0], x[1], x[2]);
    case OP_AND:
        return logic ? dim_min(x[0], x[1]) : NULL;
    case OP_OR:
        return logic ? dim_max(x[0], x[1]) : NULL;
    case OP_XOR:
        return logic ? dim_not(dim_equal(x[0], x[1])) : NULL;
    case OP_NOT:
        return logic ? dim_not(x[0]) : NULL;
    default:
        return apply_arithmetic(op, x[0], x[1]);
    }
}

static const struct dim *scalar_element(const struct known_inputs *known, const struct index *index)
{
    const struct dim *operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = i < known->node->input_count || i == 0 ? operand_at(known, i, index) : operands[0];
    return apply_scalar(known->node, known->node->op, operands);
}

static const struct dim *joined_element(const struct known_inputs *known, struct index index)
{
    const struct node *node = known->node;
    const struct dim **position = &index.at[node->attributes.axis];
    if (node->op == OP_PAD) {
        *position = dim_sub(*position, node->dims[0]);
        const struct dim *inside = element_of(known, 0, &index);
        return inside || !dim_is_constant(*position) ? inside : known->contents[1][0];
    }
    for (int i = 0; i < node->input_count; i++) {
        const struct dim *inside = element_of(known, i, &index);
        if (inside)
            return inside;
        *position = dim_sub(*position, node->inputs[i]->shape.dims[node->attributes.axis]);
    }
    return NULL;
}

static const struct dim *gathered_element(const struct known_inputs *known, const struct index *index)
{
    const struct shape *data = &known->node->inputs[0]->shape;
    struct index at = {0};
    for (int i = 0, next = 1; i < data->rank; i++) {
        int from = (int)known->node->attributes.axes[i];
        at.at[i] = from == FROM_INDEX ? operand_at(known, next++, index) : index->at[from];
        if (at.at[i]->high < 0)
            at.at[i] = dim_add(at.at[i], data->dims[i]);
    }
    return element_of(known, 0, &at);
}

static const struct dim *reduced_element(const struct known_inputs *known, const struct index *index)
{
    static const enum op steps[] = {
        [REDUCE_SUM] = OP_ADD, [REDUCE_PRODUCT] = OP_MUL, [REDUCE_MAX] = OP_MAX, [REDUCE_MIN] = OP_MIN};
    const struct node *node = known->node;
    const struct shape *shape = &node->inputs[0]->shape;
    const struct dim *result = NULL;
    for (int64_t i = 0, count = shape_fixed_count(shape); i < count; i++) {
        struct index at = index_at_offset(ir_dim(known->builder, i), shape);
        at = index_unbroadcast(&at, shape, &node->outputs[0]->shape);
        if (memcmp(&at, index, sizeof at) != 0)
            continue;
        const struct dim *element = known->contents[0][i];
        const struct dim *operands[3] = {result, element, element};
        result = result ? apply_scalar(node, steps[node->attributes.reduce.kind], operands) : element;
        if (!result)
            return NULL;
    }
    return result;
}

static const struct dim *result_element(const struct known_inputs *known, const struct index *index)
{
    const struct node *node = known->node;
    if (node_is_strided_view(node)) {
        struct index at = index_into_input(known->builder->module, node, index);
        return element_of(known, 0, &at);
    }
    switch (node->op) {
    case OP_PAD:
    case OP_CONCAT:
        return joined_element(known, *index);
    case OP_GATHER:
        return gathered_element(known, index);
    case OP_REDUCE:
        return reduced_element(known, index);
    default:
        return scalar_element(known, index);
    }
}

// Sizes are taken to fit in an int32, as exporters take them to. Narrower types would wrap.
static bool carries_contents(const struct value *value)
{
    int64_t count = shape_fixed_count(&value->shape);
    bool wide = value->type == INGOT_INT64 || value->type == INGOT_INT32 || value->type == INGOT_BOOL;
    return wide && count >= 0 && count <= SMALL_CONTENTS;
}

struct value *node_contents(struct builder *b, const struct node *node)
{
    const struct value *result = node->outputs[0];
    bool possible = node_is_fusable(node) && node->input_count && node->op != OP_COPY && !result->foldable &&
                    carries_contents(result);
    for (int i = 0; i < node->input_count && possible; i++) {
        const struct value *input = node->inputs[i];
        possible = carries_contents(input) && (value_is_constant(input) || value_made_by(input, OP_DIMS));
    }
    if (!possible)
        return NULL;
    struct known_inputs known = {b, node,
                                 NEW_ARRAY(b->module->arena, const struct dim *const *, node->input_count)};
    for (int i = 0; i < node->input_count; i++)
        known.contents[i] = ir_contents(b, node->inputs[i]);
    const struct dim *elements[SMALL_CONTENTS];
    for (int64_t i = 0, count = shape_fixed_count(&result->shape); i < count; i++) {
        struct index index = index_at_offset(ir_dim(b, i), &result->shape);
        elements[i] = result_element(&known, &index);
        if (!elements[i])
            return NULL;
        if (result->type == INGOT_INT32 && dim_is_constant(elements[i]))
            elements[i] = ir_dim(b, (int32_t)dim_value(elements[i]));
    }
    return ir_dims(b, result->type, &result->shape, elements);
}
