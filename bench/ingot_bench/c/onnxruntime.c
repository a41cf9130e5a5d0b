// Answers with ONNX Runtime's C API, and its default options but for the threads.
//
// Its wheel has the library but no header. The API is a table of functions that only ever grows, so the few
// that are needed are called by their places in version 1.
#include "answer.h"

enum place {
    GET_ERROR_MESSAGE = 2,
    CREATE_ENV = 3,
    DISABLE_TELEMETRY_EVENTS = 6,
    CREATE_SESSION = 7,
    RUN = 9,
    CREATE_SESSION_OPTIONS = 10,
    SET_INTRA_OP_NUM_THREADS = 24,
    CREATE_TENSOR_WITH_DATA = 49,
    GET_TENSOR_MUTABLE_DATA = 51,
    CREATE_CPU_MEMORY_INFO = 69,
    RELEASE_VALUE = 96
};

enum { LOG_ERRORS = 3, ARENA_ALLOCATOR = 1, DEFAULT_MEMORY = 0 };

typedef void any_function(void);

struct api_base {
    any_function *const *(*get_api)(uint32_t version);
};

const struct api_base *OrtGetApiBase(void);

static any_function *const *api;
static void *session, *inputs[MOST_INPUTS];

#define FUNCTION(place, ...) ((void *(*)(__VA_ARGS__))api[place])

static void check(void *status)
{
    if (status)
        give_up(FUNCTION(GET_ERROR_MESSAGE, void *)(status));
}

static void open_session(const struct question *question)
{
    void *environment = NULL, *options = NULL;
    check(FUNCTION(CREATE_ENV, int, const char *, void **)(LOG_ERRORS, "bench", &environment));
    check(FUNCTION(DISABLE_TELEMETRY_EVENTS, void *)(environment));
    check(FUNCTION(CREATE_SESSION_OPTIONS, void **)(&options));
    check(FUNCTION(SET_INTRA_OP_NUM_THREADS, void *, int)(options, question->threads));
    check(FUNCTION(CREATE_SESSION, void *, const char *, void *, void **)(environment, question->model,
                                                                          options, &session));
}

void open_model(const struct question *question)
{
    api = OrtGetApiBase()->get_api(1);
    open_session(question);
    void *memory = NULL;
    check(FUNCTION(CREATE_CPU_MEMORY_INFO, int, int, void **)(ARENA_ALLOCATOR, DEFAULT_MEMORY, &memory));
    for (size_t i = 0; i < question->input_count; i++) {
        const ingot_tensor *input = &question->inputs[i];
        check(FUNCTION(CREATE_TENSOR_WITH_DATA, void *, void *, size_t, const int64_t *, size_t, int,
                       void **)(memory, input->data, question->bytes[i], input->shape, (size_t)input->rank,
                                input->type, &inputs[i]));
    }
}

const void *answer(const struct question *question)
{
    static void *output;
    void *data = NULL;
    ((void (*)(void *))api[RELEASE_VALUE])(output);
    output = NULL;
    check(FUNCTION(RUN, void *, void *, const char *const *, void **, size_t, const char *const *, size_t,
                   void **)(session, NULL, question->names, inputs, question->input_count,
                            &question->output_name, 1, &output));
    check(FUNCTION(GET_TENSOR_MUTABLE_DATA, void *, void **)(output, &data));
    return data;
}
