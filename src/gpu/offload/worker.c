// Gives an executor's buffers their memory on GPUs, and queues its launches and transfers.
#include "gpu/offload/worker.h"

#include <stdlib.h>

static struct worker *worker_of(struct offload *offload)
{
    return (struct worker *)offload;
}

static struct device_queue *queue_of(struct offload *offload, int placement)
{
    return &worker_of(offload)->queues[placement];
}

// ---- Memory ----

static bool copy(struct offload *offload, int placement, struct device_address to, struct device_address from,
                 size_t bytes, struct error *error)
{
    const struct gpu_stream *stream = &queue_of(offload, placement)->stream;
    return !bytes || stream->device->calls->copy(stream->device, stream->queue, to, from, bytes, error);
}

// Queued work may still be using it. If that work has failed, the end of the run says so.
static void release(struct offload *offload, struct region region)
{
    const struct gpu_stream *stream = &queue_of(offload, region.placement)->stream;
    struct error ignored = {0};
    if (!region.data)
        return;
    stream->device->calls->finish(stream->device, stream->queue, &ignored);
    error_clear(&ignored);
    stream->device->calls->free(stream->device, region.data);
}

static bool resize(struct offload *offload, struct region *region, size_t kept, size_t capacity,
                   struct error *error)
{
    const struct device *device = queue_of(offload, region->placement)->stream.device;
    if (!kept) {
        release(offload, *region);
        *region = (struct region){.placement = region->placement};
    }
    void *memory = NULL;
    if (!device->calls->allocate(device, capacity, &memory, error))
        return false;
    bool copied = copy(offload, region->placement, (struct device_address){memory, 0},
                       (struct device_address){region->data, 0}, kept, error);
    release(offload, *region);
    *region = (struct region){memory, capacity, region->placement};
    return copied;
}

static bool reserve(struct offload *offload, struct region *region, int placement, size_t bytes,
                    struct error *error)
{
    region->placement = placement;
    return (region->data && bytes <= region->capacity) || resize(offload, region, 0, bytes, error);
}

static bool prepare(struct executor *executor, struct error *error)
{
    const struct program *program = executor->program;
    for (int i = 1; i <= program->gpu_placements; i++)
        if (!reserve(executor->offload, &executor->gpu_workspaces[i], i, executor->gpu_sizes[i], error))
            return false;
    for (int i = 0; i < program->buffer_count; i++) {
        const struct buffer *buffer = &program->buffers[i];
        if (buffer->kind == BUFFER_CONSTANT && buffer->placement != ON_HOST)
            executor->gpu_addresses[i].memory =
                queue_of(executor->offload, buffer->placement)->module->constants.items[buffer->index];
    }
    return true;
}

// The input or output that a transfer serves, if it is on the transfer's device and can hold these bytes.
static struct device_tensor *device_tensor_at(const struct executor *executor, const struct step *step,
                                              size_t bytes)
{
    const struct worker *worker = worker_of(executor->offload);
    if (!step || !worker->inputs || step->transfer.port == NONE)
        return NULL;
    bool uploads = executor->program->buffers[step->transfer.to.buffer].placement != ON_HOST;
    struct device_tensor *tensor = &(uploads ? worker->inputs : worker->outputs)[step->transfer.port];
    bool fits = tensor->device == worker->queues[step->placement].stream.device &&
                (!tensor->callers || tensor->capacity == bytes);
    return fits ? tensor : NULL;
}

static bool locate_output(struct device_tensor *output, size_t bytes, struct device_address *address,
                          struct error *error)
{
    if (output->past && output->past->capacity != bytes)
        output->past = NULL;
    bool located = output->callers || output->past || device_tensor_reserve(output, bytes, error);
    *address = (output->past ?: output)->address;
    return located;
}

static bool give_memory(struct executor *executor, int index, struct error *error)
{
    const struct worker *worker = worker_of(executor->offload);
    const struct buffer *buffer = &executor->program->buffers[index];
    struct device_address *address = &executor->gpu_addresses[index];
    size_t bytes = 0;
    if (!buffer_bytes(buffer, executor->dims, &bytes, error))
        return false;
    size_t exact = (size_t)(executor->dims[buffer->count] * buffer->element_bytes);
    struct device_tensor *output =
        executor == worker->executor ? device_tensor_at(executor, worker->downloads[index], exact) : NULL;
    bool given = true;
    if (output) {
        given = locate_output(output, exact, address, error);
    } else if (buffer->kind == BUFFER_LATE) {
        struct region *slot = &executor->late_slots[buffer->index];
        // One that has grown, such as a cache, is likely to grow again.
        size_t spare = slot->data && bytes > slot->capacity ? slot->capacity / 2 : 0;
        given = reserve(executor->offload, slot, buffer->placement, bytes + spare, error);
        *address = (struct device_address){slot->data, 0};
    } else {
        *address = (struct device_address){executor->gpu_workspaces[buffer->placement].data,
                                           (int64_t)executor->layout.offsets[index]};
    }
    return given;
}

// ---- Steps ----

static bool finish(const struct executor *executor, struct device_queue *queue, struct error *error)
{
    int source = NONE;
    return gpu_stream_finish(&queue->stream, &source, error) || blame(executor, source, error);
}

static bool launch(struct executor *executor, struct device_queue *queue, const struct step *step,
                   struct error *error)
{
    if (step->kind == STEP_BUILTIN)
        return run_update(executor, step, &queue->stream, queue->module->codes[step->kernel], &queue->journal,
                          error) ||
               blame(executor, step->source, error);
    struct gpu_call call = {.program = executor->program,
                            .step = step,
                            .code = queue->module->codes[step->kernel],
                            .dims = executor->dims,
                            .buffers = executor->gpu_addresses};
    if (step->kind != STEP_NESTS && step->heavy.packed_buffer != NONE)
        call.packed = executor->gpu_addresses[step->heavy.packed_buffer];
    if (step->kind != STEP_NESTS && step->heavy.bias_buffer != NONE)
        call.bias = executor->gpu_addresses[step->heavy.bias_buffer];
    return gpu_launch(&queue->stream, &call, error) || blame(executor, step->source, error);
}

// Whether it is an output that has taken the memory of an input.
static bool overwrites_past(const struct executor *executor, int index)
{
    const struct buffer *buffer = &executor->program->buffers[index];
    const struct program_port *port =
        buffer->kind == BUFFER_OUTPUT ? &executor->program->outputs[buffer->index] : NULL;
    return port && port->is_in_place && executor->addresses[index] == executor->inputs[port->past].data;
}

static bool transfer(struct executor *executor, struct device_queue *queue, const struct step *step,
                     struct error *error)
{
    const struct transfer_step *ends = &step->transfer;
    size_t bytes = (size_t)executor->dims[step->bytes];
    if (!bytes)
        return true;
    if (executor->program->buffers[ends->to.buffer].placement != ON_HOST)
        return gpu_upload(&queue->stream, executor_gpu_address(executor, ends->to),
                          executor_address(executor, ends->from), bytes, error);
    void *to = executor_address(executor, ends->to);
    return (!overwrites_past(executor, ends->to.buffer) ||
            journal_save(executor->journal, to, bytes, error)) &&
           gpu_download(&queue->stream, to, executor_gpu_address(executor, ends->from), bytes, error);
}

// An input is read where it is. An output was mostly computed in its place, and is otherwise copied there.
static bool stay_on_device(struct executor *executor, const struct step *step, struct device_tensor *tensor,
                           struct error *error)
{
    const struct transfer_step *ends = &step->transfer;
    size_t bytes = (size_t)executor->dims[step->bytes];
    if (executor->program->buffers[ends->to.buffer].placement != ON_HOST) {
        executor->gpu_addresses[ends->to.buffer] = tensor->address;
        return true;
    }
    struct device_address from = executor_gpu_address(executor, ends->from), to;
    if (!locate_output(tensor, bytes, &to, error))
        return false;
    tensor->written = true;
    return (from.memory == to.memory && from.offset == to.offset) ||
           copy(executor->offload, step->placement, to, from, bytes, error);
}

static bool note_step(const struct executor *executor, struct device_queue *queue, const struct step *step,
                      ingot_span span, struct error *error)
{
    struct trace_record record = {.type = INGOT_EVENT_COPY, .level = (uint8_t)span.level};
    if (step->kind == STEP_TRANSFER) {
        record.name = step->transfer.profile_name;
    } else {
        record.kernel = &executor->program->kernels->kernels[step->kernel];
        record.type = INGOT_EVENT_KERNEL;
    }
    struct device_work work = {
        {executor->dims[step->flops], executor->dims[step->bytes]}, span.begin, queue->stream.device->name};
    bool timed = timer_end(&queue->timer, &queue->stream, record, work, error);
    trace_end(span, step->kind == STEP_TRANSFER ? "transfer" : "launch", INGOT_EVENT_LAUNCH,
              INGOT_ROLE_ORDINARY);
    return timed;
}

static bool run_step(struct executor *executor, const struct step *step, struct error *error)
{
    struct device_queue *queue = queue_of(executor->offload, step->placement);
    bool moves = step->kind == STEP_TRANSFER;
    struct device_tensor *tensor =
        moves ? device_tensor_at(executor, step, (size_t)executor->dims[step->bytes]) : NULL;
    if (tensor)
        return stay_on_device(executor, step, tensor, error);
    ingot_span span = trace_begin(INGOT_OPERATOR_LEVEL);
    if ((span.begin && !timer_begin(&queue->timer, &queue->stream, error)) ||
        !(moves ? transfer : launch)(executor, queue, step, error) ||
        (span.begin && !note_step(executor, queue, step, span, error)))
        return false;
    // The host must not act on what was computed from a faulty index.
    bool downloads = moves && executor->program->buffers[step->transfer.to.buffer].placement == ON_HOST;
    return !downloads || finish(executor, queue, error);
}

// ---- Workers ----

static void find_downloads(struct worker *worker, const struct program *program)
{
    for (const struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (step->kind != STEP_TRANSFER || step->transfer.port == NONE)
            continue;
        const struct buffer *to = &program->buffers[step->transfer.to.buffer];
        if (to->placement == ON_HOST && to->count == program->buffers[step->transfer.from.buffer].count)
            worker->downloads[step->transfer.from.buffer] = step;
    }
}

bool worker_open(struct worker *worker, const struct program *program,
                 const struct device_program *device_program, int number, struct pool *pool,
                 struct quota *quota, struct error *error)
{
    worker->offload = (struct offload){prepare, give_memory, run_step, resize, release, copy};
    worker->queues = calloc(1 + (size_t)program->gpu_placements, sizeof *worker->queues);
    worker->downloads = calloc(1 + (size_t)program->buffer_count, sizeof(const struct step *));
    worker->executor = executor_create(program, pool, quota);
    if (!worker->queues || !worker->downloads || !worker->executor)
        return fail_no_memory(error);
    worker->executor->offload = &worker->offload;
    find_downloads(worker, program);
    while (worker->queue_count < program->gpu_placements) {
        const struct device_placement *placement = &device_program->placements[++worker->queue_count];
        struct device_queue *queue = &worker->queues[worker->queue_count];
        queue->module = &placement->modules[number % placement->device_count];
        if (!gpu_stream_open(&queue->stream, queue->module->device, error))
            return false;
    }
    return true;
}

void worker_close(struct worker *worker)
{
    executor_free(worker->executor);
    worker_settle(worker, true);
    for (int i = 1; i <= worker->queue_count; i++) {
        if (worker->queues[i].journal.saved.data)
            release(&worker->offload, worker->queues[i].journal.saved);
        gpu_stream_close(&worker->queues[i].stream);
        timer_free(&worker->queues[i].timer, worker->queues[i].module->device);
    }
    free(worker->queues);
    free((void *)worker->downloads);
}

void worker_settle(struct worker *worker, bool keeps)
{
    for (int i = 1; i <= worker->queue_count; i++)
        device_journal_settle(&worker->queues[i].journal, &worker->queues[i].stream, keeps);
}

bool worker_run(struct worker *worker, output_provider *provide, void *argument, struct error *error)
{
    bool done = executor_run(worker->executor, provide, argument, error);
    for (int i = 1; i <= worker->queue_count; i++) {
        struct device_queue *queue = &worker->queues[i];
        struct error later = {0};
        struct error *report = done ? error : &later;
        done &= finish(worker->executor, queue, report);
        done &= timer_flush(&queue->timer, &queue->stream, done ? error : &later);
        error_clear(&later);
    }
    return done;
}
