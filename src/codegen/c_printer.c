// Spells amounts, constants and ops.
#include "codegen/c_printer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void indent(struct code *code)
{
    text_add(&code->text, "%*s", 4 * code->depth, "");
}

void code_line(struct code *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    indent(code);
    text_add_list(&code->text, format, arguments);
    va_end(arguments);
    text_append(&code->text, "\n", 1);
}

void code_open(struct code *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    indent(code);
    size_t start = code->text.length;
    text_add_list(&code->text, format, arguments);
    va_end(arguments);
    text_add(&code->text, "%s{\n", code->text.length > start ? " " : "");
    code->depth++;
}

void code_close(struct code *code)
{
    code->depth--;
    code_line(code, "}");
}

const char *spell_lane(enum lane lane)
{
    static const char *const names[] = {"f32", "f64", "i32", "i64", "u64"};
    return names[lane];
}

const char *spell_op(enum scalar_op op)
{
    return scalar_ops[op].name;
}

const char *spell_amount(struct arena *arena, struct amount amount)
{
    if (amount.dim == NO_OPERAND)
        return arena_format(arena, "%" PRId64, amount.constant);
    return arena_format(arena, "d%d", amount.dim);
}

// Floats go by their bits, which is exact and does not depend on the locale.
const char *spell_constant(struct arena *arena, enum lane lane, union lane_value value)
{
    switch (lane) {
    case LANE_F32:
        return arena_format(arena, "f32_from_bits(0x%08" PRIx32 ")", (uint32_t)value.i32);
    case LANE_F64:
        return arena_format(arena, "f64_from_bits(0x%016" PRIx64 ")", value.u64);
    case LANE_I32:
        return arena_format(arena, "(i32)%" PRId32, value.i32);
    default:
        return arena_format(arena, "(%s)%" PRIu64 "U", spell_lane(lane), value.u64);
    }
}

const char *spell_offset(struct arena *arena, const struct amount *strides, int loop_count, int left_out)
{
    struct text sum = {.arena = arena};
    for (int loop = 0; loop < loop_count; loop++) {
        if (loop != left_out && !amount_is(strides[loop], 0))
            text_add(&sum, "%sp%d * %s", sum.length ? " + " : "", loop, spell_amount(arena, strides[loop]));
    }
    return sum.length ? text_string(&sum) : "0";
}

static bool is_f32_number(const struct instruction *instruction)
{
    return instruction->lane == LANE_F32 &&
           (instruction->kind == INSTRUCTION_DIM ||
            (instruction->kind == INSTRUCTION_CONSTANT && !isnan(instruction->constant.f32)));
}

static const char *spell_scalar(struct arena *arena, const struct stage *stage,
                                const struct instruction *scalar, const char *prefix,
                                const char *const operands[3])
{
    const char *op = spell_op(scalar->op);
    // A clamp to a constant is one machine instruction, since only the other side can be NaN.
    for (int k = 0; k < 2 && (scalar->op == SCALAR_MIN || scalar->op == SCALAR_MAX); k++) {
        if (is_f32_number(&stage->instructions[scalar->operands[k]]))
            return arena_format(arena, "%sordered_%s_f32(%s, %s)", prefix, op, operands[k], operands[1 - k]);
    }
    int count = instruction_operand_count(scalar);
    struct text call = {.arena = arena};
    text_add(&call, "%s%s_%s(", prefix, op,
             spell_lane(stage->instructions[scalar->operands[count - 1]].lane));
    for (int k = 0; k < count; k++)
        text_add(&call, "%s%s", operands[k], k + 1 < count ? ", " : ")");
    return text_string(&call);
}

const char *spell_computation(struct arena *arena, const struct stage *stage, int index, const char *prefix,
                              const char *const operands[3])
{
    const struct instruction *instruction = &stage->instructions[index];
    switch (instruction->kind) {
    case INSTRUCTION_CONSTANT:
        return spell_constant(arena, instruction->lane, instruction->constant);
    case INSTRUCTION_DIM:
        if (instruction->lane == LANE_F32 || instruction->lane == LANE_F64)
            return arena_format(arena, "%s_from_bits(d%d)", spell_lane(instruction->lane),
                                instruction->index);
        return arena_format(arena, "d%d", instruction->index);
    case INSTRUCTION_CONVERT:
        if (*prefix && instruction->index == INGOT_UINT16)
            return arena_format(arena, "vector_i32_from_natural(%s)", operands[0]);
        return arena_format(arena, "%s%s_from_%s(%s)", prefix, spell_lane(instruction->lane),
                            spell_lane(stage->instructions[instruction->operands[0]].lane), operands[0]);
    case INSTRUCTION_NARROW: {
        const char *type = type_name((ingot_type)instruction->index);
        if (*prefix)
            return arena_format(arena, "vector_narrow_%s(%s)", type, operands[0]);
        return arena_format(arena, "decode_%s(encode_%s(%s))", type, type, operands[0]);
    }
    case INSTRUCTION_INDEX:
        return arena_format(arena, "checked_index(%s, %s, %d, call->fault)", operands[0], operands[1],
                            instruction->index);
    default:
        return spell_scalar(arena, stage, instruction, prefix, operands);
    }
}
