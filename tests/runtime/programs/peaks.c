// peaks MODEL LIMIT N...: runs one context with each n, and prints the status and the most memory that the
// context held meanwhile.
#include "caller.h"
#include "meter.h"

int main(int count, char **arguments)
{
    ingot_options options = INGOT_OPTIONS_INIT;
    options.threads = 2;
    options.no_jit = 1;
    options.max_run_bytes = strtoull(arguments[2], NULL, 10);
    ingot_model *model;
    ingot_context *context;
    EXPECT(ingot_load(arguments[1], &options, &model) == INGOT_OK);
    EXPECT(ingot_context_create(model, &context) == INGOT_OK);
    long before = meter_bytes;
    for (int i = 3; i < count; i++) {
        meter_peak_bytes = meter_bytes;
        ingot_status status = run_with(context, strtoll(arguments[i], NULL, 10));
        printf("%d %ld\n", status, meter_peak_bytes - before);
    }
    return 0;
}
