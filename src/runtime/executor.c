// An executor's memory, and the walk over a program's steps.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "runtime/executor_state.h"
#include "runtime/red_zones.h"
#include "trace/trace.h"

void release_region(const struct executor *executor, struct region *region)
{
    if (region->placement == ON_HOST)
        region_release(executor_allowance(executor), region);
    else
        executor->offload->release(executor->offload, *region);
    *region = (struct region){.placement = region->placement};
}

bool blame(const struct executor *executor, int source, struct error *error)
{
    if (source == NONE)
        return false;
    const struct source *node = &executor->program->sources[source];
    return error_context(error, "node '%s' (%s)", node->name, node->op);
}

static bool passes(const struct executor *executor, const struct check *check, struct error *error)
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

static bool evaluate_dims(struct executor *executor, int begin, int end, bool late, struct error *error)
{
    return dims_evaluate(executor->program->dims, begin, end, late, executor->symbols, executor->dims) ||
           fail(error, INGOT_LIMIT, "a size does not fit in 64 bits");
}

static bool lay_out(struct executor *executor, struct error *error)
{
    const struct program *program = executor->program;
    if (!evaluate_dims(executor, 0, program->dim_count, false, error))
        return add_input_shapes(executor, error);
    for (int i = 0; i < program->check_count; i++)
        if (!passes(executor, &program->checks[i], error))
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
    bool known = executor->prepared || lay_out(executor, error);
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
    return region_reserve(executor_allowance(executor), &executor->workspace, executor->layout.size,
                          "the workspace", error) ||
           blame(executor, greediest_source(executor), error);
}

static bool prepare(struct executor *executor, struct error *error)
{
    const struct program *program = executor->program;
    if (!lay_out(executor, error) || !reserve_workspace(executor, error) ||
        (executor->offload && !executor->offload->prepare(executor, error)))
        return false;
    for (int i = 0; i < program->buffer_count; i++)
        if (program->buffers[i].kind == BUFFER_WORKSPACE && program->buffers[i].placement == ON_HOST)
            executor->addresses[i] = executor->workspace.data + executor->layout.offsets[i];
    executor->prepared = true;
    return true;
}

// Hands out consecutive pieces of one allocation. With no memory yet, it only adds up their sizes.
struct carver {
    char *memory;
    size_t used;
};

static void *carve(struct carver *carver, int count, size_t size)
{
    void *piece = carver->memory ? carver->memory + carver->used : NULL;
    carver->used += (size_t)round_up((int64_t)((size_t)count * size), sizeof(max_align_t));
    return piece;
}

static void carve_arrays(struct carver *carver, struct executor *executor)
{
    const struct program *program = executor->program;
    carve(carver, 1, sizeof *executor);
    executor->symbols = carve(carver, program->symbol_count, sizeof *executor->symbols);
    executor->binders = carve(carver, program->symbol_count, sizeof *executor->binders);
    executor->dims = carve(carver, program->dim_count, sizeof *executor->dims);
    executor->addresses = carve(carver, program->buffer_count, sizeof *executor->addresses);
    executor->layout.offsets = carve(carver, program->buffer_count, sizeof *executor->layout.offsets);
    executor->layout.gaps = carve(carver, program->buffer_count, sizeof *executor->layout.gaps);
    executor->late_slots = carve(carver, program->late_slot_count, sizeof *executor->late_slots);
    executor->controls = carve(carver, program->control_count, sizeof(struct control *));
    executor->faults = carve(carver, executor->threads, sizeof *executor->faults);
    int placements = program->gpu_placements ? 1 + program->gpu_placements : 0;
    executor->gpu_addresses =
        carve(carver, placements ? program->buffer_count : 0, sizeof *executor->gpu_addresses);
    executor->gpu_workspaces = carve(carver, placements, sizeof *executor->gpu_workspaces);
    executor->gpu_sizes = carve(carver, placements, sizeof *executor->gpu_sizes);
    executor->call_buffers = carve(carver, program->widest_step, sizeof *executor->call_buffers);
    executor->call_dims = carve(carver, program->widest_step, sizeof *executor->call_dims);
    executor->call_tensors = carve(carver, program->widest_step, sizeof *executor->call_tensors);
    executor->call_shapes = carve(carver, program->widest_step, MAX_RANK * sizeof *executor->call_shapes);
}

static struct executor *allocate(const struct program *program, struct pool *pool)
{
    struct executor blank = {.program = program, .pool = pool, .threads = pool_threads(pool)};
    struct carver carver = {0};
    carve_arrays(&carver, &blank);
    struct executor *executor = calloc(1, carver.used);
    if (!executor)
        return NULL;
    *executor = blank;
    executor->layout.red_zone = kernels_are_sanitized() ? RED_ZONE_BYTES : 0;
    executor->heap = &executor->own_heap;
    carve_arrays(&(struct carver){.memory = (char *)executor}, executor);
    for (int i = 0; i < program->buffer_count; i++)
        executor->addresses[i] = (char *)program->buffers[i].data;
    return executor;
}

struct executor *executor_create_nested(const struct program *program, const struct executor *outer)
{
    struct executor *executor = allocate(program, outer->pool);
    if (executor) {
        executor->symbols = outer->symbols;
        executor->supervisor = outer->supervisor;
        executor->heap = outer->heap;
        executor->offload = outer->offload;
    }
    return executor;
}

struct executor *executor_create(const struct program *program, struct pool *pool)
{
    struct executor *executor = allocate(program, pool);
    if (executor && program->symbol_count == 0) {
        struct error ignored = {0}; // the first run reports it
        lay_out(executor, &ignored);
        error_clear(&ignored);
    }
    return executor;
}

void executor_supervise(struct executor *executor, struct supervisor *supervisor)
{
    executor->supervisor = supervisor;
    executor->own_heap.allowance = &supervisor->allowance;
}

void executor_release_memory(struct executor *executor)
{
    for (int i = 0; i < executor->program->late_slot_count; i++)
        release_region(executor, &executor->late_slots[i]);
    for (int i = 1; i <= executor->program->gpu_placements; i++)
        release_region(executor, &executor->gpu_workspaces[i]);
    for (int i = 0; i < executor->program->control_count; i++) {
        control_free(executor, executor->controls[i]);
        executor->controls[i] = NULL;
    }
    heap_free(&executor->own_heap);
    if (!executor->workspace_is_lent)
        release_region(executor, &executor->workspace);
    release_region(executor, &executor->scratch);
    executor->prepared = false;
}

void executor_free(struct executor *executor)
{
    if (executor)
        executor_release_memory(executor);
    free(executor);
}

size_t executor_workspace_bytes(const struct executor *executor)
{
    size_t bytes = executor->layout.size;
    for (int i = 1; i <= executor->program->gpu_placements; i++)
        bytes += executor->gpu_sizes[i];
    for (int i = 0; i < executor->program->late_slot_count; i++)
        bytes += executor->late_slots[i].capacity;
    for (int i = 0; i < executor->program->control_count; i++)
        bytes += control_bytes(executor->controls[i]);
    return bytes;
}

struct run {
    struct executor *executor;
    output_provider *provide;
    void *argument;
    struct error *error;
};

static bool give_memory(const struct run *run, int index)
{
    struct executor *executor = run->executor;
    const struct buffer *buffer = &executor->program->buffers[index];
    size_t bytes = 0;
    if (buffer->placement != ON_HOST && buffer->kind != BUFFER_OUTPUT)
        return executor->offload->give_memory(executor, index, run->error);
    if (buffer->kind == BUFFER_WORKSPACE)
        return true;
    if (!buffer_bytes(buffer, executor->dims, &bytes, run->error))
        return false;
    if (buffer->kind == BUFFER_LATE) {
        struct region *slot = &executor->late_slots[buffer->index];
        bool reserved = region_reserve(executor_allowance(executor), slot, bytes, "a tensor", run->error);
        executor->addresses[index] = slot->data;
        return reserved;
    }
    const struct program_port *output = &executor->program->outputs[buffer->index];
    ingot_tensor tensor = {output->port.type, output->port.rank, executor->call_shapes, NULL};
    for (int i = 0; i < tensor.rank; i++)
        executor->call_shapes[i] = executor->dims[output->dims[i]];
    bool provided = shape_is_possible(&tensor, run->error) &&
                    run->provide(run->argument, buffer->index, &tensor, run->error);
    if (provided)
        executor_locate(executor, index, tensor.data);
    return provided;
}

static bool run_bind(struct executor *executor, const struct step *step, struct error *error)
{
    const struct bind_step *bind = &step->bind;
    const int64_t *values = executor_address(executor, bind->values);
    for (int i = 0; i < bind->symbol_count; i++) {
        if (values[i] < bind->least) {
            fail(error, INGOT_BAD_INPUT, "expected a number of at least %" PRId64 ", got %" PRId64,
                 bind->least, values[i]);
            return blame(executor, step->source, error);
        }
        executor->symbols[bind->first_symbol + i] = values[i];
    }
    return true;
}

static bool run_step(struct executor *executor, const struct step *step, struct error *error)
{
    switch (step->kind) {
    case STEP_NESTS:
        return run_nests(executor, step, error);
    case STEP_CHAIN:
        return (step->chain.links->kind == STEP_CONV ? run_bands : run_chain)(executor, step, error);
    case STEP_LIBRARY:
        return run_library(executor, step, error);
    case STEP_BIND:
        return run_bind(executor, step, error);
    case STEP_IF:
        return run_if(executor, step, error);
    case STEP_LOOP:
        return run_loop(executor, step, error);
    case STEP_RESULTS:
        return place_results(executor, step, error);
    case STEP_CHECK:
        return passes(executor, &step->check, error);
    default:
        return run_heavy(executor, step, error);
    }
}

bool executor_run(struct executor *executor, output_provider *provide, void *argument, struct error *error)
{
    const struct program *program = executor->program;
    const struct run run = {executor, provide, argument, error};
    if (!executor->prepared && !prepare(executor, error))
        return false;
    int evaluated = 0;
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        mark_live_buffers(executor, step);
        if (step->dims_end > evaluated && !evaluate_dims(executor, evaluated, step->dims_end, true, error))
            return blame(executor, step->source, error);
        evaluated = step->dims_end;
        for (int i = 0; i < step->born_count; i++)
            if (!give_memory(&run, step->born[i]))
                return is_about_memory(error) && blame(executor, step->source, error);
        int64_t work =
            step->kernel == NONE ? 0 : max_int(executor->dims[step->flops], executor->dims[step->bytes]);
        if (!may_go_on(executor, work, error))
            return false;
        if (step->placement != ON_HOST) {
            if (!executor->offload->run_step(executor, step, error))
                return false;
            continue;
        }
        ingot_span span = trace_begin(INGOT_OPERATOR_LEVEL);
        if (!run_step(executor, step, error))
            return false;
        if (span.begin && step->kernel != NONE)
            trace_end_kernel(span, &program->kernels->kernels[step->kernel], executor->dims[step->flops],
                             executor->dims[step->bytes]);
    }
    return true;
}
