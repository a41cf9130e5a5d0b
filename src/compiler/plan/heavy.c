// Plans a tuned kernel's launch: its operands, its algorithm, and its weights, packed once for all who share
// them.
#include "compiler/passes/common/windows.h"
#include "compiler/passes/fuse/fusion.h"
#include "compiler/plan/planner.h"

static void pack_matrices(struct planner *planner, struct float_weights_plan *weights,
                          struct heavy_step *step)
{
    const struct target *target = &planner->module->target;
    int64_t k = weights->views->sizes[0], n = weights->columns;
    step->is_bfloat16 = matmul_is_bfloat16(target, n);
    float *memory = start_packing(planner, weights->digest, matmul_packed_bytes(target, k, n), &step->packed);
    if (!memory)
        return;
    const float *scale = weights->scale ? value_data(weights->scale) : NULL;
    for (int64_t i = 0, first = 0; i < weights->count; first += weights->views[i++].sizes[1]) {
        const struct weight_view *view = &weights->views[i];
        matmul_pack_part(target, planner->options->pool, k, n, first, view->sizes[1], view_data(view),
                         view->strides[0], view->strides[1], scale ? scale + first : NULL, memory);
    }
    stage_end(planner->options->log);
}

static void pack_filters(struct planner *planner, struct float_weights_plan *weights, struct heavy_step *step)
{
    const struct target *target = &planner->module->target;
    const struct conv_shape *shape = &step->shape;
    int64_t packing[] = {step->format.algorithm, step->format.variant, shape->groups};
    digest_add(&weights->digest, packing, sizeof packing);
    float *memory = start_packing(planner, weights->digest, conv_packed_bytes(target, shape, step->format),
                                  &step->packed);
    if (!memory)
        return;
    conv_pack(target, planner->options->pool, shape, step->format, view_data(weights->views),
              weights->scale ? value_data(weights->scale) : NULL, memory);
    stage_end(planner->options->log);
}

static void plan_host_weights(struct planner *planner, const struct kernel *kernel, struct heavy_step *step)
{
    const struct node *node = kernel->heavy;
    step->bias = kernel->registers.bias ? plan_constant(planner, kernel->registers.bias) : NULL;
    if (node->op == OP_POOL)
        return;
    if (node->op == OP_CONV) {
        step->format = conv_choose(&planner->module->target, &step->shape);
        step->format.gates_weights &= kernel->gate && gate_is_bounded(kernel->gate);
        step->silu = ends_in_silu(kernel);
    }
    struct float_weights_plan weights = find_float_weights(planner->module, node);
    if (weights.count)
        (node->op == OP_MATMUL ? pack_matrices : pack_filters)(planner, &weights, step);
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
    if (node->op == OP_POOL || step->packed || step->packed_buffer != NONE)
        return;
    if (node->input_count > 2 && !step->integer)
        throw_error(INGOT_INTERNAL, "weights that carry a scale were not packed");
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
    if (node_is_integer(node))
        plan_integer(planner, kernel, heavy);
    else
        (node->placement == ON_HOST ? plan_host_weights : plan_gpu_weights)(planner, kernel, heavy);
    plan_inputs(planner, kernel, heavy);
    heavy->pads = plan_dims(planner, node->dims, node->dim_count);
    heavy->result = plan_result(planner, kernel);
    heavy->residual = plan_operand(planner, registers->residual, &node->outputs[0]->shape);
    heavy->low = registers->low;
    heavy->high = registers->high;
    if (registers->result != kernel->root->outputs[0] && !heavy->silu)
        plan_nests(planner, kernel, step);
}
