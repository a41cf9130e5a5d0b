// Runs the library `model` on a float32 tensor from standard input, whose sizes are the arguments, and writes
// the result's bytes.
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

enum { MOST_AXES = 4, MOST_ELEMENTS = 1 << 16 };

int main(int argc, char **argv)
{
    static float data[MOST_ELEMENTS];
    int64_t shape[MOST_AXES];
    for (int i = 1; i < argc && i <= MOST_AXES; i++)
        shape[i - 1] = atoi(argv[i]);
    ingot_tensor input = {INGOT_FLOAT32, argc - 1, shape, data}, output;
    model_model *model = NULL;
    model_context *context = NULL;
    if (!fread(data, 1, sizeof data, stdin) || model_model_open(2, &model) ||
        model_context_create(model, &context) || model_run(context, &input, &output)) {
        fputs(model_error_message(), stderr);
        return 1;
    }
    size_t count = 1;
    for (int i = 0; i < output.rank; i++)
        count *= (size_t)output.shape[i];
    return fwrite(output.data, sizeof(float), count, stdout) != count;
}
