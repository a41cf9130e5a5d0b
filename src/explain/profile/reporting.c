// The reporting half of <ingot/profile.h>.
#include <ingot/profile.h>

#include "base/status.h"
#include "base/versioned.h"
#include "explain/profile/profile.h"
#include "io/result.h"
#include "os/file.h"

enum { DEFAULT_ROWS = 20 };

struct request {
    const ingot_profile *profile;
    const ingot_report_options *options;
    bool as_json;
    const char *path; // of a trace
};

static const char *make_tables(struct arena *arena, void *argument)
{
    const struct request *request = argument;
    ingot_report_options options = INGOT_REPORT_OPTIONS_INIT;
    if (!request->profile)
        throw_error(INGOT_BAD_ARGUMENT, "the profile is NULL");
    read_versioned_or_throw(&options, sizeof options, request->options, "INGOT_REPORT_OPTIONS_INIT");
    if (options.rows < 0)
        throw_error(INGOT_BAD_ARGUMENT, "`rows` is %d; it must not be negative", options.rows);
    json_t *tables = profile_tables(arena, request->profile, !options.no_ceilings);
    return request->as_json ? serialize_json(arena, tables, 0)
                            : profile_text(arena, tables, options.rows ?: DEFAULT_ROWS);
}

static ingot_status return_tables(struct request request, char **text)
{
    if (!text)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the profile's report is NULL");
    return return_text(make_tables, &request, text);
}

ingot_status ingot_profile_json(const ingot_profile *profile, const ingot_report_options *options,
                                char **json)
{
    return return_tables((struct request){profile, options, .as_json = true}, json);
}

ingot_status ingot_profile_summary(const ingot_profile *profile, const ingot_report_options *options,
                                   char **text)
{
    return return_tables((struct request){profile, options, .as_json = false}, text);
}

static const char *write_trace(struct arena *arena, void *argument)
{
    const struct request *request = argument;
    struct text text = profile_timeline(arena, request->profile);
    struct error error = {0};
    if (!file_save(request->path, &(struct bytes){text.data, text.length}, 1, &error))
        rethrow(&error);
    return NULL;
}

ingot_status ingot_profile_export_trace(const ingot_profile *profile, const char *path)
{
    if (!profile || !path)
        return api_refuse(INGOT_BAD_ARGUMENT, "the profile or the path for its trace is NULL");
    return return_text(write_trace, &(struct request){profile, .path = path}, NULL);
}
