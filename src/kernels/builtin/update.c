// Writes a slice into a cache. Where the result is the cache's own memory, nothing else is touched.
#include <string.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"

enum { TASK_BYTES = 128 << 10 }; // of a copy

// Each tensor is [rows, positions, position_bytes].
struct update {
    const struct builtin_call *call;
    int axis;
    int64_t rows, position_bytes, task_positions, row_tasks;
};

struct range {
    int64_t begin, end;
};

static char *address(const struct update *update, const ingot_tensor *tensor, int64_t row, int64_t position)
{
    return (char *)tensor->data + (row * tensor->shape[update->axis] + position) * update->position_bytes;
}

static struct range written_range(const struct update *update, int64_t row)
{
    const struct builtin_call *call = update->call;
    int64_t begin = call->dims[UPDATE_HELD], count = call->inputs[1].shape[update->axis];
    if (call->input_count > 2) {
        int64_t item = row / (update->rows / call->inputs[0].shape[0]);
        begin = min_int(max_int(((const int64_t *)call->inputs[2].data)[item], 0), begin);
        count = min_int(max_int(((const int64_t *)call->inputs[3].data)[item], 0), count);
    }
    return (struct range){begin, min_int(begin + count, call->dims[UPDATE_LENGTH])};
}

// Gives these positions of a row their values.
static void fill(const struct update *update, int64_t row, struct range part)
{
    const struct builtin_call *call = update->call;
    struct range written = written_range(update, row);
    int64_t first_new = min_int(max_int(written.begin, part.begin), part.end);
    int64_t first_zero = min_int(max_int(written.end, first_new), part.end);
    if (part.begin < first_new)
        memcpy(address(update, call->outputs, row, part.begin),
               address(update, call->inputs, row, part.begin),
               (size_t)((first_new - part.begin) * update->position_bytes));
    if (first_new < first_zero)
        memcpy(address(update, call->outputs, row, first_new),
               address(update, &call->inputs[1], row, first_new - written.begin),
               (size_t)((first_zero - first_new) * update->position_bytes));
    memset(address(update, call->outputs, row, first_zero), 0,
           (size_t)((part.end - first_zero) * update->position_bytes));
}

static void copy_task(void *argument, int64_t index, int thread __attribute__((unused)))
{
    const struct update *update = argument;
    int64_t begin = index % update->row_tasks * update->task_positions;
    fill(update, index / update->row_tasks,
         (struct range){begin, min_int(begin + update->task_positions, update->call->dims[UPDATE_LENGTH])});
}

static bool write_in_place(const struct update *update, struct error *error)
{
    const struct builtin_call *call = update->call;
    for (int64_t row = 0; row < update->rows; row++) {
        struct range part = written_range(update, row);
        part.end = max_int(part.end, call->dims[UPDATE_READ]);
        int64_t lost = max_int(min_int(part.end, call->dims[UPDATE_HELD]) - part.begin, 0);
        if (!journal_save(call->journal, address(update, call->outputs, row, part.begin),
                          (size_t)(lost * update->position_bytes), error))
            return false;
        fill(update, row, part);
    }
    return true;
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *result = call->outputs;
    if (element_count(result) == 0)
        return true;
    struct update update = {call, *(const int *)call->parameters, .rows = 0};
    update.rows = count_between(result, 0, update.axis);
    update.position_bytes =
        count_between(result, update.axis + 1, result->rank) * (int64_t)type_size(result->type);
    if (result->data == call->inputs[0].data)
        return write_in_place(&update, error);
    int64_t length = call->dims[UPDATE_LENGTH];
    update.task_positions = divide_up(TASK_BYTES, update.position_bytes);
    update.row_tasks = divide_up(length, update.task_positions);
    bool is_large = update.rows * length * update.position_bytes >= TASK_BYTES;
    pool_run(is_large ? call->pool : NULL, update.rows * update.row_tasks, copy_task, &update);
    return true;
}

const struct builtin_kernel update_kernel = {"update", run, FOLD_ALWAYS};
