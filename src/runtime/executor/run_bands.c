// Launches a chain of convolutions, which run band by band.
//
// An epilogue addresses an inner link's result as if that were whole. It is handed an address that puts the
// present band's rows where they lie.
#include "cpu/bands.h"
#include "runtime/executor/state.h"

enum { LINE_BYTES = 64 };

// The executor's scratch holds each thread's arguments and scratch for a nest, then the convolutions' own.
struct hooked_link {
    struct executor *executor;
    const struct step *step;
    size_t argument_bytes, thread_bytes;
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
    char *memory = executor->scratch->data + (size_t)thread * link->thread_bytes;
    void **buffers = (void **)memory;
    int64_t *dims = (int64_t *)(buffers + launch->nest.buffer_count);
    uintptr_t skipped = (uintptr_t)(band->first_row * heavy->shape.output_channels) * sizeof(float);
    for (int i = 0; i < launch->nest.buffer_count; i++) {
        bool is_result = link->is_inner && launch->buffers[i].buffer == heavy->result.place.buffer;
        buffers[i] =
            is_result ? displaced(band->data, -skipped) : executor_address(executor, launch->buffers[i]);
    }
    for (int i = 0; i < launch->nest.dim_count; i++)
        dims[i] = executor->dims[launch->dims[i]];
    struct nest_call call = {
        .buffers = buffers,
        .dims = dims,
        .row_begin = band->first_row + row_begin,
        .row_end = band->first_row + row_end,
        .column_begin = column_begin,
        .column_end = column_end,
        .scratch = memory + link->argument_bytes,
        .fault = &executor->faults[thread],
    };
    call_nest(executor, launch, &call);
}

bool run_bands(struct executor *executor, const struct step *step, struct error *error)
{
    const struct program *program = executor->program;
    size_t argument_bytes = (size_t)round_up(
        (int64_t)program->widest_step * (int64_t)(sizeof(void *) + sizeof(int64_t)), LINE_BYTES);
    size_t nest_bytes = 0;
    for (int i = 0; i < step->nest_count; i++) {
        size_t bytes = nest_job_prepare(executor, &step->nests[i]).scratch_bytes;
        nest_bytes = bytes > nest_bytes ? bytes : nest_bytes;
    }
    size_t thread_bytes = argument_bytes + nest_bytes;

    struct banded_convs convs = {.count = step->chain.link_count};
    struct hooked_link hooked[MAX_BANDED_CONVS];
    for (int i = 0; i < convs.count; i++) {
        const struct step *link = &step->chain.links[i];
        hooked[i] = (struct hooked_link){executor, link, argument_bytes, thread_bytes, i + 1 < convs.count};
        convs.links[i] = conv_of(executor, &link->heavy);
        convs.links[i].epilogue.hook = link->nest_count ? run_epilogue : NULL;
        convs.links[i].epilogue.hook_argument = &hooked[i];
    }
    size_t used = thread_bytes * (size_t)executor->threads;
    if (!reserve_scratch(executor, used + bands_scratch_bytes(&program->target, &convs, executor->threads),
                         error))
        return blame(executor, step->source, error);
    bands_run(&(struct machine){&program->target, executor->pool, executor->scratch->data + used}, &convs);
    return true;
}
