// `ingot graph`: draws a model at any stage of its compilation.
#include <string.h>

#include "commands/command.h"
#include "files/output_files.h"
#include "session/compile_time.h"
#include "session/session.h"

enum { FEWEST_RUNS = 3, MOST_RUNS = 200 };
static const double profile_seconds = 0.5;

static ingot_profile *profile_runs(const struct arguments *arguments)
{
    struct session *session = session_start(arguments);
    ingot_profiler *profiler = NULL;
    ingot_profile *profile = NULL;
    check(ingot_profiler_start(NULL, &profiler));
    session_repeat(session, FEWEST_RUNS, MOST_RUNS, profile_seconds);
    check(ingot_profiler_stop(profiler, &profile));
    json_auto_t *stats = model_stats(session->model);
    if (number_at(stats, "specialisations") > 0)
        stop(EXIT_BAD_DATA,
             "these inputs specialise the model, so its profile is not of the kernels that would "
             "be drawn; 'ingot explain' says which --const or --dim settles it");
    session_end(session);
    return profile;
}

static void save_stage(void *folder, const char *name, const char *text)
{
    AUTO_FREE char *path = format_text("%s/%s.dot", (const char *)folder, name);
    make_folder(folder);
    remove_link_or_device(path);
    check(ingot_file_write(path, text, strlen(text)));
}

void graph_command(const struct arguments *arguments)
{
    const char *path = arguments->output;
    if (arguments->operand_count && !arguments->profile)
        stop(EXIT_BAD_USAGE, "inputs are used only with --profile, but got '%s'", arguments->operands->path);
    ingot_draw_options drawing = arguments->drawing;
    ingot_profile *profile = arguments->profile ? profile_runs(arguments) : NULL;
    drawing.profile = profile;
    if (path)
        check(ingot_draw_file(arguments->model, &arguments->load, &drawing, path));
    if (arguments->each_pass)
        check(ingot_draw_passes(arguments->model, &arguments->load, &drawing, save_stage,
                                (void *)arguments->each_pass));
    if (!path && !arguments->each_pass) {
        char *text = NULL;
        check(ingot_draw(arguments->model, &arguments->load, &drawing, &text));
        print_lines(text);
        ingot_free(text);
    }
    ingot_profile_free(profile);
    if (arguments->time_passes && !arguments->profile)
        report_time_of_load(arguments->model, &arguments->load);
}
