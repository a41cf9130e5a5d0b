// Prints matmul, convolution and pooling: a schedule of text/, with the step's own code for the lines WEIGHT
// and EPILOGUE. Sizes, strides, bias, residual and clamp are arguments, so most steps of a model share their
// kernels.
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

static struct nest_counts count_epilogue(const struct step *step)
{
    return count_nest(step->nest_count ? step->nests : NULL);
}

// The nest has a loop for each axis of the weights whose size is not 1.
static void print_weight_positions(struct code *code, const struct step *step)
{
    static const char *const names[] = {"weight_depth", "weight_column", "weight_depth",
                                        "taps[0]",      "taps[1]",       "taps[2]"};
    const struct conv_shape *shape = &step->heavy.shape;
    const int64_t *kernel = shape->window.kernel;
    bool is_conv = step->kind == STEP_CONV;
    bool has_loop[] = {!is_conv,
                       !is_conv || shape->output_channels > 1,
                       shape->input_channels > shape->groups,
                       kernel[0] > 1,
                       kernel[1] > 1,
                       kernel[2] > 1};
    for (int i = 0, loop = 0; i < COUNT_OF(names); i++)
        if (has_loop[i])
            code_line(code, "const ix p%d = (u32)%s;", loop++, names[i]);
}

static void print_weight(struct code *code, const struct step *step)
{
    const struct nest_launch *weight_nest = step_weight_nest(step);
    if (!weight_nest) {
        code_line(code, "weight = decode_%s(b[weight_at]);", type_name(weight_type(&step->heavy)));
        return;
    }
    code_open(code, "%s", "");
    print_operands(code, &weight_nest->nest, count_epilogue(step));
    print_weight_positions(code, step);
    print_gpu_stage(&(struct gpu_stage){.code = code,
                                        .nest = &weight_nest->nest,
                                        .stage = weight_nest->nest.stages,
                                        .width = 1,
                                        .stores_weight = true,
                                        .before = count_epilogue(step)});
    code_close(code);
}

static void print_declarations(struct code *code, const struct step *step, const char *constants)
{
    bool is_float = step->heavy.input.type == INGOT_FLOAT32;
    const char *weights = type_name(weight_type(&step->heavy));
    code_line(code, "enum { IS_FLOAT = %d, IS_CONV = %d%s };", is_float, step->kind == STEP_CONV, constants);
    code_line(code, "typedef %c32 number;", is_float ? 'f' : 'u');
    code_line(code, "typedef %c32x4 number4;", is_float ? 'f' : 'u');
    code_line(code, "typedef i64 ix;");
    code_line(code, "typedef u32 ux;");
    code_line(code, "const struct gpu_heavy h = numbers.heavy;");
    static const char *const inputs[] = {"a", "bias", "residual"};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        code_line(code, "const GLOBAL number *const %s = (const GLOBAL number *)(%s_memory + h.%s_at);",
                  inputs[i], inputs[i], inputs[i]);
    code_line(code, "const GLOBAL %s_element *const b = (const GLOBAL %s_element *)(b_memory + h.b_at);",
              weights, weights);
    code_line(code, "GLOBAL number *const c = (GLOBAL number *)(c_memory + h.c_at);");
    if (step->nest_count)
        print_operands(code, &step->nests->nest, (struct nest_counts){0});
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *print_kernel(struct arena *arena, const struct step *step, const char *schedule,
                                const char *constants)
{
    struct code code = {.text.arena = arena, .depth = 1};
    print_declarations(&code, step, constants);
    for (const char *line = schedule; *line; line = strchr(line, '\n') + 1) {
        int indent = (int)strspn(line, " ");
        code.depth = 1 + indent / 4;
        if (starts_with(line + indent, "EPILOGUE\n"))
            print_epilogue(&code, step);
        else if (starts_with(line + indent, "WEIGHT\n"))
            print_weight(&code, step);
        else
            code_line(&code, "%.*s", (int)strcspn(line + indent, "\n"), line + indent);
    }
    return text_string(&code.text);
}

struct family print_gpu_heavy(struct arena *arena, const struct step *step)
{
    struct nest_counts first = count_epilogue(step), second = count_nest(step_weight_nest(step));
    struct family family = start_family(
        arena, "struct gpu_heavy heavy;",
        ", const GLOBAL char *RESTRICT a_memory, const GLOBAL char *RESTRICT b_memory, "
        "const GLOBAL char *RESTRICT bias_memory, const GLOBAL char *residual_memory, GLOBAL char *c_memory",
        "",
        (struct nest_counts){first.buffers + second.buffers, first.dims + second.dims,
                             first.sites + second.sites});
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
