// `ingot compile`, and what the other commands do with the libraries that it writes.
#include "compiled.h"

#include <string.h>

#include <ingot/compiled.h>

bool names_a_library(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, ".so") == 0;
}

ingot_model *open_model(const struct arguments *arguments)
{
    ingot_model *model = NULL;
    check((names_a_library(arguments->model) ? ingot_load_compiled : ingot_load)(arguments->model,
                                                                                 &arguments->load, &model));
    return model;
}

json_t *inspect_library(const struct arguments *arguments)
{
    ingot_model *model = open_model(arguments);
    char *text = NULL;
    check(ingot_model_stats(model, &text));
    ingot_model_free(model);
    json_t *stats = json_from_library(text);
    json_t *report = json_incref(json_object_get(stats, "library"));
    json_decref(stats);
    return report;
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
