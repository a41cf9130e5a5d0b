// `ingot inspect`: describes a model without compiling it.
#include "commands/command.h"
#include "session/session.h"

static void print_ports(const json_t *report)
{
    print_own_text("\ninputs\n");
    show_each(report, "inputs", "  {name}  {type} {shape:shape}\n");
    print_own_text("\noutputs\n");
    show_each(report, "outputs", "  {name}  {type} {shape:shape}\n");
}

static void print_unsupported(const json_t *node)
{
    print("  ");
    show_if_known(node, "{domain}.");
    show(node, "{operator} (opset {opset}), node '{node}': {reason}\n");
}

static void print_model(json_t *report)
{
    print_line("producer    %s", *text_at(report, "producer") ? text_at(report, "producer") : "not named");
    show(report, "IR version  {ir_version}\nopsets     ");
    const char *separator = " ", *key;
    json_t *value;
    json_object_foreach (json_object_get(report, "opsets"), key, value) {
        print("%s%s %lld", separator, *key ? key : "ai.onnx", json_integer_value(value));
        separator = ", ";
    }
    show(report, "\nnodes       {nodes}\n"
                 "parameters  {parameters}, in {weight_bytes:bytes}\n"
                 "file        {file_bytes:bytes}\n");
    print_ports(report);
    print_own_text("\noperators\n");
    json_object_foreach (json_object_get(report, "operators"), key, value)
        print_line("  %6lld  %s", json_integer_value(value), key);
    print_own_text(count_at(report, "unsupported") ? "\nunsupported\n" : "\nEvery node is supported.\n");
    print_each(report, "unsupported", print_unsupported);
}

static void print_library(json_t *report)
{
    show(report, "library     {name}, from Ingot {ingot_version}\n"
                 "needs       {instruction_set}\n"
                 "kernels     {kernels}\n"
                 "weights     {weight_bytes:bytes}\n");
    show_if_known(json_object_get(report, "images"), "images      {geometry}\n            {colours}\n");
    print_ports(report);
}

static json_t *inspect_library(const struct arguments *arguments)
{
    ingot_model *model = open_model(arguments->model, &arguments->load);
    json_auto_t *stats = model_stats(model);
    json_t *report = json_incref(json_object_get(stats, "library")), *images = described_images(model);
    if (images)
        json_object_set_new(report, "images", images);
    ingot_model_free(model);
    return report;
}

void inspect_command(const struct arguments *arguments)
{
    if (names_a_library(arguments->model)) {
        print_report(inspect_library(arguments), arguments->json, print_library);
        return;
    }
    char *text = NULL;
    check(ingot_inspect(arguments->model, &arguments->load, &text));
    print_report(json_from_api(text), arguments->json, print_model);
}
