// `ingot explain`: prints the plan, and why it is so.
#include <string.h>

#include "commands/command.h"
#include "session/compile_time.h"

enum { LINE_COLUMNS = 100, HEADING_COLUMNS = 12 };

static void print_heading(const char *heading)
{
    print("  %-*s", HEADING_COLUMNS - 2, heading);
}

// Wraps between the items.
static void print_list(const char *heading, const json_t *object, const char *key)
{
    size_t column = HEADING_COLUMNS;
    if (!count_at(object, key))
        return;
    print_heading(heading);
    size_t i;
    const json_t *text;
    json_array_foreach(json_object_get(object, key), i, text)
    {
        const char *item = json_string_value(text);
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

static void print_formula(const char *formula)
{
    if (formula[strspn(formula, "0123456789")])
        print(" = %s", formula);
    end_line();
}

static void print_sharing(const json_t *tensor)
{
    if (!show_if_known(tensor, ", split on axis {split_axis}") && json_object_get(tensor, "sharing"))
        print(", copied to each device");
}

static void print_operand(const char *heading, const json_t *operand)
{
    print_heading(heading);
    show(operand, "{name}  {type} {shape:shape}");
    show_if_known(operand, " in order {order:shape}");
    if (!show_if_known(operand, ", from kernel {writer}") && strcmp(text_at(operand, "role"), "value") != 0)
        show(operand, ", {role}");
    print_sharing(operand);
    const char *first = count_at(operand, "readers") > 1 ? ", for kernels " : ", for kernel ";
    size_t i;
    const json_t *reader;
    json_array_foreach(json_object_get(operand, "readers"), i, reader)
        print("%s%lld", i ? ", " : first, json_integer_value(reader));
    end_line();
    if (strcmp(text_at(operand, "cache"), "keep") != 0)
        show(operand, "              cache hint {cache}: {reason}\n");
}

static void print_kernel(const json_t *kernel, bool with_device)
{
    show(kernel, "\nkernel {id}  {kind}: {algorithm}");
    show_if_known(kernel, "; within kernel {within}");
    if (with_device) {
        show(kernel, "\n  runs on   {device}");
        show_if_known(kernel, ": {placed_because}");
    }
    end_line();
    print_list("nodes", kernel, "nodes");
    print_list("computes", kernel, "operations");
    print_list("registers", kernel, "registers");
    print_list("in cache", kernel, "epilogue");
    size_t i;
    const json_t *operand;
    json_array_foreach(json_object_get(kernel, "inputs"), i, operand)
        print_operand(i ? "" : "reads", operand);
    json_array_foreach(json_object_get(kernel, "outputs"), i, operand)
    {
        print_operand("writes", operand);
        show(operand, "  because   {stored_because:%s}\n");
    }
    show(kernel, "  work      {flops:flops}");
    print_formula(text_at(kernel, "flops_formula"));
    show(kernel, "  traffic   {bytes:bytes}");
    print_formula(text_at(kernel, "bytes_formula"));
    if (*text_at(kernel, "source")) {
        end_line();
        print_lines(text_at(kernel, "source"));
    }
}

static void print_transfer(const json_t *transfer)
{
    show(transfer, "  {from} -> {to}  {name}  {bytes:bytes}");
    print_sharing(transfer);
    show_if_known(transfer, ", within kernel {within}");
    end_line();
}

static void print_summary(json_t *plan)
{
    print_lines(text_at(plan, "summary"));
}

static void print_plan(json_t *plan)
{
    print_summary(plan);
    if (count_at(plan, "defaults"))
        print_own_text("\nThese inputs are compiled in as their defaults. Feeding one specialises the model "
                       "on first use.\n");
    print_list("", plan, "defaults");
    size_t transfers = count_at(plan, "transfers"), fallbacks = count_at(plan, "host_fallbacks");
    if (transfers) {
        end_line();
        print_line("%zu transfer%s", transfers, plural(transfers));
    }
    print_each(plan, "transfers", print_transfer);
    if (fallbacks)
        print_own_text("\nThese nodes run on the host:\n");
    show_each(plan, "host_fallbacks", "  {node} ({op}): {reason}\n");
    size_t i;
    const json_t *kernel;
    json_array_foreach(json_object_get(plan, "kernels"), i, kernel)
        print_kernel(kernel, transfers || fallbacks);
}

void explain_command(const struct arguments *arguments)
{
    char *text = NULL;
    check(ingot_explain(arguments->model, &arguments->load, arguments->source, &text));
    print_report(json_from_api(text), arguments->json, arguments->summary ? print_summary : print_plan);
    if (arguments->time_passes)
        report_time_of_load(arguments->model, &arguments->load);
}
