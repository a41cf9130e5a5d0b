// Runs the compiler as far as the stage that is to be drawn.
#include <ingot/explain.h>

#include <string.h>

#include "base/status.h"
#include "base/versioned.h"
#include "explain/drawing/draw.h"
#include "model/analysis.h"
#include "model/options.h"

enum { DEFAULT_RADIUS = 2 };

struct job {
    const ingot_draw_options *given;
    ingot_drawing_taker *take; // of every stage; NULL when one is wanted
    void *argument;

    struct analysis *analysis;
    ingot_draw_options drawing; // those given, checked
    struct arena *arena;        // of the latest picture
    const char *text;           // of that picture
    bool found_around;
    struct history history;
    int stage_count;
    struct text stage_names;

    // For the shapes of the graph as read.
    struct module *module;
    struct lowered lowered;
};

static ingot_draw_options read_drawing(const ingot_draw_options *given)
{
    ingot_draw_options known = INGOT_DRAW_OPTIONS_INIT;
    read_versioned_or_throw(&known, sizeof known, given, "INGOT_DRAW_OPTIONS_INIT");
    if (known.radius < 0 || known.fold_depth < 0)
        throw_error(INGOT_BAD_ARGUMENT, "expected a radius and a fold depth of 0 or more, got %d and %d",
                    known.radius, known.fold_depth);
    if (known.kernel_count && !known.kernel_seconds)
        throw_error(INGOT_BAD_ARGUMENT, "kernel_seconds is NULL, but kernel_count is %zu",
                    known.kernel_count);
    if (known.as_text && (known.around || known.fold_depth || known.kernel_count))
        throw_error(INGOT_BAD_ARGUMENT, "the text form cannot be narrowed, folded or coloured");
    return known;
}

// Counts a stage. Gives its numbered name if it is to be drawn, and otherwise NULL.
static const char *start_stage(struct job *job, const char *stage, bool is_fused)
{
    const char *after = job->drawing.after;
    const char *numbered = arena_format(job->analysis->arena, "%02d-%s", job->stage_count, stage);
    text_add(&job->stage_names, "%s%s", job->stage_count++ ? ", " : "", numbered);
    if (!job->take && !(after ? strcmp(after, stage) == 0 || strcmp(after, numbered) == 0 : is_fused))
        return NULL;
    if (!job->take && job->drawing.kernel_count && !is_fused)
        throw_error(INGOT_BAD_ARGUMENT, "a profile colours kernels, and there are none yet after '%s'",
                    stage);
    arena_free(job->arena);
    return numbered;
}

// A node that one pass has made, or another has removed, is not in every stage.
static void finish_picture(struct job *job, struct picture *picture)
{
    const ingot_draw_options *drawing = &job->drawing;
    if (drawing->around) {
        bool found =
            picture_keep_around(picture, drawing->around, drawing->radius ? drawing->radius : DEFAULT_RADIUS);
        if (!found && (!job->take || !job->found_around))
            throw_error(INGOT_BAD_ARGUMENT, "there is no node, tensor, module or kernel named '%s' (%s)",
                        drawing->around, picture->title);
        job->found_around = true;
    }
    if (drawing->fold_depth)
        picture_fold(picture, drawing->fold_depth);
    job->text = picture_dot(picture);
}

static void draw_stage(void *argument, const char *stage, const struct graph *graph)
{
    struct job *job = argument;
    const char *name = start_stage(job, stage, graph->kernels.count > 0);
    if (!name)
        return;
    if (job->drawing.as_text) {
        struct text text = {.arena = job->arena};
        graph_print(&text, graph);
        job->text = text_string(&text);
    } else {
        struct picture picture = {.arena = job->arena};
        draw_graph(&picture, graph,
                   &(struct graph_drawing){job->take || job->drawing.after ? stage : NULL,
                                           job->take ? &job->history : NULL, job->drawing.kernel_seconds,
                                           job->drawing.kernel_count});
        finish_picture(job, &picture);
    }
    if (job->take)
        job->take(job->argument, name, job->text);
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
    finish_picture(job, &picture);
    if (job->take)
        job->take(job->argument, name, job->text);
}

static void draw_compilation(struct job *job)
{
    struct analysis *analysis = job->analysis;
    struct lowered lowered = analysis_lower(analysis);
    if (!lowered.graph) {
        const struct lower_need *need = &lowered.needs.items[0];
        throw_error(
            INGOT_UNSUPPORTED,
            "the model is compiled only when it is fed (node '%s': %s); give %s, or draw it --after onnx",
            need->node, need->reason, need_remedy(analysis, need));
    }
    draw_stage(job, "lower", lowered.graph);
    if (job->text && !job->take)
        return;
    compile_passes(&analysis->compilation, lowered.graph, draw_stage, job);
}

static const char *draw_model(struct analysis *analysis, void *argument)
{
    struct job *job = argument;
    job->analysis = analysis;
    job->arena = child_arena(analysis->arena);
    job->drawing = read_drawing(job->given);
    job->stage_names.arena = analysis->arena;
    const char *name = start_stage(job, "onnx", false);
    if (name && job->drawing.as_text && !job->take)
        throw_error(INGOT_BAD_ARGUMENT,
                    "the text form is the IR's, so its first stage is 'lower', not 'onnx'");
    if (name && !job->drawing.as_text)
        draw_as_read(job, name);
    if (job->take || !name)
        draw_compilation(job);
    if (!job->text)
        throw_error(INGOT_BAD_ARGUMENT,
                    "no stage is named '%s'; these ran, and the number may be left out: %s",
                    job->drawing.after ? job->drawing.after : "fuse", text_string(&job->stage_names));
    return job->text;
}

ingot_status ingot_draw(const char *path, const ingot_options *options, const ingot_draw_options *drawing,
                        char **text)
{
    if (!text)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the drawing is NULL");
    return analyse_model(path, options, draw_model, &(struct job){.given = drawing}, text);
}

ingot_status ingot_draw_passes(const char *path, const ingot_options *options,
                               const ingot_draw_options *drawing, ingot_drawing_taker *take, void *argument)
{
    if (!take)
        return api_refuse(INGOT_BAD_ARGUMENT, "the function that takes the drawings is NULL");
    return analyse_model(path, options, draw_model, &(struct job){drawing, take, .argument = argument}, NULL);
}
