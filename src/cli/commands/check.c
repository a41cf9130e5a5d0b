// `ingot check`: compares the optimised program with the plain one, and with another engine's results.
#include <string.h>

#include "commands/command.h"
#include "session/session.h"

static void print_place(const json_t *finding)
{
    show(finding, "'{tensor}'  {type} {shape:shape}");
    if (!show_if_known(finding, ", from node '{node}' ({operator})\n"))
        print_line(", which the model is given");
}

static void print_non_finite(const json_t *finding)
{
    print("%s first appears in ", number_at(finding, "nans") > 0 ? "A NaN" : "An infinity");
    print_place(finding);
    show(finding,
         "  {nans} NaN and {infinities} infinite, of {elements} elements; at {index:shape} it is {value}\n");
    if (strcmp(text_at(finding, "program"), "both") != 0)
        print_line("  Only the %s program has it there.",
                   strcmp(text_at(finding, "program"), "plain") == 0 ? "plain" : "optimised");
    show_if_known(finding, "  The node's weight '{weight}' holds a NaN.\n");
}

static void print_difference(const json_t *finding, double tolerance)
{
    print("The programs first part at ");
    print_place(finding);
    if (json_object_get(finding, "index")) {
        show(finding, "  {count} of {elements} elements differ by more than ");
        print("%g", tolerance);
        show(finding, "; at {index:shape} the optimised has {optimized} and the plain {plain}\n");
    } else {
        show(finding, "  In the optimised program its shape is {optimized_shape:shape}\n");
    }
    if (json_is_true(json_object_get(finding, "only_when_fused")))
        print_line(
            "  They agree when every tensor is fetched, so it comes from folding or fusing this node.");
}

static void print_loss(const json_t *loss)
{
    if (json_is_real(json_object_get(loss, "relative_error")) &&
        json_is_real(json_object_get(loss, "cosine")))
        show(loss,
             "The lower precision moves '{output}' by a relative L2 error of {relative_error:%.2g}, and "
             "leaves a cosine of {cosine:%.6f}.\n");
    else
        show(loss, "With the lower precision, '{output}' cannot be measured against the exact one.\n");
}

static void print_source(const json_t *saved)
{
    show_if_known(saved, "'{array}' of ");
    show(saved, "'{file}'");
}

// Prints nothing if there are none.
static bool print_names(const char *opening, const json_t *names)
{
    size_t i;
    const json_t *name;
    json_array_foreach(names, i, name) print("%s'%s'", i ? ", " : opening, json_string_value(name));
    if (json_array_size(names))
        print_line(".");
    return json_array_size(names);
}

static void print_parting(const json_t *expected, const json_t *finding, double tolerance)
{
    print("Ingot first parts from the saved tensors at ");
    print_place(finding);
    if (json_object_get(finding, "index")) {
        show(finding, "  {count} of {elements} elements differ by more than ");
        print("%g", tolerance);
        show(finding, "; at {index:shape} Ingot has {ingot}, and ");
        print_source(finding);
        show(finding, " has {saved}\n");
    } else {
        print("  But ");
        print_source(finding);
        show(finding, " is {saved_type} {saved_shape:shape}\n");
    }
    if (!print_names("  The cause may lie earlier. To look there, also save ",
                     json_object_get(finding, "unsaved_operands")) &&
        *text_at(finding, "node"))
        print_line("  No tensor before it differs, so the cause is this node, or a weight or an input that "
                   "it reads.");
    show(expected, "  Saved tensors that differ: {differing} of {compared}.\n");
}

static void print_unmatched(const json_t *saved)
{
    print_source(saved);
    show(saved, " is not compared: {reason}\n");
}

static void print_expected(const json_t *expected, double tolerance)
{
    const json_t *difference = json_object_get(expected, "difference");
    if (json_is_object(difference))
        print_parting(expected, difference, tolerance);
    else if (number_at(expected, "compared") > 0)
        show(expected, "Ingot agrees with {compared} saved tensor{compared:s}: the largest error is "
                       "{largest_error:%.2g}.\n");
    else
        print_line("Nothing that was saved matches a tensor of the model, so none is compared.");
    if (number_at(expected, "cuts") > 0)
        show(expected,
             "To rule out ties in rounding, Ingot read the saved values at {cuts} tensor{cuts:s}.\n");
    print_each(expected, "unmatched", print_unmatched);
    if (!json_is_object(difference))
        print_names(json_is_true(json_object_get(expected, "conclusive"))
                        ? "These outputs were not saved, so are not compared: "
                        : "That settles nothing. Save these outputs, or give their files these names: ",
                    json_object_get(expected, "unsaved_outputs"));
}

static void print_verdict(json_t *verdict)
{
    const json_t *non_finite = json_object_get(verdict, "non_finite");
    const json_t *difference = json_object_get(verdict, "difference");
    if (json_object_get(verdict, "expected"))
        print_expected(json_object_get(verdict, "expected"), number_at(verdict, "tolerance"));
    if (json_is_object(non_finite))
        print_non_finite(non_finite);
    if (json_is_object(difference))
        print_difference(difference, number_at(verdict, "tolerance"));
    else
        show(verdict, "The optimised and the plain program agree on {tensors} tensor{tensors:s}: the largest "
                      "error is {largest_error:%.2g}, and the tolerance {tolerance}.\n");
    if (number_at(verdict, "cuts") > 0)
        show(verdict, "To rule out ties in rounding, the optimised program read the plain one's values at "
                      "{cuts} tensor{cuts:s}.\n");
    if (number_at(verdict, "random_tensors") > 0)
        show(verdict,
             "Left uncompared, since they follow from random numbers with no seed: {random_tensors}.\n");
    if (!json_is_object(non_finite))
        print_line("No NaN or infinity arises.");
    print_each(verdict, "losses", print_loss);
}

// The check loads models of its own, so the session's only serves to find the inputs.
void check_command(const struct arguments *arguments)
{
    struct session *session = session_start(arguments);
    session_end(session);
    char *text = NULL;
    if (arguments->expect && session->input_count && !arguments->operand_count)
        note("the saved tensors can agree only if they came from those inputs; give the other engine's as "
             "files");
    const ingot_expected expected = {.path = arguments->expect};
    check(ingot_check_against(arguments->model, &arguments->load, session->inputs, session->input_count,
                              expected.path ? &expected : NULL, arguments->tolerance, &text));
    json_t *verdict = json_from_api(text);
    bool has_passed = json_is_true(json_object_get(verdict, "passed"));
    print_report(verdict, arguments->json, print_verdict);
    if (!has_passed)
        stop(EXIT_BAD_DATA, "the check failed");
}
