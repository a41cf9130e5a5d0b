// Copies a kernel's nests into the program, and ties their arguments to its buffers and dims.
#include "compiler/ir/node.h"
#include "compiler/plan/planner.h"

enum { ACCESS_COST = 4 }; // in additions

static struct stage copy_stage(struct arena *arena, struct stage stage, int loop_count, int *cost)
{
    struct instruction *instructions =
        arena_copy(arena, stage.instructions, (size_t)stage.instruction_count * sizeof *instructions);
    for (int i = 0; i < stage.instruction_count; i++) {
        struct access *access = &instructions[i].access;
        if (access->strides) {
            access->strides =
                arena_copy(arena, access->strides, (size_t)loop_count * sizeof *access->strides);
            *cost += ACCESS_COST;
        } else if (instructions[i].kind == INSTRUCTION_SCALAR) {
            *cost += op_info((enum op)instructions[i].op)->cost;
        }
    }
    stage.instructions = instructions;
    return stage;
}

struct nest_launch plan_launch(struct planner *planner, const struct bound_nest *bound)
{
    struct arena *arena = planner->arena;
    struct nest_launch launch = {.nest = bound->nest};
    struct nest *nest = &launch.nest;
    struct stage *stages = NEW_ARRAY(arena, struct stage, nest->stage_count);
    for (int i = 0; i < nest->stage_count; i++)
        stages[i] = copy_stage(arena, nest->stages[i], nest->loop_count, &launch.cost);
    nest->stages = stages;
    nest->extents = arena_copy(arena, nest->extents, (size_t)nest->loop_count * sizeof *nest->extents);
    nest->locals = arena_copy(arena, nest->locals, (size_t)nest->local_count * sizeof *nest->locals);

    struct place *buffers = NEW_ARRAY(arena, struct place, nest->buffer_count);
    for (int i = 0; i < nest->buffer_count; i++) {
        buffers[i].buffer = plan_buffer(planner, bound->buffers.items[i].value);
        buffers[i].offset = plan_dim(planner, bound->buffers.items[i].offset);
    }
    int *sites = NEW_ARRAY(arena, int, bound->sites.count);
    for (int i = 0; i < bound->sites.count; i++)
        sites[i] = node_source(bound->sites.items[i]);
    launch.buffers = buffers;
    launch.sites = sites;
    launch.dims = plan_dims(planner, bound->dims.items, bound->dims.count);
    planner->widest_step = (int)max_int(planner->widest_step, nest->buffer_count);
    return launch;
}

void plan_nests(struct planner *planner, const struct kernel *kernel, struct step *step)
{
    if (node_is_assembled(kernel->root) ||
        (shape_fixed_count(&kernel->root->outputs[0]->shape) == 0 && kernel->outputs.count == 1))
        return;
    struct nest_list nests = kernel_nests(planner->module, kernel);
    step->nest_count = nests.count;
    step->nests = NEW_ARRAY(planner->arena, struct nest_launch, nests.count);
    for (int i = 0; i < nests.count; i++)
        step->nests[i] = plan_launch(planner, &nests.items[i]);
}
