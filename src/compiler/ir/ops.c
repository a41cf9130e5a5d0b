// The op table, and each op's rule for types and shapes.
#include "compiler/ir/node.h"

static void require_type(const struct value *value, ingot_type type)
{
    if (value->type != type)
        throw_error(INGOT_BAD_MODEL, "expected an operand of type %s, got %s", type_name(type),
                    type_name(value->type));
}

static bool takes_type(enum op op, ingot_type type)
{
    if (op == OP_SELECT || op == OP_GUARD)
        return true;
    if (type == INGOT_BOOL)
        return op == OP_EQUAL || op == OP_AND || op == OP_OR || op == OP_XOR || op == OP_NOT;
    return (type_is_float(type) && scalar_ops[op].floats != SUPPORT_NO) ||
           (type_is_integer(type) && scalar_ops[op].integers != SUPPORT_NO);
}

static void infer_scalar(struct builder *b, struct node *node)
{
    struct value *result = node->outputs[0];
    int first = node->op == OP_SELECT || node->op == OP_GUARD;
    if (first)
        require_type(node->inputs[0], INGOT_BOOL);
    ingot_type type = node->inputs[first]->type;
    if (!takes_type(node->op, type))
        throw_error(INGOT_BAD_MODEL, "%s does not apply to %s", op_info(node->op)->name, type_name(type));
    result->shape = node->inputs[0]->shape;
    for (int i = 1; i < node->input_count; i++) {
        require_type(node->inputs[i], type);
        result->shape = ir_broadcast_shapes(b, &result->shape, &node->inputs[i]->shape);
    }
    result->type = scalar_op_compares((enum scalar_op)node->op) ? INGOT_BOOL : type;
}

static void infer_quantization(struct builder *b, struct node *node)
{
    struct value *result = node->outputs[0], *x = node->inputs[0], *zero = node->inputs[2];
    bool quantizes = node->op == OP_QUANTIZE;
    require_type(x, quantizes ? INGOT_FLOAT32 : zero->type);
    ingot_type real = node->inputs[1]->type;
    if (quantizes || (real != INGOT_FLOAT16 && real != INGOT_BFLOAT16))
        require_type(node->inputs[1], INGOT_FLOAT32);
    if (!type_is_integer(zero->type) || (quantizes && type_bits(zero->type) > 16))
        throw_error(INGOT_BAD_MODEL, "cannot quantise to %s", type_name(zero->type));
    result->type = quantizes ? zero->type : real;
    result->shape = ir_broadcast_shapes(b, &x->shape, &node->inputs[1]->shape);
    result->shape = ir_broadcast_shapes(b, &result->shape, &zero->shape);
}

static void keep_shape(struct builder *b, struct node *node)
{
    (void)b;
    node->outputs[0]->shape = node->inputs[0]->shape;
}

static void infer_reshape(struct builder *b, struct node *node)
{
    ir_require_equal(b, shape_count(b->module, &node->inputs[0]->shape),
                     shape_count(b->module, &node->outputs[0]->shape), "cannot reshape {} elements into {}");
}

static void infer_permute(struct builder *b, struct node *node)
{
    keep_shape(b, node);
    const struct shape *shape = &node->inputs[0]->shape;
    for (int i = 0; i < shape->rank; i++)
        node->outputs[0]->shape.dims[i] = shape->dims[node->attributes.axes[i]];
}

static void require_broadcast(struct builder *b, const struct shape *from, const struct shape *to)
{
    static const char message[] = "cannot broadcast a size of {} to {}";
    if (from->rank > to->rank)
        throw_error(INGOT_BAD_MODEL, "cannot broadcast %s to %s", shape_text(b->module, from),
                    shape_text(b->module, to));
    for (int i = 1; i <= from->rank; i++) {
        const struct dim *size = dim_resolve(from->dims[from->rank - i]);
        const struct dim *wanted = dim_resolve(to->dims[to->rank - i]);
        const struct dim *is_one = dim_equal(size, ir_dim(b, 1));
        if (dim_is(is_one, 0) || dim_is(wanted, 1))
            ir_require_equal(b, size, wanted, message);
        else
            ir_require(b, dim_max(is_one, dim_equal(size, wanted)), message, size, wanted);
    }
}

static void infer_broadcast(struct builder *b, struct node *node)
{
    require_broadcast(b, &node->inputs[0]->shape, &node->outputs[0]->shape);
}

static void infer_slice(struct builder *b, struct node *node)
{
    const struct dim *size = node->inputs[0]->shape.dims[node->attributes.axis];
    const struct dim *count = node->outputs[0]->shape.dims[node->attributes.axis];
    if (dim_is(count, 0))
        return;
    const struct dim *first = node->dims[0];
    const struct dim *last = dim_add(first, dim_mul(dim_plus(count, -1), node->dims[1]));
    const struct dim *lower = node->dims[1]->low >= 0 ? first : dim_min(first, last);
    const struct dim *upper = node->dims[1]->low >= 0 ? last : dim_max(first, last);
    const struct dim *inside = dim_mul(dim_less(ir_dim(b, -1), lower), dim_less(upper, size));
    ir_require(b, dim_max(inside, dim_equal(count, ir_dim(b, 0))),
               "a slice of {} elements leaves an axis of size {}", count, size);
}

static void infer_pad(struct builder *b, struct node *node)
{
    (void)b;
    require_type(node->inputs[1], node->inputs[0]->type);
}

static bool is_fixed_size(const struct dim *size)
{
    return dim_is_constant(size) && dim_value(size) > 0;
}

// A choice among larger expressions would grow with each layer of a network.
static bool is_simple(const struct dim *size)
{
    enum { MOST_DEPTH = 8, MOST_TERMS = 8 };
    return size->depth <= MOST_DEPTH && size->term_count <= MOST_TERMS;
}

// The size on another axis of two parts that are joined. A part that is empty along the joined axis has no
// say in it, except that a fixed size is kept in preference to a symbolic one.
static const struct dim *common_size(struct builder *b, const struct dim *const sizes[2],
                                     const struct dim *const is_empty[2])
{
    static const char message[] = "cannot join tensors whose other axes have the sizes {} and {}";
    if (!is_simple(sizes[0]) || !is_simple(sizes[1]))
        return ir_require_equal(b, sizes[0], sizes[1], message);
    const struct dim *size = is_fixed_size(sizes[0]) != is_fixed_size(sizes[1])
                                 ? sizes[is_fixed_size(sizes[1])]
                             : dim_is(is_empty[0], 0) ? sizes[0]
                                                      : dim_select(is_empty[1], sizes[0], sizes[1]);
    for (int i = 0; i < 2; i++) {
        const struct dim *first = i ? size : sizes[0];
        const struct dim *second = i ? sizes[1] : size;
        if (dim_is(is_empty[i], 0))
            size = ir_require_equal(b, first, second, message);
        else
            ir_require(b, dim_max(is_empty[i], dim_equal(first, second)), message, first, second);
    }
    return size;
}

static void infer_concat(struct builder *b, struct node *node)
{
    keep_shape(b, node);
    struct shape *shape = &node->outputs[0]->shape;
    int axis = node->attributes.axis;
    for (int i = 1; i < node->input_count; i++) {
        const struct value *part = node->inputs[i];
        require_type(part, node->inputs[0]->type);
        if (part->shape.rank != shape->rank)
            throw_error(INGOT_BAD_MODEL, "cannot join tensors of ranks %d and %d", shape->rank,
                        part->shape.rank);
        for (int j = 0; j < shape->rank; j++) {
            const struct dim *sizes[] = {dim_resolve(shape->dims[j]), dim_resolve(part->shape.dims[j])};
            if (j == axis || sizes[0] == sizes[1])
                continue;
            const struct dim *is_empty[] = {dim_equal(shape->dims[axis], ir_dim(b, 0)),
                                            dim_equal(part->shape.dims[axis], ir_dim(b, 0))};
            shape->dims[j] = common_size(b, sizes, is_empty);
        }
        shape->dims[axis] = dim_accumulate(shape->dims[axis], part->shape.dims[axis]);
    }
}

static void infer_gather(struct builder *b, struct node *node)
{
    const struct shape *data = &node->inputs[0]->shape;
    const struct shape *shape = &node->outputs[0]->shape;
    const struct dim *zero = ir_dim(b, 0);
    for (int i = 0; i < data->rank; i++) {
        int from = (int)node->attributes.axes[i];
        if (from == FROM_INDEX)
            ir_require(b,
                       dim_max(dim_less(zero, data->dims[i]), dim_equal(shape_count(b->module, shape), zero)),
                       "every index is out of range for an axis of size {}", data->dims[i], NULL);
        else if (from >= 0 && from < shape->rank)
            ir_require(b, dim_less_equal(shape->dims[from], data->dims[i]),
                       "cannot take {} elements of an axis of size {}", shape->dims[from], data->dims[i]);
        else
            throw_error(INGOT_BAD_MODEL, "axis %d is outside a result of rank %d", from, shape->rank);
    }
    for (int i = 1; i < node->input_count; i++) {
        if (!type_is_integer(node->inputs[i]->type))
            throw_error(INGOT_BAD_MODEL, "expected integer indices, got %s",
                        type_name(node->inputs[i]->type));
        require_broadcast(b, &node->inputs[i]->shape, shape);
    }
}

static void infer_reduce(struct builder *b, struct node *node)
{
    if (!takes_type(OP_ADD, node->inputs[0]->type))
        throw_error(INGOT_BAD_MODEL, "cannot reduce %s", type_name(node->inputs[0]->type));
    keep_shape(b, node);
    struct shape *shape = &node->outputs[0]->shape;
    for (int i = 0; i < shape->rank; i++)
        if (node->attributes.reduce.axes >> i & 1)
            shape->dims[i] = ir_dim(b, 1);
}

static void infer_heavy(struct builder *b, struct node *node)
{
    (void)b;
    ingot_type type = node->inputs[0]->type;
    if (node_is_integer(node)) {
        node->outputs[0]->type = node->op == OP_POOL || node_is_blockwise(node) ? type : INGOT_INT32;
        return;
    }
    if (type != INGOT_FLOAT32 && type != INGOT_FLOAT16 && type != INGOT_BFLOAT16)
        throw_error(INGOT_UNSUPPORTED, "there is no %s kernel for %s", op_info(node->op)->name,
                    type_name(type));
    if (node->op == OP_CONV)
        require_type(node->inputs[1], type);
}

static void infer_matmul(struct builder *b, struct node *node)
{
    infer_heavy(b, node);
    struct shape x = node->inputs[0]->shape;
    struct shape y = node->inputs[1]->shape;
    x.rank -= 2;
    y.rank -= 2;
    struct shape *shape = &node->outputs[0]->shape;
    *shape = ir_broadcast_shapes(b, &x, &y);
    shape_append(shape, x.dims[x.rank]);
    const struct dim *columns = y.dims[y.rank + 1];
    for (int i = 3; i < node->input_count && !node_is_integer(node); i++)
        columns = dim_add(columns, node->inputs[i]->shape.dims[1]);
    shape_append(shape, columns);
}

static const struct op_info table[OP_COUNT] = {
#define X(id, name, operands, floats, integers, cost) [OP_##id] = {#name, CLASS_SCALAR, cost, infer_scalar},
    SCALAR_OPS(X)
#undef X
        [OP_CAST] = {"cast", CLASS_SCALAR, 1, keep_shape},
    [OP_COPY] = {"copy", CLASS_SCALAR, 0, keep_shape},
    [OP_GUARD] = {"guard", CLASS_SCALAR, 2, infer_scalar},
    [OP_QUANTIZE] = {"quantize", CLASS_SCALAR, 8, infer_quantization},
    [OP_DEQUANTIZE] = {"dequantize", CLASS_SCALAR, 2, infer_quantization},
    [OP_IOTA] = {"iota", CLASS_SCALAR, 0, NULL},
    [OP_DIMS] = {"dims", CLASS_SCALAR, 0, NULL},
    [OP_RESHAPE] = {"reshape", CLASS_VIEW, 0, infer_reshape},
    [OP_PERMUTE] = {"permute", CLASS_VIEW, 0, infer_permute},
    [OP_BROADCAST] = {"broadcast", CLASS_VIEW, 0, infer_broadcast},
    [OP_SLICE] = {"slice", CLASS_VIEW, 0, infer_slice},
    [OP_PAD] = {"pad", CLASS_VIEW, 0, infer_pad},
    [OP_CONCAT] = {"concat", CLASS_VIEW, 0, infer_concat},
    [OP_GATHER] = {"gather", CLASS_VIEW, 2, infer_gather},
    [OP_REDUCE] = {"reduce", CLASS_REDUCE, 1, infer_reduce},
    [OP_MATMUL] = {"matmul", CLASS_HEAVY, 2, infer_matmul},
    [OP_CONV] = {"conv", CLASS_HEAVY, 2, infer_heavy},
    [OP_POOL] = {"pool", CLASS_HEAVY, 1, infer_heavy},
    [OP_BUILTIN] = {"builtin", CLASS_BUILTIN, 1, NULL},
    [OP_TRANSFER] = {"transfer", CLASS_BUILTIN, 0, keep_shape},
    [OP_BIND] = {"bind", CLASS_CONTROL, 0, NULL},
    [OP_CHECK] = {"check", CLASS_CONTROL, 0, NULL},
    [OP_IF] = {"if", CLASS_CONTROL, 0, NULL},
    [OP_LOOP] = {"loop", CLASS_CONTROL, 0, NULL},
};

const struct op_info *op_info(enum op op)
{
    return &table[op];
}
