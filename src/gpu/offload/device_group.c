// Shares a batch out among workers, and joins what they give.
#include "gpu/offload/device_group.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/offload/worker.h"

// A worker's part of an input or an output. In memory the whole is [outer, batch, row_bytes].
struct part {
    int64_t shape[MAX_RANK];
    size_t outer, row_bytes;
    struct region copy; // where the part is not one piece of the whole
    bool is_copied;
};

struct member {
    struct worker worker;
    struct device_group *group;
    int64_t first_row, rows;
    ingot_tensor *inputs;
    struct part *parts; // inputs, then outputs
    struct error error;
};

struct joined {
    ingot_tensor tensor; // of type INGOT_UNDEFINED until a worker has asked for it
    int64_t shape[MAX_RANK];
};

struct device_group {
    const struct program *program;
    struct pool *threads; // one for each member
    // By input, then by output: the one that alone touches it on the host, or NULL.
    const struct step **transfers;
    struct quota *quota;
    int member_count, busy_count;
    int64_t batch;

    pthread_mutex_t lock; // for the outputs
    struct joined *outputs;
    output_provider *provide;
    void *argument;
    struct member members[];
};

static bool open_members(struct device_group *group, const struct device_program *device_program,
                         struct pool *pool, struct error *error)
{
    const struct program *program = group->program;
    while (group->member_count < device_program->widest) {
        struct member *member = &group->members[group->member_count++];
        member->group = group;
        member->inputs = calloc(1 + (size_t)program->input_count, sizeof *member->inputs);
        member->parts =
            calloc(1 + (size_t)(program->input_count + program->output_count), sizeof *member->parts);
        if (!member->inputs || !member->parts)
            return fail_no_memory(error);
        if (!worker_open(&member->worker, program, device_program, group->member_count - 1, pool,
                         group->quota, error))
            return false;
    }
    return group->member_count == 1 || (group->threads = pool_create_uncapped(group->member_count, error));
}

struct device_group *device_group_create(const struct program *program,
                                         const struct device_program *device_program, struct pool *pool,
                                         struct quota *quota, struct error *error)
{
    struct device_group *group =
        calloc(1, sizeof *group + (size_t)device_program->widest * sizeof group->members[0]);
    if (!group) {
        fail_no_memory(error);
        return NULL;
    }
    group->program = program;
    group->quota = quota;
    pthread_mutex_init(&group->lock, NULL);
    group->outputs = calloc(1 + (size_t)program->output_count, sizeof *group->outputs);
    group->transfers =
        calloc(1 + (size_t)(program->input_count + program->output_count), sizeof(const struct step *));
    bool allocated = group->outputs && group->transfers;
    if (!allocated)
        fail_no_memory(error);
    if (!allocated || !open_members(group, device_program, pool, error)) {
        device_group_free(group);
        return NULL;
    }
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (step->kind != STEP_TRANSFER || step->transfer.port == NONE)
            continue;
        if (program->buffers[step->transfer.from.buffer].kind == BUFFER_INPUT)
            group->transfers[step->transfer.port] = step;
        else if (program->buffers[step->transfer.to.buffer].placement == ON_HOST)
            group->transfers[program->input_count + step->transfer.port] = step;
    }
    return group;
}

static void release_copies(const struct device_group *group, struct member *member)
{
    for (int i = 0; member->parts && i < group->program->input_count + group->program->output_count; i++)
        region_release(group->quota, &member->parts[i].copy);
}

void device_group_release_memory(struct device_group *group)
{
    for (struct member *member = group->members; member < group->members + group->member_count; member++) {
        executor_release_memory(member->worker.executor);
        release_copies(group, member);
    }
}

void device_group_free(struct device_group *group)
{
    if (!group)
        return;
    pool_free(group->threads);
    for (struct member *member = group->members; member < group->members + group->member_count; member++) {
        worker_close(&member->worker);
        release_copies(group, member);
        free(member->parts);
        free(member->inputs);
    }
    pthread_mutex_destroy(&group->lock);
    free(group->outputs);
    free((void *)group->transfers);
    free(group);
}

static const struct device *device_at(const struct device_group *group, int port)
{
    const struct step *transfer = group->member_count == 1 ? group->transfers[port] : NULL;
    return transfer ? group->members->worker.queues[transfer->placement].stream.device : NULL;
}

bool device_group_reads_in_place(const struct device_group *group, int input, const struct device *device)
{
    return device_at(group, input) == device;
}

const struct device *device_group_writer(const struct device_group *group, int output)
{
    return device_at(group, group->program->input_count + output);
}

void device_group_set_device_tensors(struct device_group *group, struct device_tensor *inputs,
                                     struct device_tensor *outputs)
{
    if (group->member_count == 1) {
        group->members->worker.inputs = inputs;
        group->members->worker.outputs = outputs;
    }
}

size_t device_group_workspace_bytes(const struct device_group *group)
{
    size_t bytes = 0;
    for (int i = 0; i < group->busy_count; i++)
        bytes += executor_workspace_bytes(group->members[i].worker.executor);
    return bytes;
}

void device_group_settle(struct device_group *group, bool keeps)
{
    for (int i = 0; i < group->member_count; i++)
        worker_settle(&group->members[i].worker, keeps);
}

struct executor *device_group_first_executor(const struct device_group *group)
{
    return group->members->worker.executor;
}

// ---- Parts ----

// Of a part that has `rows` rows, each `inner` long on the axis.
static void measure_part(struct part *part, const ingot_tensor *tensor, int axis, int64_t rows, int64_t inner)
{
    part->outer = inner ? (size_t)(tensor->shape[axis] / rows / inner) : 0;
    part->row_bytes = type_size(tensor->type) * (size_t)inner;
    for (int i = 0; i < tensor->rank; i++) {
        part->outer *= i < axis ? (size_t)tensor->shape[i] : 1;
        part->row_bytes *= i > axis ? (size_t)tensor->shape[i] : 1;
    }
}

static char *piece_of_whole(const struct member *member, const struct part *part, void *whole, size_t piece)
{
    size_t row = piece * (size_t)member->group->batch + (size_t)member->first_row;
    return displaced(whole, row * part->row_bytes);
}

static bool reserve_copy(const struct member *member, struct part *part, size_t bytes, struct error *error)
{
    return region_reserve(member->group->quota, &part->copy, bytes, "a device's part of the batch", error);
}

// Gives the part its memory: inside the whole if it is one piece of that.
static bool locate_part(const struct member *member, struct part *part, void *whole, void **data,
                        struct error *error)
{
    part->is_copied = part->outer != 1;
    bool located = !part->is_copied ||
                   reserve_copy(member, part, part->outer * (size_t)member->rows * part->row_bytes, error);
    *data = part->is_copied ? part->copy.data : piece_of_whole(member, part, whole, 0);
    return located;
}

static void copy_part(const struct member *member, const struct part *part, void *whole, bool to_whole)
{
    size_t bytes = (size_t)member->rows * part->row_bytes;
    for (size_t i = 0; part->is_copied && bytes && i < part->outer; i++) {
        char *own = part->copy.data + i * bytes, *shared = piece_of_whole(member, part, whole, i);
        memcpy(to_whole ? shared : own, to_whole ? own : shared, bytes);
    }
}

// ---- Inputs ----

// 0 unless all the inputs that are split have one size of batch.
static int64_t common_batch(const struct program *program, const ingot_tensor *inputs)
{
    int64_t batch = -1;
    for (int i = 0; i < program->input_count; i++) {
        int axis = program->inputs[i].split_axis;
        if (axis == NONE)
            continue;
        if (axis >= inputs[i].rank || (batch >= 0 && inputs[i].shape[axis] != batch))
            return 0;
        batch = inputs[i].shape[axis];
    }
    return batch;
}

static bool bind_member(struct member *member, const ingot_tensor *inputs, struct error *error)
{
    const struct program *program = member->group->program;
    for (int i = 0; i < program->input_count; i++) {
        int axis = program->inputs[i].split_axis;
        struct part *part = &member->parts[i];
        ingot_tensor *own = &member->inputs[i];
        *own = inputs[i];
        if (axis == NONE)
            continue;
        own->shape = memcpy(part->shape, inputs[i].shape, (size_t)own->rank * sizeof *own->shape);
        part->shape[axis] = member->rows;
        measure_part(part, own, axis, member->rows, 1);
        if (!locate_part(member, part, inputs[i].data, &own->data, error))
            return false;
        copy_part(member, part, inputs[i].data, false);
    }
    member->worker.executor->share = (struct batch_share){member->first_row, member->group->batch};
    return executor_bind(member->worker.executor, member->inputs, error);
}

// The first members take a row more than the rest. With fewer rows than members, the last ones rest.
bool device_group_bind(struct device_group *group, const ingot_tensor *inputs, struct error *error)
{
    group->batch = group->member_count > 1 ? common_batch(group->program, inputs) : 0;
    group->busy_count = (int)max_int(min_int(group->batch, group->member_count), 1);
    bool bound = true;
    for (int i = 0; i < group->busy_count && group->busy_count > 1 && bound; i++) {
        struct member *member = &group->members[i];
        member->first_row = i ? member[-1].first_row + member[-1].rows : 0;
        member->rows = group->batch / group->busy_count + (i < group->batch % group->busy_count);
        bound = bind_member(member, inputs, error);
    }
    if (group->busy_count > 1 && (bound || is_about_memory(error)))
        return bound;
    // A refusal must speak of the shapes that were fed.
    group->busy_count = 1;
    group->members->worker.executor->share = (struct batch_share){0};
    error_clear(error);
    return executor_bind(group->members->worker.executor, inputs, error);
}

// ---- Outputs ----

// The first worker to know an output's shape asks for the whole of it.
static bool provide_whole(struct device_group *group, int index, const ingot_tensor *whole,
                          struct error *error)
{
    struct joined *joined = &group->outputs[index];
    size_t shape_bytes = (size_t)whole->rank * sizeof *whole->shape;
    pthread_mutex_lock(&group->lock);
    bool provided = true;
    if (!joined->tensor.type) {
        ingot_tensor tensor = {whole->type, whole->rank, memcpy(joined->shape, whole->shape, shape_bytes),
                               NULL};
        provided = group->provide(group->argument, index, &tensor, error);
        joined->tensor = provided ? tensor : joined->tensor;
    } else if (memcmp(joined->shape, whole->shape, shape_bytes) != 0) {
        provided = fail(error, INGOT_BAD_INPUT, "the devices give output '%s' shapes that cannot be joined",
                        group->program->outputs[index].port.name);
    }
    pthread_mutex_unlock(&group->lock);
    return provided;
}

static bool provide_part(void *argument, int index, ingot_tensor *tensor, struct error *error)
{
    struct member *member = argument;
    struct device_group *group = member->group;
    const struct program_port *port = &group->program->outputs[index];
    struct part *part = &member->parts[group->program->input_count + index];
    ingot_tensor whole = {tensor->type, tensor->rank, part->shape, NULL};
    size_t bytes = type_size(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t size = tensor->shape[axis];
        part->shape[axis] = axis == port->split_axis ? size / member->rows * group->batch : size;
        bytes *= (size_t)size;
    }
    if (!provide_whole(group, index, &whole, error))
        return false;
    void *data = group->outputs[index].tensor.data;
    if (port->split_axis != NONE) {
        measure_part(part, tensor, port->split_axis, member->rows,
                     member->worker.executor->dims[port->split_inner]);
        return locate_part(member, part, data, &tensor->data, error);
    }
    // Every worker computes it, and the first one's is kept.
    bool located = member == group->members || reserve_copy(member, part, bytes, error);
    tensor->data = member == group->members ? data : part->copy.data;
    return located;
}

static void run_member(void *argument, int64_t index, int thread)
{
    (void)thread;
    struct device_group *group = argument;
    struct member *member = &group->members[index];
    if (!worker_run(&member->worker, provide_part, member, &member->error))
        return;
    for (int i = 0; i < group->program->output_count; i++)
        copy_part(member, &member->parts[group->program->input_count + i], group->outputs[i].tensor.data,
                  true);
}

bool device_group_run(struct device_group *group, output_provider *provide, void *argument,
                      struct error *error)
{
    if (group->busy_count == 1)
        return worker_run(&group->members->worker, provide, argument, error);
    group->provide = provide;
    group->argument = argument;
    for (int i = 0; i < group->program->output_count; i++)
        group->outputs[i].tensor.type = INGOT_UNDEFINED;
    bool done = pool_run(group->threads, group->busy_count, run_member, group) || fail_if_cancelled(0, error);
    for (struct member *member = group->members; member < group->members + group->busy_count; member++) {
        error->image = done ? member->error.image : error->image;
        if (done && member->error.status != INGOT_OK)
            done = fail(error, member->error.status, "%s (in rows %lld to %lld of the batch)",
                        error_message(&member->error), (long long)member->first_row,
                        (long long)(member->first_row + member->rows - 1));
        error_clear(&member->error);
    }
    return done;
}
