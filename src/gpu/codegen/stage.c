// Prints one stage's instructions for a GPU thread, at one position or at four.
//
// Instruction k is the variable vk, or vk_0 to vk_3 if it varies among the four. Local k is localk.
#include "gpu/codegen/print.h"

static const char members[QUAD] = {'x', 'y', 'z', 'w'};

struct printer {
    const struct gpu_stage *plan;
    struct code *code;
    struct arena *arena;
    bool *varies;
};

static const char *value_name(const struct printer *printer, int index, int place)
{
    return printer->varies[index] ? arena_format(printer->arena, "v%d_%d", index, place)
                                  : arena_format(printer->arena, "v%d", index);
}

// The type that moves an element's bits.
static const char *storage_type(ingot_type type)
{
    static const char *const by_size[] = {[1] = "u8", [2] = "u16", [4] = "u32", [8] = "u64"};
    return type == INGOT_FLOAT32 ? "f32" : type == INGOT_FLOAT64 ? "f64" : by_size[type_size(type)];
}

static struct amount vector_stride(const struct printer *printer, const struct instruction *access)
{
    if (printer->plan->width == 1)
        return (struct amount){0, NO_OPERAND};
    return access->access.strides[nest_vector_loop(printer->plan->nest)];
}

static bool offset_varies(const struct printer *printer, const struct instruction *access)
{
    return access->operands[0] != NO_OPERAND && printer->varies[access->operands[0]];
}

static bool varies(const struct printer *printer, const struct instruction *instruction)
{
    if (printer->plan->width == 1)
        return false;
    if (instruction->kind == INSTRUCTION_POSITION)
        return instruction->index == nest_vector_loop(printer->plan->nest);
    if (instruction->kind == INSTRUCTION_PUT)
        return true;
    bool found = is_access(instruction) && !amount_is(vector_stride(printer, instruction), 0);
    for (int k = 0; k < instruction_operand_count(instruction); k++)
        found |= instruction->operands[k] != NO_OPERAND && printer->varies[instruction->operands[k]];
    return found;
}

// The condition for evicting first, or NULL for never. A gather may come back to an element.
static const char *streaming(const struct printer *printer, const struct instruction *access)
{
    struct amount mark = access->access.stream;
    if (!mark.constant || (access->kind == INSTRUCTION_LOAD && access->operands[0] != NO_OPERAND))
        return NULL;
    return mark.dim == NO_OPERAND ? "1" : arena_format(printer->arena, "numbers.dims[%d]", mark.dim);
}

static void print_move(const struct printer *printer, const struct instruction *access, const char *pointer,
                       const char *value)
{
    const char *mark = streaming(printer, access);
    if (access->kind == INSTRUCTION_LOAD && mark)
        code_line(printer->code, "%s = %s ? load_streaming(%s) : *(%s);", value, mark, pointer, pointer);
    else if (access->kind == INSTRUCTION_LOAD)
        code_line(printer->code, "%s = *(%s);", value, pointer);
    else if (mark)
        code_line(printer->code, "if (%s) store_streaming(%s, %s); else *(%s) = %s;", mark, pointer, value,
                  pointer, value);
    else
        code_line(printer->code, "*(%s) = %s;", pointer, value);
}

static const char *element_pointer(const struct printer *printer, const struct instruction *access, int index,
                                   int place)
{
    struct text pointer = {.arena = printer->arena};
    text_add(&pointer, "at%d", index);
    if (place)
        text_add(&pointer, " + %d * %s", place, spell_amount(printer->arena, vector_stride(printer, access)));
    if (access->operands[0] != NO_OPERAND)
        text_add(&pointer, " + %s", value_name(printer, access->operands[0], place));
    return text_string(&pointer);
}

// Moves the quad qk: whole if it is dense and aligned, which the launch or else the thread makes sure of.
static void print_quad_move(const struct printer *printer, const struct instruction *access, int index)
{
    struct code *code = printer->code;
    const char *type = storage_type(access->access.type), *first = element_pointer(printer, access, index, 0);
    struct amount stride = vector_stride(printer, access);
    bool sure = access_is_quad(printer->plan->nest, access);
    bool possible = !offset_varies(printer, access) && (stride.dim != NO_OPERAND || stride.constant == 1);
    if (possible && !sure)
        code_open(code, "if (%s == 1 && (u64)(%s) %% sizeof(%sx4) == 0)",
                  spell_amount(printer->arena, stride), first, type);
    if (possible)
        print_move(printer, access, arena_format(printer->arena, "(GLOBAL %sx4 *)(%s)", type, first),
                   arena_format(printer->arena, "q%d", index));
    if (sure)
        return;
    if (possible) {
        code_close(code);
        code_open(code, "else");
    }
    for (int place = 0; place < QUAD; place++)
        print_move(printer, access, element_pointer(printer, access, index, place),
                   arena_format(printer->arena, "q%d.%c", index, members[place]));
    if (possible)
        code_close(code);
}

static void print_access(const struct printer *printer, const struct instruction *access, int index)
{
    struct code *code = printer->code;
    const struct gpu_stage *plan = printer->plan;
    const char *type = storage_type(access->access.type), *name = type_name(access->access.type);
    int loops = plan->stage->inner ? plan->nest->loop_count : plan->nest->outer_count;
    int count = printer->varies[index] ? QUAD : 1;
    bool stores = access->kind == INSTRUCTION_STORE;
    if (stores && plan->may_store)
        code_open(code, "if (%s)", plan->may_store);
    code_line(code, "GLOBAL %s *const at%d = (GLOBAL %s *)b%d + (%s);", type, index, type,
              access->access.buffer, spell_offset(printer->arena, access->access.strides, loops, NO_LOOP));
    code_line(code, "%s%s q%d;", type, count == 1 ? "" : "x4", index);
    const char *held[QUAD];
    for (int place = 0; place < count; place++) {
        held[place] = count == 1 ? arena_format(printer->arena, "q%d", index)
                                 : arena_format(printer->arena, "q%d.%c", index, members[place]);
        if (stores)
            code_line(code, "%s = encode_%s(%s);", held[place], name,
                      value_name(printer, access->operands[1], place));
    }
    if (count == 1)
        print_move(printer, access, element_pointer(printer, access, index, 0), held[0]);
    else
        print_quad_move(printer, access, index);
    for (int place = 0; place < count && !stores; place++)
        code_line(code, "const %s %s = decode_%s(%s);", spell_lane(access->lane),
                  value_name(printer, index, place), name, held[place]);
    if (stores && plan->may_store)
        code_close(code);
}

static const char *spell_value(const struct printer *printer, int index, int place)
{
    const struct instruction *instruction = &printer->plan->stage->instructions[index];
    const char *operands[3] = {0};
    for (int k = 0; k < instruction_operand_count(instruction); k++)
        if (instruction->operands[k] != NO_OPERAND)
            operands[k] = value_name(printer, instruction->operands[k], place);
    switch (instruction->kind) {
    case INSTRUCTION_LOAD:
        return "value";
    case INSTRUCTION_DIM:
        return arena_format(printer->arena, "numbers.dims[%d]",
                            printer->plan->before.dims + instruction->index);
    case INSTRUCTION_POSITION:
        return arena_format(printer->arena, "p%d + %d", instruction->index, place);
    case INSTRUCTION_GET:
        return arena_format(printer->arena, "local%d", instruction->index);
    case INSTRUCTION_INDEX:
        return arena_format(printer->arena, "reported_index(%s, %s, numbers.sources[%d], fault)", operands[0],
                            operands[1], printer->plan->before.sites + instruction->index);
    default:
        return spell_computation(printer->arena, printer->plan->stage, index, "", operands);
    }
}

static void print_put(const struct printer *printer, const struct instruction *put, int place)
{
    struct local local = printer->plan->nest->locals[put->index];
    const char *value = value_name(printer, put->operands[0], place);
    if (local.kind == LOCAL_ROW)
        code_line(printer->code, "local%d = %s;", put->index, value);
    else
        code_line(printer->code, "local%d = %s_%s(local%d, %s);", put->index,
                  spell_op(reduction_op(local.kind)), spell_lane(local.lane), put->index, value);
}

void print_gpu_stage(const struct gpu_stage *plan)
{
    struct arena *arena = plan->code->text.arena;
    struct printer printer = {plan, plan->code, arena,
                              NEW_ARRAY(arena, bool, plan->stage->instruction_count)};
    for (int k = 0; k < plan->stage->instruction_count; k++) {
        const struct instruction *instruction = &plan->stage->instructions[k];
        printer.varies[k] = varies(&printer, instruction);
        bool given = instruction->kind == INSTRUCTION_LOAD && plan->holds_value &&
                     plan->holds_value[instruction->access.buffer];
        if (instruction->kind == INSTRUCTION_STORE && plan->stores_weight) {
            code_line(plan->code, "weight = %s;", value_name(&printer, instruction->operands[1], 0));
            continue;
        }
        if (is_access(instruction) && !given) {
            print_access(&printer, instruction, k);
            continue;
        }
        for (int place = 0; place < (printer.varies[k] ? QUAD : 1); place++) {
            if (instruction->kind == INSTRUCTION_PUT)
                print_put(&printer, instruction, place);
            else
                code_line(plan->code, "const %s %s = %s;", spell_lane(instruction->lane),
                          value_name(&printer, k, place), spell_value(&printer, k, place));
        }
    }
}
