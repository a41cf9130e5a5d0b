// What runs a program for a context: an executor, or a crew if the program uses GPUs.
#ifndef INGOT_API_ENGINE_H
#define INGOT_API_ENGINE_H

#include "api/compile.h"
#include "runtime/offload/crew.h"

// Starts as {0}.
struct engine {
    struct executor *executor;
    struct crew *crew;
};

static inline bool engine_start(struct engine *engine, const struct compiled *compiled, struct pool *pool,
                                struct supervisor *supervisor, struct error *error)
{
    if (compiled->installation) {
        engine->crew = crew_create(compiled->program, compiled->installation, pool, error);
        if (engine->crew)
            crew_supervise(engine->crew, supervisor);
        return engine->crew != NULL;
    }
    engine->executor = executor_create(compiled->program, pool);
    if (engine->executor)
        executor_supervise(engine->executor, supervisor);
    return engine->executor || fail_no_memory(error);
}

static inline void engine_release_memory(struct engine engine)
{
    if (engine.executor)
        executor_release_memory(engine.executor);
    if (engine.crew)
        crew_release_memory(engine.crew);
}

static inline void engine_stop(struct engine engine)
{
    executor_free(engine.executor);
    crew_free(engine.crew);
}

static inline enum binding engine_bind(struct engine engine, const ingot_tensor *inputs, struct error *error)
{
    return engine.crew ? crew_bind(engine.crew, inputs, error)
                       : executor_bind(engine.executor, inputs, error);
}

static inline bool engine_run(struct engine engine, output_provider *provide, void *argument,
                              struct error *error)
{
    return engine.crew ? crew_run(engine.crew, provide, argument, error)
                       : executor_run(engine.executor, provide, argument, error);
}

static inline void engine_trace_run(struct engine engine, ingot_span span)
{
    executor_trace_run(engine.crew ? crew_first_executor(engine.crew) : engine.executor, span);
}

static inline size_t engine_workspace_bytes(struct engine engine)
{
    return engine.crew ? crew_workspace_bytes(engine.crew) : executor_workspace_bytes(engine.executor);
}

#endif
