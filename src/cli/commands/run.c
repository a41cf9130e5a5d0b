// `ingot run`: runs a model once, and prints or saves its outputs; many photos become a job.
#include <string.h>
#include <sys/stat.h>

#include "commands/command.h"
#include "files/result_format.h"
#include "job/photo_job.h"
#include "session/classes.h"
#include "session/saving.h"

enum { PREVIEW_ELEMENTS = 10 };

static json_t *describe(const ingot_named_tensor *output, const struct ranking *ranking, bool is_saved)
{
    const ingot_tensor *tensor = &output->tensor;
    ingot_tensor shape = {INGOT_INT64, 1, &(int64_t){tensor->rank}, (void *)tensor->shape};
    int64_t count = (int64_t)tensor_count(tensor),
            shown = count < PREVIEW_ELEMENTS ? count : PREVIEW_ELEMENTS;
    json_t *report = required(json_pack("{so ss so sI}", "name", json_from_text(output->name), "type",
                                        ingot_type_name(tensor->type), "shape", tensor_to_json(&shape),
                                        "elements", count));
    if (is_ranked(ranking, tensor))
        json_object_set_new(report, "top", best_classes(ranking, tensor, class_count(tensor)));
    else if (!is_saved && (is_real_type(tensor->type) || tensor->type == INGOT_STRING))
        json_object_set_new(report, "preview",
                            tensor_to_json(&(ingot_tensor){tensor->type, 1, &shown, tensor->data}));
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
    size_t shown = count_at(output, "preview");
    for (size_t i = 0; i < shown; i++) {
        print("%s%s", i ? " " : "  ", quote);
        print_element(item_at(output, "preview", i));
        print("%s", quote);
    }
    if (shown)
        print_line("%s", (double)shown < number_at(output, "elements") ? " ..." : "");
    for (size_t i = 0; i < count_at(output, "top"); i++) {
        if (count_at(output, "top") > 1)
            print_line("  row %zu", i);
        for (size_t place = 0; place < json_array_size(item_at(output, "top", i)); place++)
            print_class(json_array_get(item_at(output, "top", i), place));
    }
}

static void print_outputs(json_t *report)
{
    print_each(report, "outputs", print_output);
}

static void run_once(const struct arguments *arguments, struct ranking *ranking)
{
    struct session *session = session_start(arguments);
    const ingot_named_tensor *outputs = session_outputs(session);
    ranking_fit(ranking, outputs, ingot_output_count(session->model));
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
