// Follows a kernel's outputs back to its loads, turning nodes into expressions and views into index
// arithmetic.
#include "compiler/ir/nests/expression.h"

#include "compiler/ir/dims/polynomial.h"
#include "compiler/ir/node.h"
#include "kernels/fused/elements.h"

struct tracer {
    struct module *module;
    const struct kernel *kernel;
    struct map known;           // by value and position
    struct index position;      // in the frame, or in the root of an epilogue
    const struct dim *in_block; // likewise among an integer kernel's sums, or NULL
};

static struct expression *trace(struct tracer *tracer, struct value *value, const struct index *index);

// A string is moved as the address of its text.
static ingot_type moved_as(ingot_type type)
{
    return type == INGOT_STRING ? INGOT_INT64 : type;
}

static struct expression *make(struct tracer *tracer, enum expression_kind kind, enum lane lane, int count,
                               struct expression *const *operands)
{
    struct expression *expression = NEW(tracer->module->scratch, struct expression);
    expression->kind = kind;
    expression->lane = lane;
    expression->operand_count = count;
    expression->operands = arena_copy(tracer->module->scratch, operands, (size_t)count * sizeof *operands);
    return expression;
}

static struct expression *of_dim(struct tracer *tracer, const struct dim *dim)
{
    struct expression *expression = make(tracer, EXPRESSION_DIM, LANE_I64, 0, NULL);
    expression->dim = dim;
    return expression;
}

static struct expression *of_element(struct tracer *tracer, ingot_type type, const void *data, int64_t offset)
{
    if (type == INGOT_INT64)
        return of_dim(tracer, dim_constant(&tracer->module->dims, element_as_int(type, data, offset)));
    struct expression *expression = make(tracer, EXPRESSION_CONSTANT, lane_of(type), 0, NULL);
    expression->constant = element_as_lane(type, data, offset);
    return expression;
}

static struct expression *of_number(struct tracer *tracer, enum lane lane, int number)
{
    static const ingot_type types[] = {[LANE_F32] = INGOT_FLOAT32,
                                       [LANE_F64] = INGOT_FLOAT64,
                                       [LANE_I32] = INGOT_INT32,
                                       [LANE_I64] = INGOT_INT64,
                                       [LANE_U64] = INGOT_UINT64};
    int64_t element = 0;
    element_from_int(types[lane], &element, 0, number);
    return of_element(tracer, types[lane], &element, 0);
}

// A vector holds twice as many of these.
static bool fits_in_i32(const struct tracer *tracer, const struct expression *x)
{
    return x->kind == EXPRESSION_DIM && x->dim->low > INT32_MIN && x->dim->high < INT32_MAX &&
           tracer->kernel->root->placement == ON_HOST;
}

static struct expression *binary(struct tracer *tracer, enum scalar_op op, struct expression *x,
                                 struct expression *y);

// Any other I64 saturates, and so compares with those as it did.
static struct expression *as_i32(struct tracer *tracer, struct expression *x)
{
    if (!fits_in_i32(tracer, x)) {
        x = binary(tracer, SCALAR_MAX, x, of_number(tracer, LANE_I64, INT32_MIN));
        x = binary(tracer, SCALAR_MIN, x, of_number(tracer, LANE_I64, INT32_MAX));
        return make(tracer, EXPRESSION_CONVERT, LANE_I32, 1, &x);
    }
    struct expression *narrower = of_dim(tracer, x->dim);
    narrower->lane = LANE_I32;
    return narrower;
}

static struct expression *scalar(struct tracer *tracer, enum scalar_op op, int count,
                                 struct expression *const *operands)
{
    // Sums of positions stay dims, so that an index made of them can be proved to be in range.
    bool of_dims = count == 2 && operands[0]->kind == EXPRESSION_DIM && operands[1]->kind == EXPRESSION_DIM &&
                   operands[0]->lane == LANE_I64 && dim_is_moderate(operands[0]->dim) &&
                   dim_is_moderate(operands[1]->dim);
    if (of_dims && (op == SCALAR_ADD || op == SCALAR_SUB))
        return of_dim(tracer, (op == SCALAR_ADD ? dim_add : dim_sub)(operands[0]->dim, operands[1]->dim));
    bool scales = of_dims && op == SCALAR_MUL && (!operands[0]->dim->varies || !operands[1]->dim->varies);
    const struct dim *product = scales ? dim_moderate_product(operands[0]->dim, operands[1]->dim) : NULL;
    if (product)
        return of_dim(tracer, product);

    enum lane lane = scalar_op_compares(op) ? LANE_I32 : operands[count - 1]->lane;
    struct expression *expression = make(tracer, EXPRESSION_SCALAR, lane, count, operands);
    expression->op = op;
    bool compares_positions = false;
    for (int i = 0; i < count && scalar_op_compares(op); i++)
        compares_positions |=
            operands[i]->lane == LANE_I64 && fits_in_i32(tracer, operands[i]) && operands[i]->dim->varies;
    for (int i = 0; i < count && compares_positions; i++)
        expression->operands[i] = as_i32(tracer, operands[i]);
    return expression;
}

static struct expression *binary(struct tracer *tracer, enum scalar_op op, struct expression *x,
                                 struct expression *y)
{
    return scalar(tracer, op, 2, (struct expression *[]){x, y});
}

static struct expression *choose(struct tracer *tracer, struct expression *condition, struct expression *x,
                                 struct expression *y)
{
    return scalar(tracer, SCALAR_SELECT, 3, (struct expression *[]){condition, x, y});
}

static struct expression *narrow(struct tracer *tracer, struct expression *operand, ingot_type type)
{
    if (type_bits(type) >= 32 && type != INGOT_UINT32)
        return operand;
    struct expression *expression = make(tracer, EXPRESSION_NARROW, operand->lane, 1, &operand);
    expression->type = type;
    return expression;
}

static struct expression *cast(struct tracer *tracer, struct expression *x, ingot_type from, ingot_type to)
{
    enum lane lane = lane_of(to);
    if (from == to)
        return x;
    if (to == INGOT_BOOL) {
        struct expression *is_zero = binary(tracer, SCALAR_EQUAL, x, of_number(tracer, x->lane, 0));
        return scalar(tracer, SCALAR_NOT, 1, &is_zero);
    }
    if (from == INGOT_BOOL)
        return choose(tracer, x, of_number(tracer, lane, 1), of_number(tracer, lane, 0));
    if (lane_size(lane) == 4 && fits_in_i32(tracer, x) && x->dim->varies)
        x = as_i32(tracer, x);
    return narrow(tracer, x->lane == lane ? x : make(tracer, EXPRESSION_CONVERT, lane, 1, &x), to);
}

static struct expression *access_at(struct tracer *tracer, struct value *value, const struct dim *address,
                                    struct expression *stored)
{
    ingot_type type = moved_as(value->type);
    struct expression *expression =
        make(tracer, stored ? EXPRESSION_STORE : EXPRESSION_LOAD, lane_of(type), stored != NULL, &stored);
    expression->value = value;
    expression->type = type;
    expression->dim = address;
    return expression;
}

static bool is_one_number(const struct value *value)
{
    return value_is_constant(value) && shape_fixed_count(&value->shape) == 1 && value->type != INGOT_STRING;
}

// Whether it is a constant vector of evenly spaced integers, such as positions that have been folded.
static bool is_progression(const struct value *value)
{
    const int64_t *numbers = value->data;
    int64_t count = shape_fixed_count(&value->shape);
    bool is = value_is_constant(value) && value->type == INGOT_INT64 && numbers && count > 2;
    for (int64_t i = 0; is && i < count; i++)
        is = numbers[i] >= INT32_MIN && numbers[i] <= INT32_MAX &&
             (i < 2 || numbers[i] - numbers[i - 1] == numbers[1] - numbers[0]);
    return is;
}

// Only scalars and positions become part of the nest: layers that differ in their weights must share it.
static struct expression *access(struct tracer *tracer, struct value *value, const struct index *index,
                                 struct expression *stored)
{
    if (is_one_number(value))
        return of_element(tracer, value->type, value->data, 0);
    const struct dim *address = index_address(tracer->module, value, index);
    if (is_progression(value) && !address->depth && tracer->kernel->root->placement == ON_HOST) {
        const int64_t *numbers = value->data;
        return of_dim(tracer, dim_plus(dim_times(address, numbers[1] - numbers[0]), numbers[0]));
    }
    return access_at(tracer, value, address, stored);
}

// From where the epilogue stores its result. On a GPU they are still in a register, so the types may differ.
static struct expression *load_sums(struct tracer *tracer, ingot_type type)
{
    struct expression *expression = access(tracer, tracer->kernel->root->outputs[0], &tracer->position, NULL);
    expression->type = type;
    expression->lane = lane_of(type);
    return expression;
}

static struct expression *trace_operand(struct tracer *tracer, const struct node *node, int input,
                                        const struct index *index)
{
    struct index at = index_unbroadcast(index, &node->outputs[0]->shape, &node->inputs[input]->shape);
    return trace(tracer, node->inputs[input], &at);
}

// Checks the index 0 against an extent of 1, or against the negative one that stands for the fault.
static struct expression *trace_guard(struct tracer *tracer, const struct node *node,
                                      const struct index *index)
{
    struct expression *condition = trace_operand(tracer, node, 0, index);
    struct expression *x = trace_operand(tracer, node, 1, index);
    struct expression *fault = of_number(tracer, LANE_I64, -(int)node->attributes.fault);
    struct expression *operands[] = {of_number(tracer, LANE_I64, 0),
                                     choose(tracer, condition, of_number(tracer, LANE_I64, 1), fault)};
    struct expression *check = make(tracer, EXPRESSION_INDEX, LANE_I64, 2, operands);
    check->node = node;
    return make(tracer, EXPRESSION_AFTER, x->lane, 2, (struct expression *[]){x, check});
}

static struct expression *trace_scalar(struct tracer *tracer, const struct node *node,
                                       const struct index *index)
{
    struct expression *operands[3] = {trace_operand(tracer, node, 0, index)};
    for (int i = 1; i < node->input_count; i++)
        operands[i] = trace_operand(tracer, node, i, index);
    ingot_type type = node->outputs[0]->type;
    if (node->op == OP_COPY)
        return operands[0];
    if (node->op == OP_CAST)
        return cast(tracer, operands[0], node->inputs[0]->type, type);
    struct expression *result = scalar(tracer, (enum scalar_op)node->op, node->input_count, operands);
    bool stays_in_range = node->op == OP_MIN || node->op == OP_MAX || node->op == OP_SELECT;
    return type_is_integer(type) && !stays_in_range ? narrow(tracer, result, type) : result;
}

// Every layer has a scale and a zero point of its own, so they are arguments, and layers share their code.
static struct expression *trace_parameter(struct tracer *tracer, const struct node *node, int input,
                                          const struct index *index)
{
    struct value *parameter = node->inputs[input];
    struct expression *x = is_one_number(parameter) && node->placement == ON_HOST
                               ? access_at(tracer, parameter, dim_constant(&tracer->module->dims, 0), NULL)
                               : trace_operand(tracer, node, input, index);
    return cast(tracer, x, parameter->type, INGOT_FLOAT32);
}

static struct expression *trace_quantization(struct tracer *tracer, const struct node *node,
                                             const struct index *index)
{
    struct expression *x =
        cast(tracer, trace_operand(tracer, node, 0, index), node->inputs[0]->type, INGOT_FLOAT32);
    struct expression *scale = trace_parameter(tracer, node, 1, index),
                      *zero = trace_parameter(tracer, node, 2, index);
    if (node->op == OP_DEQUANTIZE)
        return binary(tracer, SCALAR_MUL, binary(tracer, SCALAR_SUB, x, zero), scale);
    ingot_type type = node->outputs[0]->type;
    int span = 1 << type_bits(type), least = type_is_signed(type) ? -span / 2 : 0;
    x = binary(tracer, SCALAR_DIV, x, scale);
    x = binary(tracer, SCALAR_ADD, scalar(tracer, SCALAR_ROUND, 1, &x),
               binary(tracer, SCALAR_SUB, zero, of_number(tracer, LANE_F32, least)));
    x = binary(tracer, SCALAR_MAX, x, of_number(tracer, LANE_F32, 0));
    x = binary(tracer, SCALAR_MIN, x, of_number(tracer, LANE_F32, span - 1));
    x = make(tracer, EXPRESSION_CONVERT, LANE_I32, 1, &x);
    x->type = INGOT_UINT16;
    return least ? binary(tracer, SCALAR_ADD, x, of_number(tracer, LANE_I32, least)) : x;
}

static struct expression *trace_dims(struct tracer *tracer, const struct node *node,
                                     const struct index *index)
{
    const struct dim *offset = index_offset(tracer->module, index, &node->outputs[0]->shape);
    struct expression *result = of_dim(tracer, node->dims[0]);
    for (int i = 1; i < node->dim_count; i++) {
        if (i < offset->low || i > offset->high)
            continue;
        struct expression *element = of_dim(tracer, node->dims[i]);
        if (dim_is(offset, i)) {
            result = element;
            continue;
        }
        struct expression *here =
            binary(tracer, SCALAR_EQUAL, of_dim(tracer, offset), of_number(tracer, LANE_I64, i));
        result = choose(tracer, here, element, result);
    }
    return cast(tracer, result, INGOT_INT64, node->outputs[0]->type);
}

// Whether it is read from a constant that holds only valid positions, as a resize's or a pad's is.
static bool is_valid_constant(const struct expression *index, const struct dim *size)
{
    bool is = index->kind == EXPRESSION_LOAD && index->type == INGOT_INT64 &&
              value_is_constant(index->value) && index->value->data;
    const int64_t *numbers = is ? index->value->data : NULL;
    for (int64_t i = 0, count = is ? shape_fixed_count(&index->value->shape) : 0; is && i < count; i++)
        is = numbers[i] >= 0 && numbers[i] < size->low;
    return is;
}

static const struct dim *checked_index(struct tracer *tracer, const struct node *node,
                                       struct expression *index, const struct dim *size)
{
    if (index->kind == EXPRESSION_DIM && dim_proves_at_most(dim_constant(size->pool, 0), index->dim) &&
        dim_is(dim_less(index->dim, size), 1))
        return index->dim;
    if (is_valid_constant(index, size))
        return dim_variable(size, index);
    struct expression *checked =
        make(tracer, EXPRESSION_INDEX, LANE_I64, 2, (struct expression *[]){index, of_dim(tracer, size)});
    checked->node = node;
    return dim_variable(size, checked);
}

static struct expression *trace_gather(struct tracer *tracer, const struct node *node,
                                       const struct index *index)
{
    struct value *data = node->inputs[0];
    struct index at = {0};
    for (int i = 0, input = 1; i < data->shape.rank; i++) {
        if (node->attributes.axes[i] != FROM_INDEX) {
            at.at[i] = index->at[node->attributes.axes[i]];
            continue;
        }
        struct expression *operand = trace_operand(tracer, node, input, index);
        operand = cast(tracer, operand, node->inputs[input++]->type, INGOT_INT64);
        at.at[i] = checked_index(tracer, node, operand, data->shape.dims[i]);
    }
    struct expression *element = trace(tracer, data, &at);

    // An index is checked even where it does not affect the address, as in an axis of size 1.
    struct expression *parts[1 + MAX_RANK] = {element};
    int count = 1;
    for (int i = 0; i < data->shape.rank; i++) {
        const struct atom *variable = dim_as_atom(at.at[i]);
        if (node->attributes.axes[i] == FROM_INDEX && variable && variable->owner)
            parts[count++] = variable->owner;
    }
    return count > 1 ? make(tracer, EXPRESSION_AFTER, element->lane, count, parts) : element;
}

static struct expression *trace_pieces(struct tracer *tracer, const struct node *node,
                                       const struct index *index)
{
    struct arena *arena = tracer->module->scratch;
    int axis = node->attributes.axis;
    bool pads = node->op == OP_PAD;
    int count = pads ? 3 : node->input_count;
    struct expression **parts = NEW_ARRAY(arena, struct expression *, count);
    const struct dim **bounds = NEW_ARRAY(arena, const struct dim *, count + 1);
    bounds[0] = dim_constant(&tracer->module->dims, 0);
    for (int i = 0; i < count; i++) {
        bool fills = pads && i != 1;
        struct value *part = node->inputs[pads ? fills : i];
        struct index at = *index;
        at.at[axis] = dim_sub(index->at[axis], bounds[i]);
        parts[i] = trace(tracer, part, &at);
        if (fills)
            bounds[i + 1] = i ? node->outputs[0]->shape.dims[axis] : node->dims[0];
        else
            bounds[i + 1] = dim_accumulate(bounds[i], part->shape.dims[axis]);
    }
    struct expression *expression =
        make(tracer, EXPRESSION_PIECES, lane_of(moved_as(node->outputs[0]->type)), count, parts);
    expression->dim = index->at[axis];
    expression->bounds = bounds;
    return expression;
}

// Fusion admits a reduction only where it is read at the row that the kernel is on.
static struct expression *trace_reduce(struct tracer *tracer, const struct node *node)
{
    const struct shape *frame = tracer->kernel->frame.input ? &tracer->kernel->frame.input->shape : NULL;
    if (!frame)
        throw_error(INGOT_INTERNAL, "a reduction is inside a kernel that has no rows");
    struct index at = index_reshape(tracer->module, &tracer->position, frame, &node->inputs[0]->shape);
    struct expression *operand = trace(tracer, node->inputs[0], &at);
    struct expression *expression = make(tracer, EXPRESSION_REDUCE, operand->lane, 1, &operand);
    expression->node = node;
    return expression;
}

static struct expression *trace_node(struct tracer *tracer, const struct node *node,
                                     const struct index *index)
{
    switch (node->op) {
    case OP_IOTA:
        return of_dim(tracer, index->at[0]);
    case OP_DIMS:
        return trace_dims(tracer, node, index);
    case OP_GUARD:
        return trace_guard(tracer, node, index);
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return trace_quantization(tracer, node, index);
    case OP_GATHER:
        return trace_gather(tracer, node, index);
    case OP_PAD:
    case OP_CONCAT:
        return trace_pieces(tracer, node, index);
    case OP_REDUCE:
        return trace_reduce(tracer, node);
    default:
        return trace_scalar(tracer, node, index);
    }
}

static bool is_computed(const struct kernel *kernel, const struct value *value)
{
    for (int i = 0; i < kernel->outputs.count; i++)
        if (kernel->outputs.items[i].value == value)
            return true;
    return value->producer && !value->stored;
}

static struct expression *trace(struct tracer *tracer, struct value *value, const struct index *index)
{
    const struct kernel *kernel = tracer->kernel;
    struct index at = *index;
    for (; is_computed(kernel, value) && node_is_strided_view(value->producer);
         value = value->producer->inputs[0])
        at = index_into_input(tracer->module, value->producer, &at);
    int key[1 + MAX_RANK] = {value->id};
    int rank = value_made_by(value, OP_REDUCE) && is_computed(kernel, value) ? 0 : value->shape.rank;
    for (int i = 0; i < rank; i++)
        key[1 + i] = at.at[i]->id;
    size_t key_size = (size_t)(1 + rank) * sizeof key[0];
    struct expression *expression = map_get(&tracer->known, key, key_size);
    if (expression)
        return expression;
    if (value == kernel->registers.result && tracer->in_block)
        expression = access_at(tracer, value, tracer->in_block, NULL);
    else if (value == kernel->registers.result)
        expression = load_sums(tracer, value->type);
    else if (is_computed(kernel, value))
        expression = trace_node(tracer, value->producer, &at);
    else
        expression = access(tracer, value, &at, NULL);
    *map_slot(tracer->module->scratch, &tracer->known, key, key_size) = expression;
    return expression;
}

static void add_loop(struct body *body, struct index *position, const struct shape *shape, int axis,
                     bool inner)
{
    position->at[axis] = dim_variable(shape->dims[axis], NULL);
    body->loops.items[body->loops.count++] = (struct loop){position->at[axis], shape->dims[axis], inner};
}

// Loops follow the memory order of `value`. An epilogue's follow its tuned kernel's rows, then its columns.
static struct index open_loops(struct body *body, const struct value *value)
{
    const struct node *heavy = body->kernel->heavy;
    int columns = !heavy ? -1 : node_is_planar(heavy) ? value->shape.rank - 1 : heavy_column_axis(heavy);
    struct index position = {0};
    for (int i = 0; i < value->shape.rank; i++) {
        int axis = heavy ? i : value_axis(value, i);
        position.at[axis] = dim_constant(&body->module->dims, 0);
        if (axis != columns && !dim_is(value->shape.dims[axis], 1))
            add_loop(body, &position, &value->shape, axis, body->kernel->frame.axes >> axis & 1);
    }
    if (heavy)
        add_loop(body, &position, &value->shape, columns, false);
    return position;
}

static struct index output_position(struct tracer *tracer, const struct shape *domain,
                                    struct kernel_output output)
{
    struct shape shape = *domain;
    struct index position = tracer->position;
    for (int i = 0; i < shape.rank && output.per_row; i++) {
        if (tracer->kernel->frame.axes >> i & 1) {
            shape.dims[i] = dim_constant(&tracer->module->dims, 1);
            position.at[i] = dim_constant(&tracer->module->dims, 0);
        }
    }
    return index_reshape(tracer->module, &position, &shape, &output.value->shape);
}

// Rows are numbered as the kernel's hook has them.
static const struct dim *address_in_block(struct module *module, const struct node *heavy,
                                          struct index position)
{
    struct shape rows = heavy->outputs[0]->shape;
    int axis = heavy_column_axis(heavy);
    const struct dim *column = position.at[axis];
    rows.dims[axis] = dim_constant(&module->dims, 1);
    position.at[axis] = dim_constant(&module->dims, 0);
    return dim_add(dim_times(index_offset(module, &position, &rows), BLOCK_COLUMNS), column);
}

struct body body_of_kernel(struct module *module, const struct kernel *kernel)
{
    struct body body = {.module = module, .kernel = kernel};
    struct tracer tracer = {.module = module, .kernel = kernel};
    const struct value *domain = kernel->frame.input ? kernel->frame.input : kernel->root->outputs[0];
    tracer.position = open_loops(&body, kernel->heavy ? kernel->heavy->outputs[0] : domain);
    if (kernel->heavy && node_is_integer(kernel->heavy))
        tracer.in_block = address_in_block(module, kernel->heavy, tracer.position);
    for (int i = 0; i < kernel->path.count; i++)
        tracer.position = index_into_output(module, kernel->path.items[i], &tracer.position);

    for (int i = 0; i < kernel->outputs.count; i++) {
        struct value *value = kernel->outputs.items[i].value;
        struct index position = output_position(&tracer, &domain->shape, kernel->outputs.items[i]);
        LIST_PUSH(module->scratch, &body.stores,
                  access(&tracer, value, &position, trace(&tracer, value, &position)));
    }
    return body;
}
