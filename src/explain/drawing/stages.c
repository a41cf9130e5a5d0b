// Runs the compiler as far as the stage that is to be drawn.
#include <ingot/explain.h>

#include <string.h>
#include <strings.h>

#include "base/status.h"
#include "base/versioned.h"
#include "explain/drawing/draw.h"
#include "explain/drawing/graphviz.h"
#include "explain/page/page.h"
#include "explain/profile/profile.h"
#include "model/options.h"

enum { DEFAULT_RADIUS = 2 };

enum format { FORMAT_DOT, FORMAT_TEXT, FORMAT_SVG, FORMAT_PNG, FORMAT_PAGE };

struct job {
    const char *path;
    const ingot_options *options;
    const ingot_draw_options *given;
    enum format format;
    const char *file;          // to save it in, or NULL
    ingot_drawing_taker *take; // of every stage, or NULL
    void *argument;
    char **result;

    struct analysis *analysis;
    ingot_draw_options drawing; // those given, checked
    json_t *tables;             // of the profile, or NULL
    struct page *page;          // or NULL
    struct arena *arena;        // of the latest picture
    const char *text;           // of that picture
    bool found_stage, found_around;
    const char *suggestion; // in place of `around`
    struct history history;
    int stage_count;
    struct text stage_names;

    // For the shapes of the graph as read.
    struct module *module;
    struct lowered lowered;
    struct graph *graph; // for the passes
};

static void read_drawing(void *argument)
{
    struct job *job = argument;
    ingot_draw_options known = INGOT_DRAW_OPTIONS_INIT;
    read_versioned_or_throw(&known, sizeof known, job->given, "INGOT_DRAW_OPTIONS_INIT");
    if (known.radius < 0 || known.fold_depth < INGOT_FOLD_NONE)
        throw_error(INGOT_BAD_ARGUMENT, "expected a radius and a fold depth of 0 or more, got %d and %d",
                    known.radius, known.fold_depth);
    if (known.kernel_count && !known.kernel_seconds)
        throw_error(INGOT_BAD_ARGUMENT, "kernel_seconds is NULL, but kernel_count is %zu",
                    known.kernel_count);
    if (known.file_count && !known.files)
        throw_error(INGOT_BAD_ARGUMENT, "files is NULL, but file_count is %zu", known.file_count);
    if (known.as_text && job->format == FORMAT_DOT && !job->file)
        job->format = FORMAT_TEXT;
    if (job->format == FORMAT_TEXT &&
        (known.around || known.fold_depth > 0 || known.kernel_count || known.profile))
        throw_error(INGOT_BAD_ARGUMENT, "the text form cannot be narrowed, folded or coloured");
    job->drawing = known;
}

static bool draws_every_stage(const struct job *job)
{
    return job->take || job->page;
}

// Counts a stage. Gives its numbered name if it is to be drawn, and otherwise NULL.
static const char *start_stage(struct job *job, const char *stage, bool is_fused)
{
    const char *after = job->take ? NULL : job->drawing.after;
    const char *numbered = arena_format(job->analysis->arena, "%02d-%s", job->stage_count, stage);
    text_add(&job->stage_names, "%s%s", job->stage_count++ ? ", " : "", numbered);
    bool is_wanted = after ? strcmp(after, stage) == 0 || strcmp(after, numbered) == 0
                           : is_fused || draws_every_stage(job);
    job->found_stage |= is_wanted;
    if (!is_wanted && !job->page)
        return NULL;
    if (!draws_every_stage(job) && (job->drawing.kernel_count || job->tables) && !is_fused)
        throw_error(INGOT_BAD_ARGUMENT, "a profile colours kernels, and there are none yet after '%s'",
                    stage);
    arena_free(job->arena);
    return numbered;
}

static _Noreturn void refuse_around(const struct job *job, const char *where)
{
    throw_error(INGOT_BAD_ARGUMENT, "there is no node, tensor, module or kernel named '%s' (%s)%s%s",
                job->drawing.around, where, job->suggestion ? "; " : "", job->suggestion ?: "");
}

// A node that one pass has made, or another has removed, is not in every stage.
static void narrow(struct job *job, struct picture *picture)
{
    const char *name = job->drawing.around;
    job->found_around |= picture_keep_around(picture, name, job->drawing.radius ?: DEFAULT_RADIUS);
    if (!job->found_around && !job->suggestion) {
        const char *suggestion = picture_suggest_names(picture, name);
        job->suggestion = suggestion ? arena_text(job->analysis->arena, suggestion) : NULL;
    }
    if (!job->found_around && !job->page)
        refuse_around(job, picture->title);
}

static void finish_picture(struct job *job, const char *name, struct picture *picture)
{
    if (job->page)
        page_add_stage(job->page, name, picture);
    if (job->drawing.around)
        narrow(job, picture);
    if (job->page)
        return;
    if (job->drawing.fold_depth != INGOT_FOLD_NONE)
        picture_fold(picture, job->drawing.fold_depth);
    job->text = picture_dot(picture, job->drawing.fold_depth == 0);
    if (job->take)
        job->take(job->argument, name, job->text);
}

static void draw_stage(void *argument, const char *stage, const struct graph *graph)
{
    struct job *job = argument;
    ingot_draw_options *drawing = &job->drawing;
    const char *name = start_stage(job, stage, graph->kernels.count > 0);
    if (!name)
        return;
    if (job->format == FORMAT_TEXT) {
        struct text text = {.arena = job->arena};
        graph_print(&text, graph);
        job->text = text_string(&text);
        if (job->take)
            job->take(job->argument, name, job->text);
        return;
    }
    if (job->tables && graph->kernels.count) {
        drawing->kernel_seconds = kernel_times(job->analysis->arena, job->tables, graph);
        drawing->kernel_count = (size_t)graph->module->kernels.count;
    }
    struct picture picture = {.arena = job->arena};
    bool is_one_of_all = draws_every_stage(job);
    draw_graph(&picture, graph,
               &(struct graph_drawing){is_one_of_all || drawing->after ? stage : NULL,
                                       is_one_of_all ? &job->history : NULL, drawing->kernel_seconds,
                                       drawing->kernel_count});
    finish_picture(job, name, &picture);
}

static void lower_for_shapes(void *argument)
{
    struct job *job = argument;
    struct lower_options options = lower_options_of(&job->analysis->options);
    job->lowered = lower_model(job->module, job->analysis->compilation.onnx, &options);
}

// A model that cannot be lowered at all is still drawn, under the reason and without shapes.
static void draw_as_read(struct job *job, const char *name)
{
    struct picture picture = {.arena = job->arena};
    struct error *error = NEW(job->arena, struct error);
    arena_defer(job->arena, (void (*)(void *))error_clear, error);
    job->module = module_create(job->analysis->arena);
    bool is_valid = try_call(lower_for_shapes, job, error);
    if (!is_valid && error->status != INGOT_BAD_MODEL)
        rethrow(error);
    draw_onnx(&picture, job->module, job->analysis->compilation.onnx, &job->lowered);
    if (!is_valid)
        picture.title = arena_format(picture.arena, "%s\ninvalid: %s", picture.title,
                                     picture_line(&picture, error_message(error)));
    finish_picture(job, name, &picture);
}

static void lower_for_passes(void *argument)
{
    struct job *job = argument;
    struct lowered lowered = analysis_lower(job->analysis);
    if (!lowered.graph) {
        const struct lower_need *need = &lowered.needs.items[0];
        throw_error(INGOT_UNSUPPORTED, "the model is compiled only when it is fed (node '%s': %s); give %s%s",
                    need->node, need->reason, need_remedy(job->analysis, need),
                    job->page ? "" : ", or draw it --after onnx");
    }
    job->graph = lowered.graph;
}

// A page of a model that cannot be compiled has the graph as read, and the reason. That is returned.
static const char *draw_compilation(struct job *job)
{
    struct error *error = NEW(job->analysis->arena, struct error);
    arena_defer(job->analysis->arena, (void (*)(void *))error_clear, error);
    if (!try_call(lower_for_passes, job, error)) {
        if (!job->page || job->lowered.graph ||
            (error->status != INGOT_BAD_MODEL && error->status != INGOT_UNSUPPORTED))
            rethrow(error);
        return error_message(error);
    }
    draw_stage(job, "lower", job->graph);
    if (!job->text || job->take)
        compile_passes(&job->analysis->compilation, job->graph, draw_stage, job);
    return NULL;
}

static void save_drawing(const struct job *job)
{
    struct bytes bytes = {job->text, strlen(job->text)};
    if (job->format == FORMAT_SVG || job->format == FORMAT_PNG)
        bytes = run_graphviz(job->analysis->arena, job->text,
                             job->format == FORMAT_SVG ? GRAPHVIZ_SVG : GRAPHVIZ_PNG);
    struct error error = {0};
    if (!file_save(job->file, &bytes, 1, &error))
        rethrow(&error);
}

static const char *draw_model(struct analysis *analysis, void *argument)
{
    struct job *job = argument;
    job->analysis = analysis;
    job->arena = child_arena(analysis->arena);
    job->stage_names.arena = analysis->arena;
    job->page = job->format == FORMAT_PAGE ? page_create(analysis->arena) : NULL;
    if (job->drawing.profile)
        job->tables = profile_tables(analysis->arena, job->drawing.profile, job->page != NULL);

    const char *name = start_stage(job, "onnx", false);
    if (name && job->format == FORMAT_TEXT && !job->take)
        throw_error(INGOT_BAD_ARGUMENT,
                    "the text form is the IR's, so its first stage is 'lower', not 'onnx'");
    if (name && job->format != FORMAT_TEXT)
        draw_as_read(job, name);
    const char *problem = draws_every_stage(job) || !name ? draw_compilation(job) : NULL;
    if (!job->found_stage)
        throw_error(INGOT_BAD_ARGUMENT,
                    "no stage is named '%s'; these ran, and the number may be left out: %s",
                    job->drawing.after ?: "fuse", text_string(&job->stage_names));
    if (job->drawing.around && !job->found_around)
        refuse_around(job, "in any stage");
    if (job->page)
        job->text = page_html(job->page, analysis, &job->drawing, job->tables, problem);
    if (job->file)
        save_drawing(job);
    return job->text;
}

static ingot_status run_job(struct job *job)
{
    struct error error = {0};
    if (job->result)
        *job->result = NULL;
    if (!try_call(read_drawing, job, &error))
        return api_fail(&error);
    return analyse_files(job->path, job->drawing.files, job->drawing.file_count, job->options, draw_model,
                         job, job->result);
}

ingot_status ingot_draw(const char *path, const ingot_options *options, const ingot_draw_options *drawing,
                        char **text)
{
    if (!text)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the drawing is NULL");
    return run_job(&(struct job){path, options, drawing, .result = text});
}

ingot_status ingot_draw_page(const char *path, const ingot_options *options,
                             const ingot_draw_options *drawing, char **html)
{
    if (!html)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the page is NULL");
    return run_job(&(struct job){path, options, drawing, FORMAT_PAGE, .result = html});
}

ingot_status ingot_draw_file(const char *path, const ingot_options *options,
                             const ingot_draw_options *drawing, const char *file)
{
    static const char *const endings[] = {[FORMAT_DOT] = ".dot",
                                          [FORMAT_TEXT] = ".txt",
                                          [FORMAT_SVG] = ".svg",
                                          [FORMAT_PNG] = ".png",
                                          [FORMAT_PAGE] = ".html"};
    const char *ending = file ? strrchr(file, '.') : NULL;
    for (int i = 0; ending && i < COUNT_OF(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return run_job(&(struct job){path, options, drawing, (enum format)i, .file = file});
    return api_refuse(INGOT_BAD_ARGUMENT,
                      "expected a name that ends in .html, .dot, .svg, .png or .txt, but got '%s'",
                      file ?: "(NULL)");
}

ingot_status ingot_draw_passes(const char *path, const ingot_options *options,
                               const ingot_draw_options *drawing, ingot_drawing_taker *take, void *argument)
{
    if (!take)
        return api_refuse(INGOT_BAD_ARGUMENT, "the function that takes the drawings is NULL");
    return run_job(&(struct job){path, options, drawing, .take = take, .argument = argument});
}
