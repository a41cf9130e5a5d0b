// A nest, interpreted as nest.h describes it.
#include "plain.h"

#include <math.h>

#include "kernels/fused/elements.h"
#include "testing.h"

struct machine {
    const struct sketch *sketch;
    struct outcome outcome;
    int64_t positions[MAX_LOOPS], inner_position;
    double **locals;
    double values[256];
};

static double apply(enum scalar_op op, double a, double b, double c)
{
    switch (op) {
    case SCALAR_ADD:
        return a + b;
    case SCALAR_SUB:
        return a - b;
    case SCALAR_MUL:
        return a * b;
    case SCALAR_MIN:
        return fmin(a, b);
    case SCALAR_MAX:
        return fmax(a, b);
    case SCALAR_ABS:
        return fabs(a);
    case SCALAR_LESS:
        return -(a < b);
    default:
        assert_int_equal(op, SCALAR_SELECT);
        return a != 0 ? b : c;
    }
}

static double access_element(struct machine *machine, const struct instruction *instruction, double offset,
                             double value)
{
    struct access access = instruction->access;
    int64_t index = (int64_t)offset;
    for (int loop = 0; loop < machine->sketch->nest.loop_count; loop++)
        index += machine->positions[loop] * amount_value(access.strides[loop], machine->sketch->dims.items);
    assert_in_range(index, 0, machine->sketch->buffers.items[access.buffer].count - 1);
    void *data = machine->outcome.buffers[access.buffer];
    if (instruction->kind == INSTRUCTION_LOAD)
        return (access.type == INGOT_BOOL ? -1 : 1) * element_as_double(access.type, data, index);
    element_from_double(access.type, data, index, value);
    return 0;
}

static double access_local(struct machine *machine, const struct instruction *instruction, double value)
{
    enum local_kind kind = machine->sketch->locals.items[instruction->index].kind;
    double *local = &machine->locals[instruction->index][kind == LOCAL_ELEMENT ? machine->inner_position : 0];
    if (instruction->kind == INSTRUCTION_PUT)
        *local =
            kind == LOCAL_ELEMENT || kind == LOCAL_ROW ? value : apply(reduction_op(kind), *local, value, 0);
    return *local;
}

static double number(union lane_value value, enum lane lane)
{
    return lane == LANE_F32   ? value.f32
           : lane == LANE_F64 ? value.f64
           : lane == LANE_I32 ? value.i32
                              : (double)value.i64;
}

static double execute(struct machine *machine, const struct instruction *instruction)
{
    double in[3];
    for (int k = 0; k < 3; k++)
        in[k] = instruction->operands[k] == NO_OPERAND ? 0 : machine->values[instruction->operands[k]];
    switch (instruction->kind) {
    case INSTRUCTION_CONSTANT:
        return number(instruction->constant, instruction->lane);
    case INSTRUCTION_DIM:
        return (double)machine->sketch->dims.items[instruction->index];
    case INSTRUCTION_POSITION:
        return (double)machine->positions[instruction->index];
    case INSTRUCTION_SCALAR:
        return apply(instruction->op, in[0], in[1], in[2]);
    case INSTRUCTION_CONVERT:
        return in[0];
    case INSTRUCTION_NARROW: {
        union lane_value element;
        element_from_double((ingot_type)instruction->index, &element, 0, in[0]);
        return element_as_double((ingot_type)instruction->index, &element, 0);
    }
    case INSTRUCTION_INDEX:
        machine->outcome.fault.raised |= in[0] < -in[1] || in[0] >= in[1];
        return fmax(0, fmin(in[0] < 0 ? in[0] + in[1] : in[0], in[1] - 1));
    case INSTRUCTION_LOAD:
    case INSTRUCTION_STORE:
        return access_element(machine, instruction, in[0], in[1]);
    default:
        return access_local(machine, instruction, in[0]);
    }
}

static void move_to(struct machine *machine, int begin, int end, int64_t position)
{
    for (int loop = end - 1; loop >= begin; loop--) {
        int64_t extent = amount_value(machine->sketch->nest.extents[loop], machine->sketch->dims.items);
        machine->positions[loop] = position % extent;
        position /= extent;
    }
}

static void run_stage(struct machine *machine, const struct stage *stage)
{
    const struct nest *nest = &machine->sketch->nest;
    int64_t count = stage->inner ? nest_inner_positions(nest, machine->sketch->dims.items) : 1;
    for (machine->inner_position = 0; machine->inner_position < count; machine->inner_position++) {
        if (stage->inner)
            move_to(machine, nest->outer_count, nest->loop_count, machine->inner_position);
        for (int k = 0; k < stage->instruction_count; k++)
            machine->values[k] = execute(machine, &stage->instructions[k]);
    }
}

struct outcome run_plainly(const struct sketch *sketch)
{
    const struct nest *nest = &sketch->nest;
    const int64_t *dims = sketch->dims.items;
    struct machine machine = {.sketch = sketch, .outcome = copy_buffers(sketch)};
    machine.locals = NEW_ARRAY(sketch->arena, double *, nest->local_count);
    for (int k = 0; k < nest->local_count; k++)
        machine.locals[k] = NEW_ARRAY(sketch->arena, double, nest_inner_positions(nest, dims) + 1);
    for (int64_t outer = 0; outer < nest_rows(nest, dims) * nest_columns(nest, dims); outer++) {
        move_to(&machine, 0, nest->outer_count, outer);
        for (int k = 0; k < nest->local_count; k++) {
            struct local local = nest->locals[k];
            machine.locals[k][0] = number(reduction_start(local.kind, local.lane), local.lane);
        }
        for (int k = 0; k < nest->stage_count; k++)
            run_stage(&machine, &nest->stages[k]);
    }
    return machine.outcome;
}
