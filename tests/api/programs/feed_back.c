// Feeds a sequence of strings back into the model that made it, and prints it after the model is gone.
#include <stdio.h>

#include <ingot/ingot.h>

int main(int count, char **arguments)
{
    ingot_options options = INGOT_OPTIONS_INIT;
    options.no_jit = 1;
    ingot_model *model;
    ingot_context *context;
    if (count != 2 || ingot_load(arguments[1], &options, &model) || ingot_context_create(model, &context))
        return 1;
    const char *text = NULL;
    ingot_tensor word = {INGOT_STRING, 0, NULL, &text};
    ingot_tensor words = {INGOT_SEQUENCE, 1, &(int64_t){0}, NULL};
    if (ingot_input(model, 0)->kind != INGOT_KIND_SEQUENCE ||
        ingot_set_input(context, "word", &word) != INGOT_BAD_ARGUMENT)
        return 2;
    text = "a";
    for (int round = 0; round < 3; round++)
        if (ingot_set_input(context, "words", &words) || ingot_set_input(context, "word", &word) ||
            ingot_run(context) || ingot_get_output(context, 1, &word) || ingot_get_output(context, 0, &words))
            return 3;
    if (ingot_take_output(context, 0, &words))
        return 4;
    int64_t length = words.shape[0];
    ingot_context_free(context);
    ingot_model_free(model);
    for (const ingot_tensor *item = words.data; length > 0; length--, item++)
        puts(*(const char **)item->data);
    ingot_free(words.data);
    return 0;
}
