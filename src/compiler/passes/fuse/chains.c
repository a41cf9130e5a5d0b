// Finds a matmul, a row kernel over its rows, and a matmul of the result. That is attention, whatever its
// softmax and masks, and as a chain it never stores the whole matrix of scores.
#include "compiler/passes/fuse/fusion.h"

struct chainer {
    struct module *module;
    int *reader_counts; // by value number: kernels, and outputs of the graph
};

static struct value *result_of(const struct kernel *kernel)
{
    return kernel->root->outputs[0];
}

// Whether a kernel has one row-major result, for one other kernel, and cannot fail on the way.
static bool can_hand_on(const struct chainer *chainer, const struct kernel *kernel)
{
    return kernel->outputs.count == 1 && !result_of(kernel)->has_order &&
           result_of(kernel)->type == INGOT_FLOAT32 && chainer->reader_counts[result_of(kernel)->number] == 1;
}

// A fault is traced to its node through the one nest that was running.
bool kernel_checks_indices(const struct kernel *kernel)
{
    for (int i = 0; i < kernel->nodes.count; i++)
        if (kernel->nodes.items[i]->op == OP_GATHER || kernel->nodes.items[i]->op == OP_GUARD)
            return true;
    return false;
}

// Constant weights are large, and each block of rows would stream them again.
static bool is_product_of_activations(const struct kernel *kernel)
{
    return kernel && kernel->heavy && kernel->heavy->op == OP_MATMUL && !node_is_integer(kernel->heavy) &&
           !kernel->heavy->inputs[1]->foldable && !kernel_checks_indices(kernel);
}

// The stored value that a matmul reads, whole and in order, as its left operand and in no other way.
static struct value *left_operand(const struct chainer *chainer, const struct node *matmul)
{
    struct value *left = matmul->inputs[0];
    struct shape shape = matmul->outputs[0]->shape;
    shape.dims[shape.rank - 1] = left->shape.dims[left->shape.rank - 1];
    struct strided view;
    if (!value_as_strided(chainer->module, left, &shape, &view) ||
        !strided_is_dense(chainer->module, &view, &shape) ||
        shape_count(chainer->module, &shape) != shape_count(chainer->module, &view.base->shape))
        return NULL;
    for (; left != view.base && left->use_count == 1; left = left->producer->inputs[0])
        continue;
    return left->use_count == 1 && left->producer ? left : NULL;
}

// Whether an access walks a dense matrix of this many columns, one of its rows for each of the nest's.
static bool walks_rows(struct module *module, const struct bound_nest *bound,
                       const struct instruction *access, const struct dim *columns)
{
    const struct dim *stride = dim_constant(&module->dims, 1);
    for (int i = bound->nest.loop_count - 1; i >= 0; i--) {
        if (amount_as_dim(module, bound, access->access.strides[i]) != stride)
            return false;
        stride = dim_mul(stride, amount_as_dim(module, bound, bound->nest.extents[i]));
        if (i == bound->nest.outer_count && stride != columns)
            return false;
    }
    return access->operands[0] == NO_OPERAND && dim_is(bound->buffers.items[access->access.buffer].offset, 0);
}

static bool goes_row_by_row(struct module *module, const struct kernel *rows, const struct value *scores,
                            const struct dim *columns)
{
    const struct bound_nest *bound = kernel_nests(module, rows).items;
    for (const struct stage *stage = bound->nest.stages; stage < bound->nest.stages + bound->nest.stage_count;
         stage++) {
        for (const struct instruction *at = stage->instructions;
             at < stage->instructions + stage->instruction_count; at++) {
            const struct value *value =
                at->access.strides ? bound->buffers.items[at->access.buffer].value : NULL;
            if ((value == scores || value == result_of(rows)) && !walks_rows(module, bound, at, columns))
                return false;
        }
    }
    return !bound->nest.by_columns;
}

static struct kernel *find_first_product(const struct chainer *chainer, const struct kernel *rows,
                                         const struct node *second)
{
    const struct shape *left = &second->inputs[0]->shape;
    struct value **inputs;
    for (int i = 0, count = kernel_inputs(chainer->module, rows, &inputs); i < count; i++) {
        struct kernel *first = inputs[i]->producer ? inputs[i]->producer->kernel : NULL;
        if (!is_product_of_activations(first) || !can_hand_on(chainer, first) ||
            first->heavy->outputs[0]->has_order)
            continue;
        const struct shape *scores = &first->heavy->outputs[0]->shape;
        const struct dim *columns = scores->dims[scores->rank - 1];
        if (columns == left->dims[left->rank - 1] &&
            scores->dims[scores->rank - 2] == left->dims[left->rank - 2] &&
            shape_count(chainer->module, scores) == shape_count(chainer->module, &result_of(rows)->shape) &&
            goes_row_by_row(chainer->module, rows, inputs[i], columns))
            return first;
    }
    return NULL;
}

struct kernel *chain_of(struct module *module, struct kernel *const *links, int count)
{
    struct kernel *chain = NEW(module->arena, struct kernel);
    chain->kind = KERNEL_CHAIN;
    chain->root = links[count - 1]->root;
    chain->outputs = links[count - 1]->outputs;
    for (int i = 0; i < count; i++) {
        LIST_PUSH(module->arena, &chain->links, links[i]);
        for (int j = 0; j < links[i]->nodes.count; j++) {
            struct node *node = links[i]->nodes.items[j];
            LIST_PUSH(module->arena, &chain->nodes, node);
            node->kernel = node->kernel == links[i] ? chain : node->kernel;
        }
    }
    return chain;
}

static void link_attention(const struct chainer *chainer, struct kernel *second)
{
    const struct value *weights =
        is_product_of_activations(second) ? left_operand(chainer, second->heavy) : NULL;
    struct kernel *rows = weights ? weights->producer->kernel : NULL;
    if (!rows || rows->kind != KERNEL_ROW || !can_hand_on(chainer, rows) || kernel_checks_indices(rows))
        return;
    struct kernel *first = find_first_product(chainer, rows, second->heavy);
    if (first)
        chain_of(chainer->module, (struct kernel *[]){first, rows, second}, 3)->mask =
            find_score_mask(chainer->module, first, rows);
}

void form_chains(struct graph *graph, int value_count)
{
    struct module *module = graph->module;
    struct chainer chainer = {module, NEW_ARRAY(module->pass_arena, int, value_count)};
    for (int i = 0; i < graph->outputs.count; i++)
        chainer.reader_counts[graph->outputs.items[i].value->number]++;
    for (int i = 0; i < graph->kernels.count; i++) {
        struct value **inputs;
        for (int j = kernel_inputs(module, graph->kernels.items[i], &inputs) - 1; j >= 0; j--)
            chainer.reader_counts[inputs[j]->number]++;
        module_clear_scratch(module);
    }
    for (int i = 0; i < graph->kernels.count; i++) {
        link_attention(&chainer, graph->kernels.items[i]);
        module_clear_scratch(module);
    }
    link_convolutions(graph);

    // A chain runs where its last link would have.
    int kept = 0;
    for (int i = 0; i < graph->kernels.count; i++) {
        struct node *root = graph->kernels.items[i]->root;
        if (root->kernel->root == root)
            graph->kernels.items[kept++] = root->kernel;
    }
    graph->kernels.count = kept;
}
