// Shares the process's profiler among the sessions of <ingot/onnxruntime.h>, and writes each one's events.
#include <ingot/onnxruntime.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "explain/profile/profile.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "trace/profiler.h"

struct recording {
    ingot_session_profile shown;
    struct arena arena;
    const char *prefix, *full_path; // the program may change its folder before the end
    int64_t origin;                 // of its times, on the monotonic clock
    int process;
    struct text events;
    struct recording *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // guards these, and the events of open recordings
static struct recording *open_recordings;
static ingot_profiler *profiler; // which runs while any is open

// ---- Handing out events ----

static struct recording *recording_of(const struct profile_event *event)
{
    struct recording *found = event->type == INGOT_EVENT_USER ? open_recordings : NULL;
    while (found && strcmp(event->name, found->shown.run_event) != 0 &&
           strcmp(event->name, found->shown.load_event) != 0)
        found = found->next;
    return found;
}

static void describe_node(struct arena *arena, json_t *json, const struct profile_event *event)
{
    struct text operators = {.arena = arena};
    for (int i = 0; i < event->kernel->node_count; i++)
        text_add(&operators, "%s%s", i ? "+" : "", event->kernel->nodes[i].op_type);
    set_text(json, "cat", "Node");
    set_text(json, "name", arena_format(arena, "%s_kernel_time", event->name));
    json_t *arguments = json_object_get(json, "args");
    set_text(arguments, "op_name", text_string(&operators));
    set_text(arguments, "provider", event->device ? "CUDAExecutionProvider" : "CPUExecutionProvider");
}

static void add_event(struct recording *owner, const struct ingot_profile *profile, int thread,
                      const struct profile_event *event)
{
    enum { DIGITS = 15 }; // of microseconds, which leaves three after the point for days
    struct arena *arena = child_arena(&owner->arena);
    json_t *json = keep_json(arena, json_pack("{ss ss si si sf sf s{}}", "cat", "Session", "ph", "X", "pid",
                                              profile->process_id, "tid", thread, "ts",
                                              (double)(profile->origin + event->begin - owner->origin) / 1e3,
                                              "dur", (double)(event->end - event->begin) / 1e3, "args"));
    if (event->kernel)
        describe_node(arena, json, event);
    else
        set_text(json, "name", recording_of(event) ? strchr(event->name, ':') + 1 : event->name);
    text_add(&owner->events, "%s%s", owner->events.length ? ",\n" : "",
             serialize_json(arena, json, JSON_REAL_PRECISION(DIGITS)));
    arena_free(arena);
}

static void hand_out(void *argument)
{
    const struct ingot_profile *profile = argument;
    for (int i = 0; i < profile->thread_count; i++) {
        const struct profile_thread *thread = &profile->threads[i];
        struct recording *owner = NULL;
        int64_t end = 0;
        for (int j = 0; j < thread->event_count; j++) {
            const struct profile_event *event = &thread->events[j];
            struct recording *entered = recording_of(event);
            owner = entered ?: event->begin < end ? owner : NULL;
            end = entered ? event->end : end;
            if (owner)
                add_event(owner, profile, thread->id, event);
        }
    }
}

// ---- Recordings ----

static void open_recording(void *argument)
{
    static int made; // so that no two files have one name
    struct recording *recording = argument;
    struct arena *arena = recording->events.arena = &recording->arena;
    char moment[MOMENT_TEXT_BYTES];
    int64_t now = calendar_nanoseconds();
    int number = made++;
    const char *path = arena_format(arena, "%s_%s_%03d%s.json", recording->prefix, format_moment(moment, now),
                                    (int)(now % NANOSECONDS_PER_SECOND / NANOSECONDS_PER_MILLISECOND),
                                    number ? arena_format(arena, "_%d", number) : "");
    recording->shown =
        (ingot_session_profile){arena_format(arena, "session %d:session_initialization", number),
                                arena_format(arena, "session %d:model_run", number), path, (uint64_t)now};
    recording->full_path = *path == '/' ? path : arena_format(arena, "%s/%s", real_path(arena, "."), path);
    recording->origin = monotonic_nanoseconds();
    recording->process = process_id();
    struct error error = {0};
    if (!profiler && !(profiler = profiler_start(&(ingot_profile_options)INGOT_PROFILE_OPTIONS_INIT, &error)))
        rethrow(&error);
    recording->next = open_recordings;
    open_recordings = recording;
}

// The link to it, which is NULL once it is closed.
static struct recording **link_to(const struct recording *recording)
{
    struct recording **link = &open_recordings;
    while (*link && *link != recording)
        link = &(*link)->next;
    return link;
}

static void close_recording(struct recording **link)
{
    *link = (*link)->next;
    if (open_recordings)
        return;
    ingot_profiler_stop(profiler, NULL);
    profiler = NULL;
}

ingot_status ingot_session_profile_start(const char *prefix, const ingot_session_profile **profile)
{
    if (!prefix || !profile)
        return api_refuse(INGOT_BAD_ARGUMENT, "the profile's prefix or the place for it is NULL");
    *profile = NULL;
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        return api_refuse(INGOT_NO_MEMORY, "out of memory");
    recording->prefix = prefix;
    struct error error = {0};
    pthread_mutex_lock(&lock);
    bool done = try_call(open_recording, recording, &error);
    pthread_mutex_unlock(&lock);
    if (done)
        *profile = &recording->shown;
    else
        ingot_session_profile_free(&recording->shown);
    return api_result(done, &error);
}

static bool save(const struct recording *recording, struct error *error)
{
    struct ingot_profile *taken = NULL;
    bool is_complete = profiler_take(profiler, &taken, error) && try_call(hand_out, taken, error);
    snapshot_free(taken);
    struct bytes pieces[] = {
        {"[\n", 2}, {text_string(&recording->events), recording->events.length}, {"\n]\n", 3}};
    return is_complete && file_save(recording->full_path, pieces, COUNT_OF(pieces), error);
}

ingot_status ingot_session_profile_save(const ingot_session_profile *profile)
{
    if (!profile)
        return api_refuse(INGOT_BAD_ARGUMENT, "the profile is NULL");
    const struct recording *recording = (const struct recording *)profile;
    struct error error = {0};
    pthread_mutex_lock(&lock);
    struct recording **link = link_to(recording);
    bool done = !*link || recording->process != process_id() || save(recording, &error);
    if (*link)
        close_recording(link);
    pthread_mutex_unlock(&lock);
    return api_result(done, &error);
}

void ingot_session_profile_free(const ingot_session_profile *profile)
{
    struct recording *recording = (struct recording *)profile;
    if (!recording)
        return;
    pthread_mutex_lock(&lock);
    struct recording **link = link_to(recording);
    if (*link)
        close_recording(link);
    pthread_mutex_unlock(&lock);
    arena_free(&recording->arena);
    free(recording);
}
