// The table of scalar ops, shared by the IR, the evaluator and the printers.
#ifndef INGOT_KERNELS_FUSED_SCALAR_OPS_H
#define INGOT_KERNELS_FUSED_SCALAR_OPS_H

#include <stdbool.h>

// What the prelude has for an op on floats or on integers: nothing, a function for each lane type, or also
// one for vectors of the 4-byte lane type.
enum op_support { SUPPORT_NO, SUPPORT_SCALAR, SUPPORT_VECTOR };

// X(ID, name, operand count, support for floats, support for integers, cost in additions)
//
// A truth value is an int32 lane of 0 or -1, so the bit ops serve as logic.
// Integers wrap. An integer division or remainder by 0 gives 0. div truncates and rem has the dividend's
// sign; floor_div rounds down and mod has the divisor's sign. An integer power with a negative exponent is
// the real result, truncated (0 for a base of 0). min and max give NaN if either operand is. round takes
// halves to even. A shift by a negative count, or by the width or more, shifts every bit out.
// Comparisons give a truth value; select takes one first.
#define SCALAR_OPS(X) \
    X(ADD, add, 2, VECTOR, VECTOR, 1) \
    X(SUB, sub, 2, VECTOR, VECTOR, 1) \
    X(MUL, mul, 2, VECTOR, VECTOR, 1) \
    X(DIV, div, 2, VECTOR, VECTOR, 4) \
    X(REM, rem, 2, SCALAR, SCALAR, 30) \
    X(FLOOR_DIV, floor_div, 2, NO, SCALAR, 30) \
    X(MOD, mod, 2, NO, SCALAR, 30) \
    X(POW, pow, 2, VECTOR, SCALAR, 70) \
    X(MIN, min, 2, VECTOR, VECTOR, 1) \
    X(MAX, max, 2, VECTOR, VECTOR, 1) \
    X(NEG, neg, 1, VECTOR, VECTOR, 1) \
    X(ABS, abs, 1, VECTOR, VECTOR, 1) \
    X(FLOOR, floor, 1, VECTOR, NO, 1) \
    X(CEIL, ceil, 1, VECTOR, NO, 1) \
    X(ROUND, round, 1, VECTOR, NO, 1) \
    X(SQRT, sqrt, 1, VECTOR, NO, 6) \
    X(EXP, exp, 1, VECTOR, NO, 14) \
    X(EXPM1, expm1, 1, VECTOR, NO, 16) \
    X(LOG, log, 1, VECTOR, NO, 20) \
    X(LOG1P, log1p, 1, VECTOR, NO, 28) \
    X(ERF, erf, 1, VECTOR, NO, 18) \
    X(TANH, tanh, 1, VECTOR, NO, 16) \
    X(SIGMOID, sigmoid, 1, VECTOR, NO, 14) \
    X(SIN, sin, 1, VECTOR, NO, 16) \
    X(COS, cos, 1, VECTOR, NO, 16) \
    X(TAN, tan, 1, VECTOR, NO, 36) \
    X(ASIN, asin, 1, VECTOR, NO, 20) \
    X(ACOS, acos, 1, VECTOR, NO, 20) \
    X(ATAN, atan, 1, VECTOR, NO, 20) \
    X(SINH, sinh, 1, VECTOR, NO, 24) \
    X(COSH, cosh, 1, VECTOR, NO, 22) \
    X(ASINH, asinh, 1, VECTOR, NO, 44) \
    X(ACOSH, acosh, 1, VECTOR, NO, 40) \
    X(ATANH, atanh, 1, VECTOR, NO, 36) \
    X(EQUAL, equal, 2, VECTOR, VECTOR, 1) \
    X(LESS, less, 2, VECTOR, VECTOR, 1) \
    X(LESS_EQUAL, less_equal, 2, VECTOR, VECTOR, 1) \
    X(AND, and, 2, NO, VECTOR, 1) \
    X(OR, or, 2, NO, VECTOR, 1) \
    X(XOR, xor, 2, NO, VECTOR, 1) \
    X(NOT, not, 1, NO, VECTOR, 1) \
    X(SHIFT_LEFT, shift_left, 2, NO, SCALAR, 1) \
    X(SHIFT_RIGHT, shift_right, 2, NO, SCALAR, 1) \
    X(SELECT, select, 3, VECTOR, VECTOR, 1)

enum scalar_op {
#define X(id, name, operands, floats, integers, cost) SCALAR_##id,
    SCALAR_OPS(X)
#undef X
        SCALAR_OP_COUNT
};

// The table's rows.
extern const struct scalar_op_info {
    const char *name;
    int operand_count, cost;
    enum op_support floats, integers;
} scalar_ops[SCALAR_OP_COUNT];

static inline bool scalar_op_compares(enum scalar_op op)
{
    return op == SCALAR_EQUAL || op == SCALAR_LESS || op == SCALAR_LESS_EQUAL;
}

// What an element can do to fail a run, besides being an index out of range. See ir_guard().
enum element_fault { FAULT_DIVISION_BY_ZERO = 1, FAULT_NO_INTEGER_RESULT, FAULT_NEGATIVE_ID };

const char *element_fault_text(enum element_fault fault);

#endif
