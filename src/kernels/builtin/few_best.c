// Spreads a top-k down columns over threads, a block of columns at a time.
#include "kernels/builtin/few_best.h"

#include "kernels/builtin/rows.h"

static int64_t column_count(const struct builtin_call *call)
{
    return count_between(call->inputs, 1, call->inputs->rank);
}

static void rank_block(const struct builtin_call *call, int64_t index, void *scratch)
{
    (void)scratch;
    int64_t first = index * FEW_BEST_COLUMNS, stride = column_count(call);
    struct column_block block = {
        .numbers = (const float *)call->inputs->data + first,
        .values = (float *)call->outputs[0].data + first,
        .positions = (int64_t *)call->outputs[1].data + first,
        .rows = call->inputs->shape[0],
        .columns = min_int(FEW_BEST_COLUMNS, stride - first),
        .k = call->outputs->shape[0],
        .stride = stride,
        .largest = *(const bool *)call->parameters,
    };
    BUILD_FOR(find_few_best, call->target->isa)(&block);
}

static bool run(const struct builtin_call *call, struct error *error)
{
    double steps = (double)call->inputs->shape[0] * FEW_BEST_COLUMNS / 2;
    struct row_work work = {divide_up(column_count(call), FEW_BEST_COLUMNS), steps, 0};
    return for_each_row(call, work, rank_block, error);
}

const struct builtin_kernel few_best_kernel = {"few_best", run, FOLD_IF_SMALL};
