// Chooses between scalars, vectors and lanes for each instruction of a stage, and prints it so.
#include "codegen/cpu_stage.h"

#include "codegen/cpu_prefetch.h"
#include "codegen/cpu_streaming.h"

// Beyond this cost in additions, a loop's own work hides the latency of a reduction.
enum { LIGHT_BODY = 14, MOST_PARTIALS = 4, SHORTEST_VECTOR_LOOP = 4 };

static struct arena *arena_of(const struct cpu_stage *plan)
{
    return plan->code->text.arena;
}

static struct amount vector_stride(const struct cpu_stage *plan, const struct instruction *instruction)
{
    int loop = nest_vector_loop(plan->nest);
    return plan->looped && loop != NO_LOOP ? instruction->access.strides[loop]
                                           : (struct amount){0, NO_OPERAND};
}

static bool operand_varies(const struct cpu_stage *plan, const struct instruction *instruction, int k)
{
    return k < instruction_operand_count(instruction) && instruction->operands[k] != NO_OPERAND &&
           plan->forms[instruction->operands[k]] != FORM_HOISTED;
}

static bool is_array(const struct nest *nest, int local)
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
        return is_array(plan->nest, instruction->index);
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
        return instruction->index == INGOT_UINT8 || instruction->index == INGOT_INT8;
    case INSTRUCTION_LOAD:
    case INSTRUCTION_STORE:
        return type_has_vectors(instruction->access.type) && !operand_varies(plan, instruction, 0);
    default:
        return instruction->kind == INSTRUCTION_GET || instruction->kind == INSTRUCTION_PUT;
    }
}

static int cost_of(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_SCALAR ? scalar_ops[instruction->op].cost : 1;
}

struct cpu_stage plan_cpu_stage(struct code *code, const struct nest *nest, const struct stage *stage)
{
    struct cpu_stage plan = {
        .code = code, .nest = nest, .stage = stage, .looped = nest->by_columns || stage->inner};
    plan.forms = NEW_ARRAY(code->text.arena, enum form, stage->instruction_count);
    int vector_cost = 0, lane_steps = 0;
    for (int k = 0; k < stage->instruction_count && plan.looped; k++) {
        const struct instruction *instruction = &stage->instructions[k];
        if (!varies(&plan, instruction))
            continue;
        plan.forms[k] = has_vector_form(&plan, instruction) ? FORM_VECTOR : FORM_LANES;
        vector_cost += plan.forms[k] == FORM_VECTOR ? cost_of(instruction) : 0;
        lane_steps += plan.forms[k] == FORM_LANES;
    }

    // Moving values between lanes and vectors has a cost, which a little vector work does not repay.
    int loop = nest_vector_loop(nest);
    plan.vectorised =
        plan.looped && loop != NO_LOOP && vector_cost > lane_steps &&
        (nest->extents[loop].dim != NO_OPERAND || nest->extents[loop].constant >= SHORTEST_VECTOR_LOOP);
    plan.cost = vector_cost + lane_steps;
    plan.partials = plan.cost > LIGHT_BODY ? 1 : MOST_PARTIALS;
    for (int k = 0; k < stage->instruction_count && !plan.vectorised; k++) {
        if (plan.forms[k] != FORM_HOISTED)
            plan.forms[k] = FORM_SCALAR;
    }
    return plan;
}

// Operand k, as instruction `index` needs it. NULL if there is none.
static const char *operand(const struct cpu_stage *plan, int index, int k)
{
    const struct instruction *instruction = &plan->stage->instructions[index];
    int source = k < instruction_operand_count(instruction) ? instruction->operands[k] : NO_OPERAND;
    if (source == NO_OPERAND)
        return NULL;
    bool hoisted = plan->forms[source] == FORM_HOISTED;
    if (plan->forms[index] == FORM_VECTOR && hoisted)
        return arena_format(arena_of(plan), "splat_%s(v%d)",
                            spell_lane(plan->stage->instructions[source].lane), source);
    return arena_format(arena_of(plan), "v%d%s", source,
                        plan->forms[index] == FORM_LANES && !hoisted ? "[l]" : "");
}

static const char *computation(const struct cpu_stage *plan, int index)
{
    const char *operands[] = {operand(plan, index, 0), operand(plan, index, 1), operand(plan, index, 2)};
    const char *prefix = plan->forms[index] == FORM_VECTOR ? "vector_" : "";
    return spell_computation(arena_of(plan), plan->stage, index, prefix, operands);
}

static const char *position(const struct cpu_stage *plan, int index)
{
    return plan->forms[index] == FORM_LANES ? "(i + l)" : "i";
}

// The element that a load or a store reaches, or the first of them.
static const char *element(const struct cpu_stage *plan, int index)
{
    const struct instruction *instruction = &plan->stage->instructions[index];
    struct amount stride = vector_stride(plan, instruction);
    struct text place = {.arena = arena_of(plan)};
    text_add(&place, "a%d[%s", index, amount_is(stride, 0) ? "0" : position(plan, index));
    if (!amount_is(stride, 0) && !amount_is(stride, 1))
        text_add(&place, " * %s", spell_amount(place.arena, stride));
    if (operand_varies(plan, instruction, 0))
        text_add(&place, " + %s", operand(plan, index, 0));
    text_add(&place, "]");
    return text_string(&place);
}

static const char *local(const struct cpu_stage *plan, int index)
{
    int number = plan->stage->instructions[index].index;
    if (!is_array(plan->nest, number))
        return arena_format(arena_of(plan), "local%d", number);
    return arena_format(arena_of(plan), "local%d[%s %s]", number, position(plan, index),
                        plan->nest->by_columns ? "- begin" : "+ passed");
}

static void print_scalar_put(const struct cpu_stage *plan, int index)
{
    const struct instruction *put = &plan->stage->instructions[index];
    struct local target = plan->nest->locals[put->index];
    const char *place = local(plan, index), *value = operand(plan, index, 0);
    if (target.kind == LOCAL_ROW || target.kind == LOCAL_ELEMENT)
        code_line(plan->code, "%s = %s;", place, value);
    else if (local_is_f32_sum(target) && !plan->nest->by_columns)
        code_line(plan->code, "total%d += %s;", put->index, value);
    else
        code_line(plan->code, "%s = %s_%s(%s, %s);", place, spell_op(reduction_op(target.kind)),
                  spell_lane(target.lane), value, place);
}

static const char *scalar_value(const struct cpu_stage *plan, int index)
{
    const struct instruction *instruction = &plan->stage->instructions[index];
    switch (instruction->kind) {
    case INSTRUCTION_POSITION:
        return plan->forms[index] == FORM_HOISTED ? arena_format(arena_of(plan), "p%d", instruction->index)
                                                  : position(plan, index);
    case INSTRUCTION_LOAD:
        return arena_format(arena_of(plan), "decode_%s(%s)", type_name(instruction->access.type),
                            element(plan, index));
    case INSTRUCTION_GET:
        return local(plan, index);
    default:
        return computation(plan, index);
    }
}

static void print_scalar(const struct cpu_stage *plan, int index)
{
    const struct instruction *instruction = &plan->stage->instructions[index];
    if (instruction->kind == INSTRUCTION_STORE)
        code_line(plan->code, "%s = encode_%s(%s);", element(plan, index),
                  type_name(instruction->access.type), operand(plan, index, 1));
    else if (instruction->kind == INSTRUCTION_PUT)
        print_scalar_put(plan, index);
    else if (plan->forms[index] == FORM_LANES)
        code_line(plan->code, "v%d[l] = %s;", index, scalar_value(plan, index));
    else
        code_line(plan->code, "const %s v%d = %s;", spell_lane(instruction->lane), index,
                  scalar_value(plan, index));
}

static const char *vector_load(const struct cpu_stage *plan, int index, bool tail)
{
    struct arena *arena = arena_of(plan);
    const struct instruction *load = &plan->stage->instructions[index];
    struct amount stride = vector_stride(plan, load);
    const char *type = type_name(load->access.type), *lane = spell_lane(load->lane);
    const char *from = element(plan, index), *step = spell_amount(arena, stride);
    const char *general =
        arena_format(arena, "load_lanes_%s(&%s, %s, %s)", type, from, step, tail ? "count" : "LANES");
    if (tail && type_size(load->access.type) != 4)
        return general;
    const char *adjacent = tail ? arena_format(arena, "(vector_%s)load_first(&a%d[i], count)", lane, index)
                                : arena_format(arena, "load_%s(&a%d[i])", type, index);
    if (stride.dim != NO_OPERAND)
        return arena_format(arena, "LIKELY(%s == 1) ? %s : LIKELY(%s == 0) ? splat_%s(decode_%s(*a%d)) : %s",
                            step, adjacent, step, lane, type, index, general);
    if (stride.constant == 1)
        return adjacent;
    return tail ? general : arena_format(arena, "load_strided_%s(&%s, %s)", type, from, step);
}

static void print_vector_store(const struct cpu_stage *plan, int index, enum body body)
{
    bool tail = body == BODY_TAIL;
    struct arena *arena = arena_of(plan);
    const struct instruction *store = &plan->stage->instructions[index];
    struct amount stride = vector_stride(plan, store);
    const char *type = type_name(store->access.type), *value = operand(plan, index, 1);
    const char *step = spell_amount(arena, stride);
    const char *general = arena_format(arena, "store_lanes_%s(&%s, %s, %s, %s)", type, element(plan, index),
                                       step, value, tail ? "count" : "LANES");
    const char *adjacent =
        tail ? arena_format(arena, "store_first(&a%d[i], (vector_f32)%s, count)", index, value)
             : arena_format(arena, "store_%s(&a%d[i], %s)", type, index, value);
    if (body == BODY_STREAMING && streaming_mark(plan, index))
        adjacent = arena_format(arena, "(streams%d ? store_streaming(&a%d[i], (vector_f32)%s) : %s)", index,
                                index, value, adjacent);
    if (tail && type_size(store->access.type) != 4)
        code_line(plan->code, "%s;", general);
    else if (stride.dim != NO_OPERAND)
        code_line(plan->code, "LIKELY(%s == 1) ? %s : %s;", step, adjacent, general);
    else
        code_line(plan->code, "%s;", stride.constant == 1 ? adjacent : general);
}

// The partial results take turns. That breaks the chain of dependence as unrolling would, with one copy of
// the body to compile.
static void print_partial_update(const struct cpu_stage *plan, int index, bool tail)
{
    int number = plan->stage->instructions[index].index;
    struct local target = plan->nest->locals[number];
    const char *lane = spell_lane(target.lane), *op = spell_op(reduction_op(target.kind));
    code_line(plan->code, "const vector_%s v%d = vector_%s_%s(%s, partial%d_0);", lane, index, op, lane,
              operand(plan, index, 0), number);
    if (tail) {
        code_line(plan->code, "partial%d_0 = vector_select_%s(first_lanes(count), v%d, partial%d_0);", number,
                  lane, index, number);
        return;
    }
    for (int k = 1; k < plan->partials; k++)
        code_line(plan->code, "partial%d_%d = partial%d_%d;", number, k - 1, number, k);
    code_line(plan->code, "partial%d_%d = v%d;", number, plan->partials - 1, index);
}

// A local's array is padded, so a tail moves whole vectors.
static const char *local_vector(const struct cpu_stage *plan, int index)
{
    return arena_format(arena_of(plan), "*(unaligned_%s *)&%s",
                        spell_lane(plan->stage->instructions[index].lane), local(plan, index));
}

static void print_vector_put(const struct cpu_stage *plan, int index, bool tail)
{
    int number = plan->stage->instructions[index].index;
    struct local target = plan->nest->locals[number];
    const char *place = local_vector(plan, index), *value = operand(plan, index, 0);
    if (!is_array(plan->nest, number))
        print_partial_update(plan, index, tail);
    else if (target.kind == LOCAL_ROW || target.kind == LOCAL_ELEMENT)
        code_line(plan->code, "%s = %s;", place, value);
    else
        code_line(plan->code, "%s = vector_%s_%s(%s, %s);", place, spell_op(reduction_op(target.kind)),
                  spell_lane(target.lane), value, place);
}

static void print_vector(const struct cpu_stage *plan, int index, enum body body)
{
    bool tail = body == BODY_TAIL;
    const struct instruction *instruction = &plan->stage->instructions[index];
    if (instruction->kind == INSTRUCTION_STORE)
        print_vector_store(plan, index, body);
    else if (instruction->kind == INSTRUCTION_PUT)
        print_vector_put(plan, index, tail);
    else
        code_line(plan->code, "const vector_%s v%d = %s;", spell_lane(instruction->lane), index,
                  instruction->kind == INSTRUCTION_LOAD  ? vector_load(plan, index, tail)
                  : instruction->kind == INSTRUCTION_GET ? local_vector(plan, index)
                                                         : computation(plan, index));
}

// Prints the instructions from `first` up to the next vector one in a single loop, and returns where it ends.
static int print_lane_loop(const struct cpu_stage *plan, int first, bool tail)
{
    int end = first;
    for (; end < plan->stage->instruction_count && plan->forms[end] != FORM_VECTOR; end++) {
        const struct instruction *instruction = &plan->stage->instructions[end];
        if (plan->forms[end] != FORM_LANES || instruction->kind == INSTRUCTION_STORE ||
            instruction->kind == INSTRUCTION_PUT)
            continue;
        if (lane_size(instruction->lane) == 4)
            code_line(plan->code, "vector_%s v%d = {0};", spell_lane(instruction->lane), end);
        else
            code_line(plan->code, "%s v%d[LANES];", spell_lane(instruction->lane), end);
    }
    code_open(plan->code, "for (i64 l = 0; l < %s; l++)", tail ? "count" : "LANES");
    for (int k = first; k < end; k++) {
        if (plan->forms[k] == FORM_LANES)
            print_scalar(plan, k);
    }
    code_close(plan->code);
    return end;
}

void print_body(const struct cpu_stage *plan, enum body body)
{
    if (body != BODY_TAIL)
        print_prefetches(plan);
    for (int k = 0; k < plan->stage->instruction_count;) {
        if (plan->forms[k] == FORM_LANES) {
            k = print_lane_loop(plan, k, body == BODY_TAIL);
            continue;
        }
        if (plan->forms[k] == FORM_VECTOR)
            print_vector(plan, k, body);
        else if (plan->forms[k] == FORM_SCALAR)
            print_scalar(plan, k);
        k++;
    }
}

// ak points to what access k reaches when the vector loop is at 0.
static void print_address(const struct cpu_stage *plan, int index)
{
    const struct nest *nest = plan->nest;
    const struct instruction *instruction = &plan->stage->instructions[index];
    const char *type = type_name(instruction->access.type);
    const char *offset =
        spell_offset(arena_of(plan), instruction->access.strides,
                     plan->stage->inner ? nest->loop_count : nest->outer_count, nest_vector_loop(nest));
    if (instruction->operands[0] != NO_OPERAND && !operand_varies(plan, instruction, 0))
        offset = arena_format(arena_of(plan), "%s + v%d", offset, instruction->operands[0]);
    code_line(plan->code, "%s_element *const a%d = (%s_element *)b%d + (%s);", type, index, type,
              instruction->access.buffer, offset);
}

void print_hoisted(const struct cpu_stage *plan)
{
    for (int k = 0; k < plan->stage->instruction_count; k++) {
        if (is_access(&plan->stage->instructions[k]))
            print_address(plan, k);
        if (plan->forms[k] == FORM_HOISTED)
            print_scalar(plan, k);
    }
}
