// Makes an executor in one allocation, and frees it and the memory of its runs.
#include <stdlib.h>

#include "runtime/executor/red_zones.h"
#include "runtime/executor/state.h"

// Hands out consecutive pieces of one allocation. With no memory yet, it only adds up their sizes.
struct carver {
    char *memory;
    size_t used;
};

static void *carve(struct carver *carver, int count, size_t size)
{
    void *piece = carver->memory ? carver->memory + carver->used : NULL;
    carver->used += (size_t)round_up((int64_t)((size_t)count * size), sizeof(max_align_t));
    return piece;
}

static void carve_arrays(struct carver *carver, struct executor *executor)
{
    const struct program *program = executor->program;
    carve(carver, 1, sizeof *executor);
    executor->symbols = carve(carver, program->symbol_count, sizeof *executor->symbols);
    executor->binders = carve(carver, program->symbol_count, sizeof *executor->binders);
    executor->dims = carve(carver, program->dim_count, sizeof *executor->dims);
    executor->addresses = carve(carver, program->buffer_count, sizeof *executor->addresses);
    executor->layout.offsets = carve(carver, program->buffer_count, sizeof *executor->layout.offsets);
    executor->layout.blocks = carve(carver, 1 + program->buffer_count, sizeof *executor->layout.blocks);
    executor->late_slots = carve(carver, program->late_slot_count, sizeof *executor->late_slots);
    executor->controls = carve(carver, program->control_count, sizeof(struct control *));
    executor->faults = carve(carver, executor->threads, sizeof *executor->faults);
    int placements = program->gpu_placements ? 1 + program->gpu_placements : 0;
    executor->gpu_addresses =
        carve(carver, placements ? program->buffer_count : 0, sizeof *executor->gpu_addresses);
    executor->gpu_workspaces = carve(carver, placements, sizeof *executor->gpu_workspaces);
    executor->gpu_sizes = carve(carver, placements, sizeof *executor->gpu_sizes);
    executor->call_buffers = carve(carver, program->widest_step, sizeof *executor->call_buffers);
    executor->call_dims = carve(carver, program->widest_step, sizeof *executor->call_dims);
    executor->call_tensors = carve(carver, program->widest_step, sizeof *executor->call_tensors);
    executor->call_shapes = carve(carver, program->widest_step, MAX_RANK * sizeof *executor->call_shapes);
}

static struct executor *allocate(const struct program *program, struct pool *pool)
{
    struct executor blank = {.program = program, .pool = pool, .threads = pool_threads(pool)};
    struct carver carver = {0};
    carve_arrays(&carver, &blank);
    struct executor *executor = calloc(1, carver.used);
    if (!executor)
        return NULL;
    *executor = blank;
    executor->layout.red_zone = kernels_are_sanitized() ? RED_ZONE_BYTES : 0;
    executor->heap = &executor->own_heap;
    executor->scratch = &executor->own_scratch;
    carve_arrays(&(struct carver){.memory = (char *)executor}, executor);
    for (int i = 0; i < program->buffer_count; i++)
        executor->addresses[i] = (char *)program->buffers[i].data;
    return executor;
}

struct executor *executor_create_nested(const struct program *program, const struct executor *outer)
{
    struct executor *executor = allocate(program, outer->pool);
    if (executor) {
        executor->symbols = outer->symbols;
        executor->supervisor = outer->supervisor;
        executor->heap = outer->heap;
        executor->scratch = outer->scratch;
        executor->offload = outer->offload;
    }
    return executor;
}

struct executor *executor_create(const struct program *program, struct pool *pool)
{
    struct executor *executor = allocate(program, pool);
    if (executor && program->symbol_count == 0) {
        struct error ignored = {0}; // the first run reports it
        executor_lay_out(executor, &ignored);
        error_clear(&ignored);
    }
    return executor;
}

void executor_supervise(struct executor *executor, struct supervisor *supervisor)
{
    executor->supervisor = supervisor;
    executor->own_heap.quota = &supervisor->quota;
}

void release_region(const struct executor *executor, struct region *region)
{
    if (region->placement == ON_HOST)
        region_release(executor_quota(executor), region);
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
