// Prints matmul, convolution and pooling: a schedule of text/, with the step's epilogue in its place. Sizes,
// strides, bias, residual and clamp are arguments, so most steps of a model share their kernels.
#include <string.h>

#include "gpu/codegen/print.h"

enum { LEAST_TILED_CHANNELS = 16 }; // a group with fewer outputs would leave most of a tile empty

// The nest would load the sums from the result's buffer, where a CPU leaves them.
static void print_epilogue(struct code *code, const struct step *step)
{
    if (!step->nest_count) {
        code_line(code, "*target = value;");
        return;
    }
    const struct nest *nest = &step->nests->nest;
    bool *holds_value = NEW_ARRAY(code->text.arena, bool, nest->buffer_count);
    for (int i = 0; i < nest->buffer_count; i++)
        holds_value[i] = step->nests->buffers[i].buffer == step->heavy.result.place.buffer;
    print_positions(code, nest, 0, nest_row_loops(nest), "row");
    print_positions(code, nest, nest_row_loops(nest), nest->loop_count, "column");
    print_gpu_stage(&(struct gpu_stage){
        .code = code, .nest = nest, .stage = nest->stages, .width = 1, .holds_value = holds_value});
}

static const char *print_kernel(struct arena *arena, const struct step *step, const char *schedule,
                                const char *constants)
{
    struct code code = {.text.arena = arena, .depth = 1};
    code_line(&code, "enum { IS_CONV = %d%s };", step->kind == STEP_CONV, constants);
    code_line(&code, "const struct gpu_heavy h = numbers.heavy;");
    static const char *const inputs[] = {"a", "b", "bias", "residual"};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        code_line(&code, "const GLOBAL f32 *const %s = (const GLOBAL f32 *)(%s_memory + h.%s_at);", inputs[i],
                  inputs[i], inputs[i]);
    code_line(&code, "GLOBAL f32 *const c = (GLOBAL f32 *)(c_memory + h.c_at);");
    if (step->nest_count)
        print_operands(&code, &step->nests->nest, 64, 32);
    for (const char *line = schedule; *line; line = strchr(line, '\n') + 1) {
        int indent = (int)strspn(line, " ");
        if (strncmp(line + indent, "EPILOGUE\n", strlen("EPILOGUE\n")) != 0) {
            code_line(&code, "%.*s", (int)strcspn(line, "\n"), line);
            continue;
        }
        code.depth += indent / 4;
        print_epilogue(&code, step);
        code.depth = 1;
    }
    return text_string(&code.text);
}

struct family print_gpu_heavy(struct arena *arena, const struct step *step)
{
    struct family family = start_family(arena, step->nest_count ? &step->nests->nest : NULL, true);
    const struct conv_shape *shape = &step->heavy.shape;
    bool is_conv = step->kind == STEP_CONV;
    if (step->kind == STEP_POOL ||
        (is_conv && shape->groups > 1 && shape->output_channels < LEAST_TILED_CHANNELS * shape->groups)) {
        const char *constants = arena_format(arena, ", IS_MAX = %d, IS_DEPTHWISE = %d",
                                             !is_conv && step->heavy.pooling == POOLING_MAX,
                                             is_conv && shape->input_channels == shape->groups);
        family.bodies[HEAVY_WINDOWS] = print_kernel(arena, step, gpu_text_windows, constants);
        return family;
    }
    family.bodies[HEAVY_SMALL] = print_kernel(arena, step, gpu_text_tiles, ", SIDE = SMALL_TILE");
    family.bodies[HEAVY_SUM_SPLITS] = print_kernel(arena, step, gpu_text_sum_splits, "");
    family.bodies[HEAVY_LARGE] = print_kernel(arena, step, gpu_text_tiles, ", SIDE = LARGE_TILE");
    if (!is_conv)
        family.bodies[HEAVY_THIN] = print_kernel(arena, step, gpu_text_thin, "");
    return family;
}
