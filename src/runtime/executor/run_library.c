// Launches library kernels.
#include "runtime/executor/state.h"

bool run_library(struct executor *executor, const struct step *step, struct error *error)
{
    const struct library_step *library = &step->library;
    for (int i = 0; i < library->input_count + library->output_count; i++) {
        const struct operand *operand = &library->operands[i];
        int64_t *shape = &executor->call_shapes[(size_t)i * MAX_RANK];
        for (int axis = 0; axis < operand->rank; axis++)
            shape[axis] = executor->dims[operand->sizes[axis]];
        executor->call_tensors[i] =
            (ingot_tensor){operand->type, operand->rank, shape, executor_address(executor, operand->place)};
        if (!shape_is_possible(&executor->call_tensors[i], error))
            return blame(executor, step->source, error);
    }
    for (int i = 0; i < library->dim_count; i++)
        executor->call_dims[i] = executor->dims[library->dims[i]];
    struct library_call call = {
        .machine = {&executor->program->target, executor->pool, NULL},
        .input_count = library->input_count,
        .output_count = library->output_count,
        .inputs = executor->call_tensors,
        .outputs = executor->call_tensors + library->input_count,
        .dims = executor->call_dims,
        .parameters = library->parameters,
        .heap = executor->heap,
        .share = executor->share,
        .supervisor = executor->supervisor,
    };
    if (library->kernel->scratch_bytes &&
        !reserve_scratch(executor, library->kernel->scratch_bytes(&call), error))
        return blame(executor, step->source, error);
    call.machine.scratch = executor->scratch->data;
    return library->kernel->run(&call, error) || blame(executor, step->source, error);
}
