// One stream and its pinned buffers, which the threads take in turn.
#include "image/courier.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/gpu/stream.h"
#include "trace/trace.h"

struct courier {
    pthread_mutex_t lock;
    struct gpu_stream stream;
};

struct courier *courier_create(const struct device *device, struct error *error)
{
    struct courier *courier = calloc(1, sizeof *courier);
    if (!courier) {
        fail_no_memory(error);
        return NULL;
    }
    pthread_mutex_init(&courier->lock, NULL);
    if (gpu_stream_open(&courier->stream, device, error))
        return courier;
    courier_free(courier);
    return NULL;
}

void courier_free(struct courier *courier)
{
    if (!courier)
        return;
    gpu_stream_close(&courier->stream);
    pthread_mutex_destroy(&courier->lock);
    free(courier);
}

bool courier_send(struct courier *courier, struct resident *to, const void *from, size_t bytes,
                  struct error *error)
{
    ingot_span span = trace_begin(INGOT_OPERATOR_LEVEL);
    pthread_mutex_lock(&courier->lock);
    *to = (struct resident){.device = courier->stream.device};
    bool queued =
        resident_reserve(to, bytes, error) && gpu_upload(&courier->stream, to->address, from, bytes, error);
    // Even a part of the copy must be over before its memory can be freed.
    struct error later = {0};
    int source = 0;
    bool done = gpu_stream_finish(&courier->stream, &source, queued ? error : &later) && queued;
    error_clear(&later);
    pthread_mutex_unlock(&courier->lock);
    trace_end(span, "upload batch", INGOT_EVENT_DATA_LOADER, INGOT_ROLE_ORDINARY);
    return done;
}
