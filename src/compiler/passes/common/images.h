// What placing and splitting know of the image operator.
#ifndef INGOT_COMPILER_PASSES_COMMON_IMAGES_H
#define INGOT_COMPILER_PASSES_COMMON_IMAGES_H

#include "compiler/ir/node.h"
#include "image/crop_kernels.h"

// Whether it is one of the operator's kernels on the host. They treat each image of their list alone.
static inline bool reads_images(const struct node *node)
{
    const struct builtin_kernel *kernel = node->op == OP_BUILTIN ? node->attributes.builtin.kernel : NULL;
    return kernel == &measure_images_kernel || kernel == &prepare_images_kernel ||
           kernel == &measure_crops_kernel || kernel == &decode_crops_kernel;
}

static inline bool is_image_list(const struct graph *graph, const struct graph_port *input)
{
    for (int i = 0; i < graph->nodes.count && input->kind == INGOT_KIND_SEQUENCE; i++)
        if (reads_images(graph->nodes.items[i]) && graph->nodes.items[i]->inputs[0] == input->value)
            return true;
    return false;
}

#endif
