// Algebraic clean-up. No rule reorders float arithmetic or drops a rounding.
#include <math.h>

#include "compiler/passes/common/rewrite.h"

// A rule's result is looked at again only by the next sweep.
enum { MAX_SWEEPS = 4 };

// The other operand, if either is `neutral`.
static struct value *beside(const struct node *node, double neutral)
{
    if (value_is_number(node->inputs[1], neutral))
        return node->inputs[0];
    return value_is_number(node->inputs[0], neutral) ? node->inputs[1] : NULL;
}

// Unlike the square root, the power is positive at -0 and at -infinity.
static struct value *half_power(struct builder *b, struct value *x)
{
    struct value *is_lowest = ir_equal(b, x, ir_number(b, x->type, -INFINITY));
    return ir_unary(b, OP_ABS, ir_select(b, is_lowest, x, ir_unary(b, OP_SQRT, x)));
}

static struct value *simplify_power(struct builder *b, struct value *x, const struct value *exponent)
{
    double power;
    if (!value_as_number(exponent, &power))
        return NULL;
    if (power == 1 || power == 2 || power == 3) {
        struct value *result = x;
        for (int i = 1; i < (int)power; i++)
            result = ir_mul(b, result, x);
        return result;
    }
    if (!type_is_float(x->type))
        return NULL;
    if (power == 0.5)
        return half_power(b, x);
    if (power == -0.5 || power == -1)
        return ir_div(b, ir_number(b, x->type, 1), power == -1 ? x : half_power(b, x));
    return NULL;
}

// Only a power of two has an exact reciprocal.
static struct value *simplify_division(struct builder *b, struct value *x, const struct value *divisor)
{
    enum { SAFE_EXPONENT = 14 }; // in any float type
    double number;
    int exponent;
    if (value_is_number(divisor, 1))
        return x;
    if (!type_is_float(x->type) || !value_as_number(divisor, &number) ||
        fabs(frexp(number, &exponent)) != 0.5 || exponent < -SAFE_EXPONENT || exponent > SAFE_EXPONENT)
        return NULL;
    return ir_mul(b, x, ir_number(b, x->type, 1 / number));
}

static bool holds_every_value_of(ingot_type wide, ingot_type narrow)
{
    if (narrow == INGOT_BOOL)
        return type_is_integer(wide) || wide == INGOT_FLOAT32 || wide == INGOT_FLOAT64;
    if (type_is_integer(narrow))
        return type_is_integer(wide) && type_bits(wide) > type_bits(narrow) &&
               (type_is_signed(wide) || !type_is_signed(narrow));
    return (wide == INGOT_FLOAT32 || wide == INGOT_FLOAT64) && type_bits(wide) > type_bits(narrow);
}

static struct value *simplify_cast(struct builder *b, struct value *x, ingot_type type)
{
    const struct node *inner = value_made_by(x, OP_CAST);
    if (inner && holds_every_value_of(x->type, inner->inputs[0]->type))
        return ir_cast(b, inner->inputs[0], type);
    return x->type == type ? x : NULL;
}

static struct value *simplify_select(const struct node *node)
{
    if (value_is_number(node->inputs[0], 1) || node->inputs[1] == node->inputs[2])
        return node->inputs[1];
    return value_is_number(node->inputs[0], 0) ? node->inputs[2] : NULL;
}

// Scalar ops broadcast by themselves, and so do their work on the smaller operand.
static struct value *drop_broadcasts(struct builder *b, const struct node *node)
{
    struct value *inputs[3];
    bool found = false;
    for (int i = 0; i < node->input_count; i++) {
        const struct node *broadcast = value_made_by(node->inputs[i], OP_BROADCAST);
        inputs[i] = broadcast ? broadcast->inputs[0] : node->inputs[i];
        found |= broadcast != NULL;
    }
    return found ? node_repeat(b, node, node->input_count, inputs) : NULL;
}

static struct value *simplify_scalar(struct builder *b, const struct node *node)
{
    struct value *x = node->inputs[0];
    bool floats = type_is_float(x->type);
    switch (node->op) {
    case OP_ADD:
        return floats ? NULL : beside(node, 0); // -0 + 0 is not -0
    case OP_SUB:
        return !floats && value_is_number(node->inputs[1], 0) ? x : NULL;
    case OP_MUL:
        return beside(node, 1);
    case OP_DIV:
        return simplify_division(b, x, node->inputs[1]);
    case OP_POW:
        return simplify_power(b, x, node->inputs[1]);
    case OP_MIN:
        return beside(node, INFINITY);
    case OP_MAX:
        return beside(node, -INFINITY);
    case OP_AND:
        return x->type == INGOT_BOOL ? beside(node, 1) : NULL;
    case OP_OR:
        return beside(node, 0);
    case OP_NEG:
    case OP_NOT:
        return value_made_by(x, node->op) ? x->producer->inputs[0] : NULL;
    case OP_SELECT:
        return simplify_select(node);
    case OP_CAST:
        return simplify_cast(b, x, node->outputs[0]->type);
    default:
        return NULL;
    }
}

static struct value *simplify_node(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    if (op_info(node->op)->class == CLASS_SCALAR && node->input_count > 0) {
        struct value *simpler = drop_broadcasts(b, node);
        return simpler ? simpler : simplify_scalar(b, node);
    }
    if (node->op != OP_RESHAPE && node->op != OP_BROADCAST)
        return NULL;
    const struct shape *shape = &node->outputs[0]->shape;
    struct value *x = node->inputs[0];
    if (!value_made_by(x, node->op))
        return shape_equal(&x->shape, shape) ? x : NULL;
    return (node->op == OP_RESHAPE ? ir_reshape : ir_broadcast)(b, x->producer->inputs[0], shape);
}

void simplify(struct graph *graph)
{
    for (int i = 0; i < MAX_SWEEPS && rewrite_graph(graph, simplify_node, NULL); i++)
        continue;
}
