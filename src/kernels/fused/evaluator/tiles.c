// Walks a nest's loops tile by tile.
#include "kernels/fused/evaluator.h"

#include "kernels/fused/evaluator/plan.h"

// The part of the outer loops that goes through all the stages together.
struct block {
    int64_t rows, columns; // columns is 1 unless the nest goes by columns
    int64_t width, height; // of a whole tile
};

static int64_t extent_of(const struct evaluation *evaluation, int loop)
{
    return loop_extent(evaluation->nest, evaluation->call->dims, loop);
}

static void set_position(struct evaluation *evaluation, int loop, int64_t position)
{
    if (loop != NO_LOOP)
        evaluation->positions[loop] = position;
}

// Moves the loops from `begin` to `end` on by `count`, which does not pass the end of the last of them.
// Returns false when all have gone back to 0.
static bool advance(struct evaluation *evaluation, int begin, int end, int64_t count)
{
    for (int loop = end - 1; loop >= begin; loop--, count = 1) {
        evaluation->positions[loop] += count;
        if (evaluation->positions[loop] < extent_of(evaluation, loop))
            return true;
        evaluation->positions[loop] = 0;
    }
    return false;
}

static void run_tile(struct evaluation *evaluation, int64_t rows, int64_t columns)
{
    evaluation->rows = rows;
    evaluation->columns = columns;
    run_steps(evaluation, evaluation->stage->first);
}

static void run_inner_loops(struct evaluation *evaluation, const struct block *block)
{
    const struct nest *nest = evaluation->nest;
    if (nest->loop_count == nest->outer_count) {
        run_tile(evaluation, block->rows, block->columns);
        return;
    }
    int last = nest->loop_count - 1;
    int64_t extent = extent_of(evaluation, last);
    int64_t count;
    evaluation->local_position = 0;
    do {
        count =
            min_int(extent - evaluation->positions[last], nest->by_columns ? block->height : block->width);
        if (nest->by_columns)
            run_tile(evaluation, count, block->columns);
        else
            run_tile(evaluation, block->rows, count);
        evaluation->local_position += round_up(count, evaluation->ops->padding);
    } while (advance(evaluation, nest->outer_count, nest->loop_count, count) &&
             !is_cancelled(evaluation->tile_elements));
}

static void start_reduction(const struct evaluation *evaluation, int index, int64_t count)
{
    struct local local = evaluation->nest->locals[index];
    enum lane lane = local_is_f32_sum(local) ? LANE_F64 : local.lane;
    union lane_value start = reduction_start(local.kind, lane);
    struct view views[] = {{evaluation->locals[index].totals, 0}, {(char *)&start, 0}};
    evaluation->ops->repeat[lane](views, 1, round_up(count, 4));
}

static void finish_reduction(const struct evaluation *evaluation, int index, int64_t count)
{
    struct view views[] = {{evaluation->locals[index].values, 0}, {evaluation->locals[index].totals, 0}};
    if (local_is_f32_sum(evaluation->nest->locals[index]))
        evaluation->ops->convert[LANE_F32][LANE_F64](views, 1, count);
}

static void run_inner_stage(struct evaluation *evaluation, const struct block *block, bool empty)
{
    int64_t results = block->rows * block->columns;
    for (const struct step *put = evaluation->stage->reductions; put; put = put->next_reduction)
        start_reduction(evaluation, put->instruction->index, results);
    if (!empty)
        run_inner_loops(evaluation, block);
    for (const struct step *put = evaluation->stage->reductions; put; put = put->next_reduction)
        finish_reduction(evaluation, put->instruction->index, results);
}

static void run_stages(struct evaluation *evaluation, const struct block *block, bool no_inner_positions)
{
    const struct nest *nest = evaluation->nest;
    for (int i = 0; i < nest->stage_count && !is_cancelled(0); i++) {
        evaluation->stage = &evaluation->stages[i];
        if (nest->stages[i].inner)
            run_inner_stage(evaluation, block, no_inner_positions);
        else if (nest->by_columns)
            run_tile(evaluation, block->rows, block->columns);
        else
            run_tile(evaluation, 1, block->rows);
    }
}

// How many of the call's rows go through the stages together.
static int64_t rows_in_block(const struct evaluation *evaluation, int64_t height)
{
    const struct nest *nest = evaluation->nest;
    if (!nest->by_columns)
        return max_int(evaluation->tile_elements / evaluation->local_elements, 1);
    return nest->local_count || nest->loop_count > nest->outer_count ? 1 : height;
}

void evaluate_nest(enum isa isa, const struct nest *nest, const struct nest_call *call)
{
    int64_t first_column = nest->by_columns ? call->column_begin : 0;
    int64_t end_column = nest->by_columns ? call->column_end : 1;
    if (call->row_begin >= call->row_end || first_column >= end_column)
        return;
    struct evaluation evaluation;
    plan_evaluation(&evaluation, isa, nest, call);

    int row_loops = nest_row_loops(nest), vector_loop = nest_vector_loop(nest);
    int64_t rest = call->row_begin;
    for (int loop = row_loops - 1; loop >= 0 && rest; loop--) {
        evaluation.positions[loop] = rest % extent_of(&evaluation, loop);
        rest /= extent_of(&evaluation, loop);
    }

    int64_t length = nest->by_columns ? end_column - first_column : extent_of(&evaluation, vector_loop);
    struct block block = {
        .width = min_int(round_up(max_int(length, 1), evaluation.ops->padding), evaluation.tile_elements)};
    block.height = evaluation.tile_elements / block.width;
    int64_t most_rows = rows_in_block(&evaluation, block.height);
    bool no_inner_positions = nest_inner_positions(nest, call->dims) == 0;
    for (int64_t row = call->row_begin; row < call->row_end; row += block.rows) {
        block.rows = min_int(most_rows, call->row_end - row);
        if (row_loops)
            block.rows = min_int(block.rows,
                                 extent_of(&evaluation, row_loops - 1) - evaluation.positions[row_loops - 1]);
        for (int64_t column = first_column; column < end_column; column += block.columns) {
            block.columns = min_int(block.width, end_column - column);
            set_position(&evaluation, vector_loop, column);
            run_stages(&evaluation, &block, no_inner_positions);
            if (is_cancelled(evaluation.tile_elements))
                return;
        }
        advance(&evaluation, 0, row_loops, block.rows);
    }
}
