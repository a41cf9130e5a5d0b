// `ingot inspect`: describes a model without compiling it.
#include "commands/command.h"
#include "session/library.h"

static void print_summary(json_t *report)
{
    print_line("producer    %s", *text_at(report, "producer") ? text_at(report, "producer") : "not named");
    print_line("IR version  %.0f", number_at(report, "ir_version"));
    print("opsets     ");
    const char *separator = " ";
    json_t *opsets = json_object_get(report, "opsets");
    for (void *entry = json_object_iter(opsets); entry; entry = json_object_iter_next(opsets, entry)) {
        const char *domain = json_object_iter_key(entry);
        print("%s%s %.0f", separator, *domain ? domain : "ai.onnx", number_at(opsets, domain));
        separator = ", ";
    }
    end_line();
    print_line("nodes       %.0f", number_at(report, "nodes"));
    print("parameters  %.0f, in ", number_at(report, "parameters"));
    print_bytes(number_at(report, "weight_bytes"));
    end_line();
    print("file        ");
    print_bytes(number_at(report, "file_bytes"));
    end_line();
}

static void print_library_summary(const json_t *report)
{
    print_line("library     %s, from Ingot %s", text_at(report, "name"), text_at(report, "ingot_version"));
    print_line("needs       %s", text_at(report, "instruction_set"));
    print_line("kernels     %.0f", number_at(report, "kernels"));
    print("weights     ");
    print_bytes(number_at(report, "weight_bytes"));
    end_line();
}

static void print_ports(const json_t *report, const char *key)
{
    const json_t *ports = json_object_get(report, key);
    end_line();
    print_line("%s", key);
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        print("  %s  %s ", text_at(port, "name"), text_at(port, "type"));
        print_shape(json_object_get(port, "shape"));
        end_line();
    }
}

static void print_operators(json_t *operators)
{
    end_line();
    print_line("operators");
    for (void *entry = json_object_iter(operators); entry; entry = json_object_iter_next(operators, entry))
        print_line("  %6.0f  %s", json_number_value(json_object_iter_value(entry)),
                   json_object_iter_key(entry));
}

static void print_unsupported(const json_t *nodes)
{
    end_line();
    print_line(json_array_size(nodes) ? "unsupported" : "Every node is supported.");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const char *domain = text_at(node, "domain");
        print_line("  %s%s%s (opset %.0f), node '%s': %s", domain, *domain ? "." : "",
                   text_at(node, "operator"), number_at(node, "opset"), text_at(node, "node"),
                   text_at(node, "reason"));
    }
}

static void inspect(const struct arguments *arguments)
{
    bool is_library = names_a_library(arguments->model);
    char *text = NULL;
    if (!is_library)
        check(ingot_inspect(arguments->model, &arguments->load, &text));
    json_t *report = is_library ? inspect_library(arguments) : json_from_library(text);
    if (arguments->json) {
        print_json(report);
    } else if (is_library) {
        print_library_summary(report);
        print_ports(report, "inputs");
        print_ports(report, "outputs");
    } else {
        print_summary(report);
        print_ports(report, "inputs");
        print_ports(report, "outputs");
        print_operators(json_object_get(report, "operators"));
        print_unsupported(json_object_get(report, "unsupported"));
    }
    json_decref(report);
}

const struct command inspect_command = {
    .name = "inspect",
    .operands = "MODEL",
    .summary = "List a model's inputs, outputs, operators, sizes and unsupported nodes",
    .option_groups = SHARED_OPTIONS,
    .run = inspect,
};
