// Tells a batch's axis from the names of dims, and repeats rows along it.
#include "session/batch.h"

#include <string.h>

static int own_batch_axis(const ingot_port *input)
{
    for (int axis = 0; axis < input->rank; axis++)
        if (input->shape[axis] < 0 && strcasestr(input->dim_names[axis] ?: "", "batch"))
            return axis;
    const char *first = input->rank > 1 && input->shape[0] < 0 ? input->dim_names[0] ?: "" : NULL;
    return first && !strcasestr(first, "past") && !strcasestr(first, "seq") && !strcasestr(first, "length")
               ? 0
               : -1;
}

int batch_axis(const ingot_model *model, const ingot_port *input)
{
    int found = own_batch_axis(input);
    for (size_t i = 0; i < ingot_input_count(model) && found < 0; i++) {
        const ingot_port *other = ingot_input(model, i);
        const char *name = own_batch_axis(other) < 0 ? NULL : other->dim_names[own_batch_axis(other)];
        for (int axis = input->rank - 1; name && axis >= 0; axis--)
            found = input->dim_names[axis] && strcmp(input->dim_names[axis], name) == 0 ? axis : found;
    }
    return found;
}

void check_batch_fits(const ingot_model *model, int batch)
{
    for (size_t i = 0; i < ingot_input_count(model); i++)
        if (batch_axis(model, ingot_input(model, i)) >= 0)
            return;
    const ingot_port *first = ingot_input(model, 0);
    if (!first || first->rank < 1 || first->shape[0] < 0)
        stop(EXIT_BAD_USAGE, "--batch finds no batch among the dims of the inputs; give --dim NAME=%d",
             batch);
    if (first->shape[0] != batch)
        stop(EXIT_BAD_USAGE, "input '%s' has a fixed batch of %lld, but got --batch %d", first->name,
             (long long)first->shape[0], batch);
}

// A tensor that lacks the axis, or has no row, is left for the run to judge.
void repeat_to_batch(ingot_tensor *tensor, const ingot_model *model, const ingot_port *input, int64_t batch)
{
    int axis = batch_axis(model, input);
    axis = axis < 0 && input->rank > 0 && input->shape[0] == batch ? 0 : axis;
    if (axis < 0 || axis >= tensor->rank || tensor->shape[axis] == 0 || tensor->type == INGOT_SEQUENCE)
        return;
    size_t rows = (size_t)tensor->shape[axis],
           outer = tensor_count(&(ingot_tensor){.rank = axis, .shape = tensor->shape});
    size_t row_bytes = outer ? tensor_count(tensor) / outer / rows * ingot_type_size(tensor->type) : 0;
    char *filled = allocate(outer * (size_t)batch, row_bytes ?: 1);
    for (size_t i = 0; row_bytes && i < outer * (size_t)batch; i++)
        memcpy(filled + i * row_bytes,
               (char *)tensor->data + (i / (size_t)batch * rows + i % (size_t)batch % rows) * row_bytes,
               row_bytes);
    size_t shape_bytes = (size_t)tensor->rank * sizeof *tensor->shape;
    int64_t *shape = memcpy(allocate(1, shape_bytes), tensor->shape, shape_bytes);
    shape[axis] = batch;
    *tensor = (ingot_tensor){tensor->type, tensor->rank, shape, filled};
}
