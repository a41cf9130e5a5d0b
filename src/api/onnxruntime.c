// The calls of <ingot/onnxruntime.h>, but for those on profiles.
#include <ingot/onnxruntime.h>

#include <string.h>

#include "base/arena.h"
#include "base/status.h"
#include "kernels/builtin/random.h"

ingot_status ingot_onnxruntime_entry(const char *key, const char *value)
{
    static const struct {
        const char *key, *value, *remedy;
    } refused[] = {
        {"session.load_model_format", "ORT", "load the ONNX file that the .ort file was made from"},
        {"ep.context_enable", "1", "`ingot compile` writes a compiled model"},
    };
    if (!key || !value)
        return api_refuse(INGOT_BAD_ARGUMENT, "the entry's key or value is NULL");
    for (int i = 0; i < COUNT_OF(refused); i++)
        if (strcmp(key, refused[i].key) == 0 && strcmp(value, refused[i].value) == 0)
            return api_refuse(INGOT_UNSUPPORTED, "Ingot cannot follow %s=%s; %s", key, value,
                              refused[i].remedy);
    return INGOT_OK;
}

int ingot_onnxruntime_code(int code)
{
    enum {
        OK,
        FAIL,
        INVALID_ARGUMENT,
        NO_SUCH_FILE,
        RUNTIME_EXCEPTION = 6,
        INVALID_PROTOBUF,
        NOT_IMPLEMENTED = 9,
        INVALID_GRAPH
    };
    switch (INGOT_STATUS_OF(code)) {
    case INGOT_OK:
        return OK;
    case INGOT_BAD_MODEL:
        return code == INGOT_CODE_MALFORMED_FILE ? INVALID_PROTOBUF : INVALID_GRAPH;
    case INGOT_UNSUPPORTED:
        return NOT_IMPLEMENTED;
    case INGOT_BAD_INPUT:
    case INGOT_BAD_ARGUMENT:
        return INVALID_ARGUMENT;
    case INGOT_IO_ERROR:
        return NO_SUCH_FILE;
    case INGOT_NO_MEMORY:
        return RUNTIME_EXCEPTION;
    default:
        return FAIL;
    }
}

void ingot_onnxruntime_set_seed(int64_t seed)
{
    seed_random_operators((uint64_t)seed);
}
