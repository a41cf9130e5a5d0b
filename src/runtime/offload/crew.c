// Shares a batch out among workers, and joins what they give.
#include "runtime/offload/crew.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/offload/worker.h"

// A worker's part of an input or an output. In memory the whole is [outer, batch, row_bytes].
struct part {
    int64_t shape[MAX_RANK];
    size_t outer, row_bytes;
    struct region copy; // where the part is not one piece of the whole
    bool is_copied;
};

struct member {
    struct worker worker;
    struct crew *crew;
    int64_t first_row, rows;
    ingot_tensor *inputs;
    struct part *parts; // inputs, then outputs
    struct error error;
};

struct joined {
    ingot_tensor tensor; // of type INGOT_UNDEFINED until a worker has asked for it
    int64_t shape[MAX_RANK];
};

struct crew {
    const struct program *program;
    struct pool *threads;        // one for each member
    const struct step **uploads; // by input: the transfer that is all that reads it, or NULL
    struct allowance *allowance;
    int member_count, busy_count;
    int64_t batch;

    pthread_mutex_t lock; // for the outputs
    struct joined *outputs;
    output_provider *provide;
    void *argument;
    struct member members[];
};

static bool open_members(struct crew *crew, const struct installation *installation, struct pool *pool,
                         struct error *error)
{
    const struct program *program = crew->program;
    while (crew->member_count < installation->widest) {
        struct member *member = &crew->members[crew->member_count++];
        member->crew = crew;
        member->inputs = calloc(1 + (size_t)program->input_count, sizeof *member->inputs);
        member->parts =
            calloc(1 + (size_t)(program->input_count + program->output_count), sizeof *member->parts);
        if (!member->inputs || !member->parts)
            return fail_no_memory(error);
        if (!worker_open(&member->worker, program, installation, crew->member_count - 1, pool, error))
            return false;
    }
    return crew->member_count == 1 || (crew->threads = pool_create_uncapped(crew->member_count, error));
}

struct crew *crew_create(const struct program *program, const struct installation *installation,
                         struct pool *pool, struct error *error)
{
    struct crew *crew = calloc(1, sizeof *crew + (size_t)installation->widest * sizeof crew->members[0]);
    if (!crew) {
        fail_no_memory(error);
        return NULL;
    }
    crew->program = program;
    pthread_mutex_init(&crew->lock, NULL);
    crew->outputs = calloc(1 + (size_t)program->output_count, sizeof *crew->outputs);
    crew->uploads = calloc(1 + (size_t)program->input_count, sizeof(const struct step *));
    bool allocated = crew->outputs && crew->uploads;
    if (!allocated)
        fail_no_memory(error);
    if (!allocated || !open_members(crew, installation, pool, error)) {
        crew_free(crew);
        return NULL;
    }
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++)
        if (step->kind == STEP_TRANSFER && step->transfer.port != NONE &&
            program->buffers[step->transfer.from.buffer].kind == BUFFER_INPUT)
            crew->uploads[step->transfer.port] = step;
    return crew;
}

void crew_supervise(struct crew *crew, struct supervisor *supervisor)
{
    crew->allowance = &supervisor->allowance;
    for (int i = 0; i < crew->member_count; i++)
        executor_supervise(crew->members[i].worker.executor, supervisor);
}

static void release_copies(const struct crew *crew, struct member *member)
{
    for (int i = 0; member->parts && i < crew->program->input_count + crew->program->output_count; i++)
        region_release(crew->allowance, &member->parts[i].copy);
}

void crew_release_memory(struct crew *crew)
{
    for (struct member *member = crew->members; member < crew->members + crew->member_count; member++) {
        executor_release_memory(member->worker.executor);
        release_copies(crew, member);
    }
}

void crew_free(struct crew *crew)
{
    if (!crew)
        return;
    pool_free(crew->threads);
    for (struct member *member = crew->members; member < crew->members + crew->member_count; member++) {
        worker_close(&member->worker);
        release_copies(crew, member);
        free(member->parts);
        free(member->inputs);
    }
    pthread_mutex_destroy(&crew->lock);
    free(crew->outputs);
    free((void *)crew->uploads);
    free(crew);
}

bool crew_reads_in_place(const struct crew *crew, int input, const struct device *device)
{
    const struct step *upload = crew->uploads[input];
    return crew->member_count == 1 && upload &&
           crew->members->worker.posts[upload->placement].stream.device == device;
}

void crew_set_residents(struct crew *crew, struct resident *inputs, struct resident *outputs)
{
    if (crew->member_count == 1) {
        crew->members->worker.inputs = inputs;
        crew->members->worker.outputs = outputs;
    }
}

size_t crew_workspace_bytes(const struct crew *crew)
{
    size_t bytes = 0;
    for (int i = 0; i < crew->busy_count; i++)
        bytes += executor_workspace_bytes(crew->members[i].worker.executor);
    return bytes;
}

const struct executor *crew_first_executor(const struct crew *crew)
{
    return crew->members->worker.executor;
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
    size_t row = piece * (size_t)member->crew->batch + (size_t)member->first_row;
    return displaced(whole, row * part->row_bytes);
}

static bool reserve_copy(const struct member *member, struct part *part, size_t bytes, struct error *error)
{
    return region_reserve(member->crew->allowance, &part->copy, bytes, "a device's part of the batch", error);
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

static enum binding bind_member(struct member *member, const ingot_tensor *inputs, struct error *error)
{
    const struct program *program = member->crew->program;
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
            return BINDING_REFUSED;
        copy_part(member, part, inputs[i].data, false);
    }
    member->worker.executor->share = (struct batch_share){member->first_row, member->crew->batch};
    return executor_bind(member->worker.executor, member->inputs, error);
}

// The first members take a row more than the rest. With fewer rows than members, the last ones rest.
enum binding crew_bind(struct crew *crew, const ingot_tensor *inputs, struct error *error)
{
    crew->batch = crew->member_count > 1 ? common_batch(crew->program, inputs) : 0;
    crew->busy_count = (int)max_int(min_int(crew->batch, crew->member_count), 1);
    enum binding binding = BINDING_DONE;
    for (int i = 0; i < crew->busy_count && crew->busy_count > 1 && binding == BINDING_DONE; i++) {
        struct member *member = &crew->members[i];
        member->first_row = i ? member[-1].first_row + member[-1].rows : 0;
        member->rows = crew->batch / crew->busy_count + (i < crew->batch % crew->busy_count);
        binding = bind_member(member, inputs, error);
    }
    if (crew->busy_count > 1 && (binding == BINDING_DONE || is_about_memory(error)))
        return binding;
    // A refusal must speak of the shapes that were fed.
    crew->busy_count = 1;
    crew->members->worker.executor->share = (struct batch_share){0};
    error_clear(error);
    return executor_bind(crew->members->worker.executor, inputs, error);
}

// ---- Outputs ----

// The first worker to know an output's shape asks for the whole of it.
static bool provide_whole(struct crew *crew, int index, const ingot_tensor *whole, struct error *error)
{
    struct joined *joined = &crew->outputs[index];
    size_t shape_bytes = (size_t)whole->rank * sizeof *whole->shape;
    pthread_mutex_lock(&crew->lock);
    bool provided = true;
    if (!joined->tensor.type) {
        ingot_tensor tensor = {whole->type, whole->rank, memcpy(joined->shape, whole->shape, shape_bytes),
                               NULL};
        provided = crew->provide(crew->argument, index, &tensor, error);
        joined->tensor = provided ? tensor : joined->tensor;
    } else if (memcmp(joined->shape, whole->shape, shape_bytes) != 0) {
        provided = fail(error, INGOT_BAD_INPUT, "the devices give output '%s' shapes that cannot be joined",
                        crew->program->outputs[index].port.name);
    }
    pthread_mutex_unlock(&crew->lock);
    return provided;
}

static bool provide_part(void *argument, int index, ingot_tensor *tensor, struct error *error)
{
    struct member *member = argument;
    struct crew *crew = member->crew;
    const struct program_port *port = &crew->program->outputs[index];
    struct part *part = &member->parts[crew->program->input_count + index];
    ingot_tensor whole = {tensor->type, tensor->rank, part->shape, NULL};
    size_t bytes = type_size(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t size = tensor->shape[axis];
        part->shape[axis] = axis == port->split_axis ? size / member->rows * crew->batch : size;
        bytes *= (size_t)size;
    }
    if (!provide_whole(crew, index, &whole, error))
        return false;
    void *data = crew->outputs[index].tensor.data;
    if (port->split_axis != NONE) {
        measure_part(part, tensor, port->split_axis, member->rows,
                     member->worker.executor->dims[port->split_inner]);
        return locate_part(member, part, data, &tensor->data, error);
    }
    // Every worker computes it, and the first one's is kept.
    bool located = member == crew->members || reserve_copy(member, part, bytes, error);
    tensor->data = member == crew->members ? data : part->copy.data;
    return located;
}

static void run_member(void *argument, int64_t index, int thread)
{
    (void)thread;
    struct crew *crew = argument;
    struct member *member = &crew->members[index];
    if (!worker_run(&member->worker, provide_part, member, &member->error))
        return;
    for (int i = 0; i < crew->program->output_count; i++)
        copy_part(member, &member->parts[crew->program->input_count + i], crew->outputs[i].tensor.data, true);
}

bool crew_run(struct crew *crew, output_provider *provide, void *argument, struct error *error)
{
    if (crew->busy_count == 1)
        return worker_run(&crew->members->worker, provide, argument, error);
    crew->provide = provide;
    crew->argument = argument;
    for (int i = 0; i < crew->program->output_count; i++)
        crew->outputs[i].tensor.type = INGOT_UNDEFINED;
    pool_run(crew->threads, crew->busy_count, run_member, crew);
    bool done = true;
    for (struct member *member = crew->members; member < crew->members + crew->busy_count; member++) {
        if (done && member->error.status != INGOT_OK)
            done = fail(error, member->error.status, "%s (in rows %lld to %lld of the batch)",
                        error_message(&member->error), (long long)member->first_row,
                        (long long)(member->first_row + member->rows - 1));
        error_clear(&member->error);
    }
    return done;
}
