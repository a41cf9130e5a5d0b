// Symbolic contents: small integer tensors whose elements are dims, so that shape arithmetic needs no kernel.
#include "compiler/ir/dims/polynomial.h"
#include "compiler/ir/index.h"
#include "compiler/ir/node.h"
#include "kernels/fused/elements.h"

// More sizes than any operator takes in one tensor, short of a split into that many parts.
enum { MAX_BOUND = 1 << 16 };

static bool holds_dims(ingot_type type)
{
    return type_is_integer(type) || type == INGOT_BOOL;
}

static const struct dim **constant_contents(struct builder *b, const struct value *x, int64_t count)
{
    dim_spend_work(&b->module->dims, count);
    const struct dim **elements = NEW_ARRAY(b->module->arena, const struct dim *, count);
    const void *data = value_data(x);
    for (int64_t i = 0; i < count; i++)
        elements[i] = ir_dim(b, element_as_int(x->type, data, i));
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
        elements = map_get_id(&b->graph->bound, x->id);
    if (elements)
        return elements;
    const struct node *concat = value_made_by(x, OP_CONCAT);
    bool by_parts = concat && x->shape.rank == 1 && count <= SMALL_CONTENTS;
    elements = by_parts ? bind_parts(b, concat, (int)count, low) : bind_elements(b, x, (int)count, low);
    map_put_id(b->module->arena, &b->graph->bound, x->id, elements);
    return elements;
}

// ---- Carrying contents through a node ----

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
    const struct dim *elements[SMALL_CONTENTS];
    for (int64_t i = 0, count = shape_fixed_count(&result->shape); i < count; i++) {
        struct index index = index_at_offset(ir_dim(b, i), &result->shape);
        elements[i] = node_element(b->module, node, &index, known_element, b->module);
        if (!elements[i])
            return NULL;
        if (result->type == INGOT_INT32 && dim_is_constant(elements[i]))
            elements[i] = ir_dim(b, (int32_t)dim_value(elements[i]));
    }
    return ir_dims(b, result->type, &result->shape, elements);
}
