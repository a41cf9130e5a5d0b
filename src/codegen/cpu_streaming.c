// Chooses the stores that stream, and prints their loop and their fence.
#include "codegen/cpu_streaming.h"

// A loop that costs more additions than this waits for arithmetic, not for memory: streaming slowed GELU by
// 15%, and moved a gated SiLU by 10% either way.
enum { HEAVIEST_STREAMING_BODY = 16 };

static bool is_loaded(const struct nest *nest, int buffer)
{
    for (int i = 0; i < nest->stage_count; i++)
        if (stage_loads(&nest->stages[i], buffer))
            return true;
    return false;
}

const char *streaming_mark(const struct cpu_stage *plan, int index)
{
    const struct instruction *store = &plan->stage->instructions[index];
    const struct access *access = &store->access;
    if (store->kind != INSTRUCTION_STORE || !access->stream.constant || plan->forms[index] != FORM_VECTOR ||
        type_size(access->type) != 4 || plan->cost > HEAVIEST_STREAMING_BODY)
        return NULL;
    // A reduction's results are few beside what it reads, and not worth a second loop to compile.
    if (plan->jammed || (!plan->stage->inner && plan->nest->loop_count > plan->nest->outer_count))
        return NULL;
    struct amount stride = access->strides[nest_vector_loop(plan->nest)];
    // A store in place finds its lines in the cache already.
    if ((stride.dim == NO_OPERAND && stride.constant != 1) || is_loaded(plan->nest, access->buffer))
        return NULL;
    return spell_amount(plan->code->text.arena, access->stream);
}

// The loop that moves on after each run of the vector loop.
static int next_loop(const struct cpu_stage *plan)
{
    const struct nest *nest = plan->nest;
    if (nest->by_columns && plan->stage->inner && nest->loop_count > nest->outer_count)
        return nest->loop_count - 1;
    return nest_vector_loop(nest) - 1;
}

const char *streaming_test(const struct cpu_stage *plan, int index, const char *row)
{
    const struct nest *nest = plan->nest;
    struct arena *arena = plan->code->text.arena;
    int next = next_loop(plan);
    const char *count =
        nest->by_columns ? "end - begin" : spell_amount(arena, nest->extents[nest_vector_loop(nest)]);
    const char *pitch =
        next == NO_LOOP ? count : spell_amount(arena, plan->stage->instructions[index].access.strides[next]);
    return arena_format(arena, "!LIKELY(!%s) && suits_streaming(%s%s, %s, %s)", streaming_mark(plan, index),
                        row, nest->by_columns ? " + begin" : "", count, pitch);
}

// A test inside the ordinary loop would slow tensors that are in cache by a tenth.
void print_streaming_loop(const struct cpu_stage *plan)
{
    struct code *code = plan->code;
    struct text any = {.arena = code->text.arena};
    int count = 0;
    for (int k = 0; k < plan->stage->instruction_count; k++) {
        if (!streaming_mark(plan, k))
            continue;
        code_line(code, "const int streams%d = %s;", k,
                  streaming_test(plan, k, arena_format(any.arena, "a%d", k)));
        text_add(&any, "%sstreams%d", count++ ? " || " : "", k);
    }
    if (!count)
        return;
    code_open(code, "if (%s)", text_string(&any));
    code_open(code, "for (; i <= end - LANES; i += LANES)");
    print_body(plan, BODY_STREAMING);
    code_close(code);
    code_close(code);
}

void print_streaming_fences(const struct cpu_stage *plan)
{
    for (int k = 0; k < plan->stage->instruction_count; k++) {
        const char *mark = streaming_mark(plan, k);
        if (!mark)
            continue;
        code_line(plan->code, "if (%s)", mark);
        code_line(plan->code, "    finish_streaming();");
    }
}
