// Plans what a launch of an 8-bit kernel has beyond that of a float one.
#include "compiler/passes/common/windows.h"
#include "compiler/plan/planner.h"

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

static struct constant_matrix matrix_of(struct planner *planner, struct value *value)
{
    struct strided view;
    const void *data = constant_weights(planner, value, &view);
    if (!data)
        throw_error(INGOT_INTERNAL, "blockwise weights are not constant");
    return (struct constant_matrix){data, dim_value(view.strides[0]), dim_value(view.strides[1])};
}

static void plan_blockwise(struct planner *planner, const struct node *node, struct heavy_step *step,
                           struct integer_step *integer)
{
    const struct product_attributes *how = &node->attributes.product;
    struct blockwise_weights weights = {
        .codes = matrix_of(planner, node->inputs[1]),
        .scales = matrix_of(planner, node->inputs[BLOCK_SCALES]),
        .zeros = matrix_of(planner, node->inputs[BLOCK_ZEROS]),
        .block = how->block,
        .bits = how->bits,
        .per_byte = how->per_byte,
        .is_signed = type_is_signed(node->inputs[1]->type),
    };
    step->shape = nominal_matmul_shape(node);
    integer->format = blockwise_choose(&planner->module->target, &step->shape, &weights, how->allows_bytes);
    planner->weights->features |= integer_format_features(integer->format);
    struct packing packing = {
        weights.codes.data,
        weights.scales.data,
        {OP_DEQUANTIZE, INTEGER_BLOCKWISE, step->shape.input_channels, step->shape.output_channels,
         how->block, how->bits, integer->format.has_float_rows, weights.is_signed, weights.codes.row_stride,
         weights.codes.column_stride, weights.scales.row_stride, weights.scales.column_stride,
         integer->format.has_zeros ? (intptr_t)weights.zeros.data : 0, weights.zeros.row_stride,
         weights.zeros.column_stride}};
    void *memory =
        start_packing(planner, &packing, integer_packed_bytes(&step->shape, integer->format), &step->packed);
    if (memory) {
        blockwise_pack(planner->options->pool, &step->shape, integer->format, &weights, memory);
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
    if (node_is_blockwise(node)) {
        plan_blockwise(planner, node, step, integer);
        return;
    }
    integer->zero = plan_operand(planner, node->inputs[INPUT_ZERO], shape);
    plan_weights(planner, node, step, integer);
}
