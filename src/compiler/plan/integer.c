// Plans what a launch of an 8-bit kernel has beyond that of a float one.
#include "compiler/passes/common/windows.h"
#include "compiler/plan/planner.h"

// The constants of an integer product, as its node lists them.
struct integer_weights_plan {
    const struct node *node;
    struct weight_view codes, zeros, scales; // only blockwise weights have the last
    struct digest digest;
};

// False unless they are all constant.
static bool find_weights(struct module *module, const struct node *node, struct integer_weights_plan *plan)
{
    *plan = (struct integer_weights_plan){.node = node};
    if (!node_is_blockwise(node)) {
        if (!view_weights_of(module, node, &plan->codes) ||
            !view_weights(module, node->inputs[WEIGHT_ZERO], &plan->zeros))
            return false;
    } else if (view_weights(module, node->inputs[1], &plan->codes) &&
               view_weights(module, node->inputs[BLOCK_ZEROS], &plan->zeros) &&
               view_weights(module, node->inputs[BLOCK_SCALES], &plan->scales)) {
        const struct product_attributes *how = &node->attributes.product;
        int64_t facts[] = {how->block, how->depth, how->bits, how->per_byte, how->allows_bytes};
        digest_add(&plan->digest, facts, sizeof facts);
        digest_view(&plan->digest, &plan->scales);
    } else {
        throw_error(INGOT_INTERNAL, "blockwise weights are not constant");
    }
    digest_view(&plan->digest, &plan->codes);
    digest_view(&plan->digest, &plan->zeros);
    return true;
}

static struct integer_weights read_bytes(const struct integer_weights_plan *plan)
{
    bool is_matrix = plan->node->op == OP_MATMUL;
    return (struct integer_weights){.data = view_data(&plan->codes),
                                    .zeros = view_data(&plan->zeros),
                                    .is_signed = plan->zeros.base->type == INGOT_INT8,
                                    .column_stride = plan->codes.strides[is_matrix],
                                    .channel_stride = plan->codes.strides[!is_matrix],
                                    .zero_stride = plan->zeros.strides[0]};
}

static struct constant_matrix read_matrix(const struct weight_view *view)
{
    return (struct constant_matrix){view_data(view), view->strides[0], view->strides[1]};
}

static struct blockwise_weights read_blockwise(const struct integer_weights_plan *plan)
{
    const struct product_attributes *how = &plan->node->attributes.product;
    return (struct blockwise_weights){.codes = read_matrix(&plan->codes),
                                      .scales = read_matrix(&plan->scales),
                                      .zeros = read_matrix(&plan->zeros),
                                      .block = how->block,
                                      .bits = how->bits,
                                      .per_byte = how->per_byte,
                                      .is_signed = type_is_signed(plan->codes.base->type)};
}

// The choice looks at the weights, so it is kept with them.
static struct integer_format choose_format(struct planner *planner, const struct integer_weights_plan *plan,
                                           const struct conv_shape *shape)
{
    const struct target *target = &planner->module->target;
    struct digest digest = plan->digest;
    digest_add(&digest, &shape->groups, sizeof shape->groups);
    digest_add(&digest, &shape->window, sizeof shape->window);
    const struct integer_format *kept = weight_table_find(planner->weights->table, digest);
    if (kept)
        return *kept;
    struct integer_format *format = weight_table_add(planner->weights->table, digest, sizeof *format);
    if (node_is_blockwise(plan->node)) {
        struct blockwise_weights weights = read_blockwise(plan);
        *format = blockwise_choose(target, shape, &weights, plan->node->attributes.product.allows_bytes);
    } else {
        struct integer_weights weights = read_bytes(plan);
        *format = integer_choose(target, shape, &weights);
    }
    return *format;
}

static void pack_weights(struct planner *planner, struct integer_weights_plan *plan, struct heavy_step *step)
{
    const struct conv_shape *shape = &step->shape;
    struct integer_format format = step->integer->format;
    int64_t packing[] = {format.algorithm, shape->groups};
    digest_add(&plan->digest, packing, sizeof packing);
    void *memory = start_packing(planner, plan->digest, integer_packed_bytes(shape, format), &step->packed);
    if (!memory)
        return;
    if (node_is_blockwise(plan->node)) {
        struct blockwise_weights weights = read_blockwise(plan);
        blockwise_pack(planner->options->pool, shape, format, &weights, memory);
    } else {
        struct integer_weights weights = read_bytes(plan);
        integer_pack(planner->options->pool, shape, format, &weights, memory);
    }
    stage_end(planner->options->log);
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
    if (node->op == OP_MATMUL)
        step->shape = nominal_matmul_shape(node);
    if (!node_is_blockwise(node))
        integer->zero = plan_operand(planner, node->inputs[INPUT_ZERO], shape);
    struct integer_weights_plan weights;
    if (find_weights(planner->module, node, &weights)) {
        integer->format = choose_format(planner, &weights, &step->shape);
        pack_weights(planner, &weights, step);
    } else {
        integer->format = integer_choose(&planner->module->target, &step->shape, NULL);
        integer->weight_zero =
            plan_operand(planner, node->inputs[WEIGHT_ZERO], &node->inputs[WEIGHT_ZERO]->shape);
    }
    planner->weights->features |= integer_format_features(integer->format);
}
