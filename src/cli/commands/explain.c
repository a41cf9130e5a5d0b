// `ingot explain`: prints the plan, and why it is so.
#include <stdlib.h>
#include <string.h>

#include <ingot/explain.h>

#include "commands/command.h"
#include "session/compile_time.h"

enum { LINE_COLUMNS = 100, HEADING_COLUMNS = 12 };

static void print_heading(const char *heading)
{
    print("  %-*s", HEADING_COLUMNS - 2, heading);
}

// Wraps between the items.
static void print_list(const char *heading, const json_t *list)
{
    size_t column = HEADING_COLUMNS;
    if (!json_array_size(list))
        return;
    print_heading(heading);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *item = json_string_value(json_array_get(list, i));
        bool wraps = i && column + strlen(item) > LINE_COLUMNS;
        if (wraps) {
            print_line(",");
            print_heading("");
        }
        print("%s%s", i && !wraps ? ", " : "", item);
        column = (wraps ? HEADING_COLUMNS : column) + strlen(item) + 2;
    }
    end_line();
}

static void print_flops(double flops)
{
    static const char *const units[] = {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"};
    size_t unit = 0;
    for (; flops >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        flops /= 1000;
    print("%.*f %s", unit ? 1 : 0, flops, units[unit]);
}

static void print_formula(const char *formula)
{
    if (formula[strspn(formula, "0123456789")])
        print(" = %s", formula);
    end_line();
}

static void print_sharing(const json_t *tensor)
{
    if (json_object_get(tensor, "split_axis"))
        print(", split on axis %.0f", number_at(tensor, "split_axis"));
    else if (json_object_get(tensor, "sharing"))
        print(", copied to each device");
}

static void print_operand(const char *heading, const json_t *operand)
{
    const json_t *order = json_object_get(operand, "order");
    print_heading(heading);
    print("%s  %s ", text_at(operand, "name"), text_at(operand, "type"));
    print_shape(json_object_get(operand, "shape"));
    if (order) {
        print(" in order ");
        print_shape(order);
    }
    if (json_object_get(operand, "writer"))
        print(", from kernel %.0f", number_at(operand, "writer"));
    else if (strcmp(text_at(operand, "role"), "value") != 0)
        print(", %s", text_at(operand, "role"));
    print_sharing(operand);
    const json_t *readers = json_object_get(operand, "readers");
    const char *first = json_array_size(readers) > 1 ? ", for kernels " : ", for kernel ";
    for (size_t i = 0; i < json_array_size(readers); i++)
        print("%s%lld", i ? ", " : first, json_integer_value(json_array_get(readers, i)));
    end_line();
    if (strcmp(text_at(operand, "cache"), "keep") != 0) {
        print_heading("");
        print_line("  cache hint %s: %s", text_at(operand, "cache"), text_at(operand, "reason"));
    }
}

static void print_kernel(const json_t *kernel, bool with_device)
{
    end_line();
    print("kernel %.0f  %s: %s", number_at(kernel, "id"), text_at(kernel, "kind"),
          text_at(kernel, "algorithm"));
    if (json_object_get(kernel, "within"))
        print("; within kernel %.0f", number_at(kernel, "within"));
    end_line();
    if (with_device) {
        const char *why = text_at(kernel, "placed_because");
        print_heading("runs on");
        print_line("%s%s%s", text_at(kernel, "device"), *why ? ": " : "", why);
    }
    print_list("nodes", json_object_get(kernel, "nodes"));
    print_list("computes", json_object_get(kernel, "operations"));
    print_list("registers", json_object_get(kernel, "registers"));
    print_list("in cache", json_object_get(kernel, "epilogue"));
    const json_t *inputs = json_object_get(kernel, "inputs"), *outputs = json_object_get(kernel, "outputs");
    for (size_t i = 0; i < json_array_size(inputs); i++)
        print_operand(i ? "" : "reads", json_array_get(inputs, i));
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        print_operand("writes", json_array_get(outputs, i));
        print_heading("because");
        print_line("%s", text_at(json_array_get(outputs, i), "stored_because"));
    }
    print_heading("work");
    print_flops(number_at(kernel, "flops"));
    print_formula(text_at(kernel, "flops_formula"));
    print_heading("traffic");
    print_bytes(number_at(kernel, "bytes"));
    print_formula(text_at(kernel, "bytes_formula"));
    if (*text_at(kernel, "source")) {
        end_line();
        print_lines(text_at(kernel, "source"));
    }
}

static void print_totals(json_t *plan)
{
    size_t count = json_array_size(json_object_get(plan, "kernels"));
    print("%zu kernel%s: ", count, count == 1 ? "" : "s");
    print_flops(number_at(plan, "flops"));
    print(" and ");
    print_bytes(number_at(plan, "bytes"));
    print(" of traffic");
    json_t *sizes = json_object_get(plan, "sizes");
    const char *separator = " at ";
    for (void *entry = json_object_iter(sizes); entry; entry = json_object_iter_next(sizes, entry)) {
        print("%s%s=%lld", separator, json_object_iter_key(entry),
              json_integer_value(json_object_iter_value(entry)));
        separator = ", ";
    }
    end_line();
}

static void print_specialisations(const json_t *needs)
{
    print_line("The model is specialised on first use, so it has no plan until it is fed.");
    for (size_t i = 0; i < json_array_size(needs); i++) {
        const json_t *need = json_array_get(needs, i);
        end_line();
        print_line("node '%s': %s", text_at(need, "node"), text_at(need, "reason"));
        print_line("  It is compiled anew for each %s of input '%s'.",
                   strcmp(text_at(need, "needs"), "shape") == 0 ? "shape" : "value", text_at(need, "input"));
        print_line("  %s settles it at load.", text_at(need, "remedy"));
    }
}

static void print_transfers(const json_t *transfers)
{
    size_t count = json_array_size(transfers);
    if (count) {
        end_line();
        print_line("%zu transfer%s", count, count == 1 ? "" : "s");
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *transfer = json_array_get(transfers, i);
        print("  %s -> %s  %s  ", text_at(transfer, "from"), text_at(transfer, "to"),
              text_at(transfer, "name"));
        print_bytes(number_at(transfer, "bytes"));
        print_sharing(transfer);
        if (json_object_get(transfer, "within"))
            print(", within kernel %.0f", number_at(transfer, "within"));
        end_line();
    }
}

static void print_fallbacks(const json_t *fallbacks)
{
    if (json_array_size(fallbacks)) {
        end_line();
        print_line("These nodes run on the host:");
    }
    for (size_t i = 0; i < json_array_size(fallbacks); i++) {
        const json_t *fallback = json_array_get(fallbacks, i);
        print_line("  %s (%s): %s", text_at(fallback, "node"), text_at(fallback, "op"),
                   text_at(fallback, "reason"));
    }
}

static void print_plan(json_t *plan)
{
    const json_t *needs = json_object_get(plan, "specialisations"),
                 *kernels = json_object_get(plan, "kernels");
    if (json_array_size(needs))
        print_specialisations(needs);
    else
        print_totals(plan);
    if (json_array_size(json_object_get(plan, "defaults"))) {
        end_line();
        print_line(
            "These inputs are compiled in as their defaults. Feeding one specialises the model on first "
            "use.");
        print_list("", json_object_get(plan, "defaults"));
    }
    const json_t *transfers = json_object_get(plan, "transfers"),
                 *fallbacks = json_object_get(plan, "host_fallbacks");
    print_transfers(transfers);
    print_fallbacks(fallbacks);
    for (size_t i = 0; i < json_array_size(kernels); i++)
        print_kernel(json_array_get(kernels, i), json_array_size(transfers) || json_array_size(fallbacks));
}

static void explain(const struct arguments *arguments)
{
    char *text = NULL;
    check(ingot_explain(arguments->model, &arguments->load, arguments->source, &text));
    json_t *plan = json_from_library(text);
    if (arguments->json)
        print_json(plan);
    else
        print_plan(plan);
    json_decref(plan);
    if (arguments->time_passes)
        report_time_of_load(arguments->model, &arguments->load);
}

const struct command explain_command = {
    .name = "explain",
    .operands = "MODEL",
    .summary = "Show a model's kernels, what they cost, and why they were not fused further",
    .option_groups = SHARED_OPTIONS | EXPLAIN_OPTIONS,
    .run = explain,
};
