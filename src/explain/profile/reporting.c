// The reporting half of <ingot/profile.h>.
#include <ingot/profile.h>

#include "base/status.h"
#include "base/versioned.h"
#include "explain/profile/report.h"
#include "io/json.h"
#include "os/file.h"

enum { DEFAULT_ROWS = 20 };

struct report {
    const ingot_profile *profile;
    ingot_report_options options;
    const char *path;
    char **text;
    struct arena arena;
    ingot_status status;
};

static void make_json(void *argument)
{
    struct report *report = argument;
    json_t *tables = profile_tables(&report->arena, report->profile, !report->options.no_ceilings);
    report->status = public_text(spell_json(&report->arena, tables, 0), report->text);
}

static void make_summary(void *argument)
{
    struct report *report = argument;
    json_t *tables = profile_tables(&report->arena, report->profile, !report->options.no_ceilings);
    int rows = report->options.rows ? report->options.rows : DEFAULT_ROWS;
    report->status = public_text(profile_text(&report->arena, tables, rows), report->text);
}

static void write_trace(void *argument)
{
    struct report *report = argument;
    struct text text = profile_timeline(&report->arena, report->profile);
    struct error error = {0};
    if (!file_save(report->path, &(struct bytes){text.data, text.length}, 1, &error))
        rethrow(&error);
}

static ingot_status run_report(void (*make)(void *argument), struct report *report)
{
    struct error error = {0};
    bool made = try_call(make, report, &error);
    arena_free(&report->arena);
    return made ? report->status : api_fail(&error);
}

static ingot_status make_text(void (*make)(void *argument), const ingot_profile *profile,
                              const ingot_report_options *options, char **text)
{
    if (text)
        *text = NULL;
    if (!profile || !text)
        return api_refuse(INGOT_BAD_ARGUMENT, "the profile or the place for its report is NULL");
    struct report report = {.profile = profile, .options = INGOT_REPORT_OPTIONS_INIT, .text = text};
    struct error error = {0};
    if (!read_versioned(&report.options, sizeof report.options, options, "INGOT_REPORT_OPTIONS_INIT", &error))
        return api_fail(&error);
    if (report.options.rows < 0)
        return api_refuse(INGOT_BAD_ARGUMENT, "`rows` is %d; it must not be negative", report.options.rows);
    return run_report(make, &report);
}

ingot_status ingot_profile_json(const ingot_profile *profile, const ingot_report_options *options,
                                char **json)
{
    return make_text(make_json, profile, options, json);
}

ingot_status ingot_profile_summary(const ingot_profile *profile, const ingot_report_options *options,
                                   char **text)
{
    return make_text(make_summary, profile, options, text);
}

ingot_status ingot_profile_export_trace(const ingot_profile *profile, const char *path)
{
    if (!profile || !path)
        return api_refuse(INGOT_BAD_ARGUMENT, "the profile or the path for its trace is NULL");
    return run_report(write_trace, &(struct report){.profile = profile, .path = path});
}
