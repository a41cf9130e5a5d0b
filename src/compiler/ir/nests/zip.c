// Joins the sides of a concat that read the same value over the same loops, as a rotary embedding's halves
// do. Each side becomes a stage of one nest, so memory is passed over once.
#include "compiler/ir/nests/expression.h"

enum { MOST_SIDES = 4 };

// A map that goes across rows is better off alone, where it runs by tiles.
static bool goes_along_rows(const struct nest *nest)
{
    if (nest->outer_count < 2 || nest->loop_count != nest->outer_count || nest->local_count)
        return false;
    for (int k = 0; k < nest->stages->instruction_count; k++) {
        const struct instruction *instruction = &nest->stages->instructions[k];
        if (!is_access(instruction))
            continue;
        struct amount stride = instruction->access.strides[nest->loop_count - 1];
        if (stride.dim == NO_OPERAND && stride.constant > 1)
            return false;
    }
    return true;
}

static bool same_loops(struct module *module, const struct bound_nest *a, const struct bound_nest *b)
{
    bool same = a->nest.loop_count == b->nest.loop_count;
    for (int i = 0; same && i < a->nest.loop_count; i++)
        same = amount_as_dim(module, a, a->nest.extents[i]) == amount_as_dim(module, b, b->nest.extents[i]);
    return same;
}

// Constants, such as scales, do not count: each way of joining sides is one more function to compile.
static bool share_a_load(const struct bound_nest *a, const struct bound_nest *b)
{
    const struct stage *stage = b->nest.stages;
    for (int k = 0; k < stage->instruction_count; k++) {
        const struct instruction *load = &stage->instructions[k];
        for (int i = 0; i < a->buffers.count && load->kind == INSTRUCTION_LOAD; i++)
            if (a->buffers.items[i].value == b->buffers.items[load->access.buffer].value &&
                !value_is_constant(a->buffers.items[i].value))
                return true;
    }
    return false;
}

static struct amount moved(struct amount amount, const struct bound_nest *into)
{
    amount.dim += amount.dim == NO_OPERAND ? 0 : into->dims.count;
    return amount;
}

// The side's buffers, dims and sites will follow those that `into` has.
static struct stage renumbered(struct arena *arena, struct stage stage, const struct bound_nest *into)
{
    struct instruction *all =
        arena_copy(arena, stage.instructions, (size_t)stage.instruction_count * sizeof *all);
    for (struct instruction *one = all; one < all + stage.instruction_count; one++) {
        one->index += one->kind == INSTRUCTION_DIM     ? into->dims.count
                      : one->kind == INSTRUCTION_INDEX ? into->sites.count
                                                       : 0;
        if (!is_access(one))
            continue;
        struct amount *strides = NEW_ARRAY(arena, struct amount, into->nest.loop_count);
        for (int i = 0; i < into->nest.loop_count; i++)
            strides[i] = moved(one->access.strides[i], into);
        one->access.strides = strides;
        one->access.buffer += into->buffers.count;
        if (one->access.stream.constant)
            one->access.stream = moved(one->access.stream, into);
    }
    stage.instructions = all;
    return stage;
}

static bool has_too_many_arguments(const struct body *body, const struct bound_nest *a,
                                   const struct bound_nest *b)
{
    return takes_few_arguments(body->module, body->kernel->root) &&
           (a->buffers.count + b->buffers.count > FEW_OPERANDS ||
            a->dims.count + b->dims.count > 3 * FEW_DIMS);
}

bool zip_nests(const struct body *body, struct bound_nest *into, const struct bound_nest *side)
{
    struct arena *arena = body->module->scratch;
    struct nest *nest = &into->nest;
    if (nest->stage_count >= MOST_SIDES || side->nest.stage_count != 1 || !goes_along_rows(nest) ||
        !goes_along_rows(&side->nest) || !same_loops(body->module, into, side) || !share_a_load(into, side) ||
        has_too_many_arguments(body, into, side))
        return false;
    struct stage *stages = NEW_ARRAY(arena, struct stage, nest->stage_count + 1);
    for (int i = 0; i < nest->stage_count; i++)
        stages[i] = nest->stages[i];
    stages[nest->stage_count++] = renumbered(arena, *side->nest.stages, into);
    nest->stages = stages;
    nest->stores_rows |= side->nest.stores_rows;
    for (int i = 0; i < side->buffers.count; i++)
        LIST_PUSH(arena, &into->buffers, side->buffers.items[i]);
    for (int i = 0; i < side->dims.count; i++)
        LIST_PUSH(arena, &into->dims, side->dims.items[i]);
    for (int i = 0; i < side->sites.count; i++)
        LIST_PUSH(arena, &into->sites, side->sites.items[i]);
    nest->buffer_count = into->buffers.count;
    nest->dim_count = into->dims.count;
    return true;
}
