// Grows each heavy op's kernel forwards, over the scalar ops that can run in place on its result.
#include "compiler/passes/fuse/fusion.h"

#include <math.h>

#include "compiler/passes/common/decoded.h"

typedef LIST(struct node *) node_list;

struct growth {
    struct module *module;
    const node_list *readers; // by value number, in graph order
    struct node *members[1 + MAX_KERNEL_NODES];
    int count, operands;
    const char *stopped; // why it went no further
};

int operands_added(const struct node *node)
{
    int count = 0;
    for (int i = 0; i < node->input_count; i++)
        count += !value_is_constant(node->inputs[i]) || shape_fixed_count(&node->inputs[i]->shape) > 1;
    // A concat's parts are read one at a time.
    return node->op == OP_CONCAT ? 0 : (int)max_int(count - 1, 0);
}

static bool is_member(const struct growth *growth, const struct value *value)
{
    for (int i = 0; i < growth->count; i++)
        if (growth->members[i]->outputs[0] == value)
            return true;
    return false;
}

// Taking readers in graph order means that a reader's other operands cannot depend on the heavy op.
static struct node *next_reader(const struct growth *growth)
{
    int after = growth->members[growth->count - 1]->position;
    struct node *next = NULL;
    for (int i = 0; i < growth->count; i++) {
        const node_list *readers = &growth->readers[growth->members[i]->outputs[0]->number];
        for (int j = 0; j < readers->count; j++) {
            if (readers->items[j]->position > after) {
                next = !next || readers->items[j]->position < next->position ? readers->items[j] : next;
                break;
            }
        }
    }
    return next;
}

static const char *why_not(const struct growth *growth, const struct node *reader, int open_uses)
{
    if (growth->members[0]->outputs[0]->type == INGOT_UINT8)
        return "pooling of bytes has no epilogue";
    if (reader->kernel)
        return "its reader is in the epilogue of another tuned kernel";
    if (takes_few_arguments(growth->module, reader) &&
        growth->operands + operands_added(reader) > FEW_EPILOGUE_OPERANDS)
        return "its kernel has as many operands as the device takes";
    if (reader->op == OP_RESHAPE || reader->op == OP_PERMUTE)
        return open_uses == 1 ? NULL : "it is read both as it is and through a view";
    if (reader->op == OP_REDUCE)
        return "a reduction reads it, and a tuned kernel finishes only a block at a time";
    if (op_info(reader->op)->class != CLASS_SCALAR)
        return "its reader moves elements, so it cannot run in place";
    if (!shape_equal(&reader->outputs[0]->shape, &growth->members[growth->count - 1]->outputs[0]->shape))
        return "its reader broadcasts it to a larger shape";
    return NULL;
}

static const char *why_not_last(const struct node *heavy, const struct value *result, int open_uses,
                                bool moved)
{
    if (open_uses)
        return "it is read again beyond the ops that can run in place, and a tuned kernel has one result";
    if (value_made_by(result, OP_DEQUANTIZE) && type_bits(result->producer->inputs[0]->type) == 8)
        return "it is smaller as bytes, which its readers widen";
    if (result->type != INGOT_FLOAT32 && !node_is_integer(heavy) && heavy->placement == ON_HOST)
        return "its reader gives another type, so it cannot run in place";
    return moved ? "its reader's result has another layout, so it cannot run in place" : NULL;
}

// Grows while it can, then backs up to the last node after which only that node's result is needed.
static void grow(struct growth *growth, int limit)
{
    const struct value *start = growth->members[0]->outputs[0];
    struct index position = index_of_variables(&start->shape);
    const struct dim *address = index_address(growth->module, start, &position);
    // Channels-last windows write pixels at any stride.
    bool takes_home = growth->members[0]->op != OP_MATMUL && !node_is_planar(growth->members[0]);
    int best = 1;
    int open_uses = start->use_count;
    const char *first_obstacle = NULL; // why the first scalar op after the best node could not end the kernel
    growth->stopped = limit ? "its kernel has reached the size limit" : "fusion is off";
    while (growth->count <= limit && !growth->members[growth->count - 1]->outputs[0]->stored) {
        struct node *reader = next_reader(growth);
        const char *obstacle = reader ? why_not(growth, reader, open_uses) : "nothing reads it";
        if (obstacle) {
            growth->stopped = obstacle;
            break;
        }
        for (int i = 0; i < reader->input_count; i++)
            open_uses -= is_member(growth, reader->inputs[i]);
        growth->members[growth->count++] = reader;
        growth->operands += operands_added(reader);
        const struct value *result = reader->outputs[0];
        if (node_is_strided_view(reader)) {
            position = index_into_output(growth->module, reader, &position);
            takes_home = false;
        } else {
            bool moved =
                result->home ? !takes_home : index_address(growth->module, result, &position) != address;
            const char *reason = why_not_last(growth->members[0], result, open_uses, moved);
            first_obstacle = reason && first_obstacle ? first_obstacle : reason;
            best = reason ? best : growth->count;
        }
        open_uses += result->use_count;
    }
    if (first_obstacle)
        growth->stopped = first_obstacle;
    else if (best < growth->count && growth->members[growth->count - 1]->outputs[0]->stored)
        growth->stopped = "a view of it is needed in memory";
    growth->count = best;
}

bool is_bias(const struct node *heavy, const struct value *operand)
{
    const struct shape *shape = &heavy->outputs[0]->shape;
    int axis = heavy_column_axis(heavy) - (shape->rank - operand->shape.rank);
    const struct dim *columns = shape->dims[heavy_column_axis(heavy)];
    return value_is_constant(operand) && axis >= 0 && operand->shape.dims[axis] == columns &&
           dim_is(columns, shape_fixed_count(&operand->shape));
}

// A matmul takes any strides between rows, and a convolution only its own.
bool is_residual(struct module *module, const struct node *heavy, struct value *operand)
{
    struct value *result = heavy->outputs[0];
    struct strided view;
    struct strided own;
    if (!value_as_strided(module, operand, &result->shape, &view) ||
        !value_as_strided(module, result, &result->shape, &own))
        return false;
    for (int i = 0; i < result->shape.rank; i++)
        if ((heavy->op == OP_CONV || i == heavy_column_axis(heavy)) && view.strides[i] != own.strides[i])
            return false;
    return true;
}

static bool take_into_registers(struct module *module, struct kernel *kernel, const struct node *node)
{
    struct register_epilogue *registers = &kernel->registers;
    if (registers->result->use_count != 1 || node->input_count != 2 || kernel->heavy->op == OP_POOL)
        return false;
    struct value *operand = node->inputs[node->inputs[0] == registers->result];
    bool capped = registers->high != INFINITY;
    bool clamped = capped || registers->low != -INFINITY;
    double bound = NAN;
    bool is_bound = value_as_number(operand, &bound) && !isnan(bound);
    if (node->op == OP_ADD && !clamped && !registers->bias && is_bias(kernel->heavy, operand)) {
        registers->bias = operand;
    } else if (node->op == OP_ADD && !clamped && !registers->residual &&
               is_residual(module, kernel->heavy, operand)) {
        registers->residual = operand;
        store_base(operand, "a tuned kernel adds it from memory");
    } else if (node->op == OP_MAX && is_bound && !clamped) {
        registers->low = (float)bound;
    } else if (node->op == OP_MIN && is_bound && !capped) {
        registers->high = (float)bound;
    } else {
        return false;
    }
    registers->result = node->outputs[0];
    return true;
}

static void form_kernel(struct growth *growth)
{
    struct arena *arena = growth->module->arena;
    struct kernel *kernel = NEW(arena, struct kernel);
    kernel->kind = KERNEL_HEAVY;
    kernel->heavy = growth->members[0];
    kernel->epilogue_operands = growth->operands;
    kernel->root = growth->members[growth->count - 1];
    kernel->registers =
        (struct register_epilogue){.low = -INFINITY, .high = INFINITY, .result = kernel->heavy->outputs[0]};
    bool sums_integers = node_is_integer(kernel->heavy) && !node_is_blockwise(kernel->heavy);
    bool in_registers = !sums_integers && kernel->heavy->outputs[0]->type != INGOT_INT32;
    for (int i = 0; i < growth->count; i++) {
        struct node *member = growth->members[i];
        member->kernel = kernel;
        in_registers = in_registers && (i == 0 || take_into_registers(growth->module, kernel, member));
        if (node_is_strided_view(member))
            LIST_PUSH(arena, &kernel->path, member);
    }
    if (sums_integers)
        match_requantization(growth->module, kernel, growth->members + 1, growth->count - 1);
    (sums_integers ? take_quantizer : take_gate)(growth->module, kernel);
    struct value *result = kernel->root->outputs[0];
    result->stored = result->stored ? result->stored : growth->stopped;
    LIST_PUSH(arena, &kernel->outputs, (struct kernel_output){result, false});
}

bool ends_in_silu(const struct kernel *kernel)
{
    const struct node *product = kernel->root;
    const struct value *x = kernel->registers.result;
    if (kernel->heavy->op != OP_CONV || product->op != OP_MUL)
        return false;
    int side = product->inputs[0] == x;
    const struct node *sigmoid = value_made_by(product->inputs[side], OP_SIGMOID);
    return product->inputs[1 - side] == x && sigmoid && sigmoid->inputs[0] == x;
}

void form_epilogues(struct graph *graph, int value_count, int limit)
{
    struct arena *arena = graph->module->pass_arena;
    node_list *readers = NEW_ARRAY(arena, node_list, value_count);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.items[i]->input_count; j++)
            LIST_PUSH(arena, &readers[graph->nodes.items[i]->inputs[j]->number], graph->nodes.items[i]);

    // Backwards, so that of two heavy ops that are added, the later takes the sum and the earlier is in
    // memory.
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        if (op_info(graph->nodes.items[i]->op)->class != CLASS_HEAVY)
            continue;
        struct growth growth = {
            .module = graph->module, .readers = readers, .members = {graph->nodes.items[i]}, .count = 1};
        growth.operands = node_decodes_weights(graph->nodes.items[i]) ? MOST_DECODED_FROM : 0;
        grow(&growth, limit);
        form_kernel(&growth);
        module_clear_scratch(graph->module);
    }
}
