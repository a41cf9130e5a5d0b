// Carries a use back through a node.
#include "compiler/passes/fuse/fusion.h"

static struct use elsewhere(struct use use, bool cuttable)
{
    use.level = use.level == LEVEL_MEMORY ? LEVEL_MEMORY : LEVEL_OTHER;
    use.cuttable &= cuttable;
    return use;
}

static struct use through_broadcast(struct use use, const struct value *result, const struct shape *operand)
{
    unsigned spread = 0;
    for (int i = 0, skipped = result->shape.rank - operand->rank; i < result->shape.rank; i++) {
        const struct dim *size = i < skipped ? NULL : operand->dims[i - skipped];
        if (size == result->shape.dims[i] || (!size && dim_is(result->shape.dims[i], 1)))
            continue;
        if (size && !dim_is(size, 1))
            return elsewhere(use, false);
        spread |= 1U << i;
    }
    if (!spread)
        return use;
    use.repeated = true;
    if (use.level != LEVEL_ROOT && use.level != LEVEL_ELEMENT)
        return elsewhere(use, true);
    use.level = LEVEL_ROW;
    use.frame = (struct frame){result, spread};
    return use;
}

static bool differ_only_in_ones(const struct shape *a, const struct shape *b)
{
    for (int i = 0, j = 0;; i++, j++) {
        while (i < a->rank && dim_is(a->dims[i], 1))
            i++;
        while (j < b->rank && dim_is(b->dims[j], 1))
            j++;
        if (i == a->rank || j == b->rank || a->dims[i] != b->dims[j])
            return i == a->rank && j == b->rank;
    }
}

struct use use_of_input(struct use use, const struct node *node, int input)
{
    const struct shape *shape = &node->inputs[input]->shape;
    switch (node->op) {
    case OP_RESHAPE:
        if (!differ_only_in_ones(shape, &node->outputs[0]->shape)) {
            use.cuttable = false;
            use.reshapes++;
        }
        return use;
    case OP_SLICE:
        return elsewhere(use, dim_is(node->dims[1], 1));
    case OP_PERMUTE:
    case OP_CONCAT:
    case OP_PAD:
        use.repeated |= node->op == OP_PAD && input == 1;
        return elsewhere(use, true);
    case OP_REDUCE:
        return (struct use){.group = use.group, .level = LEVEL_ELEMENT};
    default:
        if (node->op != OP_GATHER || input > 0)
            return through_broadcast(use, node->outputs[0], shape);
        use.repeated = true;
        return elsewhere(use, false);
    }
}

// The frame with each run of reduced or kept axes merged. Runs alternate, starting with a kept one.
static struct shape runs_of(struct module *module, struct frame frame, const struct dim **leading)
{
    struct shape runs = {0};
    const struct dim **run = leading;
    *leading = dim_constant(&module->dims, 1);
    for (int i = 0; i < frame.input->shape.rank; i++) {
        const struct dim *size = frame.input->shape.dims[i];
        if (dim_is(size, 1))
            continue;
        if ((int)(frame.axes >> i & 1) == runs.rank % 2) {
            *run = dim_mul(*run, size);
        } else {
            shape_append(&runs, size);
            run = &runs.dims[runs.rank - 1];
        }
    }
    return runs;
}

bool frames_match(struct module *module, struct frame a, struct frame b)
{
    const struct dim *leading[2];
    struct shape first = runs_of(module, a, &leading[0]);
    struct shape second = runs_of(module, b, &leading[1]);
    return leading[0] == leading[1] && shape_equal(&first, &second);
}
