// Gathers the arguments that every kind of launch has.
#include <stdlib.h>

#include "gpu/launch/code.h"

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
    int buffers = nest ? nest->nest.buffer_count : 0, dims = nest ? nest->nest.dim_count : 0;
    int sites = nest ? nest_site_count(&nest->nest) : 0;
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
    for (int i = 0; i < buffers; i++) {
        struct device_address address = gpu_address(call, nest->buffers[i]);
        memories[own_memories + i] = address.memory ? address.memory : stream->fault;
        numbers[i] = address.offset;
    }
    for (int i = 0; i < dims; i++)
        numbers[buffers + i] = call->dims[nest->dims[i]];
    for (int i = 0; i < sites; i++)
        numbers[buffers + dims + i] = nest->sites[i];
    stream->may_have_fault |= sites > 0;
    *arguments = (struct gpu_arguments){
        .launch = {.memory_count = own_memories + buffers,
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

bool gpu_launch(struct gpu_stream *stream, const struct gpu_call *call, struct error *error)
{
    if (call->step->kind != STEP_NESTS)
        return gpu_launch_heavy(stream, call, error);
    for (int i = 0; i < call->step->nest_count; i++)
        if (!gpu_launch_nest(stream, call, i, error))
            return false;
    return true;
}
