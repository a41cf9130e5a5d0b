// `ingot graph`: draws a model at any stage of its compilation.
#include "commands/command.h"
#include "files/drawing_file.h"
#include "files/output_files.h"
#include "session/compile_time.h"
#include "session/session.h"

enum { FEWEST_RUNS = 3, MOST_RUNS = 200 };
static const double profile_seconds = 0.5;

static json_t *profile_runs(const struct session *session, size_t *runs)
{
    ingot_profiler *profiler = NULL;
    ingot_profile *profile = NULL;
    check(ingot_profiler_start(NULL, &profiler));
    *runs = session_repeat(session, FEWEST_RUNS, MOST_RUNS, profile_seconds);
    check(ingot_profiler_stop(profiler, &profile));
    ingot_report_options options = INGOT_REPORT_OPTIONS_INIT;
    options.no_ceilings = true;
    char *text = NULL;
    check(ingot_profile_json(profile, &options, &text));
    ingot_profile_free(profile);
    return json_from_api(text);
}

// The seconds that each kernel takes in a run, by its id, for free().
static double *time_kernels(const struct arguments *arguments, size_t *count)
{
    struct session *session = session_start(arguments);
    size_t runs = 0;
    json_auto_t *tables = profile_runs(session, &runs), *stats = model_stats(session->model);
    if (number_at(stats, "specialisations") > 0)
        stop(EXIT_BAD_DATA,
             "these inputs specialise the model, so its profile is not of the kernels that would "
             "be drawn; 'ingot explain' says which --const or --dim settles it");
    session_end(session);
    size_t i;
    const json_t *row, *kernels = json_object_get(tables, "kernels");
    json_array_foreach(kernels, i, row)
    {
        size_t id = (size_t)number_at(row, "id");
        *count = id < *count ? *count : id + 1;
    }
    double *seconds = allocate(*count, sizeof *seconds);
    json_array_foreach(kernels, i, row) seconds[(size_t)number_at(row, "id")] =
        number_at(row, "self_seconds") / (double)runs;
    return seconds;
}

static void save_stage(void *folder, const char *name, const char *text)
{
    AUTO_FREE char *path = format_text("%s/%s.dot", (const char *)folder, name);
    make_folder(folder);
    remove_link_or_device(path);
    save_drawing(path, text);
}

void graph_command(const struct arguments *arguments)
{
    const char *path = arguments->output;
    if (arguments->json)
        stop(EXIT_BAD_USAGE, "a drawing has no JSON form; see 'ingot explain --json', or use 'dot -Tjson'");
    if (arguments->operand_count && !arguments->profile)
        stop(EXIT_BAD_USAGE, "inputs are used only with --profile, but got '%s'", arguments->operands->path);
    ingot_draw_options drawing = arguments->drawing;
    bool as_text = path && drawing_format_of(path) == FORMAT_TEXT;
    AUTO_FREE double *seconds = arguments->profile ? time_kernels(arguments, &drawing.kernel_count) : NULL;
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
    if (arguments->time_passes && !arguments->profile)
        report_time_of_load(arguments->model, &arguments->load);
}
