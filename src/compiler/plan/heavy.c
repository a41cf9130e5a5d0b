// Plans a tuned kernel's launch: its operands, its algorithm, and its weights, packed once for all who share
// them.
#include "compiler/passes/common/packing.h"
#include "compiler/passes/common/windows.h"
#include "compiler/passes/fuse/fusion.h"
#include "compiler/plan/planner.h"

static const void *pack_once(struct planner *planner, const struct packed_weights *packed)
{
    const void *known = weight_table_find(planner->weights->table, packed->digest);
    if (known)
        return known;
    budget_take_memory(&planner->module->budget, packed->bytes);
    stage_begin(planner->options->log, "pack weights");
    void *memory = weight_table_add(planner->weights->table, packed->digest, packed->bytes);
    pack_weights(planner->module, packed, memory);
    stage_end(planner->options->log);
    return memory;
}

static void plan_host_weights(struct planner *planner, const struct kernel *kernel, struct heavy_step *step)
{
    const struct node *node = kernel->heavy;
    step->bias = kernel->registers.bias ? plan_constant(planner, kernel->registers.bias) : NULL;
    if (node->op == OP_POOL) {
        if (node_is_integer(node))
            step->format = integer_max_pool_format(&planner->module->target);
        else if (node_is_planar(node))
            step->format.algorithm = CONV_PLANAR;
        return;
    }
    struct packed_weights packed = choose_packing(planner->module, node);
    step->format = packed.format;
    if (node->op == OP_MATMUL && !node_is_integer(node))
        step->shape = matrix_as_conv(1, packed.shape.input_channels, packed.weights.columns);
    step->format.gates_weights &= kernel->gate && gate_is_bounded(kernel->gate);
    step->silu = node->op == OP_CONV && !node_is_integer(node) && ends_in_silu(kernel);
    step->packed = packed.weights.count ? pack_once(planner, &packed) : NULL;
    step->packed_bytes = step->packed ? (int64_t)packed.bytes : 0;
    planner->weights->features |= tile_of(step->format)->features;
}

// What an 8-bit kernel has beyond a float one.
static void plan_integer(struct planner *planner, const struct kernel *kernel, struct heavy_step *step)
{
    const struct node *node = kernel->heavy;
    const struct register_epilogue *registers = &kernel->registers;
    const struct shape *shape = &node->outputs[0]->shape;
    struct integer_step *integer = NEW(planner->arena, struct integer_step);
    step->integer = integer;
    integer->offset = registers->offset ? plan_constant(planner, registers->offset) : NULL;
    integer->table = registers->table ? plan_constant(planner, registers->table) : NULL;
    integer->scale = plan_operand(planner, registers->scale, shape);
    integer->row_scale = plan_operand(planner, registers->row_scale, shape);
    integer->requantization = registers->requantization;
    integer->requantization.type = registers->result->type;
    integer->requantization.low = registers->low;
    integer->requantization.high = registers->high;
    bool has_zeros = node->op != OP_POOL && !node_is_blockwise(node);
    struct value *weight_zero = has_zeros && !step->packed ? node->inputs[WEIGHT_ZERO] : NULL;
    integer->zero = plan_operand(planner, has_zeros ? node->inputs[INPUT_ZERO] : NULL, shape);
    integer->weight_zero = plan_operand(planner, weight_zero, weight_zero ? &weight_zero->shape : NULL);
    integer->block = NONE;
    if (registers->result != kernel->root->outputs[0]) {
        integer->block = plan_buffer(planner, registers->result);
        planner->buffers.items[integer->block].kind = BUFFER_BLOCK;
    }
}

// The result's batch axes, then the operand's own two.
static struct shape matrix_shape(const struct value *operand, const struct shape *result)
{
    struct shape shape = *result;
    for (int i = 1; i <= 2; i++)
        shape.dims[shape.rank - i] = operand->shape.dims[operand->shape.rank - i];
    return shape;
}

static void plan_inputs(struct planner *planner, const struct kernel *kernel, struct heavy_step *step)
{
    const struct node *node = kernel->heavy;
    const struct shape *result = &node->outputs[0]->shape;
    bool matrices = node->op == OP_MATMUL;
    struct shape input = matrices ? matrix_shape(node->inputs[0], result) : node->inputs[0]->shape;
    step->input = plan_operand(planner, kernel->gated ? kernel->gated : node->inputs[0], &input);
    step->gate = plan_operand(planner, kernel->gate, &input);
    step->weights.place.buffer = NONE;
    if (node->op == OP_POOL || step->packed || step->packed_buffer != NONE || step->weight_nest)
        return;
    struct shape weights = matrices ? matrix_shape(node->inputs[1], result) : node->inputs[1]->shape;
    step->weights = plan_operand(planner, node->inputs[1], &weights);
}

// The tuned kernel writes, with its own strides, into the buffer of the epilogue's result.
static struct operand plan_result(struct planner *planner, const struct kernel *kernel)
{
    struct value *sums = kernel->heavy->outputs[0];
    struct value alias = *kernel->root->outputs[0];
    plan_buffer(planner, &alias);
    alias.shape = sums->shape;
    alias.has_order = sums->has_order;
    for (int i = 0; i < MAX_RANK; i++)
        alias.order[i] = sums->order[i];
    return plan_operand(planner, &alias, &alias.shape);
}

void plan_heavy(struct planner *planner, const struct kernel *kernel, struct step *step)
{
    const struct node *node = kernel->heavy;
    const struct register_epilogue *registers = &kernel->registers;
    struct heavy_step *heavy = &step->heavy;
    step->kind = node->op == OP_MATMUL ? STEP_MATMUL : node->op == OP_CONV ? STEP_CONV : STEP_POOL;
    if (node->op == OP_CONV) {
        heavy->shape = nominal_conv_shape(node);
    } else if (node->op == OP_POOL) {
        heavy->shape.window = nominal_window(node);
        heavy->pooling = node->attributes.window.pooling;
    }
    heavy->packed_buffer = heavy->bias_buffer = NONE;
    (node->placement == ON_HOST ? plan_host_weights : plan_gpu_weights)(planner, kernel, heavy);
    if (node_is_integer(node))
        plan_integer(planner, kernel, heavy);
    plan_inputs(planner, kernel, heavy);
    heavy->pads = plan_dims(planner, node->dims, node->dim_count);
    heavy->result = plan_result(planner, kernel);
    heavy->residual = plan_operand(planner, registers->residual, &node->outputs[0]->shape);
    heavy->low = registers->low;
    heavy->high = registers->high;
    if (registers->result != kernel->root->outputs[0] && !heavy->silu)
        plan_nests(planner, kernel, step);
}
