// Runs ifs and loops. A nested program has an executor of its own, and writes into memory that is kept here
// from run to run.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/builtin/boxes.h"
#include "runtime/executor/state.h"
#include "runtime/tensor_checks.h"

// One output of a nested program.
struct slot {
    struct region region;
    struct region spare;           // of a carried value: the next turn writes here while it reads `region`
    struct device_address located; // the last location that was given out, if it is on a GPU
    size_t bytes;
    int rank;
    int64_t shape[MAX_RANK]; // of a scanned value, in one turn
};

struct control {
    struct executor *executors[2];
    const struct executor *outer;
    const struct control_step *step;
    int64_t turn;
    bool proceed;
    int slot_count;
    struct slot slots[];
};

void control_free(const struct executor *outer, struct control *control)
{
    if (!control)
        return;
    for (int i = 0; i < COUNT_OF(control->executors); i++)
        executor_free(control->executors[i]);
    for (int i = 0; i < control->slot_count; i++) {
        release_region(outer, &control->slots[i].region);
        release_region(outer, &control->slots[i].spare);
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
        control->outer = outer;
        control->slot_count = step->result_count;
        const struct program *first = step->programs[0];
        for (int i = 0; i < step->result_count; i++)
            control->slots[i].region.placement = control->slots[i].spare.placement =
                first->buffers[first->outputs[i].buffer].placement;
        outer->controls[step->number] = control;
    }
    if (!control->executors[which])
        control->executors[which] = executor_create_nested(step->programs[which], outer);
    if (control->executors[which])
        control->executors[which]->token = outer->token;
    return control->executors[which];
}

static void notice_symbols(struct executor *inner)
{
    const struct dim_entry *entries = inner->program->dims;
    for (int i = 0; i < inner->program->dim_count && inner->prepared; i++)
        if (entries[i].op == DIM_SYMBOL && !entries[i].late)
            inner->prepared = inner->dims[i] == inner->symbols[entries[i].value];
}

// ---- Locations, as runtime/offload.h has them ----

static void *location_in(struct slot *slot, const struct region *region, size_t offset)
{
    slot->located = (struct device_address){region->data, (int64_t)offset};
    return region->placement == ON_HOST ? (void *)(region->data + offset) : &slot->located;
}

// `room` holds a location on a GPU.
static void *location_of(const struct executor *executor, struct place place, struct device_address *room)
{
    if (executor->program->buffers[place.buffer].placement == ON_HOST)
        return executor_address(executor, place);
    *room = executor_gpu_address(executor, place);
    return room;
}

// Between a slot and an operand at the same placement.
static bool copy_slot(const struct executor *executor, struct slot *slot, struct place operand,
                      bool into_slot, struct error *error)
{
    if (!slot->bytes)
        return true;
    struct device_address room;
    void *own = location_in(slot, &slot->region, 0), *other = location_of(executor, operand, &room);
    void *to = into_slot ? own : other, *from = into_slot ? other : own;
    if (slot->region.placement != ON_HOST)
        return executor->offload->copy(executor->offload, slot->region.placement,
                                       *(struct device_address *)to, *(struct device_address *)from,
                                       slot->bytes, error);
    memcpy(to, from, slot->bytes);
    return true;
}

static void feed(struct executor *inner, int input, void *location)
{
    executor_locate(inner, inner->program->inputs[input].buffer, location);
}

static void feed_operand(struct executor *inner, int input, const struct executor *outer,
                         struct place operand)
{
    struct device_address room;
    feed(inner, input, location_of(outer, operand, &room));
}

// ---- Slots ----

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
static bool grow(const struct executor *outer, struct region *region, size_t kept, size_t bytes,
                 struct error *error)
{
    if (region->data && bytes <= region->capacity)
        return true;
    if (region->placement == ON_HOST)
        return region_extend(outer->quota, region, kept, bytes, "the results of a subgraph", error);
    size_t capacity = bytes > 2 * region->capacity ? bytes : 2 * region->capacity;
    return outer->offload->resize(outer->offload, region, kept, capacity, error);
}

// Returns the tensor's size in bytes.
static size_t note_shape(struct slot *slot, const ingot_tensor *tensor)
{
    slot->rank = with_shape_in(slot->shape, tensor).rank;
    return tensor_bytes(tensor);
}

static bool provide_in(const struct control *control, struct slot *slot, struct region *region,
                       ingot_tensor *tensor, struct error *error)
{
    slot->bytes = note_shape(slot, tensor);
    if (!grow(control->outer, region, 0, slot->bytes, error))
        return false;
    tensor->data = location_in(slot, region, 0);
    return true;
}

// ---- If ----

static bool provide_result(void *argument, int index, ingot_tensor *tensor, struct error *error)
{
    struct control *control = argument;
    struct slot *slot = &control->slots[index];
    return provide_in(control, slot, &slot->region, tensor, error);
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
        feed_operand(inner, i, executor, captures[i].place);
    notice_symbols(inner);
    struct control *control = executor->controls[branches->number];
    if (!executor_run_steps(inner, provide_result, control, error))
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
    if (!grow(control->outer, &slot->region, slot->bytes, slot->bytes + bytes, error))
        return false;
    tensor->data = location_in(slot, &slot->region, slot->bytes);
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
    return provide_in(control, slot, &slot->spare, tensor, error);
}

static bool start_carried(const struct executor *executor, const struct operand *initial, struct slot *slot,
                          struct error *error)
{
    int64_t shape[MAX_RANK];
    for (int axis = 0; axis < initial->rank; axis++)
        shape[axis] = executor->dims[initial->sizes[axis]];
    slot->bytes = note_shape(slot, &(ingot_tensor){initial->type, initial->rank, shape, NULL});
    return grow(executor, &slot->region, 0, slot->bytes, error) &&
           copy_slot(executor, slot, initial->place, true, error);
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
        feed_operand(inner, i, executor, loop->operands[i].place);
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
        feed(inner, 1 + i, location_in(&control->slots[i], &control->slots[i].region, 0));
    if (!may_go_on(inner, 0, error) || !executor_run_steps(inner, provide_in_turn, control, error))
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

// Between turns, only the slots can lead to the boxes and strings that the loop has made.
static bool is_root(const struct control *control, int index)
{
    return may_hold_addresses(control->step->programs[0]->outputs[index].port.type);
}

static struct roots roots_in_slot(void *argument, int index)
{
    const struct control *control = argument;
    const struct slot *slot = &control->slots[index];
    return (struct roots){slot->region.data, is_root(control, index) ? slot->bytes : 0};
}

static bool collect_garbage(struct control *control, struct generation *made, struct error *error)
{
    if (!generation_is_ripe(made))
        return true;
    for (int i = 0; i < control->slot_count; i++)
        if (is_root(control, i) && control->slots[i].region.placement != ON_HOST)
            return true;
    return generation_collect(made, roots_in_slot, control->slot_count, control, error);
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
    struct generation made = generation_begin(executor->heap);
    for (; control->turn < trip_count && control->proceed; control->turn++)
        if (!run_turn(control, error) || !collect_garbage(control, &made, error))
            return blame(executor, step->source, error);
    for (int i = loop->carried_count; i < loop->result_count; i++) {
        if (loop->symbols[i][0] != NONE)
            executor->symbols[loop->symbols[i][0]] = control->turn;
        bind_sizes(executor->symbols, loop->symbols[i] + 1, &control->slots[i]);
    }
    return true;
}

bool place_results(struct executor *executor, const struct step *step, struct error *error)
{
    struct slot *slots = executor->controls[step->control.number]->slots;
    for (int i = 0; i < step->control.result_count; i++)
        if (!copy_slot(executor, &slots[i], step->control.operands[i].place, false, error))
            return false;
    return true;
}
