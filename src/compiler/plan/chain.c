// Plans a chain: a step for each link, with no memory for what passes between them.
#include <string.h>

#include "compiler/plan/planner.h"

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
    step->chain = (struct chain_step){count, links};
}
