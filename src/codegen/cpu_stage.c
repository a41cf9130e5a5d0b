// Prints each instruction of a stage in the form that was planned for it.
#include "codegen/cpu_stage.h"

#include "codegen/cpu_prefetch.h"
#include "codegen/cpu_streaming.h"

static struct arena *arena_of(const struct cpu_stage *plan)
{
    return plan->code->text.arena;
}

// Operand k, as instruction `index` needs it. NULL if there is none.
static const char *operand(const struct cpu_stage *plan, int index, int k)
{
    const struct instruction *instruction = &plan->stage->instructions[index];
    int source = k < instruction_operand_count(instruction) ? instruction->operands[k] : NO_OPERAND;
    if (source == NO_OPERAND)
        return NULL;
    bool hoisted = plan->forms[source] == FORM_HOISTED;
    if (plan->forms[index] == FORM_VECTOR && plan->forms[source] != FORM_VECTOR)
        return arena_format(arena_of(plan), hoisted ? "splat_%s(v%d)" : "*(unaligned_%s *)v%d",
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
    if (operand_varies(plan, instruction, 0) && plan->forms[index] != FORM_VECTOR)
        text_add(&place, " + %s", operand(plan, index, 0));
    text_add(&place, "]");
    return text_string(&place);
}

static const char *local(const struct cpu_stage *plan, int index)
{
    int number = plan->stage->instructions[index].index;
    if (!local_is_array(plan->nest, number))
        return arena_format(arena_of(plan), "local%d", number);
    if (plan->nest->by_columns && plan->nest->locals[number].kind == LOCAL_ELEMENT)
        return arena_format(arena_of(plan), "local%d[p%d * %d + %s - begin]", number, plan->nest->outer_count,
                            plan->tile_width, position(plan, index));
    return arena_format(arena_of(plan), "local%d[%s %s]", number, position(plan, index),
                        plan->nest->by_columns ? "- begin" : "+ passed");
}

static void print_scalar_put(const struct cpu_stage *plan, int index)
{
    const struct instruction *put = &plan->stage->instructions[index];
    struct local target = plan->nest->locals[put->index];
    const char *place = local(plan, index), *value = operand(plan, index, 0);
    if (plan->forms[index] == FORM_LANES && !local_is_array(plan->nest, put->index))
        place = arena_format(arena_of(plan), "partial%d[l]", put->index);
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

enum { DEEPEST_TRUTH = 4 };

// Whether it is 0 or -1, as far as `depth` steps back can tell.
static bool is_truth(const struct stage *stage, int index, int depth)
{
    const struct instruction *one = &stage->instructions[index];
    if (one->kind == INSTRUCTION_LOAD)
        return one->access.type == INGOT_BOOL;
    if (one->kind == INSTRUCTION_CONSTANT)
        return one->lane == LANE_I32 && (one->constant.i32 == 0 || one->constant.i32 == -1);
    if (one->kind != INSTRUCTION_SCALAR || scalar_op_compares(one->op))
        return one->kind == INSTRUCTION_SCALAR;
    bool truth = depth > 0 && (one->op == SCALAR_AND || one->op == SCALAR_OR || one->op == SCALAR_XOR ||
                               one->op == SCALAR_NOT || one->op == SCALAR_SELECT);
    for (int k = 0; truth && k < instruction_operand_count(one); k++)
        truth = is_truth(stage, one->operands[k], depth - 1);
    return truth;
}

// A compiler keeps a truth in a byte only if it is told to, and chooses among truths only by logic.
static void print_truth(const struct cpu_stage *plan, int index)
{
    const struct instruction *one = &plan->stage->instructions[index];
    const int *from = one->operands;
    if (one->kind == INSTRUCTION_SCALAR && one->op == SCALAR_SELECT)
        code_line(plan->code, "const i8 v%d = (v%d & v%d) | (~v%d & v%d);", index, from[0], from[1], from[0],
                  from[2]);
    else
        code_line(plan->code, "const i8 v%d = %s;", index, scalar_value(plan, index));
}

static void print_scalar(const struct cpu_stage *plan, int index)
{
    const struct instruction *instruction = &plan->stage->instructions[index];
    if (instruction->kind == INSTRUCTION_STORE)
        code_line(plan->code, "%s = encode_%s(%s);", element(plan, index),
                  type_name(instruction->access.type), operand(plan, index, 1));
    else if (instruction->kind == INSTRUCTION_PUT)
        print_scalar_put(plan, index);
    else if (plan->forms[index] == FORM_LANES && instruction->kind == INSTRUCTION_INDEX)
        code_line(plan->code, "v%d[l] = clamped_index(%s, %s, &outside%d);", index, operand(plan, index, 0),
                  operand(plan, index, 1), index);
    else if (plan->forms[index] == FORM_LANES)
        code_line(plan->code, "v%d[l] = %s;", index, scalar_value(plan, index));
    else if (!plan->vectorised && is_truth(plan->stage, index, DEEPEST_TRUTH))
        print_truth(plan, index);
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
    const char *offsets = is_gather(plan, load) ? arena_format(arena, "v%d", load->operands[0]) : "0";
    const char *general = arena_format(arena, "load_lanes_%s(&%s, %s, %s, %s)", type, from, step, offsets,
                                       tail ? "count" : "LANES");
    const char *adjacent =
        arena_format(arena, tail ? "load_first_%s(&a%d[i], count)" : "load_%s(&a%d[i])", type, index);
    if (!is_gather(plan, load)) {
        if (stride.dim != NO_OPERAND)
            return arena_format(arena,
                                "LIKELY(%s == 1) ? %s : LIKELY(%s == 0) ? splat_%s(decode_%s(*a%d)) : %s",
                                step, adjacent, step, lane, type, index, general);
        if (stride.constant == 1)
            return adjacent;
        if (!tail && type_size(load->access.type) == 4 && (stride.constant == 2 || stride.constant == -1))
            return arena_format(arena, "(vector_%s)load_%s(&%s)", lane,
                                stride.constant == 2 ? "even" : "backwards", from);
    }
    return tail ? general : arena_format(arena, "load_strided_%s(&%s, %s, %s)", type, from, step, offsets);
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
    const char *adjacent = arena_format(
        arena, tail ? "store_first_%s(&a%d[i], %s, count)" : "store_%s(&a%d[i], %s)", type, index, value);
    if (body == BODY_STREAMING && streaming_mark(plan, index))
        adjacent = arena_format(arena, "(streams%d ? store_streaming(&a%d[i], (vector_f32)%s) : %s)", index,
                                index, value, adjacent);
    if (stride.dim != NO_OPERAND)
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
    if (tail && !plan->jammed) {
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
    if (!local_is_array(plan->nest, number) || (plan->jammed && target.kind >= LOCAL_SUM))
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
    else if (instruction->kind == INSTRUCTION_POSITION)
        code_line(plan->code, "const vector_i32 v%d = counting_from(i);", index);
    else
        code_line(plan->code, "const vector_%s v%d = %s;", spell_lane(instruction->lane), index,
                  instruction->kind == INSTRUCTION_LOAD  ? vector_load(plan, index, tail)
                  : instruction->kind == INSTRUCTION_GET ? local_vector(plan, index)
                                                         : computation(plan, index));
}

// Tells the compiler that the turns of a loop over these instructions are independent, if vectors would help.
// A processor's own gather is no quicker than single loads.
static void print_independence(const struct cpu_stage *plan, int first, int end)
{
    for (int k = first; k < end; k++) {
        const struct instruction *one = &plan->stage->instructions[k];
        if (plan->forms[k] == FORM_HOISTED)
            continue;
        if (is_gather(plan, one) || (is_access(one) && vector_stride(plan, one).dim != NO_OPERAND) ||
            (!plan->vectorised && (one->kind == INSTRUCTION_INDEX || needs_vectors(plan->nest, one))))
            return;
    }
    code_line(plan->code, "#pragma omp simd");
}

// Prints the instructions from `first` up to the next vector one in a single loop, and returns where it ends.
// An index is only clamped there. If that mattered, a second loop finds the fault.
static int print_lane_loop(const struct cpu_stage *plan, int first, bool tail)
{
    const struct instruction *all = plan->stage->instructions;
    const char *loop = tail ? "for (i64 l = 0; l < count; l++)" : "for (i64 l = 0; l < LANES; l++)";
    int end = first;
    for (; end < plan->stage->instruction_count && plan->forms[end] != FORM_VECTOR; end++) {
        if (plan->forms[end] != FORM_LANES || all[end].kind == INSTRUCTION_STORE ||
            all[end].kind == INSTRUCTION_PUT)
            continue;
        code_line(plan->code, "%s v%d[LANES]%s;", spell_lane(all[end].lane), end,
                  tail && lane_size(all[end].lane) == 4 ? " = {0}" : "");
        if (all[end].kind == INSTRUCTION_INDEX)
            code_line(plan->code, "i64 outside%d = 0;", end);
    }
    if (!tail)
        print_independence(plan, first, end);
    code_open(plan->code, "%s", loop);
    for (int k = first; k < end; k++) {
        if (plan->forms[k] == FORM_LANES)
            print_scalar(plan, k);
    }
    code_close(plan->code);
    for (int k = first; k < end; k++) {
        if (plan->forms[k] == FORM_LANES && all[k].kind == INSTRUCTION_INDEX)
            code_line(plan->code, "if (!LIKELY(!outside%d)) %s %s;", k, loop, computation(plan, k));
    }
    return end;
}

const char *spell_copy(const struct cpu_stage *plan, const char *first, const char *count)
{
    const struct instruction *all = plan->stage->instructions;
    int to = plan->stage->instruction_count - 1, from = all[to].operands[1], varying = 0;
    for (int k = 0; k <= to; k++)
        varying += plan->forms[k] != FORM_HOISTED;
    if (varying != 2 || all[to].kind != INSTRUCTION_STORE || !only_moves(&all[from], &all[to]) ||
        !amount_is(vector_stride(plan, &all[from]), 1) || !amount_is(vector_stride(plan, &all[to]), 1) ||
        all[from].access.buffer == all[to].access.buffer)
        return NULL;
    return arena_format(arena_of(plan), "__builtin_memcpy(a%d + %s, a%d + %s, sizeof *a%d * (%s));", to,
                        first, from, first, to, count);
}

void print_scalar_loop(const struct cpu_stage *plan, const char *first)
{
    struct cpu_stage scalar = *plan;
    scalar.vectorised = false;
    scalar.forms = NEW_ARRAY(arena_of(plan), enum form, plan->stage->instruction_count);
    for (int k = 0; k < plan->stage->instruction_count; k++)
        scalar.forms[k] = plan->forms[k] == FORM_HOISTED ? FORM_HOISTED : FORM_SCALAR;
    int loop = nest_vector_loop(plan->nest);
    if (!plan->vectorised && loop != NO_LOOP &&
        (plan->nest->extents[loop].dim != NO_OPERAND ||
         plan->nest->extents[loop].constant >= SHORTEST_VECTOR_LOOP))
        print_independence(plan, 0, plan->stage->instruction_count);
    code_open(plan->code, "for (i64 i = %s; i < end; i++)", first);
    print_body(&scalar, BODY_WHOLE);
    code_close(plan->code);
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
