// A CUDA device with no GPU behind it. A model loads on it as on a real one, so its kernels can be read and
// its cubins cached, but nothing runs.
#include <stdlib.h>

#include "gpu/drivers/nvrtc.h"

struct offline_state {
    const struct nvrtc *nvrtc;
    const char *target;
};

// The device itself stands for each memory, queue, event, module and kernel.
// NOLINTBEGIN(misc-unused-parameters)
#pragma GCC diagnostic ignored "-Wunused-parameter"

static bool allocate(const struct device *device, size_t bytes, void **memory, struct error *error)
{
    *memory = device->state;
    return true;
}

static bool pin(const struct device *device, size_t bytes, struct pinned *pinned, struct error *error)
{
    *pinned = (struct pinned){.data = malloc(bytes ? bytes : 1)};
    return pinned->data || fail_no_memory(error);
}

static void unpin(const struct device *device, struct pinned pinned)
{
    free(pinned.data);
}

static bool create_queue(const struct device *device, void **queue, struct error *error)
{
    return allocate(device, 0, queue, error);
}

static bool wait_for(const struct device *device, void *thing, struct error *error)
{
    return true;
}

static bool upload(const struct device *device, void *queue, struct device_address to, const void *from,
                   size_t bytes, struct error *error)
{
    return true;
}

static bool record(const struct device *device, void *queue, void **event, struct error *error)
{
    return allocate(device, 0, event, error);
}

static void *compile(const struct device *device, struct arena *keep, const char *source, struct arena *arena,
                     struct device_binary *binary)
{
    const struct offline_state *state = device->state;
    *binary = nvrtc_compile(state->nvrtc, arena, state->target, source);
    return device->state;
}

static void *load(const struct device *device, struct arena *keep, struct bytes code)
{
    return device->state;
}

static void *find_kernel(const struct device *device, struct arena *keep, void *module, const char *name)
{
    return module;
}
// NOLINTEND(misc-unused-parameters)

// What a load calls succeeds, and the rest is refused.
static const struct device_calls *loading_calls(struct arena *arena)
{
    struct device_calls *calls = arena_copy(arena, &refusing_calls, sizeof *calls);
    calls->allocate = allocate;
    calls->pin = pin;
    calls->unpin = unpin;
    calls->create_queue = create_queue;
    calls->finish = calls->wait = wait_for;
    calls->upload = upload;
    calls->record = record;
    calls->compile = compile;
    calls->load = load;
    calls->find_kernel = find_kernel;
    return calls;
}

// It has the sizes of an A100, or from sm_90 on of an H100.
const struct device *cuda_offline_device(struct arena *arena, int architecture)
{
    const char *problem = NULL;
    struct offline_state *state = NEW(arena, struct offline_state);
    state->nvrtc = nvrtc_open(arena, 0, &problem);
    if (!state->nvrtc)
        throw_error(INGOT_UNSUPPORTED, "cannot compile for sm_%d: %s", architecture, problem);
    state->target = nvrtc_target(state->nvrtc, arena, architecture);
    if (!state->target)
        throw_error(INGOT_UNSUPPORTED, "NVRTC %d.%d cannot compile for sm_%d", state->nvrtc->major,
                    state->nvrtc->minor, architecture);
    struct device *device = NEW(arena, struct device);
    *device = (struct device){
        .kind = DEVICE_CUDA,
        .name = arena_format(arena, "cuda:sm_%d", architecture),
        .product = "no GPU",
        .compiler = nvrtc_describe(state->nvrtc, arena, state->target),
        .memory_bytes = (int64_t)80 << 30,
        .l2_bytes = (architecture < 90 ? 40 : 50) << 20,
        .processors = architecture < 90 ? 108 : 132,
        .has_float64 = true,
        .refusal = "only compiles: to run the model, name a GPU, such as cuda:0",
        .calls = loading_calls(arena),
        .state = state,
    };
    return device;
}
