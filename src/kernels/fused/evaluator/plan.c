// Plans a call of the evaluator: lays out its scratch, and gives each instruction a loop and a place.
#include "kernels/fused/evaluator/plan.h"

#include <string.h>

#include "kernels/fused/evaluator.h"

// Four or five live tiles of 4-byte lanes fill half of a 32 KiB L1.
enum { TILE_ELEMENTS = 1024 };

// Byte offsets in the scratch.
struct layout {
    int64_t tile_elements, local_elements;
    int64_t slot_bytes, element_local_bytes;
    int64_t steps, free_slots, stages, locals, storage, end;
};

static int64_t reserve(struct layout *layout, int64_t count, size_t size)
{
    int64_t offset = layout->end;
    layout->end += round_up(count * (int64_t)size, 64);
    return offset;
}

static struct layout lay_out(const struct nest *nest, const int64_t *dims, int64_t padding)
{
    struct layout layout = {0};
    int64_t extent = max_int(loop_extent(nest, dims, nest_vector_loop(nest)), 1);
    int64_t runs = max_int(nest_inner_positions(nest, dims), 1);
    if (!nest->by_columns)
        runs = divide_up(runs, extent);
    layout.local_elements = round_up(extent, padding) * runs;
    int64_t rows = min_int(max_int(nest_rows(nest, dims), 1), TILE_ELEMENTS);
    layout.tile_elements = min_int(layout.local_elements * rows, TILE_ELEMENTS);
    // The extra eighth keeps slots from being a whole number of pages apart, which stalls loads behind
    // stores.
    layout.slot_bytes = round_up(layout.tile_elements * 9, 64) + 64;
    layout.element_local_bytes = round_up(layout.local_elements * 8, 64) + layout.slot_bytes;

    int64_t steps = 0, longest = 0, local_bytes = 0;
    for (int i = 0; i < nest->stage_count; i++) {
        steps += nest->stages[i].instruction_count;
        longest = max_int(longest, nest->stages[i].instruction_count);
    }
    for (int i = 0; i < nest->local_count; i++)
        local_bytes +=
            nest->locals[i].kind == LOCAL_ELEMENT ? layout.element_local_bytes : 2 * layout.slot_bytes;
    layout.steps = reserve(&layout, steps, sizeof(struct step));
    layout.free_slots = reserve(&layout, longest, sizeof(char *));
    layout.stages = reserve(&layout, nest->stage_count, sizeof(struct stage_plan));
    layout.locals = reserve(&layout, nest->local_count, sizeof(struct local_plan));
    layout.storage = reserve(&layout, local_bytes + (3 + longest) * layout.slot_bytes, 1);
    return layout;
}

size_t evaluator_scratch_bytes(const struct nest *nest, const int64_t *dims)
{
    return (size_t)lay_out(nest, dims, MOST_TILE_PADDING).end;
}

// Slots are used again as soon as their values are dead, so that few are ever touched.
struct slots {
    char *unused;
    int64_t bytes;
    char **free;
    int free_count;
};

static char *take_slot(struct slots *slots)
{
    if (slots->free_count)
        return slots->free[--slots->free_count];
    slots->unused += slots->bytes;
    return slots->unused - slots->bytes;
}

static void release_if_dead(struct slots *slots, struct step *step, int index)
{
    if (step->last_use != index || step->fixed || !step->slot)
        return;
    slots->free[slots->free_count++] = step->slot;
    step->last_use = NO_OPERAND;
}

static void plan_access(const struct evaluation *evaluation, struct step *step)
{
    const struct access *access = &step->instruction->access;
    const struct stage_plan *stage = evaluation->stage;
    const int64_t *dims = evaluation->call->dims;
    if (stage->row_loop != NO_LOOP)
        step->row_stride = amount_value(access->strides[stage->row_loop], dims);
    if (stage->column_loop != NO_LOOP)
        step->column_stride = amount_value(access->strides[stage->column_loop], dims);
    step->element_bytes = (int64_t)type_size(access->type);
    step->by_row |= step->row_stride != 0;
    step->by_column |= step->column_stride != 0;
    step->direct = step->column_stride == 1 && !step->operands[0] &&
                   step->element_bytes == lane_size(step->instruction->lane);
}

static void plan_op(const struct op_loops *ops, struct step *step, const struct step *steps)
{
    enum scalar_op op = step->instruction->op;
    const struct step *first = &steps[step->instruction->operands[0]];
    const struct step *last = &steps[step->instruction->operands[step->operand_count - 1]];
    enum lane lane = last->instruction->lane;
    if (lane == LANE_F32 && first->by_column != last->by_column)
        step->loop = ops->op_with_one_column[first->by_column][op];
    step->one_column = step->loop != NULL;
    if (!step->loop)
        step->loop = ops->op[lane][op];
}

static void plan_step(const struct evaluation *evaluation, const struct stage *stage, struct step *steps,
                      int index)
{
    struct step *step = &steps[index];
    const struct instruction *instruction = step->instruction;
    bool pure = false;
    memset(step->fixed_slot, 0, sizeof step->fixed_slot);
    switch (instruction->kind) {
    case INSTRUCTION_CONSTANT:
        step->fixed_slot[0] = instruction->constant;
        pure = true;
        break;
    case INSTRUCTION_DIM:
        step->fixed_slot[0].i64 = evaluation->call->dims[instruction->index];
        pure = true;
        break;
    case INSTRUCTION_POSITION:
        step->by_row = instruction->index == evaluation->stage->row_loop;
        step->by_column = instruction->index == evaluation->stage->column_loop;
        break;
    case INSTRUCTION_SCALAR:
        plan_op(evaluation->ops, step, steps);
        pure = true;
        break;
    case INSTRUCTION_CONVERT:
        step->loop =
            evaluation->ops->convert[instruction->lane][stage->instructions[instruction->operands[0]].lane];
        pure = true;
        break;
    case INSTRUCTION_NARROW:
        step->loop = evaluation->elements->narrow[instruction->index];
        break;
    case INSTRUCTION_INDEX:
        break;
    case INSTRUCTION_LOAD:
    case INSTRUCTION_STORE:
        plan_access(evaluation, step);
        break;
    case INSTRUCTION_GET:
    case INSTRUCTION_PUT: {
        enum local_kind kind = evaluation->nest->locals[instruction->index].kind;
        step->by_row = stage->inner && !evaluation->nest->by_columns;
        step->by_column = !step->by_row || kind == LOCAL_ELEMENT;
        step->direct = instruction->kind == INSTRUCTION_PUT && (kind == LOCAL_ELEMENT || kind == LOCAL_ROW);
        break;
    }
    }
    step->fixed &= pure;
}

// Field by field: to clear the whole step, GCC uses a string instruction that takes longer than the planning.
static void start_step(struct step *step, const struct instruction *instruction, int index)
{
    step->instruction = instruction;
    step->operands[0] = step->operands[1] = step->operands[2] = step->next = NULL;
    step->operand_count = instruction_operand_count(instruction);
    step->last_use = index;
    step->by_row = step->by_column = step->direct = step->written = step->one_column = false;
    step->fixed = true;
    step->loop = NULL;
    step->row_stride = step->column_stride = 0;
    step->slot = NULL;
}

static void plan_steps(const struct evaluation *evaluation, const struct stage *stage, struct step *steps)
{
    int last_store = NO_OPERAND;
    for (int i = 0; i < stage->instruction_count; i++) {
        const struct instruction *instruction = &stage->instructions[i];
        struct step *step = &steps[i];
        start_step(step, instruction, i);
        for (int k = 0; k < step->operand_count; k++) {
            if (instruction->operands[k] == NO_OPERAND)
                continue;
            struct step *operand = step->operands[k] = &steps[instruction->operands[k]];
            operand->last_use = i;
            // The store may have been to the very elements that were loaded.
            operand->direct &= instruction->operands[k] > last_store;
            step->by_row |= operand->by_row;
            step->by_column |= operand->by_column;
            step->fixed &= operand->fixed;
        }
        plan_step(evaluation, stage, steps, i);
        if (instruction->kind == INSTRUCTION_STORE)
            last_store = i;
    }
}

// Computes the fixed steps, and lists the others.
static void place_steps(struct evaluation *evaluation, struct stage_plan *stage, struct step *steps,
                        int count, struct slots slots)
{
    struct step **link = &stage->first;
    for (int i = 0; i < count; i++) {
        struct step *step = &steps[i];
        if (step->fixed) {
            step->slot = (char *)step->fixed_slot;
            step->value = (struct view){step->slot, 0};
            if (step->loop)
                run_steps(evaluation, step);
            continue;
        }
        enum instruction_kind kind = step->instruction->kind;
        if (kind != INSTRUCTION_STORE && kind != INSTRUCTION_PUT && kind != INSTRUCTION_GET)
            step->slot = take_slot(&slots);
        for (int k = 0; k < step->operand_count; k++) {
            if (step->operands[k])
                release_if_dead(&slots, step->operands[k], i);
        }
        release_if_dead(&slots, step, i);
        if (kind == INSTRUCTION_PUT && !step->direct) {
            step->next_reduction = stage->reductions;
            stage->reductions = step;
        }
        *link = step;
        link = &step->next;
    }
}

static struct stage_plan choose_tile_loops(const struct nest *nest, const struct stage *stage)
{
    int last_row_loop = nest_row_loops(nest) - 1;
    if (!nest->by_columns && !stage->inner)
        return (struct stage_plan){.row_loop = NO_LOOP, .column_loop = last_row_loop};
    bool spans_inner = nest->by_columns && stage->inner && nest->loop_count > nest->outer_count;
    return (struct stage_plan){.row_loop = spans_inner ? nest->loop_count - 1 : last_row_loop,
                               .column_loop = nest_vector_loop(nest)};
}

void plan_evaluation(struct evaluation *evaluation, enum isa isa, const struct nest *nest,
                     const struct nest_call *call)
{
    const struct op_loops *ops = BUILD_FOR(op_loops, isa);
    struct layout layout = lay_out(nest, call->dims, ops->padding);
    char *scratch = call->scratch;
    *evaluation = (struct evaluation){.nest = nest,
                                      .call = call,
                                      .ops = ops,
                                      .elements = BUILD_FOR(element_loops, isa),
                                      .stages = (struct stage_plan *)(scratch + layout.stages),
                                      .locals = (struct local_plan *)(scratch + layout.locals),
                                      .tile_elements = layout.tile_elements,
                                      .local_elements = layout.local_elements,
                                      .rows = 1,
                                      .columns = 1};

    struct slots slots = {scratch + layout.storage, layout.slot_bytes, (char **)(scratch + layout.free_slots),
                          0};
    for (int i = 0; i < nest->local_count; i++) {
        struct local_plan *local = &evaluation->locals[i];
        local->values = local->totals = slots.unused;
        slots.unused +=
            nest->locals[i].kind == LOCAL_ELEMENT ? layout.element_local_bytes : layout.slot_bytes;
        if (local_is_f32_sum(nest->locals[i]))
            local->totals = take_slot(&slots);
    }
    for (int k = 0; k < 3; k++)
        evaluation->spares[k] = take_slot(&slots);

    struct step *steps = (struct step *)(scratch + layout.steps);
    for (int i = 0; i < nest->stage_count; i++) {
        const struct stage *stage = &nest->stages[i];
        evaluation->stages[i] = choose_tile_loops(nest, stage);
        evaluation->stage = &evaluation->stages[i];
        plan_steps(evaluation, stage, steps);
        place_steps(evaluation, &evaluation->stages[i], steps, stage->instruction_count, slots);
        steps += stage->instruction_count;
    }
}
