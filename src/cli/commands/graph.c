// `ingot graph`: draws a model at any stage of its compilation.
#include <stdlib.h>

#include <ingot/explain.h>
#include <ingot/profile.h>

#include "commands/command.h"
#include "files/drawing_file.h"
#include "files/output_files.h"
#include "session/compile_time.h"
#include "session/session.h"

enum { FEWEST_RUNS = 3, MOST_RUNS = 200 };
static const double profile_seconds = 0.5;

static json_t *profile_runs(const struct session *session, int *runs)
{
    ingot_profiler *profiler = NULL;
    ingot_profile *profile = NULL;
    check(ingot_profiler_start(NULL, &profiler));
    double deadline = seconds_now() + profile_seconds;
    for (*runs = 0; *runs < FEWEST_RUNS || (*runs < MOST_RUNS && seconds_now() < deadline); ++*runs)
        check(ingot_run(session->context));
    check(ingot_profiler_stop(profiler, &profile));
    ingot_report_options options = INGOT_REPORT_OPTIONS_INIT;
    options.no_ceilings = true;
    char *text = NULL;
    check(ingot_profile_json(profile, &options, &text));
    ingot_profile_free(profile);
    return json_from_library(text);
}

// The seconds that each kernel takes in a run, by its id, for free().
static double *time_kernels(const struct arguments *arguments, size_t *count)
{
    struct session session = session_start(arguments);
    int runs = 0;
    json_t *tables = profile_runs(&session, &runs);
    json_t *stats = session_stats(&session);
    if (number_at(stats, "specialisations") > 0)
        stop(EXIT_BAD_DATA,
             "these inputs specialise the model, so its profile is not of the kernels that would "
             "be drawn; 'ingot explain' says which --const or --dim settles it");
    json_decref(stats);
    session_end(&session);
    const json_t *rows = json_object_get(tables, "kernels");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        size_t id = (size_t)number_at(json_array_get(rows, i), "id");
        *count = id < *count ? *count : id + 1;
    }
    double *seconds = allocate(*count, sizeof *seconds);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        seconds[(size_t)number_at(row, "id")] = number_at(row, "self_seconds") / runs;
    }
    json_decref(tables);
    return seconds;
}

static void save_stage(void *folder, const char *name, const char *text)
{
    char *path = format_text("%s/%s.dot", (const char *)folder, name);
    make_folder(folder);
    clear_detour(path);
    save_drawing(path, text);
    free(path);
}

static void check_usage(const struct arguments *arguments)
{
    if (arguments->json)
        stop(EXIT_BAD_USAGE, "a drawing has no JSON form; see 'ingot explain --json', or use 'dot -Tjson'");
    if (arguments->input_count && !arguments->profile)
        stop(EXIT_BAD_USAGE, "inputs are used only with --profile, but got '%s'", arguments->inputs[0].path);
}

static void graph(const struct arguments *arguments)
{
    const char *path = arguments->output;
    check_usage(arguments);
    ingot_draw_options drawing = arguments->drawing;
    bool as_text = path && drawing_format_of(path) == FORMAT_TEXT;
    double *seconds = arguments->profile ? time_kernels(arguments, &drawing.kernel_count) : NULL;
    drawing.kernel_seconds = seconds;
    if (arguments->each_pass)
        check(ingot_draw_passes(arguments->model, &arguments->load, &drawing, save_stage,
                                (void *)arguments->each_pass));
    if (path || !arguments->each_pass) {
        char *text = NULL;
        drawing.as_text = as_text;
        check(ingot_draw(arguments->model, &arguments->load, &drawing, &text));
        if (path)
            save_drawing(path, text);
        else
            print_lines(text);
        ingot_free(text);
    }
    free(seconds);
    if (arguments->time_passes && !arguments->profile)
        report_time_of_load(arguments->model, &arguments->load);
}

const struct command graph_command = {
    .name = "graph",
    .operands = "MODEL [[NAME=]FILE...]",
    .summary = "Draw a model's kernels, or its graph as read or after any pass",
    .option_groups = SHARED_OPTIONS | GRAPH_OPTIONS,
    .takes_inputs = true,
    .run = graph,
};
