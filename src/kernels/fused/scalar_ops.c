// The table of scalar ops as data, and the words for their faults.
#include "kernels/fused/scalar_ops.h"

const struct scalar_op_info scalar_ops[SCALAR_OP_COUNT] = {
#define X(id, name, operands, floats, integers, cost) \
    {#name, operands, cost, SUPPORT_##floats, SUPPORT_##integers},
    SCALAR_OPS(X)
#undef X
};

const char *element_fault_text(enum element_fault fault)
{
    static const char *const texts[] = {
        [FAULT_DIVISION_BY_ZERO] = "integer division by zero",
        [FAULT_NO_INTEGER_RESULT] = "the result is infinite or not a real number, so no integer can hold it",
        [FAULT_NEGATIVE_ID] = "an id, a position or a length is negative, and so out of range"};
    return texts[fault];
}
