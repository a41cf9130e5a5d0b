// `ingot profile`: runs a model under the profiler, and prints its tables.
#include <limits.h>

#include "commands/command.h"
#include "session/session.h"

// When the time decides, the events are also limited, so that they fit the buffers and a trace stays small.
enum { FEWEST_RUNS = 3, MOST_KERNEL_EVENTS = 20000 };

// Returns the number of runs, and what they ran on.
static json_t *record_runs(const struct arguments *arguments, ingot_profile **profile)
{
    struct session *session = session_start(arguments);
    json_auto_t *stats = model_stats(session->model);
    size_t fewest = (size_t)arguments->runs ?: FEWEST_RUNS;
    size_t most = (size_t)arguments->runs ?: MOST_KERNEL_EVENTS / ((size_t)number_at(stats, "kernels") + 1);
    session_warm_up(session, arguments->seconds);
    ingot_profiler *profiler = NULL;
    check(ingot_profiler_start(&arguments->profiler, &profiler));
    size_t runs = session_repeat(session, fewest, most, arguments->seconds);
    check(ingot_profiler_stop(profiler, profile));
    session_end(session);
    return required(json_pack("{sI ss ss sO}", "runs", (json_int_t)runs, "backend", text_at(stats, "backend"),
                              "instruction_set", text_at(stats, "instruction_set"), "threads",
                              json_object_get(stats, "threads")));
}

static void print_setting(json_t *report)
{
    show(report, "{runs} run{runs:s}; back end {backend}, {instruction_set}, {threads} thread{threads:s}\n");
    print_lines(text_at(report, "summary"));
}

void profile_command(const struct arguments *arguments)
{
    ingot_profile *profile = NULL;
    json_t *report = record_runs(arguments, &profile);
    if (arguments->trace)
        check(ingot_profile_export_trace(profile, arguments->trace));
    char *text = NULL;
    ingot_report_options options = INGOT_REPORT_OPTIONS_INIT;
    if (arguments->json || arguments->summary) {
        options.no_ceilings = !arguments->json;
        check(ingot_profile_json(profile, &options, &text));
        json_object_update_new(report, json_from_api(text));
        print_report(report, arguments->json, print_setting);
    } else {
        options.rows = arguments->rows ?: INT_MAX;
        check(ingot_profile_summary(profile, &options, &text));
        print_report(report, false, print_setting);
        print_lines(text);
        ingot_free(text);
    }
    if (ingot_profile_dropped_count(profile))
        note("%llu events did not fit and were dropped; ask for fewer --runs or a lower --level",
             (unsigned long long)ingot_profile_dropped_count(profile));
    ingot_profile_free(profile);
}
