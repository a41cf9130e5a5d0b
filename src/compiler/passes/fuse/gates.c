// Finds the gate on a pointwise convolution's input: a factor for each image and channel, as
// squeeze-and-excite ends with. The convolution then does the product itself. Likewise an integer matmul
// takes the dynamic quantisation of its input.
#include "compiler/passes/fuse/fusion.h"

#include <math.h>

#include "compiler/passes/common/rewrite.h"
#include "compiler/passes/common/windows.h"
#include "kernels/tuned/window.h"

static bool takes_gate(const struct node *node)
{
    if (node->op != OP_CONV || node->placement != ON_HOST || node_is_planar(node))
        return false;
    for (int i = 0; i < node->dim_count; i++)
        if (!dim_is(node->dims[i], 0))
            return false;
    struct conv_shape shape = nominal_conv_shape(node);
    return conv_takes_gate(&shape) &&
           volume(shape.window.input) > 1; // on one pixel, any product looks like a gate
}

static bool is_gate(struct module *module, struct value *factors, const struct shape *shape)
{
    struct strided view;
    bool fits = value_as_strided(module, factors, shape, &view) && dim_is(view.strides[1], 1);
    for (int axis = 2; axis < shape->rank && fits; axis++)
        fits = dim_is(view.strides[axis], 0);
    return fits;
}

// If nothing else read the image, the kernel that makes it would multiply it at no cost.
static bool is_image_in_memory(struct module *module, struct value *image, const struct shape *shape)
{
    struct strided view;
    return image->use_count > 1 && shape_equal(&image->shape, shape) &&
           value_as_strided(module, image, shape, &view) && dim_is(view.strides[1], 1);
}

static void take_input(struct kernel *kernel, struct value *source, struct value *factors)
{
    struct value *input = kernel->heavy->inputs[0];
    store_base(source, "a tuned kernel reads it from memory");
    store_base(factors, "a tuned kernel reads it from memory");
    input->stored = NULL;
    input->producer->kernel = kernel;
    kernel->gated = source;
    kernel->gate = factors;
}

void take_gate(struct module *module, struct kernel *kernel)
{
    struct value *input = kernel->heavy->inputs[0];
    struct node *product = takes_gate(kernel->heavy) ? sole_use_of(input, OP_MUL) : NULL;
    for (int side = 0; side < 2 && product; side++) {
        struct value *image = product->inputs[side], *factors = product->inputs[1 - side];
        if (is_image_in_memory(module, image, &input->shape) && is_gate(module, factors, &input->shape)) {
            take_input(kernel, image, factors);
            return;
        }
    }
}

// A scale for the whole tensor is known only when all of it is in memory, too late for the kernel that makes
// it.
void take_quantizer(struct module *module, struct kernel *kernel)
{
    const struct node *matmul = kernel->heavy, *quantizer = sole_use_of(matmul->inputs[0], OP_QUANTIZE);
    if (matmul->op != OP_MATMUL || !quantizer || quantizer->inputs[2] != matmul->inputs[INPUT_ZERO])
        return;
    struct value *x = quantizer->inputs[0], *scale = quantizer->inputs[1];
    struct strided view;
    if (scale->shape.rank + quantizer->inputs[2]->shape.rank == 0 && !value_is_constant(scale) &&
        value_as_strided(module, x, &x->shape, &view) && dim_is(view.strides[x->shape.rank - 1], 1))
        take_input(kernel, x, scale);
}

// A sigmoid, or a hard one, whose two limits may come in either order.
bool gate_is_bounded(struct value *gate)
{
    const struct node *node = value_base(gate)->producer;
    if (node && node->op == OP_SIGMOID)
        return true;
    bool has_floor = false, has_ceiling = false;
    double limit = 0;
    for (int i = 0; i < 2 && node && (node->op == OP_MIN || node->op == OP_MAX); i++) {
        if (!value_as_number(node->inputs[1], &limit) || !(fabs(limit) <= 1))
            return false;
        has_floor |= node->op == OP_MAX;
        has_ceiling |= node->op == OP_MIN;
        node = node->inputs[0]->producer;
    }
    return has_floor && has_ceiling;
}
