// Folds zero padding of an image's spatial axes into the convolution that reads it.
// A pool's own padding is not zeros, so pools are left alone.
#include "compiler/ir/index.h"
#include "compiler/passes/common/rewrite.h"

// Of bytes, the zero is their zero point.
static const struct node *zero_pad_of(const struct node *conv)
{
    const struct node *pad = value_made_by(conv->inputs[0], OP_PAD);
    double zero = 0;
    if (node_is_integer(conv) && !value_as_number(conv->inputs[INPUT_ZERO], &zero))
        return NULL;
    return pad && pad->attributes.axis >= 2 && value_is_number(pad->inputs[1], zero) ? pad : NULL;
}

static struct value *fold_pad(struct builder *b, struct node *node, void *unused)
{
    (void)unused;
    if (node->op != OP_CONV || !zero_pad_of(node))
        return NULL;
    struct node *conv = node_copy(b, node, node->input_count, node->inputs);
    int spatial_axes = conv->dim_count / 2;
    for (int i = 0; i < MAX_VIEW_CHAIN && zero_pad_of(conv); i++) {
        const struct node *pad = conv->inputs[0]->producer;
        int axis = pad->attributes.axis;
        const struct dim *added =
            dim_sub(pad->outputs[0]->shape.dims[axis], pad->inputs[0]->shape.dims[axis]);
        const struct dim **before = &conv->dims[axis - 2];
        const struct dim **after = before + spatial_axes;
        *before = dim_add(*before, pad->dims[0]);
        *after = dim_add(*after, dim_sub(added, pad->dims[0]));
        conv->inputs[0] = pad->inputs[0];
    }
    return node_finish(b, conv);
}

void fold_pads(struct graph *graph)
{
    rewrite_graph(graph, fold_pad, NULL);
}
