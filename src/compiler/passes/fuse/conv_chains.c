// Chains convolutions whose results are too large to stay in cache, such as expand, depthwise and project.
// The largest results are joined first, for as long as a chain's weights and lines fit in cache.
#include <stdlib.h>

#include "compiler/passes/common/windows.h"
#include "compiler/passes/fuse/fusion.h"
#include "kernels/tuned/bands.h"
#include "kernels/tuned/window.h"

struct link {
    struct kernel *kernel;
    struct link *source;         // the link whose result it alone reads
    struct link *before, *after; // in its chain
    struct conv conv;            // its nominal shape and its format
};

static bool describe_link(const struct module *module, struct kernel *kernel, struct link *link)
{
    const struct node *node = kernel->heavy;
    if (!node || node->op != OP_CONV || node_is_integer(node) || node_is_planar(node) ||
        node->outputs[0]->shape.rank != 4 || !value_is_constant(node->inputs[1]) || kernel->path.count ||
        kernel_checks_indices(kernel))
        return false;
    *link = (struct link){.kernel = kernel, .conv.shape = nominal_conv_shape(node)};
    link->conv.format = conv_choose(&module->target, &link->conv.shape);
    return bands_take(&link->conv.shape, link->conv.format);
}

static double input_floats(const struct link *link)
{
    const struct conv_shape *shape = &link->conv.shape;
    return (double)shape->input_channels * (double)volume(shape->window.input);
}

static int by_falling_input(const void *left, const void *right)
{
    const struct link *a = *(struct link *const *)left, *b = *(struct link *const *)right;
    if (input_floats(a) != input_floats(b))
        return input_floats(a) > input_floats(b) ? -1 : 1;
    return a->kernel->root->position - b->kernel->root->position;
}

static bool fits_with_source(const struct target *target, const struct link *link)
{
    const struct link *at = link->source;
    while (at->before)
        at = at->before;
    struct banded_convs convs = {0};
    for (; at; at = at == link->source ? link : at->after) {
        if (convs.count == MAX_BANDED_CONVS)
            return false;
        convs.links[convs.count++] = at->conv;
    }
    return bands_fit(target, &convs);
}

static void form_chain(struct module *module, const struct link *first)
{
    struct kernel *kernels[MAX_BANDED_CONVS];
    int count = 0;
    for (const struct link *link = first; link; link = link->after)
        kernels[count++] = link->kernel;
    chain_of(module, kernels, count);
}

void link_convolutions(struct graph *graph)
{
    struct module *module = graph->module;
    struct map makers = {0}; // a value's id -> its link
    LIST(struct link *) joints = {0};
    for (int i = 0; i < graph->kernels.count; i++) {
        struct link described;
        if (!describe_link(module, graph->kernels.items[i], &described))
            continue;
        struct link *link = arena_copy(module->pass_arena, &described, sizeof described);
        const struct value *input = link->kernel->heavy->inputs[0], *result = link->kernel->root->outputs[0];
        link->source = map_get_id(&makers, input->id);
        if (link->source)
            LIST_PUSH(module->pass_arena, &joints, link);
        if (result->use_count == 1 && bands_pay_after(&module->target, &link->conv.shape))
            map_put_id(module->pass_arena, &makers, result->id, link);
    }
    if (joints.count > 1)
        qsort((void *)joints.items, (size_t)joints.count, sizeof(struct link *), by_falling_input);
    for (int i = 0; i < joints.count; i++) {
        struct link *link = joints.items[i];
        if (fits_with_source(&module->target, link)) {
            link->before = link->source;
            link->source->after = link;
        }
    }
    for (int i = 0; i < joints.count; i++)
        if (joints.items[i]->before && !joints.items[i]->before->before)
            form_chain(module, joints.items[i]->before);
}
