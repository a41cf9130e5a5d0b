// The host knows where each item of the batch is written, so it launches a splice for each run of items that
// are alike, and knows exactly what must be saved.
#include "gpu/offload/update.h"

#include <stdlib.h>

#include "gpu/launch/code.h"
#include "kernels/builtin/numeric.h"

enum { PAST, SLICE, KEPT, TAKEN }; // an update's inputs

// How to put them back.
struct saved_rows {
    struct saved_rows *earlier;
    const struct gpu_code *code;
    struct gpu_splice splice;
    int64_t offset; // in the journal's memory
    struct device_address cache;
};

struct update {
    struct executor *executor;
    const struct step *step;
    struct gpu_stream *stream;
    const struct gpu_code *code;
    struct device_journal *journal;
    const struct operand *tensors[SPLICE_MEMORIES]; // the past, the slice and the result
    int axis;
    int64_t held, length, read; // positions
    int64_t position_elements, element_bytes;
};

struct range {
    int64_t begin, end;
};

static int64_t count_axes(const struct update *update, const struct operand *tensor, int begin, int end)
{
    int64_t count = 1;
    for (int axis = begin; axis < end; axis++)
        count *= update->executor->dims[tensor->sizes[axis]];
    return count;
}

static int64_t positions_of(const struct update *update, const struct operand *tensor)
{
    return update->executor->dims[tensor->sizes[update->axis]];
}

static int64_t at_most(const struct update *update, int input, int64_t item, int64_t most)
{
    const struct builtin_step *builtin = &update->step->builtin;
    if (input >= builtin->input_count)
        return most;
    const int64_t *numbers = executor_address(update->executor, builtin->operands[input].place);
    return min_int(max_int(numbers[item], 0), most);
}

static struct range written_range(const struct update *update, int64_t item)
{
    int64_t begin = at_most(update, KEPT, item, update->held);
    int64_t count = at_most(update, TAKEN, item, positions_of(update, update->tensors[SLICE]));
    return (struct range){begin, min_int(begin + count, update->length)};
}

static bool save(const struct update *update, struct device_address cache, const struct gpu_splice *written,
                 struct error *error)
{
    struct device_journal *journal = update->journal;
    struct offload *offload = update->executor->offload;
    int64_t width = min_int(written->last, update->held * update->position_elements) - written->first;
    if (width <= 0)
        return true;
    size_t offset = journal->saved_bytes;
    size_t end = offset + (size_t)round_up(written->rows * width * update->element_bytes, sizeof(int64_t));
    journal->saved.placement = update->step->placement;
    if (end > journal->saved.capacity && !offload->resize(offload, &journal->saved, offset, 2 * end, error))
        return false;
    struct saved_rows *rows = malloc(sizeof *rows);
    if (!rows)
        return fail_no_memory(error);
    cache.offset += written->first * update->element_bytes;
    struct gpu_splice copy = {.slice_row = written->result_row,
                              .result_row = width,
                              .rows = written->rows,
                              .end = width,
                              .last = width};
    struct device_address addresses[] = {{0}, cache, {journal->saved.data, (int64_t)offset}};
    if (!gpu_launch_splice(update->stream, update->code, copy, addresses, error)) {
        free(rows);
        return false;
    }
    copy.slice_row = width;
    copy.result_row = written->result_row;
    *rows = (struct saved_rows){journal->last, update->code, copy, (int64_t)offset, cache};
    journal->last = rows;
    journal->saved_bytes = end;
    return true;
}

static bool write_rows(const struct update *update, struct range rows, struct range written,
                       struct error *error)
{
    struct device_address addresses[SPLICE_MEMORIES];
    int64_t strides[SPLICE_MEMORIES], width = update->position_elements;
    for (int i = 0; i < SPLICE_MEMORIES; i++) {
        addresses[i] = executor_gpu_address(update->executor, update->tensors[i]->place);
        strides[i] = positions_of(update, update->tensors[i]) * width;
    }
    // An empty past may have the address of anything.
    bool is_in_place = strides[0] == strides[2] && addresses[0].memory == addresses[2].memory &&
                       addresses[0].offset == addresses[2].offset && update->held > 0;
    for (int i = 0; i < SPLICE_MEMORIES; i++)
        addresses[i].offset += rows.begin * strides[i] * update->element_bytes;
    struct gpu_splice splice = {
        .past_row = strides[0],
        .slice_row = strides[1],
        .result_row = strides[2],
        .rows = rows.end - rows.begin,
        .first = is_in_place ? written.begin * width : 0,
        .begin = written.begin * width,
        .end = written.end * width,
        .last = (is_in_place ? max_int(written.end, update->read) : update->length) * width,
    };
    return (!is_in_place || save(update, addresses[2], &splice, error)) &&
           gpu_launch_splice(update->stream, update->code, splice, addresses, error);
}

bool run_update(struct executor *executor, const struct step *step, struct gpu_stream *stream,
                const struct gpu_code *code, struct device_journal *journal, struct error *error)
{
    const struct builtin_step *builtin = &step->builtin;
    const struct operand *result = &builtin->operands[builtin->input_count];
    struct update update = {executor,
                            step,
                            stream,
                            code,
                            journal,
                            {&builtin->operands[PAST], &builtin->operands[SLICE], result},
                            .axis = *(const int *)builtin->parameters,
                            .held = executor->dims[builtin->dims[UPDATE_HELD]],
                            .length = executor->dims[builtin->dims[UPDATE_LENGTH]],
                            .read = executor->dims[builtin->dims[UPDATE_READ]],
                            .element_bytes = (int64_t)type_size(result->type)};
    for (int axis = 0; axis < result->rank; axis++)
        if (executor->dims[result->sizes[axis]] == 0)
            return true;
    update.position_elements = count_axes(&update, result, update.axis + 1, result->rank);
    int64_t items = builtin->input_count > KEPT ? count_axes(&update, result, 0, 1) : 1;
    int64_t item_rows = count_axes(&update, result, 0, update.axis) / items;
    for (int64_t first = 0, end = 1; first < items; end++) {
        struct range written = written_range(&update, first), next = written_range(&update, end % items);
        if (end < items && next.begin == written.begin && next.end == written.end)
            continue;
        if (!write_rows(&update, (struct range){first * item_rows, end * item_rows}, written, error))
            return false;
        first = end;
    }
    return true;
}

// A device that cannot put them back has failed for good, and its next run says so.
void device_journal_settle(struct device_journal *journal, struct gpu_stream *stream, bool keeps)
{
    struct error ignored = {0};
    bool undoes = !keeps && journal->last;
    while (journal->last) {
        struct saved_rows *rows = journal->last;
        struct device_address addresses[] = {{0}, {journal->saved.data, rows->offset}, rows->cache};
        if (undoes)
            gpu_launch_splice(stream, rows->code, rows->splice, addresses, &ignored);
        journal->last = rows->earlier;
        free(rows);
    }
    if (undoes)
        stream->device->calls->finish(stream->device, stream->queue, &ignored);
    error_clear(&ignored);
    journal->saved_bytes = 0;
}
