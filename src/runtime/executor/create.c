// Makes an executor in one allocation, and frees it and the memory of its runs.
#include <stdlib.h>

#include "memory/bump.h"
#include "runtime/executor/red_zones.h"
#include "runtime/executor/state.h"

static void *take(struct bump *bump, int count, size_t size)
{
    return bump_take(bump, (size_t)count * size, _Alignof(max_align_t));
}

static void place_arrays(struct bump *bump, struct executor *executor)
{
    const struct program *program = executor->program;
    take(bump, 1, sizeof *executor);
    executor->symbols = take(bump, program->symbol_count, sizeof *executor->symbols);
    executor->binders = take(bump, program->symbol_count, sizeof *executor->binders);
    executor->dims = take(bump, program->dim_count, sizeof *executor->dims);
    executor->addresses = take(bump, program->buffer_count, sizeof *executor->addresses);
    executor->layout.offsets = take(bump, program->buffer_count, sizeof *executor->layout.offsets);
    executor->layout.blocks = take(bump, 1 + program->buffer_count, sizeof *executor->layout.blocks);
    executor->late_slots = take(bump, program->late_slot_count, sizeof *executor->late_slots);
    executor->controls = take(bump, program->control_count, sizeof(struct control *));
    executor->faults = take(bump, executor->threads, sizeof *executor->faults);
    int placements = program->gpu_placements ? 1 + program->gpu_placements : 0;
    executor->gpu_addresses =
        take(bump, placements ? program->buffer_count : 0, sizeof *executor->gpu_addresses);
    executor->gpu_workspaces = take(bump, placements, sizeof *executor->gpu_workspaces);
    executor->gpu_sizes = take(bump, placements, sizeof *executor->gpu_sizes);
    executor->call_buffers = take(bump, program->widest_step, sizeof *executor->call_buffers);
    executor->call_dims = take(bump, program->widest_step, sizeof *executor->call_dims);
    executor->call_tensors = take(bump, program->widest_step, sizeof *executor->call_tensors);
    executor->call_shapes = take(bump, program->widest_step, MAX_RANK * sizeof *executor->call_shapes);
}

static struct executor *allocate(const struct program *program, struct pool *pool, struct quota *quota)
{
    struct executor blank = {.program = program, .pool = pool, .threads = pool_threads(pool), .quota = quota};
    struct bump bump = {0};
    place_arrays(&bump, &blank);
    struct executor *executor = calloc(1, bump.used);
    if (!executor)
        return NULL;
    *executor = blank;
    executor->layout.red_zone = kernels_are_sanitized() ? RED_ZONE_BYTES : 0;
    executor->own_heap.quota = quota;
    executor->heap = &executor->own_heap;
    executor->scratch = &executor->own_scratch;
    place_arrays(&(struct bump){.block = (char *)executor}, executor);
    for (int i = 0; i < program->buffer_count; i++)
        executor->addresses[i] = (char *)program->buffers[i].data;
    return executor;
}

struct executor *executor_create_nested(const struct program *program, const struct executor *outer)
{
    struct executor *executor = allocate(program, outer->pool, outer->quota);
    if (executor) {
        executor->symbols = outer->symbols;
        executor->heap = outer->heap;
        executor->scratch = outer->scratch;
        executor->offload = outer->offload;
    }
    return executor;
}

struct executor *executor_create(const struct program *program, struct pool *pool, struct quota *quota)
{
    struct executor *executor = allocate(program, pool, quota);
    if (executor && program->symbol_count == 0) {
        struct error ignored = {0}; // the first run reports it
        executor_lay_out(executor, &ignored);
        error_clear(&ignored);
    }
    return executor;
}

void release_region(const struct executor *executor, struct region *region)
{
    if (region->placement == ON_HOST)
        region_release(executor->quota, region);
    else
        executor->offload->release(executor->offload, *region);
    *region = (struct region){.placement = region->placement};
}

void executor_release_memory(struct executor *executor)
{
    for (int i = 0; i < executor->program->late_slot_count; i++)
        release_region(executor, &executor->late_slots[i]);
    for (int i = 1; i <= executor->program->gpu_placements; i++)
        release_region(executor, &executor->gpu_workspaces[i]);
    for (int i = 0; i < executor->program->control_count; i++) {
        control_free(executor, executor->controls[i]);
        executor->controls[i] = NULL;
    }
    heap_free(&executor->own_heap);
    if (!executor->workspace_is_lent)
        release_region(executor, &executor->workspace);
    release_region(executor, &executor->own_scratch);
    executor->prepared = false;
}

void executor_free(struct executor *executor)
{
    if (executor)
        executor_release_memory(executor);
    free(executor);
}

size_t executor_workspace_bytes(const struct executor *executor)
{
    size_t bytes = executor->layout.size;
    for (int i = 1; i <= executor->program->gpu_placements; i++)
        bytes += executor->gpu_sizes[i];
    for (int i = 0; i < executor->program->late_slot_count; i++)
        bytes += executor->late_slots[i].capacity;
    for (int i = 0; i < executor->program->control_count; i++)
        bytes += control_bytes(executor->controls[i]);
    return bytes;
}
