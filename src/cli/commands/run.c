// `ingot run`: runs a model once, and prints or saves its outputs; many photos become a job.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "commands/command.h"
#include "files/result_format.h"
#include "job/photo_job.h"
#include "session/classes.h"
#include "session/library.h"
#include "session/saving.h"

enum { PREVIEW_ELEMENTS = 10 };

static json_t *preview(const ingot_tensor *tensor)
{
    json_t *values = required(json_array());
    for (size_t i = 0; i < tensor_count(tensor) && i < PREVIEW_ELEMENTS; i++)
        json_array_append_new(values, element_to_json(tensor, i));
    return values;
}

static json_t *describe(const char *name, const ingot_tensor *tensor, const struct arguments *arguments,
                        const json_t *labels)
{
    json_t *output = required(json_pack("{so ss so sI}", "name", json_from_text(name), "type",
                                        ingot_type_name(tensor->type), "shape", json_from_shape(tensor),
                                        "elements", (json_int_t)tensor_count(tensor)));
    size_t classes = class_count(tensor);
    if (labels ? classes == json_array_size(labels) : arguments->top && classes)
        json_object_set_new(output, "top",
                            best_classes(tensor, (size_t)arguments->top ?: DEFAULT_TOP, labels));
    else if (!arguments->output && (is_real_type(tensor->type) || tensor->type == INGOT_STRING))
        json_object_set_new(output, "preview", preview(tensor));
    return output;
}

static void print_output(const json_t *output)
{
    print("%s  %s ", text_at(output, "name"), text_at(output, "type"));
    print_shape(json_object_get(output, "shape"));
    const char *file = text_at(output, "file");
    print_line("%s%s", *file ? " -> " : "", file);

    const json_t *values = json_object_get(output, "preview");
    const char *quote = strcmp(text_at(output, "type"), ingot_type_name(INGOT_STRING)) == 0 ? "'" : "";
    size_t shown = json_array_size(values);
    for (size_t i = 0; i < shown; i++) {
        print("%s%s", i ? " " : "  ", quote);
        print_element(json_array_get(values, i));
        print("%s", quote);
    }
    if (shown)
        print_line("%s", (double)shown < number_at(output, "elements") ? " ..." : "");
    print_best_classes(json_object_get(output, "top"));
}

static void run_once(const struct arguments *arguments, const json_t *labels)
{
    struct session session = session_start(arguments);
    if (labels)
        session_check_labels(&session, labels, arguments->labels);

    json_t *outputs = required(json_array());
    json_t *report = required(json_pack("{so}", "outputs", outputs));
    for (size_t i = 0; i < ingot_output_count(session.model); i++) {
        ingot_tensor tensor = session_output(&session, i);
        json_array_append_new(outputs,
                              describe(ingot_output(session.model, i)->name, &tensor, arguments, labels));
    }
    if (arguments->output)
        save_outputs(&session, arguments->output, outputs);

    if (arguments->json)
        print_json(report);
    else
        for (size_t i = 0; i < json_array_size(outputs); i++)
            print_output(json_array_get(outputs, i));
    json_decref(report);
    session_end(&session);
}

// Before any work is done.
static void check_output(const struct arguments *arguments)
{
    struct stat output, input;
    if (result_format_of(arguments->output) == RESULTS_UNNAMED || stat(arguments->output, &output) != 0)
        return;
    for (size_t i = 0; i <= arguments->input_count; i++) {
        const char *path = i < arguments->input_count ? arguments->inputs[i].path : arguments->labels;
        if (path && stat(path, &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            stop(EXIT_BAD_DATA, "cannot write '%s': it is one of this run's inputs", arguments->output);
    }
}

static void run(const struct arguments *arguments)
{
    check_output(arguments);
    json_t *labels = arguments->labels ? labels_read(arguments->labels) : NULL;
    if (is_photo_job(arguments) && names_a_library(arguments->model))
        stop(EXIT_BAD_USAGE, "a library takes one photo here; a job over many needs the ONNX model");
    if (is_photo_job(arguments))
        photo_job_run(arguments, labels);
    else
        run_once(arguments, labels);
    json_decref(labels);
}

const struct command run_command = {
    .name = "run",
    .operands = "MODEL [[NAME=]FILE...]",
    .summary = "Run a model on tensors, photos, or a folder or list of photos, and print or save its outputs",
    .option_groups = SHARED_OPTIONS | RESULT_OPTIONS | JOB_OPTIONS,
    .takes_inputs = true,
    .run = run,
};
