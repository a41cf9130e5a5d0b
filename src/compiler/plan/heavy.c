// Plans a tuned kernel's launch: its operands, its algorithm, and its weights, packed once for all who share
// them.
#include "compiler/passes/common/windows.h"
#include "compiler/passes/fuse/fusion.h"
#include "compiler/plan/planner.h"

const float *scale_of(struct planner *planner, const struct node *node)
{
    if (node->input_count < 3)
        return NULL;
    const struct value *scale = node->inputs[2];
    if ((uintptr_t)scale->data % sizeof(float) == 0)
        return scale->data;
    return arena_copy(planner->module->pass_arena, scale->data, value_bytes(scale));
}

void *start_packing(struct planner *planner, const struct packing *packing, size_t bytes, const void **packed)
{
    *packed = map_get(&planner->weights->packed, packing, sizeof *packing);
    if (*packed)
        return NULL;
    budget_take_memory(&planner->module->budget, bytes);
    stage_begin(planner->options->log, "pack weights");
    void *memory = arena_alloc_data(planner->arena, bytes);
    *map_slot(planner->module->pass_arena, &planner->weights->packed, packing, sizeof *packing) = memory;
    *packed = memory;
    return memory;
}

const void *constant_weights(struct planner *planner, struct value *weights, struct strided *view)
{
    if (shape_fixed_count(&weights->shape) < 0 ||
        !value_as_strided(planner->module, weights, &weights->shape, view) ||
        !value_is_constant(view->base) || !dim_is_constant(view->offset))
        return NULL;
    for (int i = 0; i < weights->shape.rank; i++)
        if (!dim_is_constant(view->strides[i]))
            return NULL;
    return (const char *)view->base->data + dim_value(view->offset) * (int64_t)type_size(weights->type);
}

const void *constant_matrix(struct planner *planner, const struct node *matmul, struct strided *view)
{
    struct value *weights = matmul->inputs[1];
    const void *data = constant_weights(planner, weights, view);
    if (!data)
        return NULL;
    int rank = weights->shape.rank;
    for (int i = 0; i < rank - 2; i++)
        if (!dim_is(view->strides[i], 0))
            return NULL;
    int64_t count = dim_value(weights->shape.dims[rank - 2]) * dim_value(weights->shape.dims[rank - 1]);
    bool carries_scale = matmul->input_count > 2 && !node_is_integer(matmul);
    return value_is_spread(weights, count) && !carries_scale ? NULL : data;
}

static void pack_parts(struct planner *planner, const struct node *node, const float *scale, float *memory)
{
    const struct target *target = &planner->module->target;
    const struct shape *result = &node->outputs[0]->shape;
    int64_t first = 0, all = dim_value(result->dims[result->rank - 1]);
    for (int part = 0; part < max_int(node->input_count - 2, 1); part++) {
        struct value *weights = matrix_part(node, part);
        int rank = weights->shape.rank;
        int64_t k = dim_value(weights->shape.dims[rank - 2]);
        int64_t n = dim_value(weights->shape.dims[rank - 1]);
        struct strided view;
        const void *data = constant_weights(planner, weights, &view);
        if (!data)
            throw_error(INGOT_INTERNAL, "a merged matmul's weights are not constant");
        matmul_pack_part(target, planner->options->pool, k, all, first, n, data,
                         dim_value(view.strides[rank - 2]), dim_value(view.strides[rank - 1]), scale, memory);
        first += n;
        scale = scale ? scale + n : NULL;
    }
}

static void pack_matrix(struct planner *planner, const struct node *node, struct heavy_step *step)
{
    struct value *weights = node->inputs[1];
    int rank = weights->shape.rank;
    struct strided view;
    const void *data = constant_matrix(planner, node, &view);
    if (!data)
        return;
    const struct shape *result = &node->outputs[0]->shape;
    int64_t k = dim_value(weights->shape.dims[rank - 2]);
    int64_t n = dim_value(result->dims[result->rank - 1]);
    step->is_bfloat16 = matmul_is_bfloat16(&planner->module->target, n);
    struct packing packing = {data,
                              scale_of(planner, node),
                              {OP_MATMUL, k, n, dim_value(view.strides[rank - 2]),
                               dim_value(view.strides[rank - 1]), node->input_count > 3 ? node->id : 0}};
    float *memory =
        start_packing(planner, &packing, matmul_packed_bytes(&planner->module->target, k, n), &step->packed);
    if (memory) {
        pack_parts(planner, node, packing.parameters, memory);
        stage_end(planner->options->log);
    }
}

static void pack_filters(struct planner *planner, const struct node *node, struct heavy_step *step)
{
    struct strided view;
    const void *data = constant_weights(planner, node->inputs[1], &view);
    if (!data)
        return;
    const struct target *target = &planner->module->target;
    const struct conv_shape *shape = &step->shape;
    struct packing packing = {data,
                              scale_of(planner, node),
                              {OP_CONV, step->format.algorithm, step->format.variant, shape->groups,
                               shape->input_channels, shape->output_channels}};
    for (int i = 0; i < WINDOW_AXES; i++) {
        packing.layout[6 + 3 * i] = shape->window.kernel[i];
        packing.layout[7 + 3 * i] = shape->window.stride[i];
        packing.layout[8 + 3 * i] = shape->window.dilation[i];
    }
    float *memory =
        start_packing(planner, &packing, conv_packed_bytes(target, shape, step->format), &step->packed);
    if (memory) {
        conv_pack(target, planner->options->pool, shape, step->format, data, packing.parameters, memory);
        stage_end(planner->options->log);
    }
}

static void plan_host_weights(struct planner *planner, const struct kernel *kernel, struct heavy_step *step)
{
    const struct node *node = kernel->heavy;
    if (node->op == OP_MATMUL) {
        pack_matrix(planner, node, step);
    } else if (node->op == OP_CONV) {
        step->format = conv_choose(&planner->module->target, &step->shape);
        step->format.gates_weights &= kernel->gate && gate_is_bounded(kernel->gate);
        step->silu = ends_in_silu(kernel);
        pack_filters(planner, node, step);
    }
    step->bias = kernel->registers.bias ? plan_constant(planner, kernel->registers.bias) : NULL;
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
