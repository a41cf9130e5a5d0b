// `ingot profile`: runs a model under the profiler, and prints its tables.
#include <limits.h>

#include <ingot/profile.h>

#include "commands/command.h"
#include "session/session.h"

// When the time decides, the events are also limited, so that they fit the buffers and a trace stays small.
enum { FEWEST_RUNS = 3, MOST_KERNEL_EVENTS = 20000 };

// Returns the number of runs.
static int64_t record_runs(const struct session *session, const struct arguments *arguments, int64_t kernels,
                           ingot_profile **profile)
{
    int64_t fewest = arguments->runs ?: FEWEST_RUNS,
            most = arguments->runs ?: MOST_KERNEL_EVENTS / (kernels + 1);

    ingot_profile_options options = INGOT_PROFILE_OPTIONS_INIT;
    options.level = arguments->level;
    ingot_profiler *profiler = NULL;
    check(ingot_profiler_start(&options, &profiler));
    int64_t runs = 0;
    double end = seconds_now() + arguments->seconds;
    for (; runs < fewest || (runs < most && seconds_now() < end); runs++)
        check(ingot_run(session->context));
    check(ingot_profiler_stop(profiler, profile));
    return runs;
}

static void print_tables_as_json(const ingot_profile *profile, json_t *stats, int64_t runs)
{
    static const char *const settings[] = {"backend", "instruction_set", "threads"};
    json_t *report = required(json_pack("{sI}", "runs", (json_int_t)runs));
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        json_object_set(report, settings[i], json_object_get(stats, settings[i]));
    char *text = NULL;
    check(ingot_profile_json(profile, NULL, &text));
    json_object_update_new(report, json_from_library(text));
    print_json(report);
    json_decref(report);
}

static void print_tables(const ingot_profile *profile, const json_t *stats, int64_t runs, int rows)
{
    ingot_report_options options = INGOT_REPORT_OPTIONS_INIT;
    options.rows = rows ?: INT_MAX;
    char *text = NULL;
    check(ingot_profile_summary(profile, &options, &text));
    print_line("%lld run%s; back end %s, %s, %.0f thread%s", (long long)runs, runs == 1 ? "" : "s",
               text_at(stats, "backend"), text_at(stats, "instruction_set"), number_at(stats, "threads"),
               number_at(stats, "threads") == 1 ? "" : "s");
    print_lines(text);
    ingot_free(text);
}

static void profile_model(const struct arguments *arguments)
{
    struct session session = session_start(arguments);
    json_t *stats = session_stats(&session);
    session_warm_up(&session, arguments->seconds);
    ingot_profile *profile = NULL;
    int64_t runs = record_runs(&session, arguments, (int64_t)number_at(stats, "kernels"), &profile);
    session_end(&session);

    if (arguments->trace)
        check(ingot_profile_export_trace(profile, arguments->trace));
    if (arguments->json)
        print_tables_as_json(profile, stats, runs);
    else
        print_tables(profile, stats, runs, arguments->rows);
    if (ingot_profile_dropped_count(profile))
        note("%llu events did not fit and were dropped; ask for fewer --runs or a lower --level",
             (unsigned long long)ingot_profile_dropped_count(profile));
    ingot_profile_free(profile);
    json_decref(stats);
}

const struct command profile_command = {
    .name = "profile",
    .operands = "MODEL [[NAME=]FILE...]",
    .summary = "Show where a model's time and memory go, by kernel, operator and module",
    .option_groups = SHARED_OPTIONS | TIMING_OPTIONS | PROFILE_OPTIONS,
    .takes_inputs = true,
    .run = profile_model,
};
