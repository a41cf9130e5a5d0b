// Launches fused kernels: gathers their arguments, and shares their rows and columns among threads.
#include <math.h>

#include "kernels/fused/evaluator.h"
#include "runtime/executor/state.h"

// A task of fewer additions than this, about 3 microseconds, is not worth waking a thread or moving its data
// for. Several tasks a thread even out a core that is slow or busy.
enum { LEAST_TASK_COST = 1 << 16, TASKS_PER_THREAD = 4, COLUMN_STEP = 64 };

// Some milliseconds. A run can be stopped only between tasks.
enum { MOST_TASK_COST = 1 << 28 };

// The nests of a step are the sides of a pad or a concat, and often read the same rows. So they take turns,
// and each moves about this much on each thread in a turn.
enum { TURN_BYTES = 192 << 10 };

// About a second. Generated code finishes each row that it begins, and the evaluator can stop inside one.
#define MOST_COMPILED_ROW_COST 0x1p34

// A compiled library has no stages for the evaluator to run.
static bool is_compiled(const struct nest_launch *launch, const int64_t *dims)
{
    const struct nest *nest = &launch->nest;
    if (!launch->function || !nest->stages || nest->loop_count == nest->outer_count)
        return launch->function != NULL;
    int64_t columns = nest->by_columns ? min_int(nest_columns(nest, dims), COLUMN_STEP) : 1;
    return (double)nest_inner_positions(nest, dims) * (double)columns * launch->cost <=
           MOST_COMPILED_ROW_COST;
}

void call_nest(const struct executor *executor, const struct nest_launch *launch,
               const struct nest_call *call)
{
    if (is_compiled(launch, call->dims))
        launch->function(call);
    else
        evaluate_nest(executor->program->target.isa, &launch->nest, call);
}

struct nest_job nest_job_prepare(struct executor *executor, const struct nest_launch *launch)
{
    for (int i = 0; i < launch->nest.buffer_count; i++)
        executor->call_buffers[i] = executor_address(executor, launch->buffers[i]);
    for (int i = 0; i < launch->nest.dim_count; i++)
        executor->call_dims[i] = executor->dims[launch->dims[i]];
    size_t scratch_bytes = (is_compiled(launch, executor->call_dims)
                                ? nest_scratch_bytes
                                : evaluator_scratch_bytes)(&launch->nest, executor->call_dims);
    return (struct nest_job){executor, launch, scratch_bytes};
}

struct nest_room nest_room_for(struct executor *executor, const struct step *step)
{
    int64_t argument_bytes = executor->program->widest_step * (int64_t)(sizeof(void *) + sizeof(int64_t));
    struct nest_room room = {(size_t)round_up(argument_bytes, LINE_BYTES), 0};
    for (int i = 0; i < step->nest_count; i++) {
        size_t bytes = nest_job_prepare(executor, &step->nests[i]).scratch_bytes;
        room.scratch_bytes = bytes > room.scratch_bytes ? bytes : room.scratch_bytes;
    }
    return room;
}

struct nest_call nest_call_in(const struct executor *executor, const struct nest_launch *launch,
                              struct nest_room room, char *memory, int thread)
{
    void **buffers = (void **)memory;
    int64_t *dims = (int64_t *)(buffers + launch->nest.buffer_count);
    for (int i = 0; i < launch->nest.buffer_count; i++)
        buffers[i] = executor_address(executor, launch->buffers[i]);
    for (int i = 0; i < launch->nest.dim_count; i++)
        dims[i] = executor->dims[launch->dims[i]];
    return (struct nest_call){.buffers = buffers,
                              .dims = dims,
                              .scratch = memory + room.argument_bytes,
                              .fault = &executor->faults[thread]};
}

void nest_job_run(void *argument, int thread, int64_t row_begin, int64_t row_end, int64_t column_begin,
                  int64_t column_end)
{
    const struct nest_job *job = argument;
    const struct executor *executor = job->executor;
    struct nest_call call = {
        .buffers = executor->call_buffers,
        .dims = executor->call_dims,
        .row_begin = row_begin,
        .row_end = row_end,
        .column_begin = column_begin,
        .column_end = column_end,
        .scratch = executor->scratch->data + (size_t)thread * job->scratch_bytes,
        .fault = &executor->faults[thread],
    };
    call_nest(executor, job->launch, &call);
}

bool nest_job_finish(const struct nest_job *job, struct error *error)
{
    struct fault found = {0};
    for (int i = 0; i < job->executor->threads; i++) {
        if (job->executor->faults[i].raised) {
            found = job->executor->faults[i];
            job->executor->faults[i].raised = 0;
        }
    }
    if (!found.raised)
        return true;
    fail_index(error, found.index, found.extent);
    return blame(job->executor, job->launch->sites[found.site], error);
}

struct split {
    struct nest_job job;
    int64_t first_row, rows, columns;
    int64_t task_rows, task_columns, column_tasks;
};

static void run_task(void *argument, int64_t index, int thread)
{
    struct split *split = argument;
    int64_t row = index / split->column_tasks * split->task_rows;
    int64_t column = index % split->column_tasks * split->task_columns;
    nest_job_run(&split->job, thread, split->first_row + row,
                 split->first_row + min_int(row + split->task_rows, split->rows), column,
                 min_int(column + split->task_columns, split->columns));
}

static int64_t count_tasks(double cost, int threads)
{
    double tasks = fmax(threads * TASKS_PER_THREAD, cost / MOST_TASK_COST);
    return (int64_t)fmin(tasks, cost / LEAST_TASK_COST);
}

// Generated code transposes tiles of the last row loop, so parts of a map's rows do not cut those.
static int64_t rows_in_part(const struct nest *nest, const int64_t *dims, int64_t rows, int64_t parts)
{
    enum { TILE_ROWS = 32 };
    int64_t each = divide_up(rows, parts);
    if (!nest_is_map(nest) || nest->loop_count < 2 || nest_columns(nest, dims) < 4 * (int64_t)COLUMN_STEP)
        return each;
    return round_up(each, min_int(amount_value(nest->extents[nest->loop_count - 2], dims), TILE_ROWS));
}

static bool run_nest(struct executor *executor, const struct nest_launch *launch, int64_t turn, int64_t turns,
                     struct error *error)
{
    struct split split = {.job = nest_job_prepare(executor, launch)};
    if (nest_is_idle(&launch->nest, executor->call_dims))
        return true;
    int64_t rows = nest_rows(&launch->nest, executor->call_dims),
            turn_rows = turns > 1 ? rows_in_part(&launch->nest, executor->call_dims, rows, turns) : rows;
    split.first_row = turn * turn_rows;
    split.rows = min_int(turn_rows, rows - split.first_row);
    split.columns = nest_columns(&launch->nest, executor->call_dims);
    if (split.rows <= 0 || split.columns <= 0)
        return true;
    double cost = (double)split.rows * (double)split.columns *
                  (double)nest_inner_positions(&launch->nest, executor->call_dims) * launch->cost;
    bool shared = cost >= 2.0 * (executor->threads > 1 ? LEAST_TASK_COST : MOST_TASK_COST);
    if (!reserve_scratch(executor, split.job.scratch_bytes * (size_t)(shared ? executor->threads : 1), error))
        return false;
    if (!shared) {
        nest_job_run(&split.job, 0, split.first_row, split.first_row + split.rows, 0, split.columns);
        return nest_job_finish(&split.job, error);
    }
    int64_t tasks = count_tasks(cost, executor->threads);
    split.task_rows = rows_in_part(&launch->nest, executor->call_dims, split.rows, tasks);
    int64_t row_tasks = divide_up(split.rows, split.task_rows);
    split.task_columns = round_up(divide_up(split.columns, tasks / row_tasks), COLUMN_STEP);
    split.column_tasks = divide_up(split.columns, split.task_columns);
    pool_run(executor->pool, row_tasks * split.column_tasks, run_task, &split);
    return nest_job_finish(&split.job, error);
}

bool run_nests(struct executor *executor, const struct step *step, struct error *error)
{
    int64_t turns = 1;
    if (step->nest_count > 1)
        turns += executor->dims[step->bytes] / ((int64_t)TURN_BYTES * step->nest_count * executor->threads);
    for (int64_t turn = 0; turn < turns; turn++) {
        if (turn > 0 && !fail_if_cancelled(TURN_BYTES, error))
            return false;
        for (int i = 0; i < step->nest_count; i++)
            if (!run_nest(executor, &step->nests[i], turn, turns, error))
                return is_about_memory(error) && blame(executor, step->source, error);
    }
    return true;
}
