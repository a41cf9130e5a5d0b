// Drives a device through streams, launches and the kernel cache.
#include "conformance.h"

#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "gpu/codegen/build.h"
#include "testing.h"

const struct device *open_or_skip(const char *name)
{
    struct gpu_list list;
    struct error error = {0};
    if (!gpu_open(name, &list, &error)) {
        print_message("%s\n", error_message(&error));
        error_clear(&error);
        skip();
    }
    return list.devices[0];
}

static void assert_error(struct error *error, ingot_status status, const char *words)
{
    if (error->status != status || !strstr(error_message(error), words))
        fail_msg("status %d, '%s'", error->status, error_message(error));
    error_clear(error);
}

void check_refusal(const char *names, ingot_status status, const char *words)
{
    struct gpu_list list;
    struct error error = {0};
    assert_false(gpu_open(names, &list, &error));
    assert_error(&error, status, words);
}

// In place, each int64 is checked as an index into dim 1, and gains 1. Dim 0 counts them, and dim 2 is 0.
enum { SOURCE = 7 };
static const struct amount one = {1, NO_OPERAND}, length = {0, 0};
static const struct instruction instructions[] = {
    {INSTRUCTION_LOAD, LANE_I64, {NO_OPERAND}, .access = {.type = INGOT_INT64, .strides = &one}},
    {INSTRUCTION_DIM, LANE_I64, .index = 1},
    {INSTRUCTION_INDEX, LANE_I64, .operands = {0, 1}},
    {INSTRUCTION_CONSTANT, LANE_I64, .constant.i64 = 1},
    {INSTRUCTION_SCALAR, LANE_I64, {2, 3}, .op = SCALAR_ADD},
    {INSTRUCTION_STORE, LANE_I64, {NO_OPERAND, 4}, .access = {.type = INGOT_INT64, .strides = &one}},
};
static const struct stage stage = {false, COUNT_OF(instructions), instructions};
static struct nest_launch increment = {
    .nest = {true, true, 1, 1, &length, 1, 0, &stage, NULL, 1, 2},
    .buffers = &(struct place){0, 2},
    .dims = (const int[]){0, 1},
    .sites = (const int[]){SOURCE},
};
static const struct step step = {.kind = STEP_NESTS, .nest_count = 1, .nests = &increment};
static const struct program program = {.buffers = &(struct buffer){.element_bytes = sizeof(int64_t)}};

struct built {
    const struct device *device;
    struct arena arena;
    struct gpu_item item;
    struct jit_result result;
};

static void build_step(void *argument)
{
    struct built *built = argument;
    built->item.step = &step;
    built->result = gpu_build(&built->arena, built->device, &built->item, 1, NULL);
}

static bool launch(struct gpu_stream *stream, const struct built *built, struct device_address address,
                   int64_t count, int64_t extent, struct error *error)
{
    struct gpu_call call = {&program, &step, built->item.code, (int64_t[]){count, extent, 0},
                            .buffers = &address};
    return gpu_launch(stream, &call, error);
}

// The kernel takes only the first values, so that long copies cost little.
static bool use(const struct built *built, int64_t count, struct error *error)
{
    const struct device *device = built->device;
    size_t bytes = (size_t)count * sizeof(int64_t);
    int64_t *values = malloc(bytes), changed = min_int(count, 1000);
    for (int64_t i = 0; i < count; i++)
        values[i] = i;
    struct gpu_stream stream;
    struct device_address first = {.offset = 24}, second = {.offset = 8};
    int source;
    bool done = gpu_stream_open(&stream, device, error) &&
                device->calls->allocate(device, bytes + 24, &first.memory, error) &&
                device->calls->allocate(device, bytes + 8, &second.memory, error) &&
                gpu_upload(&stream, first, values, bytes, error) && memset(values, 0, bytes) &&
                device->calls->copy(device, stream.queue, second, first, bytes, error) &&
                launch(&stream, built, second, changed, count, error) &&
                gpu_download(&stream, values, second, bytes, error) &&
                gpu_stream_finish(&stream, &source, error);
    for (int64_t i = 0; done && i < count; i++)
        done = values[i] == i + (i < changed) || fail(error, INGOT_BAD_INPUT, "a value came back wrong");
    gpu_stream_close(&stream);
    device->calls->free(device, first.memory);
    device->calls->free(device, second.memory);
    free(values);
    return done;
}

bool round_trip(const struct device *device, int64_t count, struct error *error)
{
    struct built built = {.device = device};
    bool done = try_call(build_step, &built, error) && use(&built, count, error);
    arena_free(&built.arena);
    return done;
}

static struct built *build(const struct device *device)
{
    struct built *built = calloc(1, sizeof *built);
    struct error error = {0};
    built->device = device;
    if (!try_call(build_step, built, &error))
        fail_msg("%s", error_message(&error));
    return built;
}

static void free_built(struct built *built)
{
    arena_free(&built->arena);
    free(built);
}

// The longest goes through each staging buffer twice.
void check_copies(const struct device *device)
{
    static const int64_t counts[] = {1, 1001, 1 << 19, (3 << 19) + 5};
    struct error error = {0};
    for (int i = 0; i < COUNT_OF(counts); i++)
        if (!round_trip(device, counts[i], &error))
            fail_msg("%s", error_message(&error));
}

struct worker {
    pthread_t thread;
    const struct built *built;
    int64_t count;
    struct error error;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int i = 0; i < 20 && use(worker->built, worker->count + i, &worker->error); i++)
        continue;
    return NULL;
}

void check_threads(const struct device *first, const struct device *second)
{
    struct built *builds[] = {build(first), build(second)};
    struct worker workers[4];
    for (int i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (struct worker){.built = builds[i % 2], .count = 100 + 200 * i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < COUNT_OF(workers); i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < COUNT_OF(workers); i++)
        if (workers[i].error.status)
            fail_msg("%s", error_message(&workers[i].error));
    free_built(builds[0]);
    free_built(builds[1]);
}

void check_events(const struct device *device)
{
    enum { BYTES = 1 << 20 };
    const struct device_calls *calls = device->calls;
    struct error error = {0};
    void *queue = NULL, *memory = NULL, *events[2] = {0};
    struct pinned pinned = {0};
    assert_true(calls->create_queue(device, &queue, &error) &&
                calls->allocate(device, BYTES, &memory, &error) &&
                calls->pin(device, BYTES, &pinned, &error));
    for (int again = 0; again < 2; again++) {
        double seconds = 0;
        assert_true(
            calls->record(device, queue, &events[0], &error) &&
            calls->upload(device, queue, (struct device_address){memory, 0}, pinned.data, BYTES, &error) &&
            calls->record(device, queue, &events[1], &error) && calls->wait(device, events[1], &error) &&
            calls->seconds_between(device, events[0], events[1], &seconds, &error));
        assert_true(seconds > 0);
    }
    calls->free_event(device, events[0]);
    calls->free_event(device, events[1]);
    calls->unpin(device, pinned);
    calls->free(device, memory);
    calls->free_queue(device, queue);
}

void check_out_of_memory(const struct device *device)
{
    struct error error = {0};
    void *memory = &error;
    assert_false(device->calls->allocate(device, 2 * (size_t)device->memory_bytes, &memory, &error));
    assert_null(memory);
    assert_non_null(strstr(error_message(&error), device->name));
    assert_error(&error, INGOT_NO_MEMORY, "is out of memory");
    assert_true(device->calls->allocate(device, 0, &memory, &error));
    device->calls->free(device, memory);
}

// Of two faults, the earlier launch's is reported, once.
void check_faults(const struct device *device)
{
    struct built *built = build(device);
    struct gpu_stream stream;
    struct error error = {0};
    struct device_address address = {0};
    const int64_t values[] = {0, -9, 1};
    int source;
    assert_true(gpu_stream_open(&stream, device, &error) &&
                device->calls->allocate(device, sizeof values, &address.memory, &error) &&
                gpu_upload(&stream, address, values, sizeof values, &error) &&
                launch(&stream, built, address, 3, 5, &error) &&
                launch(&stream, built, address, 3, 1, &error));
    assert_false(gpu_stream_finish(&stream, &source, &error));
    assert_int_equal(source, SOURCE);
    assert_error(&error, INGOT_BAD_INPUT, "index -9 is out of range for an axis of size 5");
    assert_true(launch(&stream, built, address, 3, 5, &error) && gpu_stream_finish(&stream, &source, &error));
    assert_int_equal(source, NONE);
    gpu_stream_close(&stream);
    device->calls->free(device, address.memory);
    free_built(built);
}

static void assert_build(const struct device *device, int compiled)
{
    struct built *built = build(device);
    struct error error = {0};
    assert_int_equal(built->result.compiled, compiled);
    assert_int_equal(built->result.cache_hits, !compiled);
    assert_true(use(built, 10, &error));
    free_built(built);
}

void check_cache(const struct device *device)
{
    char folder[] = "/tmp/ingot-test-XXXXXX", pattern[64];
    assert_non_null(mkdtemp(folder));
    setenv("INGOT_CACHE_DIR", folder, true);
    assert_build(device, 1);
    assert_build(device, 0);

    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/kernels/*", folder);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    assert_int_equal(truncate(found.gl_pathv[0], 500), 0);
    assert_build(device, 1);
    assert_build(device, 0);

    unlink(found.gl_pathv[0]);
    globfree(&found);
    *strrchr(pattern, '/') = '\0';
    assert_int_equal(rmdir(pattern) | rmdir(folder), 0);
}
