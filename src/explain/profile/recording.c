// The recording half of <ingot/profile.h>.
#include <ingot/profile.h>

#include "base/status.h"
#include "base/versioned.h"
#include "trace/profiler.h"

const char *ingot_event_type_name(ingot_event_type type)
{
    static const char *const names[] = {
        [INGOT_EVENT_USER] = "user",
        [INGOT_EVENT_OPERATOR] = "operator",
        [INGOT_EVENT_OPERATOR_INNER] = "operator-inner",
        [INGOT_EVENT_KERNEL] = "kernel",
        [INGOT_EVENT_LAUNCH] = "launch",
        [INGOT_EVENT_COPY] = "copy",
        [INGOT_EVENT_DATA_LOADER] = "data-loader",
        [INGOT_EVENT_COMPILE] = "compile",
        [INGOT_EVENT_COMMUNICATION] = "communication",
        [INGOT_EVENT_STEP] = "step",
    };
    return (unsigned)type < COUNT_OF(names) ? names[type] : NULL;
}

const char *ingot_event_role_name(ingot_event_role role)
{
    static const char *const names[] = {
        [INGOT_ROLE_ORDINARY] = "ordinary",
        [INGOT_ROLE_INNER] = "inner",
        [INGOT_ROLE_UNIQUE] = "unique",
        [INGOT_ROLE_SPECIAL] = "special",
    };
    return (unsigned)role < COUNT_OF(names) ? names[role] : NULL;
}

uint64_t ingot_event_clock(void)
{
    return trace_ticks();
}

void ingot_event_add(ingot_span span, const char *name, ingot_event_type type, ingot_event_role role,
                     int copy_name)
{
    if (!span.begin || (unsigned)span.level > INGOT_MAX_LEVEL)
        return;
    name = name ? name : "";
    type = (unsigned)type <= INGOT_EVENT_STEP ? type : INGOT_DEFAULT_TYPE;
    role = (unsigned)role <= INGOT_ROLE_SPECIAL ? role : INGOT_DEFAULT_ROLE;
    if (copy_name)
        trace_add_copy(span, name, type, role);
    else
        trace_add(span, name, type, role);
}

ingot_status ingot_profiler_start(const ingot_profile_options *options, ingot_profiler **profiler)
{
    if (!profiler)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_profiler_start: `profiler` is NULL");
    *profiler = NULL;
    ingot_profile_options known = INGOT_PROFILE_OPTIONS_INIT;
    struct error error = {0};
    if (read_versioned(&known, sizeof known, options, "INGOT_PROFILE_OPTIONS_INIT", &error))
        *profiler = profiler_start(&known, &error);
    return *profiler ? INGOT_OK : api_fail(&error);
}

int ingot_profiler_step(ingot_profiler *profiler)
{
    return profiler && profiler_step(profiler);
}

ingot_status ingot_profiler_take(ingot_profiler *profiler, ingot_profile **profile)
{
    if (profile)
        *profile = NULL;
    if (!profiler || !profile)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_profiler_take: `%s` is NULL",
                          profiler ? "profile" : "profiler");
    struct error error = {0};
    return profiler_take(profiler, profile, &error) ? INGOT_OK : api_fail(&error);
}

ingot_status ingot_profiler_stop(ingot_profiler *profiler, ingot_profile **profile)
{
    if (profile)
        *profile = NULL;
    if (!profiler)
        return api_refuse(INGOT_BAD_ARGUMENT, "ingot_profiler_stop: `profiler` is NULL");
    struct error error = {0};
    return profiler_stop(profiler, profile, &error) ? INGOT_OK : api_fail(&error);
}

size_t ingot_profile_event_count(const ingot_profile *profile)
{
    return profile ? profile->event_count : 0;
}

uint64_t ingot_profile_dropped_count(const ingot_profile *profile)
{
    return profile ? profile->dropped : 0;
}

void ingot_profile_free(ingot_profile *profile)
{
    snapshot_free(profile);
}
