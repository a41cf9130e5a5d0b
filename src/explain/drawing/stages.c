// Runs the compiler as far as the stage that is to be drawn.
#include <ingot/explain.h>

#include <string.h>

#include "base/status.h"
#include "base/versioned.h"
#include "explain/analysis.h"
#include "explain/drawing/draw.h"
#include "model/options.h"

enum { DEFAULT_RADIUS = 2 };

struct sitting {
    struct study *study;
    const ingot_draw_options *given;
    ingot_draw_options drawing; // those, checked
    ingot_drawing_taker *take;  // of every stage; NULL when one is wanted
    void *argument;

    struct arena arena; // of the latest picture
    const char *text;   // of that picture
    bool found_around;
    struct history history;
    int stage_count;
    struct text stage_names;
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
static const char *start_stage(struct sitting *sitting, const char *stage, bool is_fused)
{
    const char *after = sitting->drawing.after;
    const char *numbered = arena_format(sitting->study->arena, "%02d-%s", sitting->stage_count, stage);
    text_add(&sitting->stage_names, "%s%s", sitting->stage_count++ ? ", " : "", numbered);
    if (!sitting->take && !(after ? strcmp(after, stage) == 0 || strcmp(after, numbered) == 0 : is_fused))
        return NULL;
    if (!sitting->take && sitting->drawing.kernel_count && !is_fused)
        throw_error(INGOT_BAD_ARGUMENT, "a profile colours kernels, and there are none yet after '%s'",
                    stage);
    arena_free(&sitting->arena);
    return numbered;
}

// A node that one pass has made, or another has removed, is not in every stage.
static void finish_picture(struct sitting *sitting, struct picture *picture)
{
    const ingot_draw_options *drawing = &sitting->drawing;
    if (drawing->around) {
        bool found =
            picture_keep_around(picture, drawing->around, drawing->radius ? drawing->radius : DEFAULT_RADIUS);
        if (!found && (!sitting->take || !sitting->found_around))
            throw_error(INGOT_BAD_ARGUMENT, "there is no node, tensor, module or kernel named '%s' (%s)",
                        drawing->around, picture->title);
        sitting->found_around = true;
    }
    if (drawing->fold_depth)
        picture_fold(picture, drawing->fold_depth);
    sitting->text = picture_dot(picture);
}

static void draw_stage(void *argument, const char *stage, const struct graph *graph)
{
    struct sitting *sitting = argument;
    const char *name = start_stage(sitting, stage, graph->kernels.count > 0);
    if (!name)
        return;
    if (sitting->drawing.as_text) {
        struct text text = {.arena = &sitting->arena};
        graph_print(&text, graph);
        sitting->text = text_string(&text);
    } else {
        struct picture picture = {.arena = &sitting->arena};
        draw_graph(&picture, graph,
                   &(struct graph_drawing){sitting->take || sitting->drawing.after ? stage : NULL,
                                           sitting->take ? &sitting->history : NULL,
                                           sitting->drawing.kernel_seconds, sitting->drawing.kernel_count});
        finish_picture(sitting, &picture);
    }
    if (sitting->take)
        sitting->take(sitting->argument, name, sitting->text);
}

struct survey {
    const struct study *study;
    struct module *module;
    struct lowered lowered;
};

static void lower_for_shapes(void *argument)
{
    struct survey *survey = argument;
    struct lower_options options = lower_options_of(&survey->study->options);
    survey->lowered = lower_model(survey->module, survey->study->compilation.onnx, &options);
}

// Why the model is invalid, or NULL.
static const char *find_fault(struct survey *survey)
{
    struct error *error = NEW(survey->study->arena, struct error);
    arena_defer(survey->study->arena, (void (*)(void *))error_clear, error);
    if (try_call(lower_for_shapes, survey, error))
        return NULL;
    if (error->status != INGOT_BAD_MODEL)
        rethrow(error);
    return error_message(error);
}

// A model that cannot be lowered at all is still drawn, under the reason and without shapes.
static void draw_as_read(struct sitting *sitting, const char *name)
{
    struct study *study = sitting->study;
    struct survey survey = {.study = study, .module = module_create(study->arena)};
    struct picture picture = {.arena = &sitting->arena};
    const char *fault = find_fault(&survey);
    draw_onnx(&picture, survey.module, study->compilation.onnx, &survey.lowered);
    if (fault)
        picture.title =
            arena_format(picture.arena, "%s\ninvalid: %s", picture.title, picture_line(&picture, fault));
    finish_picture(sitting, &picture);
    if (sitting->take)
        sitting->take(sitting->argument, name, sitting->text);
}

static void draw_compilation(struct sitting *sitting)
{
    struct study *study = sitting->study;
    struct lower_options options = lower_options_of(&study->options);
    struct lowered lowered = compile_lower(&study->compilation, &options);
    if (!lowered.graph) {
        const struct lower_need *need = &lowered.needs.items[0];
        throw_error(
            INGOT_UNSUPPORTED,
            "the model is compiled only when it is fed (node '%s': %s); give %s, or draw it --after onnx",
            need->node, need->reason, need_remedy(study, need));
    }
    draw_stage(sitting, "lower", lowered.graph);
    if (sitting->text && !sitting->take)
        return;
    compile_passes(&study->compilation, lowered.graph, draw_stage, sitting);
}

static void draw_model(struct study *study, void *argument)
{
    struct sitting *sitting = argument;
    sitting->study = study;
    sitting->drawing = read_drawing(sitting->given);
    sitting->stage_names.arena = study->arena;
    const char *name = start_stage(sitting, "onnx", false);
    if (name && sitting->drawing.as_text && !sitting->take)
        throw_error(INGOT_BAD_ARGUMENT,
                    "the text form is the IR's, so its first stage is 'lower', not 'onnx'");
    if (name && !sitting->drawing.as_text)
        draw_as_read(sitting, name);
    if (sitting->take || !name)
        draw_compilation(sitting);
    if (!sitting->text)
        throw_error(
            INGOT_BAD_ARGUMENT, "no stage is named '%s'; these ran, and the number may be left out: %s",
            sitting->drawing.after ? sitting->drawing.after : "fuse", text_string(&sitting->stage_names));
}

ingot_status ingot_draw(const char *path, const ingot_options *options, const ingot_draw_options *drawing,
                        char **text)
{
    if (!text)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the drawing is NULL");
    struct sitting sitting = {.given = drawing};
    ingot_status status = study_model(path, options, draw_model, &sitting);
    if (status == INGOT_OK)
        status = public_text(sitting.text, text);
    arena_free(&sitting.arena);
    return status;
}

ingot_status ingot_draw_passes(const char *path, const ingot_options *options,
                               const ingot_draw_options *drawing, ingot_drawing_taker *take, void *argument)
{
    if (!take)
        return api_refuse(INGOT_BAD_ARGUMENT, "the function that takes the drawings is NULL");
    struct sitting sitting = {.given = drawing, .take = take, .argument = argument};
    ingot_status status = study_model(path, options, draw_model, &sitting);
    arena_free(&sitting.arena);
    return status;
}
