// One stream and its pinned buffers, which the threads take in turn.
#include "image/uploader.h"

#include <pthread.h>
#include <stdlib.h>

#include "gpu/launch/stream.h"
#include "trace/trace.h"

struct uploader {
    pthread_mutex_t lock;
    struct gpu_stream stream;
};

struct uploader *uploader_create(const struct device *device, struct error *error)
{
    struct uploader *uploader = calloc(1, sizeof *uploader);
    if (!uploader) {
        fail_no_memory(error);
        return NULL;
    }
    pthread_mutex_init(&uploader->lock, NULL);
    if (gpu_stream_open(&uploader->stream, device, error))
        return uploader;
    uploader_free(uploader);
    return NULL;
}

void uploader_free(struct uploader *uploader)
{
    if (!uploader)
        return;
    gpu_stream_close(&uploader->stream);
    pthread_mutex_destroy(&uploader->lock);
    free(uploader);
}

bool uploader_send(struct uploader *uploader, struct device_tensor *to, const void *from, size_t bytes,
                   struct error *error)
{
    ingot_span span = trace_begin(INGOT_OPERATOR_LEVEL);
    pthread_mutex_lock(&uploader->lock);
    *to = (struct device_tensor){.device = uploader->stream.device};
    bool queued = device_tensor_reserve(to, bytes, error) &&
                  gpu_upload(&uploader->stream, to->address, from, bytes, error);
    // Even a part of the copy must be over before its memory can be freed.
    struct error later = {0};
    int source = 0;
    bool done = gpu_stream_finish(&uploader->stream, &source, queued ? error : &later) && queued;
    error_clear(&later);
    pthread_mutex_unlock(&uploader->lock);
    trace_end(span, "upload batch", INGOT_EVENT_DATA_LOADER, INGOT_ROLE_ORDINARY);
    return done;
}
