// feed_item MODEL|LIBRARY: feeds the first output back as the item of a sequence, to a run that must free
// what the last one left and start again. Prints each run's first output.
#include <ingot/compiled.h>
#include <string.h>

#include "caller.h"

int main(int count, char **arguments)
{
    EXPECT(count == 2);
    ingot_options options = INGOT_OPTIONS_INIT;
    options.max_run_bytes = 1 << 20;
    options.no_jit = strstr(arguments[1], ".onnx") != NULL;
    ingot_model *model;
    ingot_context *context;
    EXPECT((options.no_jit ? ingot_load : ingot_load_compiled)(arguments[1], &options, &model) == INGOT_OK);
    EXPECT(ingot_context_create(model, &context) == INGOT_OK);
    ingot_tensor item = {INGOT_INT64, 0, NULL, &(int64_t){0}};
    for (int round = 0; round < 2; round++) {
        ingot_tensor items = {INGOT_SEQUENCE, 1, &(int64_t){1}, &item};
        EXPECT(ingot_set_input(context, "items", &items) == INGOT_OK);
        EXPECT(run_with(context, round) == INGOT_OK);
        EXPECT(ingot_get_output(context, 0, &item) == INGOT_OK);
        printf("%lld\n", (long long)*(const int64_t *)item.data);
    }
    return 0;
}
