// `ingot compile`: writes a model as a library.
#include <ingot/compiled.h>

#include "commands/command.h"
#include "session/library.h"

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
    if (!arguments->output)
        stop(EXIT_BAD_USAGE, "'ingot compile' needs -o NAME.so or -o NAME.a");
    ingot_compile_options options = INGOT_COMPILE_OPTIONS_INIT;
    options.name = arguments->library_name;
    options.target = arguments->target;
    char *text = NULL;
    check(ingot_compile(arguments->model, &arguments->load, arguments->output, &options, &text));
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
    .option_groups = SHARED_OPTIONS | LIBRARY_OPTIONS,
    .run = compile,
};
