// Tells which operands are worth decoding, by following them back to their constants.
#include "compiler/passes/common/decoded.h"

#include "compiler/ir/index.h"
#include "compiler/ir/node.h"

// A node costs one, and its additions. Blocks of 4 bits with packed zero points cost about half of this.
enum { MOST_COST = 64 };

struct recipe {
    int cost, constants;
    size_t bytes;
};

static bool follow(const struct value *value, struct recipe *recipe)
{
    if (!value->foldable || value->type == INGOT_FLOAT64 || value->type == INGOT_STRING)
        return false;
    const struct node *node = value->producer;
    if (!node) {
        recipe->constants += shape_fixed_count(&value->shape) > 1;
        recipe->bytes += value_bytes(value);
        return true;
    }
    recipe->cost += 1 + op_info(node->op)->cost;
    bool fits =
        recipe->cost <= MOST_COST && node->op != OP_GUARD &&
        (op_info(node->op)->class == CLASS_SCALAR || node_is_strided_view(node) || node->op == OP_GATHER);
    for (int i = 0; i < node->input_count && fits; i++)
        fits = follow(node->inputs[i], recipe);
    return fits;
}

static bool is_one_matrix(const struct shape *shape)
{
    int64_t rows = dim_value(shape->dims[shape->rank - 2]), columns = dim_value(shape->dims[shape->rank - 1]);
    return rows > 1 && columns > 1 && rows * columns == shape_fixed_count(shape);
}

// Fusion has counted one buffer for any other operand than weights or a table.
static int most_constants(const struct node *node, int input)
{
    if (node->op == OP_MATMUL || node->op == OP_CONV)
        return input == 1 && (node->op == OP_CONV || is_one_matrix(&node->inputs[1]->shape))
                   ? MOST_DECODED_FROM
                   : 0;
    if (!node_is_fusable(node) || node_is_strided_view(node) || node->outputs[0]->foldable)
        return 0;
    return node->op == OP_GATHER && input == 0 ? MOST_DECODED_FROM : 1;
}

bool node_can_decode(const struct node *node, int input)
{
    struct value *operand = node->inputs[input];
    const struct value *base = value_base(operand);
    struct recipe recipe = {0};
    return operand->foldable && base->producer && shape_fixed_count(&base->shape) > SMALL_CONSTANT &&
           shape_fixed_count(&operand->shape) > 1 && follow(operand, &recipe) && recipe.constants > 0 &&
           recipe.constants <= most_constants(node, input) && recipe.bytes <= value_bytes(base) / 4 * 3;
}

void mark_decoded(struct value *value)
{
    if (!value->producer)
        return;
    value->is_decoded = true;
    for (int i = 0; i < value->producer->input_count; i++)
        mark_decoded(value->producer->inputs[i]);
}
