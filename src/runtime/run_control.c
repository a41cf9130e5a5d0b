// Runs ifs and loops. A nested program has an executor of its own, and writes into memory that is kept here
// from run to run.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/executor_state.h"

// One output of a nested program.
struct slot {
    struct region region;
    struct region spare; // of a carried value: the next turn writes here while it reads `region`
    size_t bytes;
    int rank;
    int64_t shape[MAX_RANK]; // of a scanned value, in one turn
};

struct control {
    struct executor *executors[2];
    const struct control_step *step;
    int64_t turn;
    bool proceed;
    int slot_count;
    struct slot slots[];
};

void control_free(struct control *control)
{
    if (!control)
        return;
    for (int i = 0; i < COUNT_OF(control->executors); i++)
        executor_free(control->executors[i]);
    for (int i = 0; i < control->slot_count; i++) {
        free(control->slots[i].region.data);
        free(control->slots[i].spare.data);
    }
    free(control);
}

size_t control_bytes(const struct control *control)
{
    size_t bytes = 0;
    for (int i = 0; control && i < COUNT_OF(control->executors); i++)
        bytes += control->executors[i] ? executor_workspace_bytes(control->executors[i]) : 0;
    for (int i = 0; control && i < control->slot_count; i++)
        bytes += control->slots[i].region.capacity + control->slots[i].spare.capacity;
    return bytes;
}

// The executor of one of the step's programs, ready for the present symbols. NULL for lack of memory.
static struct executor *enter(struct executor *outer, const struct control_step *step, int which)
{
    struct control *control = outer->controls[step->number];
    if (!control) {
        control = calloc(1, sizeof *control + (size_t)step->result_count * sizeof control->slots[0]);
        if (!control)
            return NULL;
        control->step = step;
        control->slot_count = step->result_count;
        outer->controls[step->number] = control;
    }
    if (!control->executors[which])
        control->executors[which] = executor_create_nested(step->programs[which], outer);
    return control->executors[which];
}

static void notice_symbols(struct executor *inner)
{
    const struct dim_entry *entries = inner->program->dims;
    for (int i = 0; i < inner->program->dim_count && inner->prepared; i++)
        if (entries[i].op == DIM_SYMBOL && !entries[i].late)
            inner->prepared = inner->dims[i] == inner->symbols[entries[i].value];
}

static void feed(struct executor *inner, int input, void *data)
{
    inner->addresses[inner->program->inputs[input].buffer] = data;
}

// True if a symbol has changed.
static bool bind_sizes(int64_t *values, const int *symbols, const struct slot *slot)
{
    bool changed = false;
    for (int axis = 0; axis < slot->rank; axis++) {
        if (symbols[axis] != NONE) {
            changed |= values[symbols[axis]] != slot->shape[axis];
            values[symbols[axis]] = slot->shape[axis];
        }
    }
    return changed;
}

// Makes room for `bytes`, keeping the first `kept`. It leaves room to grow, as a loop's values often do.
static bool grow(struct region *region, size_t kept, size_t bytes, struct error *error)
{
    if (region->data && bytes <= region->capacity)
        return true;
    struct region larger = {0};
    if (!region_reserve(&larger, bytes > 2 * region->capacity ? bytes : 2 * region->capacity, error))
        return false;
    if (region->data)
        memcpy(larger.data, region->data, kept);
    free(region->data);
    *region = larger;
    return true;
}

// Returns the tensor's size in bytes.
static size_t note_shape(struct slot *slot, const ingot_tensor *tensor)
{
    size_t bytes = type_size(tensor->type);
    slot->rank = tensor->rank;
    for (int axis = 0; axis < tensor->rank; axis++) {
        slot->shape[axis] = tensor->shape[axis];
        bytes *= (size_t)tensor->shape[axis];
    }
    return bytes;
}

// ---- If ----

static bool provide_result(void *argument, int index, ingot_tensor *tensor, struct error *error)
{
    struct slot *slot = &((struct control *)argument)->slots[index];
    slot->bytes = note_shape(slot, tensor);
    bool reserved = grow(&slot->region, 0, slot->bytes, error);
    tensor->data = slot->region.data;
    return reserved;
}

bool run_if(struct executor *executor, const struct step *step, struct error *error)
{
    const struct control_step *branches = &step->control;
    int taken = *(const uint8_t *)executor_address(executor, branches->operands[0].place) ? 0 : 1;
    struct executor *inner = enter(executor, branches, taken);
    if (!inner)
        return fail_no_memory(error);
    const struct operand *captures = &branches->operands[1 + taken * branches->programs[0]->input_count];
    for (int i = 0; i < inner->program->input_count; i++)
        feed(inner, i, executor_address(executor, captures[i].place));
    notice_symbols(inner);
    struct control *control = executor->controls[branches->number];
    if (!executor_run(inner, provide_result, control, error))
        return false;
    for (int i = 0; i < branches->result_count; i++)
        bind_sizes(executor->symbols, branches->symbols[i], &control->slots[i]);
    return true;
}

// ---- Loop ----

static bool provide_scanned(struct control *control, struct slot *slot, ingot_tensor *tensor,
                            struct error *error)
{
    char first[SHAPE_TEXT_BYTES];
    char now[SHAPE_TEXT_BYTES];
    if (control->turn && memcmp(slot->shape, tensor->shape, (size_t)slot->rank * sizeof slot->shape[0]) != 0)
        return fail(error, INGOT_BAD_INPUT, "a scan output has the shape %s, but had %s at first",
                    format_sizes(now, tensor->rank, tensor->shape),
                    format_sizes(first, slot->rank, slot->shape));
    size_t bytes = note_shape(slot, tensor);
    if (!grow(&slot->region, slot->bytes, slot->bytes + bytes, error))
        return false;
    tensor->data = slot->region.data + slot->bytes;
    slot->bytes += bytes;
    return true;
}

static bool provide_in_turn(void *argument, int index, ingot_tensor *tensor, struct error *error)
{
    struct control *control = argument;
    if (index == control->slot_count) {
        tensor->data = &control->proceed;
        return true;
    }
    struct slot *slot = &control->slots[index];
    if (index >= control->step->carried_count)
        return provide_scanned(control, slot, tensor, error);
    slot->bytes = note_shape(slot, tensor);
    bool reserved = grow(&slot->spare, 0, slot->bytes, error);
    tensor->data = slot->spare.data;
    return reserved;
}

static bool start_carried(const struct executor *executor, const struct operand *initial, struct slot *slot,
                          struct error *error)
{
    int64_t shape[MAX_RANK];
    for (int axis = 0; axis < initial->rank; axis++)
        shape[axis] = executor->dims[initial->sizes[axis]];
    slot->bytes = note_shape(slot, &(ingot_tensor){initial->type, initial->rank, shape, NULL});
    if (!grow(&slot->region, 0, slot->bytes, error))
        return false;
    if (slot->bytes)
        memcpy(slot->region.data, executor_address(executor, initial->place), slot->bytes);
    return true;
}

static bool start_loop(struct executor *executor, struct control *control, struct error *error)
{
    const struct control_step *loop = control->step;
    struct executor *inner = control->executors[0];
    for (int i = 0; i < loop->result_count; i++) {
        struct slot *slot = &control->slots[i];
        if (i >= loop->carried_count)
            *slot = (struct slot){.region = slot->region, .rank = inner->program->outputs[i].port.rank};
        else if (start_carried(executor, &loop->operands[1 + i], slot, error))
            bind_sizes(executor->symbols, loop->symbols[i], slot);
        else
            return false;
    }
    feed(inner, 0, &control->turn);
    for (int i = 1 + loop->carried_count; i < inner->program->input_count; i++)
        feed(inner, i, executor_address(executor, loop->operands[i].place));
    notice_symbols(inner);
    control->turn = 0;
    control->proceed = true;
    return true;
}

static bool run_turn(struct control *control, struct error *error)
{
    const struct control_step *loop = control->step;
    struct executor *inner = control->executors[0];
    for (int i = 0; i < loop->carried_count; i++)
        feed(inner, 1 + i, control->slots[i].region.data);
    if (!executor_run(inner, provide_in_turn, control, error))
        return error_context(error, "iteration %" PRId64, control->turn);
    for (int i = 0; i < loop->carried_count; i++) {
        struct slot *slot = &control->slots[i];
        struct region written = slot->spare;
        slot->spare = slot->region;
        slot->region = written;
        inner->prepared &= !bind_sizes(inner->symbols, loop->symbols[i], slot);
    }
    return true;
}

bool run_loop(struct executor *executor, const struct step *step, struct error *error)
{
    const struct control_step *loop = &step->control;
    if (!enter(executor, loop, 0))
        return fail_no_memory(error);
    struct control *control = executor->controls[loop->number];
    if (!start_loop(executor, control, error))
        return false;
    int64_t trip_count = *(const int64_t *)executor_address(executor, loop->operands[0].place);
    for (; control->turn < trip_count && control->proceed; control->turn++)
        if (!run_turn(control, error))
            return blame(executor, step->source, error);
    for (int i = loop->carried_count; i < loop->result_count; i++) {
        if (loop->symbols[i][0] != NONE)
            executor->symbols[loop->symbols[i][0]] = control->turn;
        bind_sizes(executor->symbols, loop->symbols[i] + 1, &control->slots[i]);
    }
    return true;
}

void place_results(struct executor *executor, const struct step *step)
{
    const struct slot *slots = executor->controls[step->control.number]->slots;
    for (int i = 0; i < step->control.result_count; i++)
        if (slots[i].bytes)
            memcpy(executor_address(executor, step->control.operands[i].place), slots[i].region.data,
                   slots[i].bytes);
}
