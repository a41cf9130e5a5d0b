// A profile in Chrome's trace event format. Jansson spells each name and kernel once, and events are printed
// around those pieces: a tree of all events would take ten times the memory.
#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "base/printable.h"
#include "explain/profile/profile.h"

enum {
    FIRST_SPARE_TRACK = 1 << 23, // above those of threads and devices
    MOST_PROBES = 64,            // for a free spare track, so that many overlapping events take linear time
};

struct spare_track {
    int id;
    int64_t end;
};

struct timeline {
    struct arena *arena;
    const struct ingot_profile *profile;
    struct text text;
    struct map spellings;
    int spare_tracks, flows;

    // Of the thread that is being written.
    const struct profile_thread *thread;
    LIST(int64_t) open_ends;
    LIST(struct spare_track) spares;
    int next_probe;
};

static const char *spell(struct timeline *timeline, const json_t *value, size_t flags)
{
    const char *text = serialize_json(timeline->arena, value, flags | JSON_COMPACT);
    // Perfetto 52 refuses the whole file if a string ends in an escaped backslash.
    struct text spelled = {.arena = timeline->arena};
    for (const char *pair; (pair = strstr(text, "\\\\")); text = pair + 2)
        text_add(&spelled, "%.*s%s", (int)(pair - text), text, pair[2] == '"' ? "\\u005C" : "\\\\");
    text_add(&spelled, "%s", text);
    return text_string(&spelled);
}

// Each event repeats its names, so a huge one is cut short.
static json_t *name_json(struct timeline *timeline, const char *name)
{
    return json_text(strlen(name) > LONGEST_PRINTED_NAME ? printable(timeline->arena, name) : name);
}

static const char *spell_text(struct timeline *timeline, const char *text)
{
    return spell(timeline, keep_json(timeline->arena, name_json(timeline, text)), 0);
}

static const char *spell_name(struct timeline *timeline, const char *name)
{
    void **slot = map_slot(timeline->arena, &timeline->spellings, &name, sizeof name);
    if (!*slot)
        *slot = (void *)spell_text(timeline, name);
    return *slot;
}

static json_t *describe_kernel(struct timeline *timeline, const struct trace_kernel *kernel)
{
    json_t *members =
        keep_json(timeline->arena, json_pack("{si ss}", "kernel_id", kernel->id, "kind", kernel->kind));
    if (*kernel->algorithm)
        set_text(members, "algorithm", kernel->algorithm);
    json_t *nodes = add_list(members, "nodes"), *op_types = add_list(members, "op_types");
    for (int i = 0; i < kernel->node_count; i++) {
        add_item(nodes, name_json(timeline, kernel->nodes[i].name));
        add_item(op_types, name_json(timeline, kernel->nodes[i].op_type));
    }
    return members;
}

// Members, without the braces.
static const char *spell_kernel(struct timeline *timeline, const struct trace_kernel *kernel)
{
    void **slot = map_slot(timeline->arena, &timeline->spellings, &kernel, sizeof kernel);
    if (!*slot)
        *slot = (void *)spell(timeline, describe_kernel(timeline, kernel), JSON_EMBED);
    return *slot;
}

static void name_track(struct timeline *timeline, int track, const char *name)
{
    text_add(&timeline->text,
             ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":%s}}",
             timeline->profile->process_id, track, spell_text(timeline, name));
}

static int spare_track_for(struct timeline *timeline, const struct profile_event *event)
{
    int count = timeline->spares.count;
    for (int probe = 0; probe < count && probe < MOST_PROBES; probe++) {
        timeline->next_probe = count <= MOST_PROBES ? probe : (timeline->next_probe + 1) % count;
        struct spare_track *spare = &timeline->spares.items[timeline->next_probe];
        if (spare->end <= event->begin) {
            spare->end = event->end;
            return spare->id;
        }
    }
    int id = FIRST_SPARE_TRACK + timeline->spare_tracks++;
    LIST_PUSH(timeline->arena, &timeline->spares, (struct spare_track){id, event->end});
    name_track(
        timeline, id,
        arena_format(timeline->arena, "%s %d, overlapping", timeline->thread->name, timeline->thread->id));
    return id;
}

// The events of a track must nest, or viewers drop them. Those that do not go on spare tracks.
static int track_for(struct timeline *timeline, const struct profile_event *event)
{
    __auto_type open = &timeline->open_ends;
    while (open->count && open->items[open->count - 1] <= event->begin)
        open->count--;
    if (event->role == INGOT_ROLE_SPECIAL ||
        (open->count && (event->device || open->items[open->count - 1] < event->end)))
        return spare_track_for(timeline, event);
    LIST_PUSH(timeline->arena, open, event->end);
    return timeline->thread->id;
}

static void add_microseconds(struct text *text, const char *key, int64_t nanoseconds)
{
    nanoseconds = nanoseconds > 0 ? nanoseconds : 0;
    text_add(text, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

// An arrow from the event that queued a GPU's work to that work.
static void write_flow(struct timeline *timeline, const struct profile_event *event, int track)
{
    timeline->flows++;
    for (int arrives = 0; arrives < 2; arrives++) {
        text_add(&timeline->text,
                 ",\n{\"ph\":%s,\"name\":\"launch\",\"cat\":\"launch\",\"id\":%d,\"pid\":%d,\"tid\":%d",
                 arrives ? "\"f\",\"bp\":\"e\"" : "\"s\"", timeline->flows, timeline->profile->process_id,
                 arrives ? track : event->launcher);
        add_microseconds(&timeline->text, "ts", arrives ? event->begin : event->launched);
        text_add(&timeline->text, "}");
    }
}

static void write_event(struct timeline *timeline, const struct profile_event *event)
{
    struct text *text = &timeline->text;
    int track = track_for(timeline, event);
    text_add(text, ",\n{\"ph\":\"X\",\"name\":%s,\"cat\":\"%s\",\"pid\":%d,\"tid\":%d",
             spell_name(timeline, event->name), ingot_event_type_name(event->type),
             timeline->profile->process_id, track);
    add_microseconds(text, "ts", event->begin);
    add_microseconds(text, "dur", event->end - event->begin);
    text_add(text, ",\"args\":{\"level\":%d,\"role\":\"%s\"", event->level,
             ingot_event_role_name(event->role));
    if (event->kernel)
        text_add(text, ",%s,\"flops\":%" PRId64 ",\"bytes\":%" PRId64 ",\"threads\":%d",
                 spell_kernel(timeline, event->kernel), event->flops, event->bytes, event->threads);
    if (event->memory)
        text_add(text, ",\"workspace_bytes\":%" PRId64, event->memory->workspace_bytes);
    if (event->device)
        text_add(text, ",\"device\":%s", spell_name(timeline, event->device));
    if (event->device && !event->kernel)
        text_add(text, ",\"bytes\":%" PRId64, event->bytes);
    text_add(text, "}}");
    if (event->device)
        write_flow(timeline, event, track);
}

struct text profile_timeline(struct arena *arena, const struct ingot_profile *profile)
{
    struct timeline timeline = {.arena = arena, .profile = profile, .text = {.arena = arena}};
    text_add(&timeline.text,
             "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"dropped_events\":%" PRIu64
             ",\"monotonic_origin_ns\":%" PRId64 "},\"traceEvents\":[\n"
             "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":\"ingot\"}}",
             profile->dropped, profile->origin, profile->process_id, profile->process_id);
    for (int i = 0; i < profile->thread_count; i++) {
        const struct profile_thread *thread = timeline.thread = &profile->threads[i];
        timeline.open_ends.count = timeline.spares.count = 0;
        name_track(&timeline, thread->id, thread->name);
        for (int j = 0; j < thread->event_count; j++)
            write_event(&timeline, &thread->events[j]);
    }
    text_add(&timeline.text, "\n]}\n");
    return timeline.text;
}
