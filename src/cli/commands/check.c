// `ingot check`: compares the optimised program with the plain one.
#include <stdlib.h>
#include <string.h>

#include <ingot/explain.h>

#include "commands/command.h"
#include "session/session.h"
#include "session/tensor.h"

static void print_place(const json_t *finding)
{
    print("'%s'  %s ", text_at(finding, "tensor"), text_at(finding, "type"));
    print_shape(json_object_get(finding, "shape"));
    if (*text_at(finding, "node"))
        print(", from node '%s' (%s)", text_at(finding, "node"), text_at(finding, "operator"));
    else
        print(", which the model is given");
    end_line();
}

static void print_non_finite(const json_t *finding)
{
    print("%s first appears in ", number_at(finding, "nans") > 0 ? "A NaN" : "An infinity");
    print_place(finding);
    print("  %.0f NaN and %.0f infinite, of %.0f elements; at ", number_at(finding, "nans"),
          number_at(finding, "infinities"), number_at(finding, "elements"));
    print_shape(json_object_get(finding, "index"));
    print_line(" it is %s", text_at(finding, "value"));
    if (strcmp(text_at(finding, "program"), "both") != 0)
        print_line("  Only the %s program has it there.",
                   strcmp(text_at(finding, "program"), "plain") == 0 ? "plain" : "optimised");
    if (*text_at(finding, "weight"))
        print_line("  The node's weight '%s' holds a NaN.", text_at(finding, "weight"));
}

static void print_difference(const json_t *finding, double tolerance)
{
    print("The programs first part at ");
    print_place(finding);
    if (json_object_get(finding, "index")) {
        print("  %.0f of %.0f elements differ by more than %g; at ", number_at(finding, "count"),
              number_at(finding, "elements"), tolerance);
        print_shape(json_object_get(finding, "index"));
        print(" the optimised has ");
        print_element(json_object_get(finding, "optimized"));
        print(" and the plain ");
        print_element(json_object_get(finding, "plain"));
    } else {
        print("  In the optimised program its shape is ");
        print_shape(json_object_get(finding, "optimized_shape"));
    }
    end_line();
    if (json_is_true(json_object_get(finding, "only_when_fused")))
        print_line(
            "  They agree when every tensor is fetched, so it comes from folding or fusing this node.");
}

static void print_loss(const json_t *loss)
{
    const char *name = json_string_value(json_object_get(loss, "output"));
    if (json_is_real(json_object_get(loss, "relative_error")) &&
        json_is_real(json_object_get(loss, "cosine")))
        print_line(
            "The lower precision moves '%s' by a relative L2 error of %.2g, and leaves a cosine of %.6f.",
            name, number_at(loss, "relative_error"), number_at(loss, "cosine"));
    else
        print_line("With the lower precision, '%s' cannot be measured against the exact one.", name);
}

static void print_verdict(const json_t *verdict)
{
    const json_t *non_finite = json_object_get(verdict, "non_finite");
    const json_t *difference = json_object_get(verdict, "difference");
    if (json_is_object(non_finite))
        print_non_finite(non_finite);
    if (json_is_object(difference))
        print_difference(difference, number_at(verdict, "tolerance"));
    else
        print_line(
            "The optimised and the plain program agree on %.0f tensor%s: the largest error is %.2g, and "
            "the tolerance %g.",
            number_at(verdict, "tensors"), number_at(verdict, "tensors") == 1 ? "" : "s",
            number_at(verdict, "largest_error"), number_at(verdict, "tolerance"));
    if (number_at(verdict, "cuts") > 0)
        print_line("To rule out ties in rounding, the optimised program read the plain one's values at %.0f "
                   "tensor%s.",
                   number_at(verdict, "cuts"), number_at(verdict, "cuts") == 1 ? "" : "s");
    if (number_at(verdict, "random_tensors") > 0)
        print_line("Left uncompared, since they follow from random numbers with no seed: %.0f.",
                   number_at(verdict, "random_tensors"));
    if (!json_is_object(non_finite))
        print_line("No NaN or infinity arises.");
    const json_t *losses = json_object_get(verdict, "losses");
    for (size_t i = 0; i < json_array_size(losses); i++)
        print_loss(json_array_get(losses, i));
}

// The check loads models of its own, so the session's makes room and leaves only its inputs.
static json_t *check_with_inputs(struct session *session, const struct arguments *arguments)
{
    ingot_tensor *seeded = session->seeded;
    size_t count = seeded ? ingot_input_count(session->model) : session->file_count;
    ingot_named_tensor *inputs = allocate(count, sizeof *inputs);
    for (size_t i = 0; i < count; i++) {
        inputs[i].name =
            required(strdup(seeded ? ingot_input(session->model, i)->name : session->files[i].name));
        inputs[i].tensor = seeded ? seeded[i] : *session->files[i].tensor;
    }
    ingot_context_free(session->context);
    ingot_model_free(session->model);
    *session = (struct session){.files = session->files, .file_count = session->file_count};

    char *text = NULL;
    check(ingot_check(arguments->model, &arguments->load, inputs, count, arguments->tolerance, &text));
    for (size_t i = 0; i < count; i++) {
        free((char *)inputs[i].name);
        if (seeded)
            tensor_free(&seeded[i]);
    }
    free(seeded);
    free(inputs);
    return json_from_library(text);
}

static void check_model(const struct arguments *arguments)
{
    struct session session = session_start(arguments);
    json_t *verdict = check_with_inputs(&session, arguments);
    session_end(&session);
    if (arguments->json)
        print_json(verdict);
    else
        print_verdict(verdict);
    if (!json_is_true(json_object_get(verdict, "passed")))
        stop(EXIT_BAD_DATA, "the check failed");
    json_decref(verdict);
}

const struct command check_command = {
    .name = "check",
    .operands = "MODEL [[NAME=]FILE...]",
    .summary = "Find where the optimised program parts from the plain one, or a NaN appears",
    .option_groups = SHARED_OPTIONS | CHECK_OPTIONS,
    .takes_inputs = true,
    .run = check_model,
};
