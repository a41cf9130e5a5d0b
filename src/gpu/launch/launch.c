// Gathers the arguments that every kind of launch has.
#include <stdlib.h>

#include "gpu/launch/code.h"

const struct gpu_blocking *gpu_blocking_within(int threads)
{
    static const struct gpu_blocking blockings[] = {
        {.threads = 256, .side = 16, .small_tile = 64, .large_tile = 128, .thin_columns = 32},
        {.threads = 64, .side = 8, .small_tile = 32, .large_tile = 64, .thin_columns = 8},
        {.threads = LEAST_THREADS, .side = 4, .small_tile = 16, .thin_columns = 4},
    };
    for (int i = 0; i < COUNT_OF(blockings); i++)
        if (blockings[i].threads <= threads)
            return &blockings[i];
    return NULL;
}

bool stage_reduces(const struct nest *nest, const struct stage *stage)
{
    for (int k = 0; k < stage->instruction_count; k++)
        if (stage->instructions[k].kind == INSTRUCTION_PUT &&
            nest->locals[stage->instructions[k].index].kind >= LOCAL_SUM)
            return true;
    return false;
}

int nest_site_count(const struct nest *nest)
{
    int count = 0;
    for (const struct stage *stage = nest->stages; stage < nest->stages + nest->stage_count; stage++)
        for (int k = 0; k < stage->instruction_count; k++)
            if (stage->instructions[k].kind == INSTRUCTION_INDEX && stage->instructions[k].index >= count)
                count = stage->instructions[k].index + 1;
    return count;
}

struct nest_counts count_nest(const struct nest_launch *launch)
{
    if (!launch)
        return (struct nest_counts){0};
    return (struct nest_counts){launch->nest.buffer_count, launch->nest.dim_count,
                                nest_site_count(&launch->nest)};
}

struct device_address gpu_address(const struct gpu_call *call, struct place place)
{
    if (place.buffer == NONE)
        return (struct device_address){0};
    // The offset of an empty view may lie anywhere.
    struct device_address address = call->buffers[place.buffer];
    uint64_t bytes =
        (uint64_t)call->dims[place.offset] * (uint64_t)call->program->buffers[place.buffer].element_bytes;
    address.offset = (int64_t)((uint64_t)address.offset + bytes);
    return address;
}

bool gpu_gather_arguments(struct gpu_stream *stream, const struct gpu_call *call,
                          const struct nest_launch *nest, struct gpu_arguments *arguments,
                          struct error *error)
{
    bool heavy = call->step->kind != STEP_NESTS;
    int own_memories = STREAM_MEMORIES + (heavy ? HEAVY_MEMORIES : 0);
    const struct nest_launch *nests[] = {nest, step_weight_nest(call->step)};
    struct nest_counts counts[] = {count_nest(nests[0]), count_nest(nests[1])};
    int buffers = counts[0].buffers + counts[1].buffers, dims = counts[0].dims + counts[1].dims;
    int sites = counts[0].sites + counts[1].sites;
    size_t head_bytes = heavy ? sizeof(struct gpu_heavy) : sizeof(struct gpu_grid);
    size_t number_bytes = head_bytes + (size_t)(buffers + dims + sites) * sizeof(int64_t);
    size_t bytes = number_bytes + (size_t)(own_memories + buffers) * sizeof(void *);
    if (bytes > stream->argument_bytes) {
        void *larger = realloc(stream->arguments, bytes);
        if (!larger)
            return fail_no_memory(error);
        stream->arguments = larger;
        stream->argument_bytes = bytes;
    }
    char *head = stream->arguments;
    int64_t *numbers = (int64_t *)(head + head_bytes);
    void **memories = (void **)(head + number_bytes);
    // A memory that goes unused must still be one.
    for (int i = 0; i < own_memories; i++)
        memories[i] = stream->fault;
    for (int k = 0, buffer = 0, dim = buffers, site = buffers + dims; k < COUNT_OF(nests); k++) {
        if (!nests[k])
            continue;
        for (int i = 0; i < counts[k].buffers; i++) {
            struct device_address address = gpu_address(call, nests[k]->buffers[i]);
            memories[own_memories + buffer] = address.memory ?: stream->fault;
            numbers[buffer++] = address.offset;
        }
        for (int i = 0; i < counts[k].dims; i++)
            numbers[dim++] = call->dims[nests[k]->dims[i]];
        for (int i = 0; i < counts[k].sites; i++)
            numbers[site++] = nests[k]->sites[i];
    }
    stream->may_have_fault |= sites > 0;
    *arguments = (struct gpu_arguments){
        .launch = {.threads = call->code->blocking->threads,
                   .memory_count = own_memories + buffers,
                   .memories = memories,
                   .numbers = {head, number_bytes}},
        .memories = memories,
        .head = head,
        .offsets = numbers,
        .dims = numbers + buffers,
    };
    return true;
}

bool gpu_enqueue(struct gpu_stream *stream, struct gpu_arguments *arguments, void *kernel, int64_t blocks,
                 struct error *error)
{
    arguments->launch.kernel = kernel;
    arguments->launch.blocks = blocks;
    return stream->device->calls->launch(stream->device, stream->queue, &arguments->launch, error);
}

bool gpu_launch_splice(struct gpu_stream *stream, const struct gpu_code *code, struct gpu_splice splice,
                       const struct device_address addresses[SPLICE_MEMORIES], struct error *error)
{
    void *memories[STREAM_MEMORIES + SPLICE_MEMORIES] = {stream->fault, stream->fault};
    for (int i = 0; i < SPLICE_MEMORIES; i++)
        memories[STREAM_MEMORIES + i] = addresses[i].memory ?: stream->fault;
    splice.past_at = addresses[0].offset;
    splice.slice_at = addresses[1].offset;
    splice.result_at = addresses[2].offset;
    int threads = code->blocking->threads;
    struct device_launch launch = {
        code->variants[0], divide_up(splice.rows * (splice.last - splice.first), threads),
        threads,           COUNT_OF(memories),
        memories,          {&splice, sizeof splice}};
    return launch.blocks <= 0 || stream->device->calls->launch(stream->device, stream->queue, &launch, error);
}

bool gpu_launch(struct gpu_stream *stream, const struct gpu_call *call, struct error *error)
{
    if (call->step->kind != STEP_NESTS)
        return gpu_launch_heavy(stream, call, error);
    for (int i = 0; i < call->step->nest_count; i++)
        if (!gpu_launch_nest(stream, call, i, error))
            return false;
    return true;
}
