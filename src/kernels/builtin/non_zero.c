// The coordinates of a mask's true elements.
#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"

static bool run(const struct builtin_call *call, struct error *error)
{
    (void)error;
    const ingot_tensor *mask = &call->inputs[0];
    int last = mask->rank - 1;
    int64_t length = mask->shape[last];
    int64_t total = call->outputs[0].shape[1];
    int64_t *coordinates = call->outputs[0].data;
    int64_t position[MAX_RANK] = {0};
    int64_t found = 0;
    for (int64_t row = 0, rows = count_between(mask, 0, last); row < rows && found < total; row++) {
        const uint8_t *flags = (const uint8_t *)mask->data + row * length;
        int64_t before = found;
        // Every column is written, and only a true one is kept, so that no branch depends on the mask.
        for (int64_t column = 0; column < length && found < total; column++) {
            coordinates[last * total + found] = column;
            found += flags[column] != 0;
        }
        for (int axis = 0; axis < last; axis++)
            for (int64_t i = before; i < found; i++)
                coordinates[axis * total + i] = position[axis];
        for (int axis = last - 1; axis >= 0 && ++position[axis] == mask->shape[axis]; axis--)
            position[axis] = 0;
    }
    return true;
}

const struct builtin_kernel non_zero_kernel = {"non_zero", run, FOLD_ALWAYS};
