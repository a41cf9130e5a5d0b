// Proves that a chain may skip the columns that a mask hides.
//
// A hidden score is far below its row's greatest. From there the row kernel is followed op by op, to see that
// the hidden columns make no difference to a reduction, once one of them is counted, and end as zeros. A row
// with a NaN or with no finite peak may make them NaN instead, and the one that is counted passes that on.
#include <math.h>

#include "compiler/passes/fuse/fusion.h"

// What a value holds in the hidden columns of a row. From ALIKE on, they all hold the same.
enum hidden {
    UNKNOWN,
    MASKED,
    SUNK, // a masked score less the peak, so far below 0 that its exponential is 0
    ALIKE,
    PEAK, // the greatest masked score, or more
    ZERO
};

struct proof {
    struct module *module;
    struct map known; // by a value's id
};

static const struct dim *columns_of(const struct value *value)
{
    return value->shape.rank ? value->shape.dims[value->shape.rank - 1] : NULL;
}

static enum hidden hidden_in(struct proof *proof, const struct value *value)
{
    int known = *map_number(proof->module->scratch, &proof->known, &value->id, sizeof value->id);
    if (known > UNKNOWN)
        return (enum hidden)known;
    if (value_is_number(value, 0))
        return ZERO;
    return !columns_of(value) || dim_is(columns_of(value), 1) ? ALIKE : UNKNOWN;
}

static void note(struct proof *proof, const struct value *value, enum hidden hidden)
{
    *map_number(proof->module->scratch, &proof->known, &value->id, sizeof value->id) = (int)hidden;
}

static enum hidden after_scalar(struct proof *proof, const struct node *node)
{
    enum hidden in[3] = {ALIKE, ALIKE, ALIKE};
    for (int i = 0; i < node->input_count; i++)
        in[i] = hidden_in(proof, node->inputs[i]);
    if (node->op == OP_SUB && in[0] == MASKED && in[1] == PEAK)
        return SUNK;
    if (node->op == OP_EXP && in[0] == SUNK)
        return ZERO;
    if (node->op == OP_MAX && (in[0] == PEAK || in[1] == PEAK) && in[0] >= ALIKE && in[1] >= ALIKE)
        return PEAK;
    if (!node->input_count || in[0] < ALIKE || in[1] < ALIKE || in[2] < ALIKE)
        return UNKNOWN;
    bool keeps_zero = node->op == OP_MUL || node->op == OP_DIV ||
                      (node->op == OP_CAST && type_is_float(node->outputs[0]->type));
    bool is_zero = (keeps_zero && in[0] == ZERO) || (node->op == OP_MUL && in[1] == ZERO) ||
                   (node->op == OP_SELECT && in[1] == ZERO && in[2] == ZERO);
    return is_zero ? ZERO : ALIKE;
}

// UNKNOWN if leaving out hidden columns could change it.
static enum hidden after_reduce(struct proof *proof, const struct node *node)
{
    enum hidden in = hidden_in(proof, node->inputs[0]);
    if (node->attributes.reduce.axes << 1 != 1U << node->inputs[0]->shape.rank) // the last axis alone
        return UNKNOWN;
    if (node->attributes.reduce.kind == REDUCE_MAX && in == MASKED)
        return PEAK;
    return node->attributes.reduce.kind == REDUCE_SUM && in == ZERO ? ALIKE : UNKNOWN;
}

static bool hidden_columns_vanish(struct module *module, const struct kernel *rows,
                                  const struct value *masked)
{
    struct proof proof = {.module = module};
    note(&proof, masked, MASKED);
    for (int i = 0; i < rows->nodes.count; i++) {
        const struct node *node = rows->nodes.items[i];
        const struct value *result = node->outputs[0];
        enum hidden hidden = UNKNOWN;
        if (node->op == OP_REDUCE && (hidden = after_reduce(&proof, node)) == UNKNOWN)
            return false;
        if (node->op == OP_RESHAPE && columns_of(result) == columns_of(node->inputs[0]))
            hidden = hidden_in(&proof, node->inputs[0]);
        else if (op_info(node->op)->class == CLASS_SCALAR)
            hidden = after_scalar(&proof, node);
        if (result != masked)
            note(&proof, result, hidden);
    }
    return hidden_in(&proof, rows->root->outputs[0]) == ZERO;
}

// The most by which the magnitude of a value, or of any on the way to it, exceeds the product's. Infinite if
// that is not known.
static double gain_of(const struct value *value, const struct node *product, int depth)
{
    const struct node *node = value->producer;
    double number;
    if (node == product)
        return 1;
    if (!node || depth == MAX_KERNEL_NODES)
        return INFINITY;
    if (node->op == OP_RESHAPE || node->op == OP_TANH)
        return gain_of(node->inputs[0], product, depth + 1);
    for (int side = node->op == OP_DIV; side < 2 && (node->op == OP_MUL || node->op == OP_DIV); side++)
        if (value_as_number(node->inputs[side], &number) && isfinite(number))
            return gain_of(node->inputs[1 - side], product, depth + 1) *
                   fmax(fabs(node->op == OP_MUL ? number : 1 / number), 1);
    return INFINITY;
}

static struct score_mask mask_applied_by(const struct node *node, const struct node *product)
{
    for (int side = 0; side < 2; side++) {
        double fill = 0, gain = INFINITY;
        if (node->op == OP_ADD)
            gain = gain_of(node->inputs[1 - side], product, 0);
        else if (node->op == OP_SELECT && value_as_number(node->inputs[1 + side], &fill))
            gain = fill == -INFINITY ? 0 : gain_of(node->inputs[2 - side], product, 0);
        if (isfinite(gain))
            return (struct score_mask){node->inputs[node->op == OP_ADD ? side : 0], &node->outputs[0]->shape,
                                       side == 0, (float)fill, (float)gain};
    }
    return (struct score_mask){0};
}

static bool is_in_memory(struct module *module, const struct score_mask *mask, const struct kernel *first)
{
    struct strided view;
    return value_as_strided(module, mask->value, mask->shape, &view) &&
           (!view.base->producer || view.base->stored) && view.base != first->root->outputs[0];
}

struct score_mask find_score_mask(struct module *module, const struct kernel *first,
                                  const struct kernel *rows)
{
    const struct value *masked = NULL;
    for (int i = 0; i < rows->nodes.count && !masked; i++)
        masked = rows->nodes.items[i]->op == OP_REDUCE ? rows->nodes.items[i]->inputs[0] : NULL;
    const struct dim *columns = columns_of(first->heavy->outputs[0]);
    while (masked && value_made_by(masked, OP_RESHAPE) && columns_of(masked) == columns)
        masked = masked->producer->inputs[0];
    if (!masked || !masked->producer || masked->type != INGOT_FLOAT32 || columns_of(masked) != columns ||
        masked->has_order || rows->frame.input->has_order)
        return (struct score_mask){0};
    struct score_mask mask = mask_applied_by(masked->producer, first->heavy);
    const struct nest *nest = mask.value ? &kernel_nests(module, rows).items->nest : NULL;
    bool holds = nest && nest->loop_count == nest->outer_count + 1 && is_in_memory(module, &mask, first) &&
                 hidden_columns_vanish(module, rows, masked);
    return holds ? mask : (struct score_mask){0};
}
