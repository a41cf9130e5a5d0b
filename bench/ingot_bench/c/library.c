// Answers with a library from `ingot compile`, named `model`, that the program is linked with.
#include <ingot/entry.h>

#include "answer.h"

enum { MOST_OUTPUTS = 256 };

ingot_entry_point model_ingot_entry;

static const ingot_entry_v1 *entry;
static void *context;

void open_model(const struct question *question)
{
    void *model = NULL;
    entry = model_ingot_entry(1);
    if (entry->output(MOST_OUTPUTS))
        give_up("the model has too many outputs");
    if (entry->model_open(question->threads, &model) || entry->context_create(model, &context))
        give_up(entry->error_message());
}

const void *answer(const struct question *question)
{
    ingot_tensor outputs[MOST_OUTPUTS];
    if (entry->run_into(context, question->inputs, outputs, NULL, NULL))
        give_up(entry->error_message());
    return outputs[0].data;
}
