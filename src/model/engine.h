// What runs a program for a context: an executor, or a device group if the program uses GPUs.
#ifndef INGOT_MODEL_ENGINE_H
#define INGOT_MODEL_ENGINE_H

#include "compiler/compile.h"
#include "gpu/offload/device_group.h"

// Starts as {0}.
struct engine {
    struct executor *executor;
    struct device_group *group;
};

static inline bool engine_start(struct engine *engine, const struct compiled *compiled, struct pool *pool,
                                struct quota *quota, struct error *error)
{
    if (compiled->device_program) {
        engine->group = device_group_create(compiled->program, compiled->device_program, pool, quota, error);
        return engine->group != NULL;
    }
    engine->executor = executor_create(compiled->program, pool, quota);
    return engine->executor || fail_no_memory(error);
}

static inline void engine_release_memory(struct engine engine)
{
    if (engine.executor)
        executor_release_memory(engine.executor);
    if (engine.group)
        device_group_release_memory(engine.group);
}

static inline void engine_stop(struct engine engine)
{
    executor_free(engine.executor);
    device_group_free(engine.group);
}

static inline bool engine_bind(struct engine engine, const ingot_tensor *inputs, struct error *error)
{
    return engine.group ? device_group_bind(engine.group, inputs, error)
                        : executor_bind(engine.executor, inputs, error);
}

static inline bool engine_run(struct engine engine, output_provider *provide, void *argument,
                              struct error *error)
{
    return engine.group ? device_group_run(engine.group, provide, argument, error)
                        : executor_run(engine.executor, provide, argument, error);
}

// Of several devices, the first one's.
static inline struct executor *engine_executor(struct engine engine)
{
    return engine.group ? device_group_first_executor(engine.group) : engine.executor;
}

static inline void engine_trace_run(struct engine engine, ingot_span span)
{
    executor_trace_run(engine_executor(engine), span);
}

static inline size_t engine_workspace_bytes(struct engine engine)
{
    return engine.group ? device_group_workspace_bytes(engine.group)
                        : executor_workspace_bytes(engine.executor);
}

#endif
