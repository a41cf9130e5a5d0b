// Plans a chain: a step for each link, with no memory for what passes between them.
#include <string.h>

#include "compiler/plan/planner.h"

// Gives the row kernel's length a dim of its own, so that it can shrink while strides and counts stay.
static void free_row_length(struct planner *planner, struct nest_launch *rows, int columns)
{
    struct nest *nest = &rows->nest;
    struct amount *extents =
        arena_copy(planner->arena, nest->extents, (size_t)nest->loop_count * sizeof *extents);
    int *dims = NEW_ARRAY(planner->arena, int, nest->dim_count + 1);
    for (int i = 0; i < nest->dim_count; i++)
        dims[i] = rows->dims[i];
    dims[nest->dim_count] = columns;
    extents[nest->loop_count - 1] = (struct amount){0, nest->dim_count++};
    nest->extents = extents;
    rows->dims = dims;
    planner->widest_step = (int)max_int(planner->widest_step, nest->dim_count);
}

static const struct chain_mask *plan_mask(struct planner *planner, const struct score_mask *mask,
                                          struct nest_launch *rows)
{
    struct chain_mask *planned = NEW(planner->arena, struct chain_mask);
    *planned = (struct chain_mask){plan_operand(planner, mask->value, mask->shape), mask->hides_where,
                                   mask->fill, mask->gain};
    free_row_length(planner, rows, planned->operand.sizes[mask->shape->rank - 1]);
    return planned;
}

void plan_chain(struct planner *planner, const struct kernel *kernel, struct step *step)
{
    int count = kernel->links.count;
    struct step *links = NEW_ARRAY(planner->arena, struct step, count);
    for (int i = 0; i < count; i++) {
        const struct kernel *link = kernel->links.items[i];
        int result = plan_buffer(planner, link->root->outputs[0]);
        if (i + 1 < count)
            planner->buffers.items[result].kind = BUFFER_BLOCK;
        (link->heavy ? plan_heavy : plan_nests)(planner, link, &links[i]);
        step->nest_count += links[i].nest_count;
    }
    struct nest_launch *nests = step->nests = NEW_ARRAY(planner->arena, struct nest_launch, step->nest_count);
    for (int i = 0; i < count; i++) {
        if (links[i].nest_count)
            links[i].nests = memcpy(nests, links[i].nests, (size_t)links[i].nest_count * sizeof *nests);
        nests += links[i].nest_count;
    }
    step->kind = STEP_CHAIN;
    step->chain = (struct chain_step){
        count, links, kernel->mask.value ? plan_mask(planner, &kernel->mask, links[1].nests) : NULL};
}
