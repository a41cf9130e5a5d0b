// `ingot run`: runs a model once, and prints or saves its outputs; many photos become a job.
#include <string.h>
#include <sys/stat.h>

#include "commands/command.h"
#include "files/result_format.h"
#include "job/photo_job.h"
#include "session/classes.h"
#include "session/saving.h"
#include "session/softmax.h"

enum { PREVIEW_ELEMENTS = 10 };

static json_t *describe(const ingot_named_tensor *output, const struct ranking *ranking, bool is_saved)
{
    const ingot_tensor *tensor = &output->tensor;
    json_t *report = required(json_pack("{so ss so sI}", "name", json_from_text(output->name), "type",
                                        ingot_type_name(tensor->type), "shape", shape_to_json(tensor),
                                        "elements", (json_int_t)tensor_count(tensor)));
    if (is_ranked(ranking, tensor))
        json_object_set_new(report, "top", best_classes(ranking, tensor, class_count(tensor)));
    else if (!is_saved) // a NULL sets nothing
        json_object_set_new(report, "preview", tensor_preview(tensor, PREVIEW_ELEMENTS));
    return report;
}

static void print_class(const json_t *entry)
{
    show(entry, json_is_real(json_object_get(entry, "score")) ? "  {class:%5.0f}  {score:%9.4f}"
                                                              : "  {class:%5.0f}  {score}");
    show_if_known(entry, "  {label}");
    end_line();
}

static void print_output(const json_t *output)
{
    show(output, "{name}  {type} {shape:shape}");
    show_if_known(output, " -> {file}");
    end_line();

    const char *quote = strcmp(text_at(output, "type"), ingot_type_name(INGOT_STRING)) == 0 ? "'" : "";
    size_t shown = count_at(output, "preview"), i, place;
    const json_t *element, *row, *entry;
    json_array_foreach(json_object_get(output, "preview"), i, element)
    {
        print("%s%s", i ? " " : "  ", quote);
        print_element(element);
        print("%s", quote);
    }
    if (shown)
        print_line("%s", (double)shown < number_at(output, "elements") ? " ..." : "");
    json_array_foreach(json_object_get(output, "top"), i, row)
    {
        if (count_at(output, "top") > 1)
            print_line("  row %zu", i);
        json_array_foreach(row, place, entry) print_class(entry);
    }
}

static void print_outputs(json_t *report)
{
    print_each(report, "outputs", print_output);
}

// A model whose shapes are fixed names no batch, but its first input shows it.
static int64_t items_in_run(const struct session *session)
{
    const ingot_tensor *first = session->input_count ? &session->inputs->tensor : NULL;
    return session_batch(session) ?: first && first->rank > 1 ? first->shape[0] : 1;
}

static void run_once(const struct arguments *arguments, struct ranking *ranking)
{
    struct session *session = session_start(arguments);
    const ingot_named_tensor *outputs = session_outputs(session);
    ranking_fit(ranking, outputs, ingot_output_count(session->model));
    if (arguments->softmax)
        apply_softmax(session, ranking, items_in_run(session));
    json_t *reports = required(json_array());
    for (size_t i = 0; i < ingot_output_count(session->model); i++)
        json_array_append_new(reports, describe(&outputs[i], ranking, arguments->output));
    if (arguments->output)
        save_outputs(session, arguments->output, reports);
    print_report(required(json_pack("{so}", "outputs", reports)), arguments->json, print_outputs);
    session_end(session);
}

// Before any work is done.
static void check_output(const struct arguments *arguments, const char *labels)
{
    struct stat output, input;
    if (result_format_of(arguments->output) == RESULTS_UNNAMED || stat(arguments->output, &output) != 0)
        return;
    for (size_t i = 0; i <= arguments->operand_count; i++) {
        const char *path = i < arguments->operand_count ? arguments->operands[i].path : labels;
        if (path && stat(path, &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            stop(EXIT_BAD_DATA, "cannot write '%s': it is one of this run's inputs", arguments->output);
    }
}

void run_command(const struct arguments *arguments)
{
    static struct ranking ranking;
    ranking = ranking_choose(arguments);
    check_output(arguments, arguments->labels ?: ranking.file);
    if (!is_photo_job(arguments))
        run_once(arguments, &ranking);
    else if (names_a_library(arguments->model))
        stop(EXIT_BAD_USAGE, "a library takes one photo here; a job over many needs the ONNX model");
    else
        photo_job_run(arguments, &ranking);
}
