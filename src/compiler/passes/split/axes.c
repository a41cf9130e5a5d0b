// For each op, the axes along which it treats every position alike and alone.
#include "compiler/passes/common/images.h"
#include "compiler/passes/split/splitter.h"
#include "kernels/builtin/numeric.h"
#include "kernels/builtin/recurrence.h"

static int axis_in_recurrence(int input, int axis, int output)
{
    bool is_batch = input == RECURRENCE_LENGTHS
                        ? axis == 0
                        : axis == 1 && (input == RECURRENCE_GATES || input >= RECURRENCE_HIDDEN);
    return !is_batch ? NONE : output == 0 ? 2 : 1;
}

static bool builtin_keeps(const struct node *node, int input, int axis)
{
    const struct builtin_kernel *kernel = node->attributes.builtin.kernel;
    const void *parameters = node->attributes.builtin.parameters;
    int rank = node->inputs[input]->shape.rank;
    if (kernel == &top_k_kernel || kernel == &pack_codes_kernel || kernel == &unpack_codes_kernel)
        return axis < rank - 1;
    if (kernel == &few_best_kernel)
        return axis > 0;
    if (kernel == &determinant_kernel || kernel == &fourier_kernel)
        return axis < rank - 2;
    if (kernel == &cumulative_kernel)
        return axis != ((const struct accumulation *)parameters)->axis;
    if (kernel == &scatter_kernel) {
        int along = ((const struct scattering *)parameters)->axis;
        return along != BY_TUPLES && axis != along && node->inputs[0]->split && node->inputs[1]->split;
    }
    if (reads_images(node))
        return axis == 0;
    if (kernel == &grouped_product_kernel)
        return axis == 0 && input != 1;
    return kernel == &bit_cast_kernel || (kernel == &linear_attention_kernel && axis == 0);
}

static int axis_after_permute(const struct node *node, int axis)
{
    int place = 0;
    while (node->attributes.axes[place] != axis)
        place++;
    return place;
}

int axis_in_result(const struct node *node, int input, int axis, int output)
{
    int rank = node->inputs[input]->shape.rank;
    int aligned = axis + node->outputs[output]->shape.rank - rank;
    switch (node->op) {
    case OP_PERMUTE:
        return axis_after_permute(node, axis);
    case OP_SLICE:
    case OP_PAD:
        return axis == node->attributes.axis ? NONE : axis;
    case OP_GATHER:
        return input                                       ? aligned
               : node->attributes.axes[axis] == FROM_INDEX ? NONE
                                                           : node->attributes.axes[axis];
    case OP_REDUCE:
        return node->attributes.reduce.axes >> axis & 1 ? NONE : axis;
    case OP_MATMUL:
        return input == WEIGHT_ZERO || axis == rank - 1 - input % 2 ? NONE : aligned;
    case OP_CONV:
    case OP_POOL:
        return (input == 0 || input == INPUT_ZERO) && axis == 0 ? 0 : NONE;
    case OP_BUILTIN:
        if (node->attributes.builtin.kernel == &recurrence_kernel)
            return axis_in_recurrence(input, axis, output);
        return builtin_keeps(node, input, axis) ? axis : NONE;
    default:
        return aligned;
    }
}
