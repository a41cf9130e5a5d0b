// Chooses between scalars, vectors and lanes for each instruction of a stage.
#include "codegen/cpu_plan.h"

// Beyond this cost in additions, a loop's own work hides the latency of a reduction. So does the next row's,
// if the loop is brief.
enum { LIGHT_BODY = 14, BRIEF_LOOP = 96, MOST_PARTIALS = 4 };

struct amount vector_stride(const struct cpu_stage *plan, const struct instruction *instruction)
{
    int loop = nest_vector_loop(plan->nest);
    return plan->looped && loop != NO_LOOP ? instruction->access.strides[loop]
                                           : (struct amount){0, NO_OPERAND};
}

bool operand_varies(const struct cpu_stage *plan, const struct instruction *instruction, int k)
{
    return k < instruction_operand_count(instruction) && instruction->operands[k] != NO_OPERAND &&
           plan->forms[instruction->operands[k]] != FORM_HOISTED;
}

bool local_is_array(const struct nest *nest, int local)
{
    return nest->by_columns || nest->locals[local].kind == LOCAL_ELEMENT;
}

static bool varies(const struct cpu_stage *plan, const struct instruction *instruction)
{
    switch (instruction->kind) {
    case INSTRUCTION_POSITION:
        return instruction->index == nest_vector_loop(plan->nest);
    case INSTRUCTION_LOAD:
        return !amount_is(vector_stride(plan, instruction), 0) || operand_varies(plan, instruction, 0);
    case INSTRUCTION_GET:
        return local_is_array(plan->nest, instruction->index);
    case INSTRUCTION_STORE:
    case INSTRUCTION_PUT:
        return true;
    default:
        return operand_varies(plan, instruction, 0) || operand_varies(plan, instruction, 1) ||
               operand_varies(plan, instruction, 2);
    }
}

// These two say what the prelude has.
static bool op_has_vectors(enum scalar_op op, enum lane lane)
{
    return (lane == LANE_F32 ? scalar_ops[op].floats : scalar_ops[op].integers) == SUPPORT_VECTOR;
}

static bool type_has_vectors(ingot_type type)
{
    return type == INGOT_FLOAT32 || type == INGOT_FLOAT16 || type == INGOT_BFLOAT16 || type == INGOT_INT32 ||
           type == INGOT_INT8 || type == INGOT_UINT8 || type == INGOT_BOOL;
}

static bool has_vector_form(const struct cpu_stage *plan, const struct instruction *instruction)
{
    if (lane_size(instruction->lane) != 4)
        return false;
    switch (instruction->kind) {
    case INSTRUCTION_SCALAR:
    case INSTRUCTION_CONVERT: {
        enum lane from = plan->stage->instructions[instruction->operands[0]].lane;
        if (instruction->kind == INSTRUCTION_CONVERT)
            return lane_size(from) == 4 && from != instruction->lane;
        return lane_size(from) == 4 && op_has_vectors(instruction->op, from);
    }
    case INSTRUCTION_NARROW:
        return instruction->index == INGOT_UINT8 || instruction->index == INGOT_INT8 ||
               type_is_half((ingot_type)instruction->index);
    case INSTRUCTION_LOAD:
        return type_has_vectors(instruction->access.type);
    case INSTRUCTION_STORE:
        return type_has_vectors(instruction->access.type) && !operand_varies(plan, instruction, 0);
    default:
        return true;
    }
}

bool is_gather(const struct cpu_stage *plan, const struct instruction *instruction)
{
    return is_access(instruction) && operand_varies(plan, instruction, 0);
}

static int cost_of(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_SCALAR ? scalar_ops[instruction->op].cost : 1;
}

static bool is_reduction(const struct nest *nest, const struct instruction *put)
{
    return put->kind == INSTRUCTION_PUT && nest->locals[put->index].kind >= LOCAL_SUM;
}

bool needs_vectors(const struct nest *nest, const struct instruction *instruction)
{
    if (is_reduction(nest, instruction))
        return !nest->by_columns && (instruction->lane == LANE_F32 || instruction->lane == LANE_F64);
    return is_access(instruction) && instruction->access.type == INGOT_FLOAT16;
}

// A compiler fits more of these into a vector than LANES.
static bool is_narrow(const struct instruction *instruction)
{
    return instruction->lane == LANE_I32 &&
           (!is_access(instruction) || type_size(instruction->access.type) < 4);
}

struct cpu_stage plan_cpu_stage(struct code *code, const struct nest *nest, const struct stage *stage)
{
    struct cpu_stage plan = {
        .code = code, .nest = nest, .stage = stage, .looped = nest->by_columns || stage->inner};
    plan.forms = NEW_ARRAY(code->text.arena, enum form, stage->instruction_count);
    int vector_cost = 0, lane_steps = 0;
    bool needed = false, all_narrow = true, reduces_vectors = false;
    for (int k = 0; k < stage->instruction_count && plan.looped; k++) {
        const struct instruction *instruction = &stage->instructions[k];
        if (!varies(&plan, instruction))
            continue;
        plan.forms[k] = has_vector_form(&plan, instruction) ? FORM_VECTOR : FORM_LANES;
        bool whole = plan.forms[k] == FORM_VECTOR && !is_gather(&plan, instruction);
        vector_cost += whole ? cost_of(instruction) : 0;
        lane_steps += !whole;
        needed |= needs_vectors(nest, instruction);
        all_narrow &= is_narrow(instruction);
        reduces_vectors |= whole && is_reduction(nest, instruction);
    }

    // Moving values between lanes and vectors has a cost, which a little vector work does not repay.
    int loop = nest_vector_loop(nest);
    plan.vectorised = plan.looped && loop != NO_LOOP &&
                      (needed || (vector_cost > lane_steps && !all_narrow)) &&
                      (nest->by_columns || nest->extents[loop].dim != NO_OPERAND ||
                       nest->extents[loop].constant >= SHORTEST_VECTOR_LOOP);
    plan.jammed =
        plan.vectorised && reduces_vectors && nest->by_columns && nest->loop_count > nest->outer_count;
    plan.scalar_tail = nest_is_map(nest) && lane_steps && !needed && vector_cost <= LIGHT_BODY;
    plan.cost = vector_cost + lane_steps;
    bool is_brief = plan.vectorised && !nest->by_columns && nest->extents[loop].dim == NO_OPERAND &&
                    nest->extents[loop].constant <= BRIEF_LOOP;
    plan.partials = plan.cost > LIGHT_BODY || is_brief ? 1 : plan.jammed ? MOST_PARTIALS / 2 : MOST_PARTIALS;
    for (int k = 0; k < stage->instruction_count && !plan.vectorised; k++) {
        if (plan.forms[k] != FORM_HOISTED)
            plan.forms[k] = FORM_SCALAR;
    }
    return plan;
}

bool only_moves(const struct instruction *load, const struct instruction *store)
{
    ingot_type type = load->access.type;
    return load->kind == INSTRUCTION_LOAD && store->kind == INSTRUCTION_STORE && store->access.type == type &&
           type != INGOT_BOOL && type_bits(type) >= 8;
}
