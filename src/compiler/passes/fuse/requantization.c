// Follows an integer kernel's epilogue through the steps of `struct requantization`, in their order.
#include "compiler/passes/fuse/fusion.h"

#include <math.h>

// The last step that has been taken.
enum step {
    SUMMED,
    OFFSET,
    CONVERTED,
    SCALED,
    ROW_SCALED,
    SHIFTED,
    CLAMPED,
    ROUNDED,
    WIDENED,
    ADDED,
    ROUNDED_TWICE
};

struct match {
    struct module *module;
    const struct node *heavy;
    enum step step;
    struct register_epilogue registers;
};

static bool is_number(const struct value *value, float *number)
{
    double exact;
    bool is = value_as_number(value, &exact) && !isnan(exact);
    *number = is ? (float)exact : 0;
    return is;
}

// A constant scale, and zero point of uint8, for the whole tensor.
static bool parameters_of(const struct node *node, float *scale, int *zero)
{
    float number = 0;
    bool fits = node->inputs[2]->type == INGOT_UINT8 && is_number(node->inputs[1], scale) &&
                is_number(node->inputs[2], &number) && isnormal(*scale) && *scale > 0;
    *zero = (int)number;
    return fits;
}

// A factor for each column, or else for each row of a matmul or each image of a convolution.
static bool take_factor(struct match *match, struct value *factor)
{
    const struct shape *shape = &match->heavy->outputs[0]->shape;
    int columns = heavy_column_axis(match->heavy);
    struct strided view;
    if (!value_as_strided(match->module, factor, shape, &view))
        return false;
    bool by_column = view.strides[columns]->low >= 0 && view.strides[columns]->high <= 1;
    bool by_row = dim_is(view.strides[columns], 0);
    for (int axis = 0; axis < shape->rank; axis++) {
        by_column &= axis == columns || dim_is(view.strides[axis], 0);
        by_row &= axis == 0 || match->heavy->op == OP_MATMUL || dim_is(view.strides[axis], 0);
    }
    if (by_column && match->step < SCALED) {
        match->registers.scale = factor;
        match->step = SCALED;
    } else if (by_row && match->step < ROW_SCALED) {
        match->registers.row_scale = factor;
        match->step = ROW_SCALED;
    } else {
        return false;
    }
    return true;
}

static bool take_addend(struct match *match, struct value *addend)
{
    struct register_epilogue *registers = &match->registers;
    struct requantization *how = &registers->requantization;
    const struct node *widened = value_made_by(addend, OP_DEQUANTIZE);
    if (match->step == SUMMED && is_bias(match->heavy, addend)) {
        registers->offset = addend;
        match->step = OFFSET;
    } else if (match->step >= CONVERTED && match->step < SHIFTED && is_bias(match->heavy, addend)) {
        registers->bias = addend;
        match->step = SHIFTED;
    } else if (match->step >= CONVERTED && match->step <= SHIFTED && !registers->residual && !widened &&
               is_residual(match->module, match->heavy, addend)) {
        registers->residual = addend;
        match->step = SHIFTED;
    } else if (match->step == WIDENED && widened && !addend->stored &&
               parameters_of(widened, &how->residual_factor, &how->residual_zero) &&
               is_residual(match->module, match->heavy, widened->inputs[0])) {
        registers->residual = widened->inputs[0];
        match->step = ADDED;
    } else {
        return false;
    }
    return true;
}

static bool take_bound(struct match *match, const struct node *node, const struct value *operand)
{
    struct register_epilogue *registers = &match->registers;
    float bound;
    if (match->step < CONVERTED || registers->result->type != INGOT_FLOAT32 || !is_number(operand, &bound) ||
        registers->high != INFINITY ||
        (node->op == OP_MAX ? registers->low != -INFINITY : bound < registers->low))
        return false;
    *(node->op == OP_MAX ? &registers->low : &registers->high) = bound;
    match->step = match->step <= CLAMPED ? CLAMPED : ADDED;
    return true;
}

static bool take_rounding(struct match *match, const struct node *node)
{
    struct register_epilogue *registers = &match->registers;
    struct requantization *how = &registers->requantization;
    bool is_first = match->step < ROUNDED;
    struct rounding *rounding = is_first ? &how->first : &how->second;
    float step;
    if (!parameters_of(node, &step, &rounding->zero) || registers->row_scale ||
        (is_first && registers->residual))
        return false;
    rounding->low = registers->low / step;
    rounding->high = registers->high / step;
    registers->low = -INFINITY;
    registers->high = INFINITY;
    how->rounds_twice = !is_first;
    if (is_first) {
        how->step = step;
    } else {
        how->factor /= step;
        how->residual_factor /= step;
    }
    match->step = is_first ? ROUNDED : ROUNDED_TWICE;
    return how->factor + how->residual_factor <= LARGEST_FACTOR;
}

static bool take_conversion(struct match *match, const struct node *node)
{
    struct requantization *how = &match->registers.requantization;
    int zero;
    if (match->step == ROUNDED) {
        match->step = WIDENED;
        return node->op == OP_DEQUANTIZE && parameters_of(node, &how->factor, &zero) &&
               zero == how->first.zero;
    }
    if (match->step > OFFSET || node->outputs[0]->type != INGOT_FLOAT32)
        return false;
    match->step = CONVERTED;
    return node->op == OP_CAST ||
           (value_is_number(node->inputs[2], 0) && take_factor(match, node->inputs[1]));
}

static bool take(struct match *match, const struct node *node)
{
    struct value *x = match->registers.result;
    bool is_first = node->inputs[0] == x;
    struct value *other = node->inputs[is_first && node->input_count > 1];
    if (x->use_count != 1)
        return false;
    switch (node->op) {
    case OP_CAST:
    case OP_DEQUANTIZE:
        return is_first && take_conversion(match, node);
    case OP_QUANTIZE:
        return is_first && take_rounding(match, node);
    case OP_MUL:
        return match->step >= CONVERTED && take_factor(match, other);
    case OP_ADD:
        return take_addend(match, other);
    case OP_MIN:
    case OP_MAX:
        return take_bound(match, node, other);
    default:
        return false;
    }
}

// What nodes that read only `bytes`, each other and single numbers make of each of the 256; or NULL.
static struct value *tabulate(struct module *module, const struct value *bytes, struct node *const *nodes,
                              int count)
{
    enum { ENTRIES = UINT8_MAX + 1 };
    struct builder b = {.module = module, .graph = &(struct graph){.module = module}};
    struct value *tables[1 + MAX_KERNEL_NODES] = {ir_cast(&b, ir_iota(&b, ir_dim(&b, ENTRIES)), INGOT_UINT8)};
    for (int i = 0; i < count; i++) {
        struct value *inputs[3] = {0};
        if (op_info(nodes[i]->op)->class != CLASS_SCALAR || nodes[i]->op == OP_COPY ||
            nodes[i]->op == OP_GUARD)
            return NULL;
        for (int j = 0; j < nodes[i]->input_count; j++) {
            struct value *input = nodes[i]->inputs[j];
            if (value_is_constant(input) && shape_fixed_count(&input->shape) == 1)
                inputs[j] = ir_reshape(&b, input, &(struct shape){0});
            for (int k = 0; k <= i; k++)
                inputs[j] = input == (k ? nodes[k - 1]->outputs[0] : bytes) ? tables[k] : inputs[j];
            if (!inputs[j])
                return NULL;
        }
        tables[i + 1] = node_repeat(&b, nodes[i], nodes[i]->input_count, inputs);
    }
    return tables[count]->type == INGOT_UINT8 ? ir_fold(&b, tables[count]) : NULL;
}

// Generated code goes on from int32 or floats. So rounding is taken only if it ends the epilogue, or if all
// that follows is a table, as an activation between two quantisers is.
void match_requantization(struct module *module, struct kernel *kernel, struct node *const *nodes, int count)
{
    struct match match = {module, kernel->heavy, SUMMED, kernel->registers};
    struct register_epilogue rounded = {0};
    int taken = 0;
    for (int i = 0; i < count && take(&match, nodes[i]); i++) {
        match.registers.result = nodes[i]->outputs[0];
        if (match.step < ROUNDED) {
            kernel->registers = match.registers;
        } else if (match.step == ROUNDED || match.step == ROUNDED_TWICE) {
            rounded = match.registers;
            taken = i + 1;
        }
    }
    if (taken && taken < count)
        rounded.table = tabulate(module, rounded.result, nodes + taken, count - taken);
    if (taken && (taken == count || rounded.table)) {
        kernel->registers = rounded;
        kernel->registers.result = nodes[count - 1]->outputs[0];
    }
    struct value *operands[] = {kernel->registers.scale, kernel->registers.row_scale,
                                kernel->registers.residual};
    for (int i = 0; i < COUNT_OF(operands); i++)
        if (operands[i])
            store_base(operands[i], "a tuned kernel reads it from memory");
}
