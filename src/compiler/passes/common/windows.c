// Aligns a node's spatial axes with the tuned kernels' three.
#include "compiler/passes/common/windows.h"

static int64_t nominal_size(const struct dim *dim, int64_t least)
{
    enum { LARGEST = 1 << 14 }; // enough for any choice, and far from overflow in a cost model
    return min_int(max_int(dim_nominal(dim), least), LARGEST);
}

struct window nominal_window(const struct node *node)
{
    const struct window_attributes *attributes = &node->attributes.window;
    int axes = node->inputs[0]->shape.rank - 2;
    struct window window = {0};
    for (int i = 0; i < WINDOW_AXES; i++) {
        int axis = i - (WINDOW_AXES - axes);
        window.kernel[i] = window.stride[i] = window.dilation[i] = window.input[i] = window.output[i] = 1;
        if (axis < 0)
            continue;
        window.kernel[i] = attributes->kernel[axis];
        window.stride[i] = attributes->stride[axis];
        window.dilation[i] = attributes->dilation[axis];
        window.pad_before[i] = nominal_size(node->dims[axis], 0);
        window.pad_after[i] = nominal_size(node->dims[axes + axis], 0);
        window.input[i] = nominal_size(node->inputs[0]->shape.dims[2 + axis], 1);
        int64_t most =
            divide_up(window.input[i] + window.pad_before[i] + window.pad_after[i], window.stride[i]);
        window.output[i] = min_int(nominal_size(node->outputs[0]->shape.dims[2 + axis], 1), most);
    }
    return window;
}

struct conv_shape nominal_conv_shape(const struct node *conv)
{
    const struct shape *weights = &conv->inputs[1]->shape;
    int64_t groups = conv->attributes.window.groups;
    return (struct conv_shape){.batch = nominal_size(conv->inputs[0]->shape.dims[0], 1),
                               .groups = groups,
                               .input_channels = dim_value(weights->dims[1]) * groups,
                               .output_channels = dim_value(weights->dims[0]),
                               .window = nominal_window(conv)};
}

struct conv_shape nominal_matmul_shape(const struct node *matmul)
{
    const struct shape *weights = &matmul->inputs[1]->shape;
    int64_t depth = node_is_blockwise(matmul) ? matmul->attributes.product.depth
                                              : max_int(dim_nominal(weights->dims[weights->rank - 2]), 0);
    return matrix_as_conv(1, depth, max_int(dim_nominal(weights->dims[weights->rank - 1]), 0));
}

struct pooling nominal_pooling(const struct node *node)
{
    const struct shape *input = &node->inputs[0]->shape;
    return (struct pooling){.batch = nominal_size(input->dims[0], 1),
                            .channels = nominal_size(input->dims[1], 1),
                            .window = nominal_window(node)};
}

bool window_takes_any_layout(const struct node *node)
{
    if (node->op == OP_POOL)
        return false;
    struct conv_shape shape = nominal_conv_shape(node);
    return conv_takes_any_layout(&shape);
}
