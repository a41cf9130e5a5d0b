// Moves a sketch's buffers to a GPU and back, and watches the launches in between.
#include "on_gpu.h"

#include <string.h>

#include "gpu/codegen/build.h"
#include "gpu/devices.h"
#include "testing.h"

enum { GUARD_BYTE = 0xa5, GUARD_BYTES = 256 };

const struct device *test_device(void)
{
    const char *name = getenv("INGOT_TEST_DEVICE");
    struct gpu_list list;
    struct error error = {0};
    if (gpu_open(name ? name : "opencl", &list, &error))
        return list.devices[0];
    print_message("%s\n", error_message(&error));
    error_clear(&error);
    if (name)
        fail_msg("INGOT_TEST_DEVICE names a device that is missing");
    skip();
    return NULL;
}

int trial_dim(struct trial *trial, int64_t value)
{
    LIST_PUSH(trial->sketch->arena, &trial->sketch->dims, value);
    return trial->sketch->dims.count - 1;
}

struct trial *trial_create(struct sketch *sketch, enum step_kind kind)
{
    struct arena *arena = sketch->arena;
    struct trial *trial = NEW(arena, struct trial);
    *trial =
        (struct trial){.sketch = sketch, .step.kind = kind, .packed = NONE, .bias = NONE, .processors = 2};
    if (!sketch->nest.stage_count)
        return trial;
    const struct nest *nest = &sketch->nest;
    struct place *buffers = NEW_ARRAY(arena, struct place, nest->buffer_count);
    int *dims = NEW_ARRAY(arena, int, nest->dim_count), *sites = NEW_ARRAY(arena, int, nest_site_count(nest));
    for (int i = 0; i < nest->buffer_count; i++)
        buffers[i] = (struct place){i, trial_dim(trial, 0)};
    for (int i = 0; i < nest->dim_count; i++)
        dims[i] = i;
    for (int i = 0; i < nest_site_count(nest); i++)
        sites[i] = source_of_site(i);
    trial->step.nest_count = 1;
    trial->step.nests = NEW(arena, struct nest_launch);
    *trial->step.nests =
        (struct nest_launch){.nest = *nest, .buffers = buffers, .dims = dims, .sites = sites};
    return trial;
}

struct batch {
    const struct device *device;
    struct trial **trials;
    int count;
};

static void build_batch(void *argument)
{
    const struct batch *batch = argument;
    struct arena *arena = batch->trials[0]->sketch->arena;
    struct gpu_item *items = NEW_ARRAY(arena, struct gpu_item, batch->count);
    for (int i = 0; i < batch->count; i++)
        items[i].step = &batch->trials[i]->step;
    gpu_build(arena, batch->device, items, batch->count, NULL);
    for (int i = 0; i < batch->count; i++)
        batch->trials[i]->code = *items[i].code;
}

static void require(bool done, const struct error *error)
{
    if (!done)
        fail_msg("%s", error_message(error));
}

void compile_trials(struct trial **trials, int count)
{
    struct error error = {0};
    require(try_call(build_batch, &(struct batch){test_device(), trials, count}, &error), &error);
}

struct spy {
    struct device device;
    struct device_calls calls;
    const struct device *real;
    struct trial *trial;
};

static bool note_launch(const struct device *device, void *queue, const struct device_launch *launch,
                        struct error *error)
{
    const struct spy *spy = (const struct spy *)device;
    spy->trial->launches++;
    for (int k = 0; k < HEAVY_VARIANTS; k++)
        spy->trial->variants |= (unsigned)(launch->kernel == spy->trial->code.variants[k]) << k;
    return spy->real->calls->launch(device, queue, launch, error);
}

// A buffer's whole allocation: guard bytes, the data, and guard bytes again.
struct guarded {
    size_t before, bytes, whole;
    unsigned char *copy;
};

static struct guarded guard(const struct trial *trial, int index)
{
    struct sketch_buffer buffer = trial->sketch->buffers.items[index];
    size_t guard_bytes = IS_SIMULATED ? 0 : GUARD_BYTES, size = type_size(buffer.type);
    struct guarded guarded = {guard_bytes + (size_t)trial->skew * size, (size_t)buffer.count * size, 0, NULL};
    guarded.whole = guarded.before + guarded.bytes + guard_bytes;
    guarded.copy = test_malloc(guarded.whole);
    memset(guarded.copy, GUARD_BYTE, guarded.whole);
    memcpy(guarded.copy + guarded.before, buffer.data, guarded.bytes);
    return guarded;
}

static struct device_address send(struct gpu_stream *stream, const struct trial *trial, int index)
{
    struct guarded guarded = guard(trial, index);
    struct device_address address = {0};
    struct error error = {0};
    require(stream->device->calls->allocate(stream->device, guarded.whole, &address.memory, &error) &&
                gpu_upload(stream, address, guarded.copy, guarded.whole, &error),
            &error);
    test_free(guarded.copy);
    address.offset = (int64_t)guarded.before;
    return address;
}

static void receive(struct gpu_stream *stream, const struct trial *trial, int index, void *memory, void *data)
{
    struct guarded guarded = guard(trial, index);
    struct error error = {0};
    require(gpu_download(stream, guarded.copy, (struct device_address){memory, 0}, guarded.whole, &error),
            &error);
    memcpy(data, guarded.copy + guarded.before, guarded.bytes);
    memset(guarded.copy + guarded.before, GUARD_BYTE, guarded.bytes);
    for (size_t i = 0; i < guarded.whole; i++)
        if (guarded.copy[i] != GUARD_BYTE)
            fail_msg("a kernel wrote beside buffer %d", index);
    test_free(guarded.copy);
    stream->device->calls->free(stream->device, memory);
}

struct outcome run_trial(struct trial *trial)
{
    const struct sketch *sketch = trial->sketch;
    const struct device *real = test_device();
    struct spy spy = {*real, *real->calls, real, trial};
    spy.calls.launch = note_launch;
    spy.device.calls = &spy.calls;
    spy.device.processors = trial->processors;
    spy.device.is_cpu = false;
    struct gpu_stream stream;
    struct error error = {0};
    require(gpu_stream_open(&stream, &spy.device, &error), &error);

    struct buffer *buffers = NEW_ARRAY(sketch->arena, struct buffer, sketch->buffers.count);
    struct device_address *addresses = NEW_ARRAY(sketch->arena, struct device_address, sketch->buffers.count);
    for (int i = 0; i < sketch->buffers.count; i++) {
        buffers[i].element_bytes = (int)type_size(sketch->buffers.items[i].type);
        addresses[i] = send(&stream, trial, i);
    }
    struct program program = {.buffers = buffers};
    struct gpu_call call = {.program = &program,
                            .step = &trial->step,
                            .code = &trial->code,
                            .dims = sketch->dims.items,
                            .buffers = addresses};
    if (trial->packed != NONE)
        call.packed = addresses[trial->packed];
    if (trial->bias != NONE)
        call.bias = addresses[trial->bias];
    trial->launches = 0;
    trial->variants = 0;
    require(gpu_launch(&stream, &call, &error), &error);

    struct outcome outcome = copy_buffers(sketch);
    outcome.fault.raised = !gpu_stream_finish(&stream, &trial->blamed, &error);
    require(!outcome.fault.raised || error.status == INGOT_BAD_INPUT, &error);
    error_clear(&error);
    for (int i = 0; i < sketch->buffers.count; i++)
        receive(&stream, trial, i, addresses[i].memory, outcome.buffers[i]);
    gpu_stream_close(&stream);
    return outcome;
}
