// Computes values that follow from constants, by running their nodes with the evaluator. A large one becomes
// a weight, which is computed only when it is wanted.
#include <string.h>

#include "compiler/ir/index.h"
#include "compiler/ir/kernel.h"
#include "compiler/ir/node.h"
#include "kernels/cancel.h"
#include "kernels/fused/evaluator.h"

// A step is a cheap op on one element, of up to four additions. A reshape may take several integer divisions.
enum { ADDITIONS_A_STEP = 4, ELEMENT_STEPS = 4, RESHAPE_STEPS = 32 };

// Of scalar ops, and of views, in the kernel that folds one node.
enum { MOST_TAKEN_IN = 32 };

// The longest chain of weights that are each computed from the one before. The next is computed at once.
enum { MOST_DEFERRED = 8 };

// Whether enough is left to fold the node, at this many steps an element. Sizes always fold.
static bool may_fold(struct module *module, const struct node *node, int64_t element_steps)
{
    const struct value *result = node->outputs[0];
    int64_t elements = max_int(shape_fixed_count(&result->shape),
                               node->op == OP_REDUCE ? shape_fixed_count(&node->inputs[0]->shape) : 0);
    return elements <= SMALL_CONTENTS ||
           budget_take_fold(&module->budget, (int64_t)value_bytes(result), elements * element_steps);
}

static bool run_nest(struct module *module, const struct bound_nest *bound, const struct value *result,
                     void *target)
{
    void **buffers = NEW_ARRAY(module->scratch, void *, bound->buffers.count);
    for (int i = 0; i < bound->buffers.count; i++) {
        const struct nest_buffer *buffer = &bound->buffers.items[i];
        char *data = buffer->value == result ? target : (char *)value_data(buffer->value);
        buffers[i] = data + dim_value(buffer->offset) * (int64_t)type_size(buffer->value->type);
    }
    int64_t *dims = NEW_ARRAY(module->scratch, int64_t, bound->dims.count);
    for (int i = 0; i < bound->dims.count; i++)
        dims[i] = dim_value(bound->dims.items[i]);
    void *scratch = arena_alloc_data(module->scratch, evaluator_scratch_bytes(&bound->nest, dims));
    struct fault fault = {0};
    struct nest_call call = {.buffers = buffers,
                             .dims = dims,
                             .row_end = nest_rows(&bound->nest, dims),
                             .column_end = nest_columns(&bound->nest, dims),
                             .scratch = scratch,
                             .fault = &fault};
    evaluate_nest(isa_runs_here(module->target.isa) ? module->target.isa : ISA_PORTABLE, &bound->nest, &call);
    throw_if_cancelled();
    return !fault.raised;
}

// All that the node is computed from is constant. False if an index is out of range, or a guard fails.
static bool evaluate_node(struct module *module, struct node *node, void *target)
{
    struct value *result = node->outputs[0];
    struct kernel kernel = {.root = node};
    if (node->op == OP_REDUCE)
        kernel.frame = (struct frame){node->inputs[0], node->attributes.reduce.axes};
    LIST_PUSH(module->scratch, &kernel.outputs, (struct kernel_output){result, node->op == OP_REDUCE});
    struct nest_list nests = kernel_nests(module, &kernel);
    for (int i = 0; i < nests.count; i++)
        if (!run_nest(module, &nests.items[i], result, target))
            return false;
    return true;
}

struct subgraph {
    struct arena *arena;
    int scalars, views;    // that may still be taken in
    int64_t element_steps; // of what has been
    struct value *missing; // an operand that must be folded first
    bool reads_weight;
};

static struct node *on_constants(struct subgraph *subgraph, const struct node *node);

static bool takes_in(struct subgraph *subgraph, const struct value *value)
{
    if (!value->foldable)
        return false;
    if (node_is_strided_view(value->producer))
        return subgraph->views-- > 0;
    return op_info(value->producer->op)->class == CLASS_SCALAR && value->use_count == 1 &&
           subgraph->scalars-- > 0;
}

// Strided views, and scalar ops that nothing else reads, are computed on the way and take no memory.
static struct value *operand_on_constants(struct subgraph *subgraph, struct value *value)
{
    if (!value->producer || value->folded)
        return value->producer ? value->folded : value;
    if (takes_in(subgraph, value))
        return on_constants(subgraph, value->producer)->outputs[0];
    subgraph->missing = value;
    return value;
}

// A copy of the node, and of those that it takes in, that reads only constants. Its result is row-major.
static struct node *on_constants(struct subgraph *subgraph, const struct node *node)
{
    const struct value *original = node->outputs[0];
    struct node *copy = arena_copy(subgraph->arena, node, sizeof *node);
    struct value *result = NEW(subgraph->arena, struct value);
    *result = (struct value){
        .id = original->id, .type = original->type, .shape = original->shape, .producer = copy};
    copy->outputs = arena_copy(subgraph->arena, (const void *)&result, sizeof(struct value *));
    copy->inputs = NEW_ARRAY(subgraph->arena, struct value *, node->input_count);
    copy->placement = ON_HOST;
    subgraph->element_steps +=
        node->op == OP_RESHAPE ? RESHAPE_STEPS : 1 + op_info(node->op)->cost / ADDITIONS_A_STEP;
    for (int i = 0; i < node->input_count && !subgraph->missing; i++) {
        copy->inputs[i] = operand_on_constants(subgraph, node->inputs[i]);
        subgraph->reads_weight |= copy->inputs[i]->weight != NULL;
    }
    return copy;
}

static struct subgraph empty_subgraph(struct arena *arena)
{
    return (struct subgraph){arena, MOST_TAKEN_IN, MOST_TAKEN_IN, .element_steps = ELEMENT_STEPS};
}

// How a value of such a copy is computed.
struct derivation {
    struct digest digest;
    int depth; // as a weight's
    bool may_fail;
};

static void derive(const struct value *value, struct derivation *derivation)
{
    const struct node *node = value->producer;
    int64_t facts[4 + MAX_RANK] = {value->type, value->shape.rank, node ? (int)node->op : -1,
                                   node ? node->input_count : 0};
    for (int i = 0; i < value->shape.rank; i++)
        facts[4 + i] = dim_value(value->shape.dims[i]);
    digest_add(&derivation->digest, facts, sizeof facts);
    if (!node) {
        struct digest own = value_digest(value);
        digest_add(&derivation->digest, &own, sizeof own);
        derivation->depth = (int)max_int(derivation->depth, value->data ? 0 : value->weight->depth + 1);
        return;
    }
    derivation->may_fail |= node->op == OP_GATHER || node->op == OP_GUARD;
    digest_add(&derivation->digest, &node->attributes, sizeof node->attributes);
    for (int i = 0; i < node->dim_count; i++)
        digest_add(&derivation->digest, &(int64_t){dim_value(node->dims[i])}, sizeof(int64_t));
    for (int i = 0; i < node->input_count; i++)
        derive(node->inputs[i], derivation);
}

static void make_folded(const struct weight *weight, void *target)
{
    if (!evaluate_node(weight->module, weight->source, target))
        throw_error(INGOT_INTERNAL, "a constant that was sure to fold did not");
}

// NULL if the node fails. What is small, and yet needs a weight, is noted under its digest, so that a later
// variant need not read the weight.
static const void *compute_now(struct module *module, struct node *copy, const struct digest *digest)
{
    const struct value *result = copy->outputs[0];
    struct weight_table *table = digest && result->type != INGOT_STRING ? module->weight_table : NULL;
    const void *known = table ? weight_table_find(table, *digest) : NULL;
    if (known)
        return known;
    void *data = arena_alloc_data(module->arena, value_bytes(result));
    if (!evaluate_node(module, copy, data))
        return NULL;
    if (table && shape_fixed_count(&result->shape) <= SMALL_CONSTANT)
        memcpy(weight_table_add(table, *digest, value_bytes(result)), data, value_bytes(result));
    return data;
}

// `copy` is what on_constants() made of the node, in the scratch.
static struct value *fold_node(struct module *module, const struct node *node, struct node *copy,
                               bool reads_weight)
{
    const struct value *result = copy->outputs[0];
    struct value *constant = value_create(module, result->type, &result->shape);
    constant->foldable = true;
    bool is_large = shape_fixed_count(&result->shape) > SMALL_CONSTANT;
    struct derivation derivation = {0};
    if (is_large || reads_weight)
        derive(result, &derivation);
    if (is_large)
        constant->weight = weight_of(module, derivation.digest, value_bytes(result));
    if (!is_large || derivation.may_fail || derivation.depth > MOST_DEFERRED) {
        constant->data = compute_now(module, copy, reads_weight ? &derivation.digest : NULL);
        return constant->data ? constant : NULL;
    }
    struct subgraph lasting = empty_subgraph(module->arena);
    constant->weight->make = make_folded;
    constant->weight->source = on_constants(&lasting, node);
    constant->weight->depth = derivation.depth;
    return constant;
}

// Folds the value, or finds that it cannot be and notes so, or returns an operand that must be folded first.
static struct value *try_folding(struct module *module, struct value *value)
{
    struct subgraph subgraph = empty_subgraph(module->scratch);
    struct node *copy = on_constants(&subgraph, value->producer);
    if (subgraph.missing && subgraph.missing->foldable)
        return subgraph.missing;
    if (!subgraph.missing && may_fold(module, copy, subgraph.element_steps))
        value->folded = fold_node(module, value->producer, copy, subgraph.reads_weight);
    value->foldable = value->folded != NULL;
    return NULL;
}

static bool awaits_folding(const struct value *value)
{
    return value->foldable && value->producer && !value->folded;
}

// On a stack of its own, because a chain of nodes may be very long.
struct value *ir_fold(struct builder *b, struct value *x)
{
    struct module *module = b->module;
    LIST(struct value *) pending = {0};
    if (awaits_folding(x))
        LIST_PUSH(module->pass_arena, &pending, x);
    while (pending.count) {
        struct value *value = pending.items[pending.count - 1];
        const struct node *node = value->producer;
        int waiting = pending.count;
        // A concat's parts are all folded first, lest a long one be gathered again for each.
        for (int i = 0; i < node->input_count && node->op == OP_CONCAT; i++)
            if (awaits_folding(node->inputs[i]))
                LIST_PUSH(module->pass_arena, &pending, node->inputs[i]);
        if (pending.count > waiting)
            continue;
        struct value *missing = awaits_folding(value) ? try_folding(module, value) : NULL;
        module_clear_scratch(module);
        if (missing)
            LIST_PUSH(module->pass_arena, &pending, missing);
        else
            pending.count--;
    }
    if (!x->foldable)
        return NULL;
    return x->producer ? x->folded : x;
}
