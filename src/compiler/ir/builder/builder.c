// Adding nodes, checks and leaves, and the scalar ops.
#include <string.h>

#include "compiler/ir/node.h"
#include "kernels/fused/elements.h"

struct value *value_create(struct module *module, ingot_type type, const struct shape *shape)
{
    struct value *value = NEW(module->arena, struct value);
    value->id = module->value_count++;
    value->type = type;
    if (shape)
        value->shape = *shape;
    return value;
}

struct node *node_create(struct builder *b, enum op op, int input_count, struct value *const *inputs,
                         int dim_count, const struct dim *const *dims, int output_count)
{
    struct arena *arena = b->module->arena;
    struct node *node = NEW(arena, struct node);
    node->id = b->module->node_count++;
    dim_allow_work(&b->module->dims, input_count + output_count);
    node->op = op;
    node->origin = b->origin;
    node->input_count = input_count;
    node->inputs = arena_copy(arena, inputs, (size_t)input_count * sizeof *inputs);
    node->dim_count = dim_count;
    node->dims = arena_copy(arena, dims, (size_t)dim_count * sizeof *dims);
    node->output_count = output_count;
    node->outputs = NEW_ARRAY(arena, struct value *, output_count);
    for (int i = 0; i < input_count; i++)
        shape_resolve(&node->inputs[i]->shape);
    for (int i = 0; i < dim_count; i++)
        node->dims[i] = dim_resolve(node->dims[i]);
    for (int i = 0; i < output_count; i++) {
        node->outputs[i] = value_create(b->module, INGOT_UNDEFINED, NULL);
        node->outputs[i]->producer = node;
    }
    return node;
}

void node_append(struct builder *b, struct node *node)
{
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i]->use_count++;
    node->position = b->graph->nodes.count;
    LIST_PUSH(b->module->arena, &b->graph->nodes, node);
}

static bool follows_from_constants(const struct node *node)
{
    bool follows = node_is_fusable(node) && shape_fixed_count(&node->outputs[0]->shape) >= 0;
    for (int i = 0; i < node->input_count; i++)
        follows &= node->inputs[i]->foldable;
    for (int i = 0; i < node->dim_count; i++)
        follows &= dim_is_constant(node->dims[i]);
    return follows;
}

static bool is_worth_folding_now(const struct node *node)
{
    if (node->outputs[0]->is_quantized) // a pass may yet give the bytes to the op that reads it
        return false;
    // A broadcast costs nothing to read through, and says that its elements repeat.
    int64_t limit = node->op == OP_BROADCAST ? SMALL_CONTENTS : SMALL_CONSTANT;
    bool small = shape_fixed_count(&node->outputs[0]->shape) <= limit;
    for (int i = 0; i < node->input_count; i++)
        small &= shape_fixed_count(&node->inputs[i]->shape) <= SMALL_CONSTANT;
    return small;
}

static struct value *constant_of(struct builder *b, ingot_type type, const struct shape *shape,
                                 const void *data, struct weight *weight)
{
    struct value *value = value_create(b->module, type, shape);
    value->data = data;
    value->weight = weight;
    value->foldable = true;
    return value;
}

struct value *node_finish(struct builder *b, struct node *node)
{
    struct value *result = node->outputs[0];
    if (node->input_count && node->op != OP_CAST)
        result->type = node->inputs[0]->type;
    if (op_info(node->op)->infer)
        op_info(node->op)->infer(b, node);
    shape_resolve(&result->shape);
    if (shape_fixed_count(&result->shape) == 0)
        return constant_of(b, result->type, &result->shape, arena_alloc_data(b->module->arena, 0), NULL);

    result->foldable = follows_from_constants(node);
    result->is_quantized = node->op == OP_DEQUANTIZE ||
                           (op_info(node->op)->class == CLASS_VIEW && node->inputs[0]->is_quantized);
    if (result->foldable && node->op == OP_RESHAPE && value_is_constant(node->inputs[0]))
        return constant_of(b, result->type, &result->shape, node->inputs[0]->data, node->inputs[0]->weight);
    struct value *known = node_contents(b, node);
    if (!known && result->foldable && is_worth_folding_now(node)) {
        known = ir_fold(b, result);
        result->foldable = false;
    }
    if (known)
        return known;
    node_append(b, node);
    return result;
}

struct node *node_copy(struct builder *b, const struct node *node, int input_count,
                       struct value *const *inputs)
{
    struct node *copy = node_create(b, node->op, input_count, inputs, node->dim_count, node->dims, 1);
    copy->attributes = node->attributes;
    copy->why_float = node->why_float;
    copy->outputs[0]->type = node->outputs[0]->type;
    copy->outputs[0]->shape = node->outputs[0]->shape;
    return copy;
}

struct value *node_repeat(struct builder *b, const struct node *node, int input_count,
                          struct value *const *inputs)
{
    return node_finish(b, node_copy(b, node, input_count, inputs));
}

struct value *append_copy(struct builder *b, enum op op, struct value *x)
{
    struct node *copy = node_create(b, op, 1, &x, 0, NULL, 1);
    copy->outputs[0]->type = x->type;
    copy->outputs[0]->shape = x->shape;
    node_append(b, copy);
    return copy->outputs[0];
}

// ---- Checks ----

const struct dim *ir_dim(struct builder *b, int64_t value)
{
    return dim_constant(&b->module->dims, value);
}

static _Noreturn void refuse(struct builder *b, const char *message, const struct dim *x, const struct dim *y)
{
    struct text text = {.arena = b->module->arena};
    for (const char *gap = strstr(message, "{}"); gap && x; gap = strstr(message, "{}"), x = y, y = NULL) {
        text_append(&text, message, (size_t)(gap - message));
        dim_print(&text, x);
        message = gap + 2;
    }
    throw_error(INGOT_BAD_MODEL, "%s%s", text_string(&text), message);
}

void ir_require(struct builder *b, const struct dim *condition, const char *message, const struct dim *x,
                const struct dim *y)
{
    const struct dim *dims[] = {dim_resolve(condition), x, y};
    int count = 1 + (x != NULL) + (x && y);
    if (dims[0]->low > 0)
        return;
    if (dims[0]->high <= 0)
        refuse(b, message, x, y);
    if (map_get_id(&b->graph->checked, dims[0]->id))
        return;
    struct node *node = node_create(b, OP_CHECK, 0, NULL, count, dims, 0);
    map_put_id(b->module->arena, &b->graph->checked, dims[0]->id, node);
    node->attributes.message = message;
    node_append(b, node);
}

const struct dim *ir_require_equal(struct builder *b, const struct dim *x, const struct dim *y,
                                   const char *message)
{
    x = dim_resolve(x);
    y = dim_resolve(y);
    if (x == y)
        return x;
    ir_require(b, dim_equal(x, y), message, x, y);
    // A late check runs after kernels that the equality would have resized.
    if (b->graph->learns && !x->late && !y->late)
        dim_learn(x, y);
    bool prefer_y = dim_is_constant(y) || (x->late && !y->late);
    return dim_resolve(prefer_y ? y : x);
}

const struct dim *require_size(struct builder *b, const struct dim *size, const char *message)
{
    size = dim_resolve(size);
    ir_require(b, dim_less(ir_dim(b, -1), size), message, size, NULL);
    return dim_max(size, ir_dim(b, 0));
}

// A table of positions cut to a text's length is min(length, 512), which is 1 only if the length is.
static bool is_capped(const struct dim *capped, const struct dim *size)
{
    const struct atom *atom = dim_as_atom(capped);
    return atom && atom->kind == ATOM_MIN && atom->left == size && atom->right->low > 1;
}

static const struct dim *broadcast_dims(struct builder *b, const struct dim *x, const struct dim *y)
{
    static const char message[] = "the sizes {} and {} do not broadcast";
    const struct dim *one = ir_dim(b, 1);
    if (x == y || x == one || y == one)
        return x == one ? y : x;
    const struct dim *either_is_one = dim_max(dim_equal(x, one), dim_equal(y, one));
    if (dim_is(either_is_one, 0) || is_capped(x, y) || is_capped(y, x))
        return ir_require_equal(b, x, y, message);
    ir_require(b, dim_max(dim_equal(x, y), either_is_one), message, x, y);
    return dim_broadcast(x, y);
}

struct shape ir_broadcast_shapes(struct builder *b, const struct shape *x, const struct shape *y)
{
    struct shape result = x->rank >= y->rank ? *x : *y;
    for (int i = 1; i <= x->rank && i <= y->rank; i++)
        result.dims[result.rank - i] =
            broadcast_dims(b, dim_resolve(x->dims[x->rank - i]), dim_resolve(y->dims[y->rank - i]));
    return result;
}

// ---- Leaves ----

struct value *append_input(struct graph *graph, const char *name, ingot_type type, const struct shape *shape)
{
    struct value *value = value_create(graph->module, type, shape);
    value->name = name ?: value_name(graph->module->arena, value);
    LIST_PUSH(graph->module->arena, &graph->inputs, {.name = value->name, .shape = *shape, .value = value});
    return value;
}

struct value *ir_input(struct builder *b, const char *name, ingot_type type, const struct shape *shape)
{
    shape_fixed_count(shape);
    struct atom *first = shape->rank ? (struct atom *)dim_as_atom(shape->dims[0]) : NULL;
    if (first && (shape->rank > 1 || (first->name && is_batch_name(first->name))))
        first->is_batch = true;
    dim_allow_work(&b->module->dims, 1);
    return append_input(b->graph, name, type, shape);
}

void ir_output(struct builder *b, const char *name, struct value *x)
{
    x->use_count++;
    LIST_PUSH(b->module->arena, &b->graph->outputs, {.name = name, .shape = x->shape, .value = x});
}

struct value *ir_lasting_constant(struct builder *b, ingot_type type, int rank, const int64_t *sizes,
                                  const void *data)
{
    struct shape shape = shape_of_sizes(b->module, rank, sizes);
    int64_t count = shape_fixed_count(&shape);
    struct value *constant =
        constant_of(b, type, &shape, count ? data : arena_alloc_data(b->module->arena, 0), NULL);
    if (count > SMALL_CONSTANT)
        constant->weight = weight_of(b->module, value_digest(constant), value_bytes(constant));
    return constant;
}

struct value *ir_constant(struct builder *b, ingot_type type, int rank, const int64_t *sizes,
                          const void *data)
{
    struct value *constant = ir_lasting_constant(b, type, rank, sizes, data);
    if (!constant->weight)
        constant->data = arena_copy(b->module->arena, data, value_bytes(constant));
    return constant;
}

struct value *ir_weight(struct builder *b, ingot_type type, int rank, const int64_t *sizes,
                        struct weight *weight)
{
    struct shape shape = shape_of_sizes(b->module, rank, sizes);
    struct value *constant = constant_of(b, type, &shape, NULL, weight);
    return shape_fixed_count(&shape) > SMALL_CONSTANT
               ? constant
               : ir_constant(b, type, rank, sizes, value_data(constant));
}

static void require_number(ingot_type type)
{
    if (!type_is_float(type) && !type_is_integer(type) && type != INGOT_BOOL)
        throw_error(INGOT_BAD_MODEL, "expected numbers, got %s", type_name(type));
}

struct value *ir_number(struct builder *b, ingot_type type, double number)
{
    int64_t element = 0;
    require_number(type);
    element_from_double(type, &element, 0, number);
    return ir_constant(b, type, 0, NULL, &element);
}

struct value *ir_integer(struct builder *b, ingot_type type, int64_t number)
{
    int64_t element = 0;
    require_number(type);
    element_from_int(type, &element, 0, number);
    return ir_constant(b, type, 0, NULL, &element);
}

struct value *ir_iota(struct builder *b, const struct dim *count)
{
    count = require_size(b, count, "a range cannot have {} elements");
    struct node *node = node_create(b, OP_IOTA, 0, NULL, 0, NULL, 1);
    node->outputs[0]->type = INGOT_INT64;
    shape_append(&node->outputs[0]->shape, count);
    return node_finish(b, node);
}

// ---- Scalar ops ----

struct value *ir_unary(struct builder *b, enum op op, struct value *x)
{
    return node_finish(b, node_create(b, op, 1, &x, 0, NULL, 1));
}

struct value *ir_binary(struct builder *b, enum op op, struct value *x, struct value *y)
{
    if (x->type == INGOT_BOOL && (op == OP_MIN || op == OP_MAX))
        op = op == OP_MIN ? OP_AND : OP_OR;
    return node_finish(b, node_create(b, op, 2, (struct value *[]){x, y}, 0, NULL, 1));
}

struct value *ir_select(struct builder *b, struct value *condition, struct value *x, struct value *y)
{
    return node_finish(b, node_create(b, OP_SELECT, 3, (struct value *[]){condition, x, y}, 0, NULL, 1));
}

struct value *ir_guard(struct builder *b, struct value *condition, struct value *x, enum element_fault fault)
{
    int64_t count = shape_fixed_count(&condition->shape);
    const struct dim *const *known = count >= 0 && count <= SMALL_CONTENTS ? ir_contents(b, condition) : NULL;
    if (known) {
        for (int64_t i = 0; i < count; i++)
            ir_require(b, known[i], element_fault_text(fault), NULL, NULL);
        struct shape shape = ir_broadcast_shapes(b, &condition->shape, &x->shape);
        return ir_broadcast(b, x, &shape);
    }
    struct node *node = node_create(b, OP_GUARD, 2, (struct value *[]){condition, x}, 0, NULL, 1);
    node->attributes.fault = fault;
    return node_finish(b, node);
}

struct value *ir_cast(struct builder *b, struct value *x, ingot_type type)
{
    if (x->type == type)
        return x;
    require_number(x->type);
    require_number(type);
    struct node *node = node_create(b, OP_CAST, 1, &x, 0, NULL, 1);
    node->outputs[0]->type = type;
    return node_finish(b, node);
}
