// The chores of a service, through the public API.
#include "service.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ingot/explain.h>
#include <ingot/image.h>
#include <ingot/profile.h>

enum {
    POOL_THREADS = 4,
    SHAPES = 8,
    VARIANTS = 24, // more than a model keeps
    EPOCHS = 2,
    IMAGES = 9,
    INPUT_FLOATS = 1 << 14,
    PROFILE_MICROSECONDS = 2000,
};

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
#define SUCCEED(call) REQUIRE((call) == INGOT_OK)

static ingot_options options;
static ingot_model *network, *specialised;
static ingot_loader *loader;
static float input[INPUT_FLOATS];
static _Atomic(void *) last_output; // for whichever thread comes next to free

// Digests of a lone thread's results. A chore fills in one that is still 0.
static struct {
    uint64_t network[SHAPES], variants[VARIANTS], transient, epochs[EPOCHS], plan;
} expected;

static _Noreturn void give_up(int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not so: %s (last error: %s)\n", __FILE__, line, condition, ingot_error_message());
    abort();
}

// A change to any one byte changes it. Unchecked, as ThreadSanitizer would spend most of its time here.
__attribute__((no_sanitize("thread"))) static uint64_t digest(uint64_t sum, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        sum = sum * 1099511628211U + ((const unsigned char *)data)[i] + 1;
    return sum;
}

static uint64_t digest_tensor(uint64_t sum, const ingot_tensor *tensor)
{
    size_t bytes = ingot_type_size(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes *= (size_t)tensor->shape[axis];
    return digest(digest(sum, tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape), tensor->data,
                  bytes);
}

static void compare(uint64_t *known, uint64_t result)
{
    if (!*known)
        *known = result;
    REQUIRE(result == *known);
}

// `axes` may be NULL.
static uint64_t run(ingot_model *model, int rank, const int64_t *shape, const ingot_tensor *axes)
{
    ingot_context *context;
    ingot_tensor result;
    SUCCEED(ingot_context_create(model, &context));
    REQUIRE(ingot_run(context) == INGOT_BAD_INPUT && strstr(ingot_error_message(), "'x' is missing"));
    SUCCEED(ingot_set_input(context, "x", &(ingot_tensor){INGOT_FLOAT32, rank, shape, input}));
    if (axes)
        SUCCEED(ingot_set_input(context, "axes", axes));
    SUCCEED(ingot_run(context));
    SUCCEED(ingot_take_output(context, 0, &result));
    uint64_t sum = digest_tensor(0, &result);
    ingot_context_free(context);
    ingot_free(atomic_exchange(&last_output, result.data));
    return sum;
}

// The larger results are of a size that is kept for reuse once it is freed.
void run_network(unsigned turn)
{
    int64_t i = turn % SHAPES;
    compare(&expected.network[i], run(network, 4, (int64_t[]){1 + i % 2, 3, 8 + 2 * i, 17 - i % 3}, NULL));
}

// Each variant has two turns running, so that some runs find theirs.
void run_variant(unsigned turn)
{
    int64_t i = turn / 2 % VARIANTS, first = i % 4, second = (first + 1 + i / 4 % 3) % 4;
    int64_t axes[] = {i < VARIANTS / 2 ? first : first - 4, second};
    compare(&expected.variants[i], run(specialised, 2, (int64_t[]){50 + i, 64},
                                       &(ingot_tensor){INGOT_INT64, 1, (int64_t[]){2}, axes}));
}

void load_and_free(unsigned turn)
{
    (void)turn;
    ingot_model *model;
    SUCCEED(ingot_load("transient.onnx", &options, &model));
    compare(&expected.transient, run(model, 2, (int64_t[]){7, 64}, NULL));
    ingot_model_free(model);
}

static int checked_specialisations(const ingot_model *model)
{
    static const char key[] = "\"specialisations\": ";
    char *json;
    SUCCEED(ingot_model_stats(model, &json));
    REQUIRE(strstr(json, options.no_jit ? "\"backend\": \"evaluator\"" : "\"backend\": \"jit\""));
    const char *place = strstr(json, key);
    REQUIRE(place);
    int count = (int)strtol(place + strlen(key), NULL, 10);
    ingot_free(json);
    return count;
}

int service_specialisations(void)
{
    return checked_specialisations(specialised);
}

void read_stats(unsigned turn)
{
    (void)turn;
    REQUIRE(checked_specialisations(network) == 0 && checked_specialisations(specialised) >= VARIANTS);
}

void explain(unsigned turn)
{
    (void)turn;
    char *json;
    SUCCEED(ingot_explain("transient.onnx", &options, 1, &json));
    compare(&expected.plan, digest(0, json, strlen(json)));
    ingot_free(json);
}

// Every third pass is given up early.
void load_images(unsigned turn)
{
    bool gives_up = turn % 3 == 2;
    ingot_epoch *epoch;
    SUCCEED(ingot_epoch_start(loader, turn % EPOCHS, &epoch));
    uint64_t sum = 0;
    for (size_t i = 0; i < (gives_up ? 1 : ingot_loader_length(loader)); i++) {
        ingot_batch *batch;
        while (turn % 2 && !ingot_epoch_wait(epoch, 1))
            continue;
        SUCCEED(ingot_epoch_next(epoch, &batch));
        REQUIRE(batch->failure_count == 0);
        sum = digest_tensor(sum, &batch->images);
        ingot_batch_free(batch);
    }
    ingot_epoch_free(epoch);
    if (!gives_up)
        compare(&expected.epochs[turn % EPOCHS], sum);
}

static void summarise_and_free(ingot_profile *events)
{
    ingot_report_options report = INGOT_REPORT_OPTIONS_INIT;
    report.no_ceilings = 1;
    char *text;
    SUCCEED(ingot_profile_summary(events, &report, &text));
    ingot_free(text);
    ingot_profile_free(events);
}

void profile(unsigned turn)
{
    ingot_profile_options settings = INGOT_PROFILE_OPTIONS_INIT;
    settings.level = turn % 2 ? INGOT_TASK_LEVEL : INGOT_DEFAULT_LEVEL;
    settings.buffer_bytes = 64 << 10;
    ingot_profiler *profiler;
    ingot_profile *events;
    SUCCEED(ingot_profiler_start(&settings, &profiler));
    run_variant(turn);
    ingot_profiler_step(profiler);
    SUCCEED(ingot_profiler_take(profiler, &events));
    REQUIRE(ingot_profile_event_count(events) > 0);
    summarise_and_free(events);
    usleep(PROFILE_MICROSECONDS);
    SUCCEED(ingot_profiler_stop(profiler, &events));
    summarise_and_free(events);
    usleep(PROFILE_MICROSECONDS);
}

static void open_with(int threads)
{
    options.threads = threads;
    SUCCEED(ingot_load("network.onnx", &options, &network));
    SUCCEED(ingot_load("specialised.onnx", &options, &specialised));

    static const char *const names[] = {"picture.jpg", "picture.png", "picture.webp"};
    ingot_image images[IMAGES];
    for (int i = 0; i < IMAGES; i++)
        images[i] = (ingot_image){.kind = INGOT_IMAGE_FILE, .name = names[i % 3]};
    ingot_image_options image_options = INGOT_IMAGE_OPTIONS_INIT;
    image_options.width = image_options.height = 16;
    image_options.crop = INGOT_CROP_RANDOM;
    ingot_loader_options loader_options = INGOT_LOADER_OPTIONS_INIT;
    loader_options.batch_size = 2;
    loader_options.shuffle = 1;
    loader_options.threads = threads;
    SUCCEED(ingot_loader_create(images, IMAGES, &image_options, &loader_options, &loader));
    for (unsigned i = 0; i < VARIANTS; i++)
        run_variant(2 * i);
}

void service_open(bool with_jit)
{
    for (int i = 0; i < INPUT_FLOATS; i++)
        input[i] = (float)(i * 37 % 101) / 50 - 1;
    memset(&expected, 0, sizeof expected);
    options = (ingot_options)INGOT_OPTIONS_INIT;
    options.no_jit = !with_jit;
    open_with(1);
    for (unsigned i = 0; i < SHAPES; i++)
        run_network(i);
    for (unsigned i = 0; i < EPOCHS; i++)
        load_images(i);
    load_and_free(0);
    explain(0);
    service_close();
    open_with(POOL_THREADS);
}

void service_close(void)
{
    ingot_free(atomic_exchange(&last_output, NULL));
    ingot_loader_free(loader);
    ingot_model_free(specialised);
    ingot_model_free(network);
}

static void *work(void *argument)
{
    struct hand *hand = argument;
    for (; !hand->stopping; hand->turns_done++)
        hand->chore(hand->first_turn + hand->turns_done);
    return NULL;
}

void hands_start(struct hand *hands, int count)
{
    for (int i = 0; i < count; i++) {
        hands[i].first_turn = 5 * (unsigned)i;
        REQUIRE(pthread_create(&hands[i].thread, NULL, work, &hands[i]) == 0);
    }
}

void hands_await(const struct hand *hand, unsigned turns)
{
    while (hand->turns_done < turns)
        usleep(1000);
}

void hands_stop(struct hand *hands, int count)
{
    for (int i = 0; i < count; i++)
        hands[i].stopping = true;
    for (int i = 0; i < count; i++)
        pthread_join(hands[i].thread, NULL);
}
