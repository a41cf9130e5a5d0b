// `ingot compile`: writes a model as a library.
#include "commands/command.h"

static void print_library(json_t *report)
{
    double rest = number_at(report, "file_bytes") - number_at(report, "weight_bytes");
    json_object_set_new(report, "other_bytes", json_real(rest));
    show(report, "library  {library}, for {instruction_set}\n"
                 "header   {header}, with the prefix {name}_\n"
                 "size     {weight_bytes:bytes} of weights, and {other_bytes:bytes} besides\n");
    if (!names_a_library(text_at(report, "library")))
        show(report, "link     with {link_with}\n");
}

void compile_command(const struct arguments *arguments)
{
    if (!arguments->output)
        stop(EXIT_BAD_USAGE, "'ingot compile' needs -o NAME.so or -o NAME.a");
    char *text = NULL;
    check(ingot_compile(arguments->model, &arguments->load, arguments->output, &arguments->library, &text));
    print_report(json_from_api(text), arguments->json, print_library);
}
