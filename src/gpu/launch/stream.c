// Stages copies through pinned memory, and keeps a queue's scratch and its record of faults.
#include "gpu/launch/stream.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/launch/arguments.h"
#include "runtime/program.h"

// A long copy goes in pieces, so that the host fills one buffer while the device empties the other.
enum { LEAST_STAGING_BYTES = 64 << 10, PIECE_BYTES = 4 << 20 };

static bool clear_fault(struct gpu_stream *stream, struct error *error)
{
    static const struct gpu_fault none;
    return gpu_upload(stream, (struct device_address){stream->fault, 0}, &none, sizeof none, error);
}

bool gpu_stream_open(struct gpu_stream *stream, const struct device *device, struct error *error)
{
    *stream = (struct gpu_stream){.device = device};
    return device->calls->create_queue(device, &stream->queue, error) &&
           device->calls->allocate(device, sizeof(struct gpu_fault), &stream->fault, error) &&
           clear_fault(stream, error);
}

void gpu_stream_close(struct gpu_stream *stream)
{
    const struct device *device = stream->device;
    if (!device)
        return;
    struct error error = {0};
    if (stream->queue)
        device->calls->finish(device, stream->queue, &error);
    error_clear(&error);
    for (int i = 0; i < COUNT_OF(stream->staging); i++) {
        device->calls->free_event(device, stream->staging[i].event);
        device->calls->unpin(device, stream->staging[i].pinned);
    }
    device->calls->free(device, stream->scratch);
    device->calls->free(device, stream->fault);
    device->calls->free_queue(device, stream->queue);
    free(stream->arguments);
    *stream = (struct gpu_stream){0};
}

// This also keeps a forked child from the pinned memory, which it may not have inherited.
static bool await_copy(const struct device *device, const struct staging *staging, struct error *error)
{
    return !staging->event || device->calls->wait(device, staging->event, error);
}

// The buffer that was used longer ago, free and large enough. NULL on failure.
static struct staging *take_staging(struct gpu_stream *stream, size_t bytes, struct error *error)
{
    const struct device *device = stream->device;
    struct staging *staging = &stream->staging[stream->next_staging];
    stream->next_staging ^= 1;
    if (!await_copy(device, staging, error))
        return NULL;
    if (staging->capacity >= bytes)
        return staging;
    size_t capacity = LEAST_STAGING_BYTES;
    while (capacity < bytes)
        capacity *= 2;
    device->calls->unpin(device, staging->pinned);
    bool pinned = device->calls->pin(device, capacity, &staging->pinned, error);
    staging->capacity = pinned ? capacity : 0;
    return pinned ? staging : NULL;
}

static bool mark_busy(struct gpu_stream *stream, struct staging *staging, struct error *error)
{
    return stream->device->calls->record(stream->device, stream->queue, &staging->event, error);
}

static size_t piece_at(size_t done, size_t bytes)
{
    return bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES;
}

bool gpu_upload(struct gpu_stream *stream, struct device_address to, const void *from, size_t bytes,
                struct error *error)
{
    const struct device *device = stream->device;
    for (size_t done = 0; done < bytes; done += PIECE_BYTES, to.offset += PIECE_BYTES) {
        size_t piece = piece_at(done, bytes);
        struct staging *staging = take_staging(stream, piece, error);
        if (!staging)
            return false;
        memcpy(staging->pinned.data, (const char *)from + done, piece);
        if (!device->calls->upload(device, stream->queue, to, staging->pinned.data, piece, error) ||
            !mark_busy(stream, staging, error))
            return false;
    }
    return true;
}

static struct staging *request_piece(struct gpu_stream *stream, struct device_address from, size_t done,
                                     size_t bytes, struct error *error)
{
    const struct device *device = stream->device;
    size_t piece = piece_at(done, bytes);
    from.offset += (int64_t)done;
    struct staging *staging = take_staging(stream, piece, error);
    bool queued = staging &&
                  device->calls->download(device, stream->queue, staging->pinned.data, from, piece, error) &&
                  mark_busy(stream, staging, error);
    return queued ? staging : NULL;
}

bool gpu_download(struct gpu_stream *stream, void *to, struct device_address from, size_t bytes,
                  struct error *error)
{
    struct staging *next = bytes ? request_piece(stream, from, 0, bytes, error) : NULL;
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        struct staging *staging = next;
        if (staging && done + PIECE_BYTES < bytes)
            next = request_piece(stream, from, done + PIECE_BYTES, bytes, error);
        if (!next || !await_copy(stream->device, staging, error))
            return false;
        memcpy((char *)to + done, staging->pinned.data, piece_at(done, bytes));
    }
    return true;
}

bool gpu_stream_finish(struct gpu_stream *stream, int *source, struct error *error)
{
    *source = NONE;
    if (!stream->may_have_fault)
        return stream->device->calls->finish(stream->device, stream->queue, error);
    struct gpu_fault fault;
    if (!gpu_download(stream, &fault, (struct device_address){stream->fault, 0}, sizeof fault, error) ||
        (fault.raised && !clear_fault(stream, error)))
        return false;
    stream->may_have_fault = false;
    if (!fault.raised)
        return true;
    *source = fault.source;
    return fail_index(error, fault.index, fault.extent);
}

bool gpu_stream_scratch(struct gpu_stream *stream, size_t bytes, void **memory, struct error *error)
{
    const struct device *device = stream->device;
    if (bytes > stream->scratch_bytes) {
        if (stream->scratch && !device->calls->finish(device, stream->queue, error))
            return false;
        device->calls->free(device, stream->scratch);
        stream->scratch = NULL;
        stream->scratch_bytes = 0;
        if (!device->calls->allocate(device, bytes, &stream->scratch, error))
            return false;
        stream->scratch_bytes = bytes;
    }
    *memory = stream->scratch;
    return true;
}
