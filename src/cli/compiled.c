// `ingot compile`, and what the other commands do with the libraries that it writes.
#include "compiled.h"

#include <string.h>

#include <ingot/compiled.h>

bool names_a_library(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, ".so") == 0;
}

ingot_model *open_model(const char *path, const ingot_options *options)
{
    ingot_model *model = NULL;
    check((names_a_library(path) ? ingot_load_compiled : ingot_load)(path, options, &model));
    return model;
}

json_t *inspect_library(const struct arguments *arguments)
{
    ingot_model *model = open_model(arguments->model, &arguments->load);
    char *text = NULL;
    check(ingot_model_stats(model, &text));
    ingot_model_free(model);
    json_t *stats = json_from_library(text);
    json_t *report = json_incref(json_object_get(stats, "library"));
    json_decref(stats);
    return report;
}

json_t *library_image_input(const struct arguments *arguments, const char *wanted)
{
    if (arguments->preparation_flags.any || arguments->preparation_flags.source)
        stop(EXIT_BAD_USAGE, "how a library prepares images is fixed; give these options to 'ingot compile'");
    ingot_model *model = open_model(arguments->model, &arguments->load);
    json_t *description = required(json_loads(ingot_model_description(model), 0, NULL));
    ingot_model_free(model);
    json_t *input = json_incref(json_object_get(description, "images"));
    json_decref(description);
    if (!input)
        stop(EXIT_BAD_DATA, "'%s' takes no photos; compile it with --preprocess", arguments->model);
    if (wanted && strcmp(wanted, text_at(input, "name")) != 0)
        stop(EXIT_BAD_DATA, "the input that takes photos is '%s', not '%s'", text_at(input, "name"), wanted);
    return input;
}

void print_library_summary(const json_t *report)
{
    print_line("library     %s, from Ingot %s", text_at(report, "name"), text_at(report, "ingot_version"));
    print_line("needs       %s", text_at(report, "instruction_set"));
    print_line("kernels     %.0f", number_at(report, "kernels"));
    print("weights     ");
    print_bytes(number_at(report, "weight_bytes"));
    putchar('\n');
}

static void print_report(const json_t *report)
{
    print_line("library  %s, for %s", text_at(report, "library"), text_at(report, "instruction_set"));
    print_line("header   %s, with the prefix %s_", text_at(report, "header"), text_at(report, "name"));
    print("size     ");
    print_bytes(number_at(report, "weight_bytes"));
    print(" of weights, and ");
    print_bytes(number_at(report, "file_bytes") - number_at(report, "weight_bytes"));
    print_line(" besides");
    if (!names_a_library(text_at(report, "library")))
        print_line("link     with %s", text_at(report, "link_with"));
}

static void compile(const struct arguments *arguments)
{
    if (!arguments->output_folder)
        stop(EXIT_BAD_USAGE, "'ingot compile' needs -o NAME.so or -o NAME.a");
    ingot_compile_options options = INGOT_COMPILE_OPTIONS_INIT;
    options.name = arguments->library_name;
    options.target = arguments->target;
    char *text = NULL;
    check(ingot_compile(arguments->model, &arguments->load, arguments->output_folder, &options, &text));
    json_t *report = json_from_library(text);
    if (arguments->json)
        print_json(report);
    else
        print_report(report);
    json_decref(report);
}

const struct command compile_command = {
    .name = "compile",
    .operands = "MODEL -o NAME.so",
    .summary = "Write a model as a self-contained library, with its header",
    .option_groups = REPORT_OPTIONS | MODEL_OPTIONS | COMPILE_OPTIONS | LIBRARY_OPTIONS,
    .run = compile,
};
