// Walks decision trees without a branch that depends on the data, a group of trees at a time.
#include <math.h>

#include "kernels/builtin/ml.h"
#include "kernels/builtin/rows.h"

// The rows that go through a group while its slots are in cache.
enum { BLOCK_ROWS = 64 };

static int64_t block_rows(const struct builtin_call *call)
{
    return max_int(1, min_int(BLOCK_ROWS, divide_up(call->outputs[0].shape[0], pool_threads(call->pool))));
}

static void read_columns(const struct builtin_call *call, int64_t row, uint64_t *values)
{
    const ingot_tensor x = call->inputs[FOREST_ROWS];
    const struct forest_column *columns = call->inputs[FOREST_COLUMNS].data;
    int64_t count = call->inputs[FOREST_COLUMNS].shape[0], start = row * x.shape[1];
    values[0] = 0;
    for (int64_t i = 1; i < count; i++) {
        double number = real_at(&x, start + columns[i].feature);
        uint64_t if_missing = -(uint64_t)(isnan(number) != 0);
        values[i] = (order_of(number) & ~if_missing) | (columns[i].missing & if_missing);
    }
}

static inline void walk(const struct forest_slot *slots, const uint64_t *values, int64_t group, int64_t depth,
                        const struct forest_slot *at[TREES_IN_GROUP])
{
#pragma GCC unroll 8
    for (int i = 0; i < TREES_IN_GROUP; i++)
        at[i] = slots + group * TREES_IN_GROUP + i;
    for (uint32_t branches = 1; depth > 0 && branches; depth--) {
        branches = 0;
#pragma GCC unroll 8
        for (int i = 0; i < TREES_IN_GROUP; i++) {
            branches |= at[i]->column;
            at[i] = slots + (at[i]->next + (values[at[i]->column] > at[i]->threshold));
        }
    }
}

static void count_votes(const struct builtin_call *call, const struct forest_slot *leaf, int64_t row)
{
    const ingot_tensor *scores = &call->outputs[0];
    const struct forest_vote *votes = call->inputs[FOREST_VOTES].data;
    for (uint32_t i = leaf->votes.first; i < leaf->votes.first + leaf->votes.count; i++) {
        int64_t place = row * scores->shape[1] + votes[i].target;
        double score = real_at(scores, place), weight = votes[i].weight;
        if (call->dims[0] == FOREST_SUM)
            set_real(scores, place, score + weight);
        else if ((score == 0 && signbit(score)) ||
                 (call->dims[0] == FOREST_MIN ? weight < score : weight > score))
            set_real(scores, place, weight);
    }
}

static void run_block(const struct builtin_call *call, int64_t block, void *scratch)
{
    const ingot_tensor *scores = &call->outputs[0];
    const struct forest_slot *slots = call->inputs[FOREST_SLOTS].data;
    const int64_t *depths = call->inputs[FOREST_DEPTHS].data;
    int64_t columns = call->inputs[FOREST_COLUMNS].shape[0], targets = scores->shape[1];
    int64_t first = block * block_rows(call), rows = min_int(block_rows(call), scores->shape[0] - first);
    uint64_t *values = scratch;
    for (int64_t row = 0; row < rows; row++)
        read_columns(call, first + row, values + row * columns);
    for (int64_t i = first * targets; i < (first + rows) * targets; i++)
        set_real(scores, i, -0.0);

    int64_t work = 0;
    for (int64_t group = 0; group < call->inputs[FOREST_DEPTHS].shape[0]; group++) {
        for (int64_t row = 0; row < rows; row++) {
            const struct forest_slot *leaves[TREES_IN_GROUP];
            walk(slots, values + row * columns, group, depths[group], leaves);
#pragma GCC unroll 8
            for (int i = 0; i < TREES_IN_GROUP; i++) {
                if (call->dims[0] == FOREST_SUM_OF_ONE)
                    ((float *)scores->data)[(first + row) * targets + leaves[i]->vote.target] +=
                        leaves[i]->vote.weight;
                else
                    count_votes(call, leaves[i], first + row);
            }
        }
        work += rows * TREES_IN_GROUP * (depths[group] + targets);
        if (work >= MUCH_WORK && is_cancelled(work))
            return;
        work %= MUCH_WORK;
    }
}

static bool run(const struct builtin_call *call, struct error *error)
{
    enum { USUAL_DEPTH = 6 };
    int64_t rows = block_rows(call), trees = call->inputs[FOREST_DEPTHS].shape[0] * TREES_IN_GROUP;
    struct row_work work = {divide_up(call->outputs[0].shape[0], rows), (double)(rows * trees * USUAL_DEPTH),
                            rows * call->inputs[FOREST_COLUMNS].shape[0] * (int64_t)sizeof(uint64_t)};
    return for_each_row(call, work, run_block, error);
}

const struct builtin_kernel forest_kernel = {"forest", run, FOLD_NEVER};
