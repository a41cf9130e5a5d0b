// Launches a chain of convolutions, which run band by band.
//
// An epilogue addresses an inner link's result as if that were whole. It is handed an address that puts the
// present band's rows where they lie.
#include "kernels/tuned/bands.h"
#include "runtime/executor/state.h"

// The executor's scratch holds each thread's arguments and scratch for a nest, then the convolutions' own.
struct hooked_link {
    struct executor *executor;
    const struct step *step;
    struct nest_room room;
    bool is_inner;
};

static void run_epilogue(void *argument, int thread, int64_t row_begin, int64_t row_end, int64_t column_begin,
                         int64_t column_end)
{
    const struct band *band = argument;
    const struct hooked_link *link = band->hook_argument;
    const struct executor *executor = link->executor;
    const struct nest_launch *launch = link->step->nests;
    const struct heavy_step *heavy = &link->step->heavy;
    thread += band->first_thread;
    char *memory = executor->scratch->data + (size_t)thread * nest_room_bytes(link->room);
    struct nest_call call = nest_call_in(executor, launch, link->room, memory, thread);
    uintptr_t skipped = (uintptr_t)(band->first_row * heavy->shape.output_channels) * sizeof(float);
    for (int i = 0; link->is_inner && i < launch->nest.buffer_count; i++)
        if (launch->buffers[i].buffer == heavy->result.place.buffer)
            ((void **)memory)[i] = displaced(band->data, -skipped);
    call.row_begin = band->first_row + row_begin;
    call.row_end = band->first_row + row_end;
    call.column_begin = column_begin;
    call.column_end = column_end;
    call_nest(executor, launch, &call);
}

bool run_bands(struct executor *executor, const struct step *step, struct error *error)
{
    const struct program *program = executor->program;
    struct nest_room room = nest_room_for(executor, step);
    struct banded_convs convs = {.count = step->chain.link_count};
    struct hooked_link hooked[MAX_BANDED_CONVS];
    for (int i = 0; i < convs.count; i++) {
        const struct step *link = &step->chain.links[i];
        hooked[i] = (struct hooked_link){executor, link, room, i + 1 < convs.count};
        convs.links[i] = conv_of(executor, &link->heavy);
        convs.links[i].epilogue.hook = link->nest_count ? run_epilogue : NULL;
        convs.links[i].epilogue.hook_argument = &hooked[i];
    }
    size_t used = nest_room_bytes(room) * (size_t)executor->threads;
    if (!reserve_scratch(executor, used + bands_scratch_bytes(&program->target, &convs, executor->threads),
                         error))
        return blame(executor, step->source, error);
    bands_run(&(struct machine){&program->target, executor->pool, executor->scratch->data + used}, &convs);
    return true;
}
