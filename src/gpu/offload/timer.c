// Puts events round each piece of queued work, and later carries their times over to the host's clock.
#include "gpu/offload/timer.h"

#include <math.h>
#include <stdlib.h>

// When this many are waiting, the host waits for the device.
enum { MOST_TIMED = 1024 };

struct timed {
    void *begin, *end;
    struct trace_record record;
    struct device_work work;
    double begin_seconds, end_seconds; // after the first one's beginning
};

bool timer_begin(struct timer *timer, const struct gpu_stream *stream, struct error *error)
{
    if (!timer->items && !(timer->items = calloc(MOST_TIMED, sizeof *timer->items)))
        return fail_no_memory(error);
    if (!timer->count)
        timer->started = clock_mark_now();
    return stream->device->calls->record(stream->device, stream->queue, &timer->items[timer->count].begin,
                                         error);
}

bool timer_end(struct timer *timer, const struct gpu_stream *stream, struct trace_record record,
               struct device_work work, struct error *error)
{
    struct timed *timed = &timer->items[timer->count];
    timed->record = record;
    timed->work = work;
    return stream->device->calls->record(stream->device, stream->queue, &timed->end, error) &&
           (++timer->count < MOST_TIMED || timer_flush(timer, stream, error));
}

bool timer_flush(struct timer *timer, const struct gpu_stream *stream, struct error *error)
{
    const struct device *device = stream->device;
    int count = timer->count;
    struct timed *items = timer->items;
    timer->count = 0;
    if (!count || !device->calls->wait(device, items[count - 1].end, error))
        return !count;
    double nanoseconds_per_tick = clock_nanoseconds_per_tick(timer->started, clock_mark_now());
    double ticks_per_second = nanoseconds_per_tick > 0 ? 1e9 / nanoseconds_per_tick : 0;

    // The two clocks are lined up by the launch that the device took up soonest: nothing ran before it was
    // launched.
    double origin = -INFINITY;
    for (struct timed *timed = items; timed < items + count; timed++) {
        if (!device->calls->seconds_between(device, items->begin, timed->begin, &timed->begin_seconds,
                                            error) ||
            !device->calls->seconds_between(device, items->begin, timed->end, &timed->end_seconds, error))
            return false;
        origin = fmax(origin, (double)(int64_t)(timed->work.launched - timer->started.ticks) -
                                  timed->begin_seconds * ticks_per_second);
    }
    for (struct timed *timed = items; timed < items + count; timed++) {
        uint64_t start = timer->started.ticks;
        timed->record.begin =
            start + (uint64_t)(int64_t)ceil(origin + timed->begin_seconds * ticks_per_second);
        timed->record.end = start + (uint64_t)(int64_t)ceil(origin + timed->end_seconds * ticks_per_second);
        trace_add_device(&timed->record, &timed->work);
    }
    return true;
}

void timer_free(struct timer *timer, const struct device *device)
{
    for (int i = 0; timer->items && i < MOST_TIMED; i++) {
        device->calls->free_event(device, timer->items[i].begin);
        device->calls->free_event(device, timer->items[i].end);
    }
    free(timer->items);
}
