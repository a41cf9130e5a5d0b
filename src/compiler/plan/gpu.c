// Plans what only a GPU needs: its constants and packed weights, which the program does not keep, and
// transfers.
#include "compiler/plan/planner.h"
#include "gpu/launch/forms.h"

static int upload(const struct planner *planner, const void *data, size_t bytes)
{
    const struct plan_options *options = planner->options;
    return options->upload ? options->upload(options->uploads, planner->placement, data, bytes) : 0;
}

int plan_upload(struct planner *planner, const struct value *constant)
{
    size_t bytes = value_bytes(constant);
    uintptr_t key[] = {(uintptr_t)constant->data, bytes, (uintptr_t)planner->placement};
    int *number = map_number(planner->module->pass_arena, &planner->weights->constants, key, sizeof key);
    if (*number == NONE) {
        *number = upload(planner, constant->data, bytes);
    }
    return *number;
}

static void pack_matrices(struct planner *planner, const struct node *node, const float *scale, float *memory)
{
    const struct shape *result = &node->outputs[0]->shape;
    for (int part = 0; part < max_int(node->input_count - 2, 1); part++) {
        struct value *weights = matrix_part(node, part);
        int rank = weights->shape.rank;
        int64_t n = dim_value(weights->shape.dims[rank - 1]);
        struct strided view;
        const void *data = constant_weights(planner, weights, &view);
        if (!data)
            throw_error(INGOT_INTERNAL, "a merged matmul's weights are not constant");
        gpu_pack_matrix(dim_value(weights->shape.dims[rank - 2]), n, data, dim_value(view.strides[rank - 2]),
                        dim_value(view.strides[rank - 1]), scale, memory,
                        dim_value(result->dims[result->rank - 1]));
        memory += n;
        scale = scale ? scale + n : NULL;
    }
}

// A constant's weights, as one step reads them.
struct weights {
    const struct node *node;
    const struct conv_shape *shape; // of a convolution
    struct strided view;
    const void *data;
    int64_t count;
};

static int pack_and_upload(struct planner *planner, const struct weights *weights, const float *scale)
{
    if (!planner->options->upload)
        return 0;
    // One layer's weights are held at a time.
    struct arena *arena = child_arena(planner->scratch);
    size_t bytes = (size_t)weights->count * sizeof(float);
    budget_take_memory(&planner->module->budget, bytes);
    stage_begin(planner->options->log, "pack weights");
    float *memory = arena_alloc_data(arena, bytes);
    if (weights->node->op == OP_MATMUL) {
        pack_matrices(planner, weights->node, scale, memory);
    } else {
        gpu_pack_filters(weights->shape, weights->data, scale, memory);
    }
    stage_end(planner->options->log);
    int number = upload(planner, memory, bytes);
    arena_free(arena);
    return number;
}

static int plan_packed(struct planner *planner, const struct weights *weights)
{
    const struct node *node = weights->node;
    const struct shape *shape = &node->inputs[1]->shape;
    const float *scale = scale_of(planner, node);
    intptr_t key[6 + 2 * MAX_RANK] = {(intptr_t)weights->data,
                                      (intptr_t)scale,
                                      planner->placement,
                                      node->op,
                                      node->op == OP_CONV ? weights->shape->groups : 0,
                                      node->input_count > 3 ? node->id : NONE};
    for (int i = 0; i < shape->rank; i++) {
        key[6 + 2 * i] = dim_value(shape->dims[i]);
        key[7 + 2 * i] = dim_value(weights->view.strides[i]);
    }
    int *number = map_number(planner->module->pass_arena, &planner->weights->packed, key, sizeof key);
    if (*number == NONE)
        *number = pack_and_upload(planner, weights, scale);
    return add_buffer(planner, (struct buffer){.kind = BUFFER_CONSTANT,
                                               .index = *number,
                                               .count = plan_dim(planner, dim_constant(&planner->module->dims,
                                                                                       weights->count)),
                                               .element_bytes = sizeof(float),
                                               .placement = planner->placement});
}

void plan_gpu_weights(struct planner *planner, const struct kernel *kernel, struct heavy_step *step)
{
    const struct node *node = kernel->heavy;
    if (kernel->registers.bias)
        step->bias_buffer = plan_buffer(planner, kernel->registers.bias);
    if (node->op == OP_POOL)
        return;
    struct weights weights = {.node = node, .shape = &step->shape};
    weights.data = node->op == OP_MATMUL ? constant_matrix(planner, node, &weights.view)
                                         : constant_weights(planner, node->inputs[1], &weights.view);
    if (!weights.data)
        return;
    const struct shape *own = &node->inputs[1]->shape, *result = &node->outputs[0]->shape;
    weights.count = node->op == OP_MATMUL
                        ? dim_value(own->dims[own->rank - 2]) * dim_value(result->dims[result->rank - 1])
                        : shape_fixed_count(own);
    step->packed_buffer = plan_packed(planner, &weights);
}

static int port_served(const struct planner *planner, const struct value *on_host)
{
    if (planner->graph->nested || on_host->use_count != 1)
        return NONE;
    const struct map *ports = on_host->producer ? &planner->output_numbers : &planner->input_numbers;
    const int *port = map_get(ports, &on_host->id, sizeof on_host->id);
    return port ? *port : NONE;
}

void plan_transfer(struct planner *planner, const struct node *node, struct step *step)
{
    struct value *from = node->inputs[0], *to = node->outputs[0];
    struct arena *names = &((struct kernel_table *)planner->program->kernels)->arena;
    bool uploads = to->placement != ON_HOST;
    const struct node *maker = value_base(from)->producer;
    if (maker && maker->kernel && maker->kernel->root->position > node->position)
        throw_error(INGOT_INTERNAL, "a transfer comes before the kernel that writes its operand");
    planner->placement = ON_HOST;
    step->kind = STEP_TRANSFER;
    step->placement = uploads ? to->placement : from->placement;
    step->flops = plan_dim(planner, dim_constant(&planner->module->dims, 0));
    step->bytes = plan_dim(planner, value_bytes_as_dim(planner->module, to));
    step->transfer =
        (struct transfer_step){.from = plan_operand(planner, from, &from->shape).place,
                               .to = plan_operand(planner, to, &to->shape).place,
                               .port = port_served(planner, uploads ? from : to),
                               .profile_name = arena_format(names, "%s %s", uploads ? "upload" : "download",
                                                            to->name ?: "a tensor")};
}
