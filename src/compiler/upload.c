// Uploads constants as the planner meets them, and then builds each device's kernels.
#include "compiler/upload.h"

#include "compiler/plan/plan.h"
#include "gpu/codegen/build.h"

static void free_constants(void *argument)
{
    const struct device_module *module = argument;
    for (int i = 0; i < module->constants.count; i++)
        module->device->calls->free(module->device, module->constants.items[i]);
}

static void close_stream(void *stream)
{
    gpu_stream_close(stream);
}

struct upload start_upload(const struct compilation *compilation, const struct placing *placing)
{
    int count = placing->placements.count;
    struct device_placement *placements = NEW_ARRAY(compilation->arena, struct device_placement, count);
    struct upload upload = {compilation, NEW(compilation->arena, struct device_program),
                            NEW_ARRAY(compilation->scratch, struct gpu_stream *, count)};
    upload.device_program->placements = placements;
    for (int i = 1; i < count; i++) {
        const struct placement *placement = &placing->placements.items[i];
        placements[i] = (struct device_placement){
            placement->device_count,
            NEW_ARRAY(compilation->arena, struct device_module, placement->device_count)};
        upload.device_program->widest = (int)max_int(upload.device_program->widest, placement->device_count);
        upload.streams[i] = NEW_ARRAY(compilation->scratch, struct gpu_stream, placement->device_count);
        for (int j = 0; j < placement->device_count; j++) {
            struct error error = {0};
            placements[i].modules[j].device = placement->devices[j];
            arena_defer(compilation->arena, free_constants, &placements[i].modules[j]);
            arena_defer(compilation->scratch, close_stream, &upload.streams[i][j]);
            if (!gpu_stream_open(&upload.streams[i][j], placement->devices[j], &error))
                rethrow(&error);
        }
    }
    return upload;
}

int upload_constant(const struct upload *upload, int placement, const void *data, size_t bytes)
{
    const struct device_placement *installed = &upload->device_program->placements[placement];
    stage_begin(upload->compilation->log, "upload weights");
    for (int i = 0; i < installed->device_count; i++) {
        struct device_module *module = &installed->modules[i];
        struct error error = {0};
        LIST_PUSH(upload->compilation->arena, &module->constants, NULL);
        void **memory = &module->constants.items[module->constants.count - 1];
        if (!module->device->calls->allocate(module->device, bytes, memory, &error) ||
            (bytes && !gpu_upload(&upload->streams[placement][i], (struct device_address){*memory, 0}, data,
                                  bytes, &error)))
            rethrow(&error);
    }
    upload->device_program->constant_bytes += (int64_t)bytes;
    stage_end(upload->compilation->log);
    return installed->modules->constants.count - 1;
}

static void build_kernels(const struct compilation *compilation, const struct program *program, int placement,
                          struct device_module *module, struct jit_result *counts)
{
    step_pointers steps = {0};
    list_steps(compilation->scratch, program, &steps);
    LIST(struct gpu_item) items = {0};
    for (int i = 0; i < steps.count; i++)
        if (steps.items[i]->placement == placement && steps.items[i]->kind != STEP_TRANSFER)
            LIST_PUSH(compilation->scratch, &items, {.step = steps.items[i]});
    if (!items.count)
        return;
    struct jit_result built =
        gpu_build(compilation->arena, module->device, items.items, items.count, compilation->log);
    module->codes = NEW_ARRAY(compilation->arena, const struct gpu_code *, program->kernel_count);
    for (int i = 0; i < items.count; i++)
        module->codes[items.items[i].step->kernel] = items.items[i].code;
    counts->generated += built.generated;
    counts->compiled += built.compiled;
    counts->cache_hits += built.cache_hits;
    counts->reused += built.reused;
    counts->cache_problem = built.cache_problem ?: counts->cache_problem;
}

void finish_upload(const struct upload *upload, const struct program *program, struct jit_result *counts)
{
    for (int i = 1; i <= program->gpu_placements; i++) {
        const struct device_placement *installed = &upload->device_program->placements[i];
        for (int j = 0; j < installed->device_count; j++) {
            struct error error = {0};
            int source = NONE;
            build_kernels(upload->compilation, program, i, &installed->modules[j], counts);
            if (!gpu_stream_finish(&upload->streams[i][j], &source, &error))
                rethrow(&error);
        }
    }
}
