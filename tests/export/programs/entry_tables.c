// A library with both entry tables, spelled out as they were released, with no header of Ingot's.
//
// It multiplies float32 [n] by FACTOR, and says how many runs its context has had, as a string.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef FIRST_VERSION
#define FIRST_VERSION 1
#endif
#ifndef FACTOR
#define FACTOR 2
#endif

enum { FLOAT32 = 1, STRING = 8, OK = 0, UNSUPPORTED = 2, BAD_INPUT = 3, BAD_ARGUMENT = 4 };

struct tensor {
    int32_t type, rank;
    const int64_t *shape;
    void *data;
};

struct port {
    const char *name;
    int32_t type, rank;
    const int64_t *shape;
    const char *const *dim_names;
    int32_t kind;
};

struct context {
    int runs;
    char text[16], *texts[1];
};

static const int64_t open_size[] = {-1};
static const char *const dim_names[] = {"n"};
static const struct port ports[] = {{"x", FLOAT32, 1, open_size, dim_names, 0},
                                    {"y", FLOAT32, 1, open_size, dim_names, 0},
                                    {"runs", STRING, 0, NULL, NULL, 0}};
static const char *message = "";

static const struct port *input(uint64_t index)
{
    return index < 1 ? &ports[0] : NULL;
}

static const struct port *output(uint64_t index)
{
    return index < 2 ? &ports[1 + index] : NULL;
}

static const char *error_message(void)
{
    return message;
}

static int32_t model_open(int32_t threads, void **model)
{
    message = "three threads are too many";
    *model = threads == 3 ? NULL : malloc(1);
    return *model ? OK : UNSUPPORTED;
}

static int32_t context_create(void *model, void **context)
{
    *context = model ? calloc(1, sizeof(struct context)) : NULL;
    return *context ? OK : BAD_ARGUMENT;
}

static int32_t run_into(struct context *context, const struct tensor *inputs, struct tensor *outputs,
                        void *(*provide)(void *argument, uint64_t index, const struct tensor *wanted),
                        void *argument)
{
    message = "x is empty";
    if (inputs->shape[0] == 0)
        return BAD_INPUT;
    outputs[0] = (struct tensor){FLOAT32, 1, inputs->shape, NULL};
    float *y = outputs[0].data = provide(argument, 0, &outputs[0]);
    if (!y)
        return BAD_ARGUMENT;
    for (int64_t i = 0; i < inputs->shape[0]; i++)
        y[i] = FACTOR * ((const float *)inputs->data)[i];
    snprintf(context->text, sizeof context->text, "%d", ++context->runs);
    context->texts[0] = context->text;
    outputs[1] = (struct tensor){STRING, 0, NULL, context->texts};
    return OK;
}

static uint64_t workspace_used(const void *context)
{
    return context ? 4096 : 0;
}

// Fifteen words of 8 bytes.
static const void *const table[] = {
    "old",         "0.0.1",    "portable",    "{\"metadata\": {\"made\": \"by hand\"}}",
    (void *)5,     (void *)6,  input,         output,
    error_message, model_open, free,          context_create,
    free,          run_into,   workspace_used};

// Its runs are too short to be limited or ended.
static int32_t accept(void)
{
    return OK;
}

static const void *const controls[] = {accept, accept, accept, accept};

const void *old_ingot_entry(uint32_t version)
{
    if (version == FIRST_VERSION)
        return table;
    return version == FIRST_VERSION + 1 ? controls : NULL;
}

#ifdef WITNESS
__attribute__((constructor)) static void leave_a_trace(void)
{
    fclose(fopen(WITNESS, "w"));
}
#endif
