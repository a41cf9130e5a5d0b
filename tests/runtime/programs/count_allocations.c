// Counts the allocations in three rounds of runs at three shapes: new shapes, the same again, and the same
// with each output taken.
#include <string.h>

#include "caller.h"
#include "meter.h"

int main(int count, char **arguments)
{
    static float image[2 * 3 * 40 * 40];
    static const int64_t shapes[3][4] = {{1, 3, 8, 8}, {2, 3, 40, 40}, {1, 3, 20, 20}};
    ingot_options options = INGOT_OPTIONS_INIT;
    options.threads = 2;
    options.no_jit = count > 2 && strcmp(arguments[2], "evaluator") == 0;
    ingot_model *model;
    ingot_context *context;
    if (ingot_load(arguments[1], &options, &model) || ingot_context_create(model, &context))
        return 1;
    for (int round = 0; round < 3; round++) {
        long before = meter_allocations;
        for (int i = 0; i < 3; i++) {
            ingot_tensor output = {0};
            if (ingot_set_input(context, "x", &(ingot_tensor){INGOT_FLOAT32, 4, shapes[i], image}) ||
                ingot_run(context) || (round == 2 && ingot_take_output(context, 0, &output)))
                return 1;
            ingot_free(output.data);
        }
        printf("%ld\n", meter_allocations - before);
    }
    return 0;
}
