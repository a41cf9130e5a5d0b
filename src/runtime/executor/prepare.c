// Readies an executor for new input shapes: works out its dims, makes the checks and lays out the workspace.
#include <inttypes.h>
#include <string.h>

#include "runtime/executor/state.h"

bool check_passes(const struct executor *executor, const struct check *check, struct error *error)
{
    if (executor->dims[check->condition] > 0)
        return true;
    const char *rest = check->message;
    fail(error, INGOT_BAD_INPUT, "%s", "");
    for (int i = 0; i < 2 && check->values[i] != NONE && strstr(rest, "{}"); i++) {
        const char *gap = strstr(rest, "{}");
        fail(error, INGOT_BAD_INPUT, "%s%.*s%" PRId64, error_message(error), (int)(gap - rest), rest,
             executor->dims[check->values[i]]);
        rest = gap + 2;
    }
    fail(error, INGOT_BAD_INPUT, "%s%s", error_message(error), rest);
    return blame(executor, check->source, error);
}

static bool add_input_shapes(const struct executor *executor, struct error *error)
{
    enum { MOST_SHOWN = 8 };
    int count = executor->inputs ? (int)min_int(executor->program->input_count, MOST_SHOWN) : 0;
    for (int i = 0; i < count; i++) {
        char shape[SHAPE_TEXT_BYTES];
        fail(error, error->status, "%s%s '%s' %s", error_message(error), i ? "," : "; the inputs are",
             executor->program->inputs[i].port.name,
             format_sizes(shape, executor->inputs[i].rank, executor->inputs[i].shape));
    }
    return false;
}

bool evaluate_dims(struct executor *executor, int begin, int end, bool late, struct error *error)
{
    return dims_evaluate(executor->program->dims, begin, end, late, executor->symbols, executor->dims) ||
           fail(error, INGOT_LIMIT, "a size does not fit in 64 bits");
}

bool executor_lay_out(struct executor *executor, struct error *error)
{
    const struct program *program = executor->program;
    if (!evaluate_dims(executor, 0, program->dim_count, false, error))
        return add_input_shapes(executor, error);
    for (int i = 0; i < program->check_count; i++)
        if (!check_passes(executor, &program->checks[i], error))
            return add_input_shapes(executor, error);
    for (int i = 1; i <= program->gpu_placements; i++) {
        if (!workspace_lay_out(&executor->layout, program, i, executor->dims, error))
            return false;
        executor->gpu_sizes[i] = executor->layout.size;
    }
    return workspace_lay_out(&executor->layout, program, ON_HOST, executor->dims, error);
}

bool executor_measure(struct executor *executor, size_t *bytes, struct error *error)
{
    bool known = executor->prepared || executor_lay_out(executor, error);
    *bytes = executor->layout.size;
    return known;
}

void executor_lend_workspace(struct executor *executor, void *memory, size_t bytes)
{
    if (!executor->workspace_is_lent)
        release_region(executor, &executor->workspace);
    executor->workspace = (struct region){memory, memory ? bytes : 0, ON_HOST};
    executor->workspace_is_lent = memory != NULL;
    executor->prepared = false;
}

// The source of the step that makes the largest tensor in the workspace, or NONE.
static int greediest_source(const struct executor *executor)
{
    const struct program *program = executor->program;
    int source = NONE;
    int64_t most = 0;
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        for (int i = 0; i < step->born_count; i++) {
            const struct buffer *buffer = &program->buffers[step->born[i]];
            if (buffer->kind != BUFFER_WORKSPACE || buffer->placement != ON_HOST)
                continue;
            int64_t bytes = executor->dims[buffer->count] * buffer->element_bytes;
            source = bytes > most ? step->source : source;
            most = max_int(bytes, most);
        }
    }
    return source;
}

static bool reserve_workspace(struct executor *executor, struct error *error)
{
    if (executor->workspace_is_lent && executor->layout.size > executor->workspace.capacity)
        return fail(error, INGOT_BAD_ARGUMENT, "the workspace has %zu bytes, but these inputs need %zu",
                    executor->workspace.capacity, executor->layout.size);
    return region_reserve(executor->quota, &executor->workspace, executor->layout.size, "the workspace",
                          error) ||
           blame(executor, greediest_source(executor), error);
}

bool executor_prepare(struct executor *executor, struct error *error)
{
    const struct program *program = executor->program;
    if (!executor_lay_out(executor, error) || !reserve_workspace(executor, error) ||
        (executor->offload && !executor->offload->prepare(executor, error)))
        return false;
    for (int i = 0; i < program->buffer_count; i++)
        if (program->buffers[i].kind == BUFFER_WORKSPACE && program->buffers[i].placement == ON_HOST)
            executor->addresses[i] = executor->workspace.data + executor->layout.offsets[i];
    executor->prepared = true;
    return true;
}
