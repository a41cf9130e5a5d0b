// Errors, and the entries that have nothing to do.
#include <stdarg.h>
#include <stdio.h>

#include "table.h"

struct status {
    int code;
    char *message;
};

static struct status out_of_memory = {ORT_FAIL, "out of memory"};

status memory_failure(void)
{
    return &out_of_memory;
}

status make_failure(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    status made = malloc(sizeof *made);
    bool is_made = made && vasprintf(&made->message, format, arguments) >= 0;
    va_end(arguments);
    if (!is_made) {
        free(made);
        return no_memory();
    }
    made->code = code;
    return made;
}

status status_of(ingot_status result)
{
    return result ? refuse(ingot_onnxruntime_code(ingot_error_code()), "%s", ingot_error_message()) : NULL;
}

void release_status(status failure)
{
    if (!failure || failure == no_memory())
        return;
    free(failure->message);
    free(failure);
}

status do_nothing(void)
{
    return NULL;
}

status make_object(const void *bytes, size_t size, void *place)
{
    void *object = *(void **)place = calloc(1, size);
    if (object && bytes)
        memcpy(object, bytes, size);
    return object ? NULL : no_memory();
}

static status CreateStatus(int code, const char *message)
{
    return refuse(code, "%s", message ?: "");
}

static int GetErrorCode(const struct status *failure)
{
    return failure ? failure->code : 0;
}

static const char *GetErrorMessage(const struct status *failure)
{
    return failure ? failure->message : "";
}

static const char *GetBuildInfoString(void)
{
    return "Ingot " INGOT_VERSION ", in place of ONNX Runtime " INGOT_ONNXRUNTIME_VERSION;
}

const struct entry status_entries[] = {
    ENTRY(CreateStatus),
    ENTRY(GetErrorCode),
    ENTRY(GetErrorMessage),
    ENTRY_AS(ReleaseStatus, release_status),
    ENTRY(GetBuildInfoString),
    ENTRY_AS(GetTrainingApi, do_nothing), // NULL, as in any build for inference
    {0},
};
