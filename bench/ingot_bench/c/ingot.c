// Answers with Ingot's C API.
#include <ingot/ingot.h>

#include "answer.h"

static ingot_model *model;
static ingot_named_tensor inputs[MOST_INPUTS];

void open_model(const struct question *question)
{
    ingot_options options = INGOT_OPTIONS_INIT;
    options.threads = question->threads;
    if (ingot_load(question->model, &options, &model))
        give_up(ingot_error_message());
    for (size_t i = 0; i < question->input_count; i++)
        inputs[i] = (ingot_named_tensor){question->names[i], question->inputs[i]};
}

const void *answer(const struct question *question)
{
    static ingot_value *output;
    ingot_value_free(output);
    if (ingot_model_run(model, inputs, question->input_count, &question->output_name, &output, 1, NULL))
        give_up(ingot_error_message());
    return ingot_value_tensor(output)->data;
}
