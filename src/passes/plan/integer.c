// Plans what a launch of an 8-bit kernel has beyond that of a float one.
#include "passes/common/windows.h"
#include "passes/plan/planner.h"

// False unless both the weights and their zero points are constant.
static bool find_weights(struct planner *planner, const struct node *node, struct integer_weights *weights)
{
    struct value *zero = node->inputs[WEIGHT_ZERO];
    struct strided view, zeros;
    bool is_matrix = node->op == OP_MATMUL;
    weights->data =
        is_matrix ? constant_matrix(planner, node, &view) : constant_weights(planner, node->inputs[1], &view);
    weights->zeros = constant_weights(planner, zero, &zeros);
    if (!weights->data || !weights->zeros)
        return false;
    int rank = node->inputs[1]->shape.rank;
    weights->is_signed = zero->type == INGOT_INT8;
    weights->column_stride = dim_value(view.strides[is_matrix ? rank - 1 : 0]);
    weights->channel_stride = dim_value(view.strides[is_matrix ? rank - 2 : 1]);
    weights->zero_stride = zero->shape.rank ? dim_value(zeros.strides[0]) : 0;
    return true;
}

static void plan_weights(struct planner *planner, const struct node *node, struct heavy_step *step,
                         struct integer_step *integer)
{
    struct integer_weights weights;
    if (node->op == OP_MATMUL)
        step->shape = nominal_matmul_shape(node);
    bool is_constant = find_weights(planner, node, &weights);
    integer->format = integer_choose(&planner->module->target, &step->shape, is_constant ? &weights : NULL);
    planner->weights->features |= integer_format_features(integer->format);
    if (!is_constant) {
        integer->weight_zero =
            plan_operand(planner, node->inputs[WEIGHT_ZERO], &node->inputs[WEIGHT_ZERO]->shape);
        return;
    }
    const struct conv_shape *shape = &step->shape;
    const int64_t *kernel = shape->window.kernel;
    struct packing packing = {weights.data,
                              weights.zeros,
                              {OP_DEQUANTIZE, integer->format.algorithm, shape->groups, shape->input_channels,
                               shape->output_channels, kernel[0], kernel[1], kernel[2], weights.is_signed,
                               weights.column_stride, weights.channel_stride, weights.zero_stride}};
    void *memory =
        start_packing(planner, &packing, integer_packed_bytes(shape, integer->format), &step->packed);
    if (memory) {
        integer_pack(planner->options->pool, shape, integer->format, &weights, memory);
        stage_end(planner->options->log);
    }
}

void plan_integer(struct planner *planner, const struct kernel *kernel, struct heavy_step *step)
{
    const struct node *node = kernel->heavy;
    const struct register_epilogue *registers = &kernel->registers;
    const struct shape *shape = &node->outputs[0]->shape;
    struct integer_step *integer = NEW(planner->arena, struct integer_step);
    step->integer = integer;
    step->bias = registers->bias ? plan_constant(planner, registers->bias) : NULL;
    integer->offset = registers->offset ? plan_constant(planner, registers->offset) : NULL;
    integer->table = registers->table ? plan_constant(planner, registers->table) : NULL;
    integer->scale = plan_operand(planner, registers->scale, shape);
    integer->row_scale = plan_operand(planner, registers->row_scale, shape);
    integer->requantization = registers->requantization;
    integer->requantization.type = registers->result->type;
    integer->requantization.low = registers->low;
    integer->requantization.high = registers->high;
    integer->zero = integer->weight_zero = plan_operand(planner, NULL, NULL);
    integer->block = NONE;
    if (registers->result != kernel->root->outputs[0]) {
        integer->block = plan_buffer(planner, registers->result);
        planner->buffers.items[integer->block].kind = BUFFER_BLOCK;
    }
    if (node->op == OP_POOL) {
        integer->format = integer_max_pool_format(&planner->module->target);
        return;
    }
    integer->zero = plan_operand(planner, node->inputs[INPUT_ZERO], shape);
    plan_weights(planner, node, step, integer);
}
