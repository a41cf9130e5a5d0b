// Plans what only a GPU needs: its constants and packed weights, which the program does not keep, and
// transfers.
#include "compiler/passes/common/packing.h"
#include "compiler/plan/planner.h"
#include "compiler/upload.h"
#include "gpu/launch/support.h"

// NONE until it has been uploaded to the planner's placement.
static int *upload_number(struct planner *planner, struct digest digest)
{
    digest_add(&digest, &planner->placement, sizeof planner->placement);
    return map_number(planner->module->pass_arena, &planner->weights->uploads, &digest, sizeof digest);
}

int plan_upload(struct planner *planner, const struct value *constant)
{
    const struct plan_options *options = planner->options;
    int *number = upload_number(planner, value_digest(constant));
    if (*number == NONE && options->upload)
        *number =
            upload_constant(options->upload, planner->placement, value_data(constant), value_bytes(constant));
    return options->upload ? *number : 0;
}

static int pack_and_upload(struct planner *planner, const struct node_weights *weights,
                           const struct conv_shape *shape, size_t bytes)
{
    budget_take_memory(&planner->module->budget, bytes);
    stage_begin(planner->options->log, "pack weights");
    size_t size = type_size(weights->node->inputs[1]->type);
    char *memory = arena_alloc_data(planner->module->scratch, bytes);
    for (int64_t i = 0, first = 0; i < weights->count; first += weights->parts[i++].sizes[1]) {
        const int64_t *sizes = weights->parts[i].sizes;
        struct weight_matrix matrix = read_weights(weights, (int)i, first);
        if (weights->node->op == OP_CONV)
            gpu_pack_filters(shape, matrix.data, matrix.scales.data, (float *)memory);
        else
            gpu_pack_matrix(sizes[0], sizes[1], matrix.data, size, matrix.channel_stride,
                            matrix.column_stride, matrix.halves ? NULL : matrix.scales.data,
                            memory + (size_t)first * size, weights->columns);
    }
    stage_end(planner->options->log);
    return upload_constant(planner->options->upload, planner->placement, memory, bytes);
}

static const struct nest_launch *plan_weight_nest(struct planner *planner, struct value *weights)
{
    struct kernel kernel = {.root = weights->producer, .keeps_loops = true};
    LIST_PUSH(planner->module->scratch, &kernel.outputs, (struct kernel_output){weights, false});
    struct bound_nest *bound = kernel_nests(planner->module, &kernel).items;
    // Its store is never made, so any other buffer may stand in for that one.
    struct nest_buffer *buffers = bound->buffers.items;
    for (int i = 0; i < bound->buffers.count; i++)
        if (buffers[i].value == weights)
            buffers[i] = buffers[i == 0];
    struct nest_launch launch = plan_launch(planner, bound);
    return arena_copy(planner->arena, &launch, sizeof launch);
}

void plan_gpu_weights(struct planner *planner, const struct kernel *kernel, struct heavy_step *step)
{
    const struct node *node = kernel->heavy;
    if (kernel->registers.bias)
        step->bias_buffer = plan_buffer(planner, kernel->registers.bias);
    if (node->op == OP_POOL)
        return;
    if (node_decodes_weights(node)) {
        step->weight_nest = plan_weight_nest(planner, node->inputs[1]);
        return;
    }
    // Halves carry no scale, so one matrix of them is read as it is, and a gather may share it.
    ingot_type type = step->weights.type = node->inputs[1]->type;
    struct node_weights weights = find_weights(planner->module, node);
    if (!weights.count || (weights.count == 1 && type_is_half(type)))
        return;
    int64_t count = node->op == OP_CONV ? shape_fixed_count(&node->inputs[1]->shape)
                                        : weights.parts->sizes[0] * weights.columns;
    digest_add(&weights.digest, &step->shape.groups, sizeof step->shape.groups);
    int *number = upload_number(planner, weights.digest);
    if (*number == NONE)
        *number = planner->options->upload
                      ? pack_and_upload(planner, &weights, &step->shape, (size_t)count * type_size(type))
                      : 0;
    step->packed_buffer = add_buffer(
        planner, (struct buffer){.kind = BUFFER_CONSTANT,
                                 .index = *number,
                                 .count = plan_dim(planner, dim_constant(&planner->module->dims, count)),
                                 .element_bytes = (int)type_size(type),
                                 .placement = planner->placement});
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
    // A stream has memory of its own for its caches, so they take none of the workspace.
    struct buffer *source = &planner->buffers.items[step->transfer.from.buffer];
    if (!uploads && step->transfer.port != NONE &&
        planner->graph->outputs.items[step->transfer.port].in_place && source->kind == BUFFER_WORKSPACE)
        source->kind = BUFFER_LATE;
}
