// Plans a tuned kernel's launch: its operands, its algorithm, and its weights, packed once for all who share
// them.
#include "compiler/passes/common/windows.h"
#include "compiler/passes/fuse/fusion.h"
#include "compiler/plan/planner.h"

// The choice looks at the weights, so it is kept with them.
static struct weight_format choose_for_integers(struct planner *planner, const struct node_weights *weights,
                                                const struct conv_shape *shape)
{
    if (!weights->count)
        return integer_choose(&planner->module->target, shape, NULL);
    struct digest digest = weights->digest;
    digest_add(&digest, &shape->groups, sizeof shape->groups);
    digest_add(&digest, &shape->window, sizeof shape->window);
    const struct weight_format *kept = weight_table_find(planner->weights->table, digest);
    if (kept)
        return *kept;
    struct weight_matrix matrix = read_weights(weights, 0, 0);
    struct weight_format *format = weight_table_add(planner->weights->table, digest, sizeof *format);
    return *format = integer_choose(&planner->module->target, shape, &matrix);
}

static struct weight_format choose_format(struct planner *planner, const struct kernel *kernel,
                                          const struct node_weights *weights, const struct conv_shape *shape)
{
    const struct target *target = &planner->module->target;
    if (node_is_integer(kernel->heavy))
        return choose_for_integers(planner, weights, shape);
    if (kernel->heavy->op == OP_MATMUL)
        return (struct weight_format){.tile = weights->count ? packed_tile(target, weights->columns)
                                                             : plain_tile(target)};
    struct weight_format format = conv_choose(target, shape);
    format.gates_weights &= kernel->gate && gate_is_bounded(kernel->gate);
    return format;
}

static const void *pack_once(struct planner *planner, const struct node_weights *weights,
                             const struct conv_shape *shape, struct weight_format format)
{
    struct digest digest = weights->digest;
    int64_t packing[] = {format.algorithm, format.tile, format.variant, shape->groups};
    digest_add(&digest, packing, sizeof packing);
    const void *packed = weight_table_find(planner->weights->table, digest);
    if (packed)
        return packed;

    const struct target *target = &planner->module->target;
    struct pool *pool = planner->module->pool;
    bool is_integer = node_is_integer(weights->node),
         is_matrix = weights->node->op == OP_MATMUL && !is_integer;
    size_t bytes = is_matrix ? matmul_packed_bytes(target, shape->input_channels, weights->columns)
                             : (is_integer ? integer_packed_bytes : conv_packed_bytes)(shape, format);
    budget_take_memory(&planner->module->budget, bytes);
    stage_begin(planner->options->log, "pack weights");
    void *memory = weight_table_add(planner->weights->table, digest, bytes);
    for (int64_t i = 0, first = 0; i < weights->count; first += weights->parts[i++].sizes[1]) {
        struct weight_matrix matrix = read_weights(weights, (int)i, first);
        if (is_matrix)
            matmul_pack_part(target, pool, shape->input_channels, weights->columns, first,
                             weights->parts[i].sizes[1], &matrix, memory);
        else
            (is_integer ? integer_pack : conv_pack)(pool, shape, format, &matrix, memory);
    }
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
        return;
    }
    struct node_weights weights = find_weights(planner->module, node);
    struct conv_shape shape = node->op == OP_MATMUL ? nominal_matmul_shape(node) : step->shape;
    step->format = choose_format(planner, kernel, &weights, &shape);
    step->silu = node->op == OP_CONV && !node_is_integer(node) && ends_in_silu(kernel);
    step->packed = weights.count ? pack_once(planner, &weights, &shape, step->format) : NULL;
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
    if (node->op == OP_POOL || step->packed || step->packed_buffer != NONE)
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
