// Launches built-in kernels.
#include "runtime/executor/state.h"

bool run_builtin(struct executor *executor, const struct step *step, struct error *error)
{
    const struct builtin_step *builtin = &step->builtin;
    for (int i = 0; i < builtin->input_count + builtin->output_count; i++) {
        const struct operand *operand = &builtin->operands[i];
        int64_t *shape = &executor->call_shapes[(size_t)i * MAX_RANK];
        for (int axis = 0; axis < operand->rank; axis++)
            shape[axis] = executor->dims[operand->sizes[axis]];
        executor->call_tensors[i] =
            (ingot_tensor){operand->type, operand->rank, shape, executor_address(executor, operand->place)};
        if (!shape_is_possible(&executor->call_tensors[i], error))
            return blame(executor, step->source, error);
    }
    for (int i = 0; i < builtin->dim_count; i++)
        executor->call_dims[i] = executor->dims[builtin->dims[i]];
    struct builtin_call call = {
        .target = &executor->program->target,
        .pool = executor->pool,
        .input_count = builtin->input_count,
        .output_count = builtin->output_count,
        .inputs = executor->call_tensors,
        .outputs = executor->call_tensors + builtin->input_count,
        .dims = executor->call_dims,
        .parameters = builtin->parameters,
        .heap = executor->heap,
        .share = executor->share,
        .scratch = executor->scratch,
        .journal = executor->journal,
        .quota = executor->quota,
    };
    return builtin->kernel->run(&call, error) || blame(executor, step->source, error);
}
