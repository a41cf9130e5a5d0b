// Rewrites a nest so that it keeps no value for each inner position. A thread has no room for a row of any
// length, and the row's inputs are still in the cache.
#include "gpu/codegen/print.h"

struct origin {
    int stage, instruction;
};

struct rewriter {
    struct arena *arena;
    const struct nest *nest;
    struct origin *puts; // for each local, the value that is put
    int **places;        // for each instruction of each stage: 1 + its place in the new stage, or 0
    bool **loaded_later;
    LIST(struct instruction) made;
};

static bool is_element(const struct nest *nest, const struct instruction *instruction)
{
    return (instruction->kind == INSTRUCTION_GET || instruction->kind == INSTRUCTION_PUT) &&
           nest->locals[instruction->index].kind == LOCAL_ELEMENT;
}

static int copy_instruction(struct rewriter *rewriter, int stage, int index)
{
    if (rewriter->places[stage][index])
        return rewriter->places[stage][index] - 1;
    struct instruction copy = rewriter->nest->stages[stage].instructions[index];
    if (is_element(rewriter->nest, &copy)) {
        struct origin put = rewriter->puts[copy.index];
        return copy_instruction(rewriter, put.stage, put.instruction);
    }
    for (int k = 0; k < instruction_operand_count(&copy); k++)
        if (copy.operands[k] != NO_OPERAND)
            copy.operands[k] = copy_instruction(rewriter, stage, copy.operands[k]);
    // Only an element's last load may evict it.
    if (copy.kind == INSTRUCTION_LOAD && rewriter->loaded_later[stage][index])
        copy.access.stream = (struct amount){0, NO_OPERAND};
    rewriter->loaded_later[stage][index] = true;
    LIST_PUSH(rewriter->arena, &rewriter->made, copy);
    rewriter->places[stage][index] = rewriter->made.count;
    return rewriter->made.count - 1;
}

static struct stage rewrite_stage(struct rewriter *rewriter, int number)
{
    const struct nest *nest = rewriter->nest;
    const struct stage *stage = &nest->stages[number];
    for (int i = 0; i <= number; i++)
        rewriter->places[i] = NEW_ARRAY(rewriter->arena, int, nest->stages[i].instruction_count);
    rewriter->made.items = NULL;
    rewriter->made.count = rewriter->made.capacity = 0;
    for (int k = 0; k < stage->instruction_count; k++) {
        enum instruction_kind kind = stage->instructions[k].kind;
        bool has_effect = kind == INSTRUCTION_STORE || kind == INSTRUCTION_INDEX || kind == INSTRUCTION_PUT;
        if (has_effect && !is_element(nest, &stage->instructions[k]))
            copy_instruction(rewriter, number, k);
    }
    return (struct stage){stage->inner, rewriter->made.count, rewriter->made.items};
}

struct nest recompute_elements(struct arena *arena, const struct nest *nest)
{
    struct rewriter rewriter = {.arena = arena,
                                .nest = nest,
                                .puts = NEW_ARRAY(arena, struct origin, nest->local_count),
                                .places = NEW_ARRAY(arena, int *, nest->stage_count),
                                .loaded_later = NEW_ARRAY(arena, bool *, nest->stage_count)};
    for (int i = 0; i < nest->stage_count; i++) {
        const struct stage *stage = &nest->stages[i];
        rewriter.loaded_later[i] = NEW_ARRAY(arena, bool, stage->instruction_count);
        for (int k = 0; k < stage->instruction_count; k++)
            if (stage->instructions[k].kind == INSTRUCTION_PUT)
                rewriter.puts[stage->instructions[k].index] =
                    (struct origin){i, stage->instructions[k].operands[0]};
    }
    struct stage *stages = NEW_ARRAY(arena, struct stage, nest->stage_count);
    for (int i = nest->stage_count - 1; i >= 0; i--)
        stages[i] = rewrite_stage(&rewriter, i);
    struct nest rewritten = *nest;
    rewritten.stages = stages;
    return rewritten;
}
