// Computes values that follow from constants, by running their nodes with the evaluator.
#include "ir/index.h"
#include "ir/kernel.h"
#include "ir/node.h"
#include "runtime/evaluator.h"

// What folding may create in one module. Beyond it, values are computed when the model runs.
#define MAX_FOLDED_BYTES ((size_t)8 << 30)

static size_t value_bytes(const struct value *value)
{
    return (size_t)shape_fixed_count(&value->shape) * type_size(value->type);
}

static void *buffer_address(struct module *module, struct nest_buffer buffer)
{
    struct value *value = buffer.value;
    size_t size = type_size(value->type);
    if ((uintptr_t)value->data % size != 0)
        value->data = arena_copy(module->arena, value->data, value_bytes(value));
    return (char *)value->data + dim_value(buffer.offset) * (int64_t)size;
}

static bool run_nest(struct module *module, const struct bound_nest *bound)
{
    void **buffers = NEW_ARRAY(module->arena, void *, bound->buffers.count);
    for (int i = 0; i < bound->buffers.count; i++)
        buffers[i] = buffer_address(module, bound->buffers.items[i]);
    int64_t *dims = NEW_ARRAY(module->arena, int64_t, bound->dims.count);
    for (int i = 0; i < bound->dims.count; i++)
        dims[i] = dim_value(bound->dims.items[i]);
    size_t scratch_bytes = evaluator_scratch_bytes(&bound->nest, dims);
    if (scratch_bytes > module->scratch_bytes) {
        module->scratch = arena_alloc_data(module->arena, 2 * scratch_bytes);
        module->scratch_bytes = 2 * scratch_bytes;
    }
    struct fault fault = {0};
    struct nest_call call = {.buffers = buffers,
                             .dims = dims,
                             .row_end = nest_rows(&bound->nest, dims),
                             .column_end = nest_columns(&bound->nest, dims),
                             .scratch = module->scratch,
                             .fault = &fault};
    evaluate_nest(isa_runs_here(module->target.isa) ? module->target.isa : ISA_PORTABLE, &bound->nest, &call);
    return !fault.raised;
}

// All that the node is computed from is constant.
static struct value *fold_node(struct builder *b, struct node *node)
{
    struct module *module = b->module;
    struct value *result = node->outputs[0];
    if (value_bytes(result) > MAX_FOLDED_BYTES - module->folded_bytes)
        return NULL;
    module->folded_bytes += value_bytes(result);
    struct value *constant = value_create(module, result->type, &result->shape);
    constant->data = arena_alloc_data(module->arena, value_bytes(result));
    constant->foldable = true;

    struct kernel kernel = {.root = node};
    if (node->op == OP_REDUCE)
        kernel.frame = (struct frame){node->inputs[0], node->attributes.reduce.axes};
    LIST_PUSH(module->arena, &kernel.outputs, (struct kernel_output){result, node->op == OP_REDUCE});
    struct nest_list nests = kernel_nests(module, &kernel);
    for (int i = 0; i < nests.count; i++) {
        for (int j = 0; j < nests.items[i].buffers.count; j++)
            if (nests.items[i].buffers.items[j].value == result)
                nests.items[i].buffers.items[j].value = constant;
        if (!run_nest(module, &nests.items[i]))
            return NULL;
    }
    return constant;
}

struct gathering {
    struct builder *builder;
    int scalars, views;    // that may still be taken in
    struct value *missing; // an operand that must be folded first
};

static struct node *on_constants(struct gathering *gathering, const struct node *node);

// Strided views, and scalar ops that nothing else reads, are computed on the way and take no memory.
static struct value *operand_on_constants(struct gathering *gathering, struct value *value)
{
    const struct node *node = value->producer;
    if (!node || value->folded)
        return node ? value->folded : value;
    bool taken = node_is_strided_view(node) ? gathering->views-- > 0
                                            : op_info(node->op)->class == CLASS_SCALAR &&
                                                  value->use_count == 1 && gathering->scalars-- > 0;
    if (taken)
        return on_constants(gathering, node)->outputs[0];
    gathering->missing = value;
    return value;
}

// A copy of the node, and of those that it takes in, that reads only constants.
static struct node *on_constants(struct gathering *gathering, const struct node *node)
{
    struct node *copy = node_copy(gathering->builder, node, node->input_count, node->inputs);
    for (int i = 0; i < node->input_count && !gathering->missing; i++)
        copy->inputs[i] = operand_on_constants(gathering, node->inputs[i]);
    return copy;
}

struct value *fold_value(struct builder *b, struct value *x)
{
    enum { MOST_TAKEN_IN = 32 };
    LIST(struct value *) pending = {0};
    if (x->producer && !x->folded)
        LIST_PUSH(b->module->arena, &pending, x);
    while (pending.count) {
        struct value *value = pending.items[pending.count - 1];
        const struct node *node = value->producer;
        struct gathering gathering = {b, MOST_TAKEN_IN, MOST_TAKEN_IN, NULL};
        int waiting = pending.count;
        // A concat's parts are all folded first, lest a long one be gathered again for each.
        for (int i = 0; i < node->input_count && node->op == OP_CONCAT; i++)
            if (node->inputs[i]->producer && !node->inputs[i]->folded)
                LIST_PUSH(b->module->arena, &pending, node->inputs[i]);
        struct node *copy = pending.count > waiting || value->folded ? NULL : on_constants(&gathering, node);
        if (gathering.missing)
            LIST_PUSH(b->module->arena, &pending, gathering.missing);
        if (pending.count > waiting)
            continue;
        if (copy)
            value->folded = fold_node(b, copy);
        if (!value->folded)
            return NULL;
        pending.count--;
    }
    return x->producer ? x->folded : x;
}

struct value *ir_fold(struct builder *b, struct value *x)
{
    return x->foldable ? fold_value(b, x) : NULL;
}
