// Reads the threads' buffers into a profile: converts ticks, copies names and kernels, and finds the nesting.
#include "trace/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "os/environment.h"
#include "trace/buffers.h"

struct device_track {
    const char *device;
    ingot_event_type type;
    LIST(struct profile_event) events;
};

struct collector {
    const struct snapshot_source *source;
    struct ingot_profile *profile;
    struct arena scratch;
    struct map names, kernels, memories;
    LIST(struct device_track) tracks;
    double nanoseconds_per_tick;
};

static const char *intern_name(struct collector *collector, const char *name, size_t length)
{
    void **slot = map_slot(&collector->scratch, &collector->names, name, length);
    if (!*slot)
        *slot = arena_string(&collector->profile->arena, name, length);
    return *slot;
}

static const struct trace_kernel *intern_kernel(struct collector *collector,
                                                const struct trace_kernel *kernel)
{
    void **slot = map_slot(&collector->scratch, &collector->kernels, &kernel, sizeof kernel);
    if (!*slot) {
        struct trace_kernel *copy = NEW(&collector->profile->arena, struct trace_kernel);
        *copy = trace_kernel_copy(&collector->profile->arena, kernel);
        copy->name = intern_name(collector, copy->name, strlen(copy->name));
        *slot = copy;
    }
    return *slot;
}

// Runs at the same sizes share one copy.
static const struct trace_memory *intern_memory(struct collector *collector, const void *recorded,
                                                size_t size)
{
    void **slot = map_slot(&collector->scratch, &collector->memories, recorded, size);
    if (!*slot) {
        struct trace_memory *copy =
            memcpy(NEW(&collector->profile->arena, struct trace_memory), recorded, size);
        copy->peak_kernel = intern_kernel(collector, copy->peak_kernel);
        for (int i = 0; i < trace_listed_tensors(copy); i++)
            copy->largest[i].name =
                intern_name(collector, copy->largest[i].name, strlen(copy->largest[i].name));
        *slot = copy;
    }
    return *slot;
}

static int64_t to_nanoseconds(const struct collector *collector, uint64_t ticks)
{
    return (int64_t)((double)(int64_t)(ticks - collector->source->started.ticks) *
                     collector->nanoseconds_per_tick);
}

static struct profile_event read_event(struct collector *collector, const struct trace_record *record)
{
    // A thread that moves between cores may see the counter step back a little.
    uint64_t end = record->end > record->begin ? record->end : record->begin;
    struct profile_event event = {.begin = to_nanoseconds(collector, record->begin),
                                  .end = to_nanoseconds(collector, end),
                                  .parent = NO_PARENT,
                                  .level = record->level,
                                  .type = record->type,
                                  .role = record->role};
    event.self = event.end - event.begin;
    if (record->form == RECORD_KERNEL ||
        (record->form == RECORD_DEVICE && record->type == INGOT_EVENT_KERNEL)) {
        const struct kernel_work *work = (const struct kernel_work *)(record + 1);
        event.kernel = intern_kernel(collector, record->kernel);
        event.name = event.kernel->name;
        event.flops = work->flops;
        event.bytes = work->bytes;
        event.threads = record->threads ? record->threads : 1;
    } else if (record->form == RECORD_COPIED) {
        const char *name = (const char *)(record + 1);
        event.name = intern_name(collector, name, strnlen(name, record->size - sizeof *record));
    } else {
        event.name = intern_name(collector, record->name, strlen(record->name));
    }
    if (record->form == RECORD_RUN)
        event.memory = intern_memory(collector, record + 1, record->size - sizeof *record);
    return event;
}

static void add_to_device_track(struct collector *collector, const struct trace_record *record, int launcher)
{
    const struct device_work *work = (const struct device_work *)(record + 1);
    struct profile_event event = read_event(collector, record);
    event.device = intern_name(collector, work->device, strlen(work->device));
    event.bytes = work->work.bytes;
    event.launcher = launcher;
    event.launched = to_nanoseconds(collector, work->launched);
    __auto_type tracks = &collector->tracks;
    int place = 0;
    while (place < tracks->count &&
           (tracks->items[place].device != event.device || tracks->items[place].type != event.type))
        place++;
    if (place == tracks->count)
        LIST_PUSH(&collector->scratch, tracks, {.device = event.device, .type = event.type});
    LIST_PUSH(&collector->profile->arena, &tracks->items[place].events, event);
}

static int earlier_first(const void *left, const void *right)
{
    const struct profile_event *a = left, *b = right;
    int64_t difference = a->begin != b->begin ? a->begin - b->begin : a->launched - b->launched;
    return (difference > 0) - (difference < 0);
}

static struct profile_thread read_device_track(struct collector *collector, int place)
{
    const struct device_track *track = &collector->tracks.items[place];
    qsort(track->events.items, (size_t)track->events.count, sizeof *track->events.items, earlier_first);
    return (struct profile_thread){.id = FIRST_DEVICE_TRACK + place,
                                   .name =
                                       arena_format(&collector->profile->arena, "%s %s", track->device,
                                                    track->type == INGOT_EVENT_COPY ? "copies" : "kernels"),
                                   .events = track->events.items,
                                   .event_count = track->events.count};
}

// Of two events that begin together the outer is the longer, or else the one that was written later.
static int outer_first(const void *left, const void *right)
{
    const struct trace_record *a = *(const struct trace_record *const *)left;
    const struct trace_record *b = *(const struct trace_record *const *)right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return (a < b) - (a > b);
}

// Siblings may overlap, as coroutines do, so `covered` holds how far each event's children have reached.
static void resolve_nesting(struct profile_event *events, int count, int64_t *covered)
{
    int parent = NO_PARENT;
    for (int i = 0; i < count; i++) {
        struct profile_event *event = &events[i];
        if (event->role == INGOT_ROLE_SPECIAL)
            continue;
        while (parent != NO_PARENT && events[parent].end < event->end)
            parent = events[parent].parent;
        if (parent != NO_PARENT) {
            event->parent = parent;
            event->depth = events[parent].depth + 1;
            events[parent].self -=
                event->end - (event->begin > covered[parent] ? event->begin : covered[parent]);
            covered[parent] = event->end;
        }
        covered[i] = event->begin;
        parent = i;
    }
}

static struct profile_thread read_thread(struct collector *collector, const struct trace_buffer *buffer)
{
    size_t used = atomic_load_explicit(&buffer->used, memory_order_acquire);
    const struct trace_record **records =
        NEW_ARRAY(&collector->scratch, const struct trace_record *, used / sizeof(struct trace_record));
    int count = 0;
    for (size_t offset = 0; offset < used;) {
        const struct trace_record *record = (const struct trace_record *)(buffer->records + offset);
        if (record->form == RECORD_DEVICE)
            add_to_device_track(collector, record, buffer->thread_id);
        else
            records[count++] = record;
        offset += record->size;
    }
    qsort(records, (size_t)count, sizeof *records, outer_first);

    struct profile_event *events = NEW_ARRAY(&collector->profile->arena, struct profile_event, count);
    for (int i = 0; i < count; i++)
        events[i] = read_event(collector, records[i]);
    resolve_nesting(events, count, NEW_ARRAY(&collector->scratch, int64_t, count));
    return (struct profile_thread){
        .id = buffer->thread_id,
        .name = intern_name(collector, buffer->thread_name, strlen(buffer->thread_name)),
        .events = events,
        .event_count = count,
        .dropped = buffer->dropped};
}

static void read_buffers(void *argument)
{
    struct collector *collector = argument;
    struct ingot_profile *profile = collector->profile;
    LIST(struct profile_thread) threads = {0};
    for (const struct trace_buffer *buffer = collector->source->buffers; buffer; buffer = buffer->next) {
        struct profile_thread thread = read_thread(collector, buffer);
        profile->event_count += (size_t)thread.event_count;
        profile->dropped += thread.dropped;
        if (thread.event_count || thread.dropped)
            LIST_PUSH(&profile->arena, &threads, thread);
    }
    for (int i = 0; i < collector->tracks.count; i++) {
        profile->event_count += (size_t)collector->tracks.items[i].events.count;
        LIST_PUSH(&profile->arena, &threads, read_device_track(collector, i));
    }
    profile->threads = threads.items;
    profile->thread_count = threads.count;
}

struct ingot_profile *snapshot_create(const struct snapshot_source *source, struct error *error)
{
    struct ingot_profile *profile = malloc(sizeof *profile);
    if (!profile) {
        fail_no_memory(error);
        return NULL;
    }
    struct clock_mark now = clock_mark_now();
    *profile = (struct ingot_profile){.dropped = source->unbuffered,
                                      .steps = source->steps,
                                      .level = source->level,
                                      .process_id = process_id(),
                                      .origin = source->started.nanoseconds,
                                      .end = now.nanoseconds - source->started.nanoseconds};
    struct collector collector = {.source = source,
                                  .profile = profile,
                                  .nanoseconds_per_tick = clock_nanoseconds_per_tick(source->started, now)};
    bool read = try_call(read_buffers, &collector, error);
    arena_free(&collector.scratch);
    if (read)
        return profile;
    snapshot_free(profile);
    return NULL;
}

void snapshot_free(struct ingot_profile *profile)
{
    if (profile)
        arena_free(&profile->arena);
    free(profile);
}
