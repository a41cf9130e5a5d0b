// Launches a chain of convolutions, which run band by band.
#include "kernels/tuned/bands.h"
#include "runtime/executor/state.h"

// The executor's scratch holds each thread's arguments and scratch for a nest, then the convolutions' own.
bool run_bands(struct executor *executor, const struct step *step, struct error *error)
{
    const struct program *program = executor->program;
    struct nest_room room = nest_room_for(executor, step);
    struct banded_convs convs = {.count = step->chain.link_count, .hook = run_block_epilogue};
    struct block_epilogue epilogues[MAX_BANDED_CONVS];
    for (int i = 0; i < convs.count; i++) {
        const struct step *link = &step->chain.links[i];
        int inner = i + 1 < convs.count ? link->heavy.result.place.buffer : NONE;
        epilogues[i] = (struct block_epilogue){executor, link->nests, room, inner};
        convs.links[i] = conv_of(executor, &link->heavy);
        convs.links[i].epilogue.hook_argument = link->nest_count ? &epilogues[i] : NULL;
    }
    size_t used = nest_room_bytes(room) * (size_t)executor->threads;
    if (!reserve_scratch(executor, used + bands_scratch_bytes(&program->target, &convs, executor->threads),
                         error))
        return blame(executor, step->source, error);
    bands_run(&(struct machine){&program->target, executor->pool, executor->scratch->data + used}, &convs);
    return true;
}
