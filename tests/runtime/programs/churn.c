// churn MODEL BACKEND LOADS RUNS SHAPES: three times over, loads and frees a model and runs another that it
// keeps. After each round it prints the blocks that are allocated, the mappings and the resident pages.
#include <string.h>

#include "caller.h"
#include "meter.h"

static void print_holdings(void)
{
    long blocks = meter_blocks, mappings = 0;
    FILE *maps = fopen("/proc/self/maps", "r"), *pages = fopen("/proc/self/statm", "r");
    char line[256];
    EXPECT(maps && pages && fgets(line, sizeof line, pages));
    for (int letter; (letter = fgetc(maps)) != EOF;)
        mappings += letter == '\n';
    fclose(maps);
    fclose(pages);
    printf("%ld %ld %ld\n", blocks, mappings, strtol(strchr(line, ' '), NULL, 10));
}

static void run_shapes(ingot_model *model, long runs, long shapes)
{
    ingot_context *context;
    EXPECT(ingot_context_create(model, &context) == INGOT_OK);
    for (long i = 0; i < runs; i++) {
        ingot_tensor taken = {0};
        EXPECT(run_with(context, 1 + i % shapes) == INGOT_OK);
        EXPECT(i % 2 || ingot_take_output(context, 0, &taken) == INGOT_OK);
        ingot_free(taken.data);
        EXPECT(i % 7 || run_with(context, -1) == INGOT_BAD_INPUT);
    }
    ingot_context_free(context);
}

int main(int count, char **arguments)
{
    EXPECT(count == 6);
    ingot_options options = INGOT_OPTIONS_INIT;
    options.threads = 2;
    options.no_jit = strcmp(arguments[2], "evaluator") == 0;
    ingot_model *kept, *brief;
    EXPECT(ingot_load(arguments[1], &options, &kept) == INGOT_OK);
    puts("blocks mappings pages");
    for (int round = 0; round < 3; round++) {
        run_shapes(kept, strtol(arguments[4], NULL, 10), strtol(arguments[5], NULL, 10));
        for (long i = strtol(arguments[3], NULL, 10); i > 0; i--) {
            EXPECT(ingot_load_bytes("\x08\x0a\x3a\x7f", 4, &options, &brief) == INGOT_BAD_MODEL);
            EXPECT(ingot_load(arguments[1], &options, &brief) == INGOT_OK);
            run_shapes(brief, 2, 2);
            ingot_model_free(brief);
        }
        print_holdings();
    }
    return 0;
}
