// Runs a stage's instructions on one tile.
#include <string.h>

#include "kernels/fused/evaluator/plan.h"
#include "kernels/fused/prelude.h"

static int64_t pad(const struct evaluation *evaluation, int64_t columns)
{
    return (columns + evaluation->ops->padding - 1) & -evaluation->ops->padding;
}

static int64_t rows_of(const struct evaluation *evaluation, const struct step *step)
{
    return step->by_row ? evaluation->rows : 1;
}

static int64_t columns_of(const struct evaluation *evaluation, const struct step *step)
{
    return step->by_column ? evaluation->columns : 1;
}

static struct view slot_view(const struct evaluation *evaluation, const struct step *step)
{
    int64_t pitch = pad(evaluation, columns_of(evaluation, step)) * lane_size(step->instruction->lane);
    return (struct view){step->slot, step->by_row ? pitch : 0};
}

// Operand k, with at least `columns` columns.
static struct view operand_view(const struct evaluation *evaluation, const struct step *step, int k,
                                int64_t columns)
{
    const struct step *operand = step->operands[k];
    if (operand->by_column || columns == 1)
        return operand->value;
    enum lane lane = operand->instruction->lane;
    struct view views[] = {
        {evaluation->spares[k], operand->by_row ? pad(evaluation, columns) * lane_size(lane) : 0},
        operand->value};
    evaluation->ops->repeat[lane](views, rows_of(evaluation, operand), columns);
    return views[0];
}

// The tile in a load's or a store's buffer, less the offset operand.
static struct view buffer_view(const struct evaluation *evaluation, const struct step *step)
{
    const struct access *access = &step->instruction->access;
    int64_t offset = 0;
    for (int loop = 0; loop < evaluation->nest->loop_count; loop++)
        offset += evaluation->positions[loop] * amount_value(access->strides[loop], evaluation->call->dims);
    char *buffer = evaluation->call->buffers[access->buffer];
    return (struct view){buffer + offset * step->element_bytes, step->row_stride * step->element_bytes};
}

static struct view local_view(const struct evaluation *evaluation, const struct step *step)
{
    int index = step->instruction->index;
    char *values = evaluation->locals[index].values;
    int64_t size = lane_size(step->instruction->lane);
    if (evaluation->nest->locals[index].kind == LOCAL_ELEMENT)
        return (struct view){values + evaluation->local_position * size, evaluation->local_elements * size};
    return (struct view){values, step->by_row ? size : 0};
}

// Whether loops may work on a buffer itself: they run to the end of a padded row.
static bool needs_no_padding(const struct evaluation *evaluation, const struct step *step)
{
    return pad(evaluation, evaluation->columns) == evaluation->columns || step->element_bytes == 8;
}

// A result that is stored or put straight away is written there, which saves a copy.
static struct view result_view(const struct evaluation *evaluation, const struct step *step)
{
    struct step *next = step->next;
    if (next && next->direct && step->by_column && (step->by_row || evaluation->rows == 1)) {
        enum instruction_kind kind = next->instruction->kind;
        if (kind == INSTRUCTION_PUT && next->operands[0] == step) {
            next->written = true;
            return local_view(evaluation, next);
        }
        if (kind == INSTRUCTION_STORE && next->operands[1] == step && needs_no_padding(evaluation, next)) {
            next->written = true;
            return buffer_view(evaluation, next);
        }
    }
    return slot_view(evaluation, step);
}

static void run_loop(const struct evaluation *evaluation, struct step *step)
{
    struct view views[4];
    int64_t columns = columns_of(evaluation, step);
    views[0] = result_view(evaluation, step);
    for (int k = 0; k < step->operand_count; k++)
        views[1 + k] = operand_view(evaluation, step, k, step->one_column ? 1 : columns);
    step->loop(views, rows_of(evaluation, step), columns);
    step->value = views[0]; // copied sooner, it would stall on the two stores that made it
}

static void run_position(const struct evaluation *evaluation, struct step *step)
{
    int64_t first = evaluation->positions[step->instruction->index];
    int64_t count = rows_of(evaluation, step) * columns_of(evaluation, step);
    int64_t size = lane_size(step->instruction->lane);
    int64_t pitch = step->by_row && size == 4 ? pad(evaluation, 1) : 1;
    for (int64_t i = 0; i < count && size == 8; i++)
        ((int64_t *)step->slot)[i] = first + i;
    for (int64_t i = 0; i < count && size == 4; i++)
        ((int32_t *)step->slot)[i * pitch] = (int32_t)(first + i);
    step->value = (struct view){step->slot, step->by_row ? pitch * size : 0};
}

static void run_index(const struct evaluation *evaluation, struct step *step)
{
    const struct step *index = step->operands[0], *extent = step->operands[1];
    int64_t columns = columns_of(evaluation, step);
    step->value = slot_view(evaluation, step);
    for (int64_t row = 0; row < rows_of(evaluation, step); row++) {
        int64_t *results = view_row(step->value, row);
        const int64_t *indices = view_row(index->value, row), *extents = view_row(extent->value, row);
        for (int64_t i = 0; i < columns; i++)
            results[i] = checked_index(indices[index->by_column ? i : 0], extents[extent->by_column ? i : 0],
                                       step->instruction->index, evaluation->call->fault);
    }
}

// One row of a load's or a store's elements, with the offset operand added or handed on.
struct elements {
    char *first;
    const int64_t *offsets;
};

static struct elements row_elements(const struct step *step, struct view buffer, int64_t row)
{
    const struct step *offset = step->operands[0];
    char *first = view_row(buffer, row);
    if (!offset)
        return (struct elements){first, NULL};
    const int64_t *offsets = view_row(offset->value, row);
    if (offset->by_column)
        return (struct elements){first, offsets};
    return (struct elements){first + *offsets * step->element_bytes, NULL};
}

static void run_load(const struct evaluation *evaluation, struct step *step)
{
    struct view buffer = buffer_view(evaluation, step);
    if (step->direct && needs_no_padding(evaluation, step)) {
        step->value = buffer;
        return;
    }
    element_loop *load = evaluation->elements->load[step->instruction->access.type];
    step->value = slot_view(evaluation, step);
    for (int64_t row = 0; row < rows_of(evaluation, step); row++) {
        struct elements from = row_elements(step, buffer, row);
        load(view_row(step->value, row), from.first, step->column_stride, from.offsets,
             columns_of(evaluation, step));
    }
}

static void run_store(const struct evaluation *evaluation, const struct step *step)
{
    element_loop *store = evaluation->elements->store[step->instruction->access.type];
    struct view buffer = buffer_view(evaluation, step);
    struct view value = operand_view(evaluation, step, 1, evaluation->columns);
    for (int64_t row = 0; row < evaluation->rows; row++) {
        struct elements to = row_elements(step, buffer, row);
        store(to.first, view_row(value, row), step->column_stride, to.offsets, evaluation->columns);
    }
}

static void reduce(const struct evaluation *evaluation, int index, struct view value)
{
    struct local local = evaluation->nest->locals[index];
    enum scalar_op op = reduction_op(local.kind);
    struct view totals = {evaluation->locals[index].totals, 0};
    tile_loop *loop =
        local_is_f32_sum(local) ? evaluation->ops->add_to_doubles : evaluation->ops->op[local.lane][op];
    if (!evaluation->nest->by_columns) {
        loop = evaluation->ops->fold[local.lane][op];
        totals.pitch = lane_size(local_is_f32_sum(local) ? LANE_F64 : local.lane);
    }
    loop((struct view[]){totals, value, totals}, evaluation->rows, evaluation->columns);
}

static void run_put(const struct evaluation *evaluation, const struct step *step)
{
    struct view value = operand_view(evaluation, step, 0, evaluation->columns);
    if (!step->direct) {
        reduce(evaluation, step->instruction->index, value);
        return;
    }
    struct view local = local_view(evaluation, step);
    for (int64_t row = 0; row < evaluation->rows; row++)
        memcpy(view_row(local, row), view_row(value, row),
               (size_t)(evaluation->columns * lane_size(step->instruction->lane)));
}

void run_steps(struct evaluation *evaluation, struct step *first)
{
    for (struct step *step = first; step; step = step->next) {
        if (step->loop) {
            run_loop(evaluation, step);
            continue;
        }
        if (step->written) {
            step->written = false;
            continue;
        }
        switch (step->instruction->kind) {
        case INSTRUCTION_POSITION:
            run_position(evaluation, step);
            break;
        case INSTRUCTION_INDEX:
            run_index(evaluation, step);
            break;
        case INSTRUCTION_LOAD:
            run_load(evaluation, step);
            break;
        case INSTRUCTION_STORE:
            run_store(evaluation, step);
            break;
        case INSTRUCTION_GET:
            step->value = local_view(evaluation, step);
            break;
        case INSTRUCTION_PUT:
            run_put(evaluation, step);
            break;
        default: // the other kinds are fixed or have a loop
            break;
        }
    }
}
