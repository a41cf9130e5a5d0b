// Non-maximum suppression. A candidate meets the boxes that were kept a vector at a time.
#include "kernels/builtin/numeric.h"
#include "kernels/builtin/ranking.h"
#include "kernels/builtin/rows.h"
#include "kernels/fused/prelude.h"

enum { SELECTION = 3, BLOCKS_PER_TEST = 4, NO_MORE = -1, SAMPLES = 48 };

// LANES boxes. A lane of zeros overlaps nothing.
struct boxes {
    vector_f32 low[2], high[2], area;
};

// One box, in every lane.
static struct boxes read_box(const float *numbers, bool centred)
{
    struct boxes box;
    for (int i = 0; i < 2; i++) {
        float a = numbers[i];
        float b = numbers[i + 2];
        box.low[i] = splat_f32(centred ? a - b / 2 : min_f32(a, b));
        box.high[i] = splat_f32(centred ? a + b / 2 : max_f32(a, b));
    }
    box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
    return box;
}

static vector_f32 shared_length(const struct boxes *a, const struct boxes *b, int axis)
{
    vector_f32 length = vector_ordered_min_f32(a->high[axis], b->high[axis]) -
                        vector_ordered_max_f32(a->low[axis], b->low[axis]);
    return vector_ordered_max_f32(length, splat_f32(0));
}

static bool is_suppressed(const struct boxes *box, const struct boxes *kept, int64_t blocks, float threshold)
{
    for (int64_t start = 0; start < blocks; start += BLOCKS_PER_TEST) {
        vector_i32 overlaps = {0};
        for (int64_t i = start; i < min_int(start + BLOCKS_PER_TEST, blocks); i++) {
            vector_f32 shared = shared_length(box, &kept[i], 0) * shared_length(box, &kept[i], 1);
            overlaps |= shared / (box->area + kept[i].area - shared) > threshold;
        }
        if (fold_add_i32(overlaps))
            return true;
    }
    return false;
}

static void keep(struct boxes *kept, int64_t count, const struct boxes *box)
{
    struct boxes *block = &kept[count / LANES];
    int64_t lane = count % LANES;
    if (lane == 0)
        memset(block, 0, sizeof *block);
    for (int i = 0; i < 2; i++) {
        block->low[i][lane] = box->low[i][0];
        block->high[i][lane] = box->high[i][0];
    }
    block->area[lane] = box->area[0];
}

// Returns how many pass the score threshold. The best has the least key.
static int64_t find_candidates(const struct builtin_call *call, int64_t row, struct ranked *candidates)
{
    int64_t boxes = call->inputs[0].shape[1];
    const float *scores = (const float *)call->inputs[1].data + row * boxes;
    const float *threshold = call->input_count > 3 ? call->inputs[3].data : NULL;
    int64_t count = 0;
    for (int64_t i = 0; i < boxes; i++)
        if (!threshold || scores[i] > *threshold)
            candidates[count++] = (struct ranked){~float_key(scores[i]), i};
    return count;
}

// Puts about `wanted` of the best candidates first, in order, and returns how many. The cutoff comes from a
// sample.
static int64_t sort_front(struct ranked *candidates, struct ranked *spare, int64_t count, int64_t wanted)
{
    int64_t front = count;
    if (count > 4 * max_int(wanted, SAMPLES)) {
        struct ranked samples[SAMPLES];
        for (int64_t i = 0; i < SAMPLES; i++)
            samples[i] = candidates[i * (count / SAMPLES)];
        sort_ranked(samples, spare, SAMPLES);
        uint64_t cutoff = samples[wanted * SAMPLES / count + 1].key;
        front = 0;
        for (int64_t i = 0; i < count; i++) {
            struct ranked candidate = candidates[i];
            candidates[front] = spare[i - front] = candidate;
            front += candidate.key <= cutoff;
        }
        memcpy(candidates + front, spare, (size_t)(count - front) * sizeof *spare);
    }
    sort_ranked(candidates, spare, front);
    return front;
}

// Fills the part of the result that belongs to one class of one image.
static void select_in_class(const struct builtin_call *call, int64_t row, void *scratch)
{
    int64_t boxes = call->inputs[0].shape[1];
    int64_t classes = call->outputs[0].shape[1];
    int64_t limit = call->outputs[0].shape[2];
    const float *image = (const float *)call->inputs[0].data + row / classes * boxes * 4;
    float threshold = *(const float *)call->inputs[2].data;
    int64_t *selections = (int64_t *)call->outputs[0].data + row * limit * SELECTION;
    struct boxes *kept = scratch;
    struct ranked *candidates = (struct ranked *)(kept + divide_up(limit, LANES));
    int64_t count = 0;
    int64_t end = find_candidates(call, row, candidates);
    for (int64_t i = 0, sorted = 0; i < end && count < limit && !is_cancelled(count + 1); i++) {
        if (i == sorted) // a low limit is often reached long before the end
            sorted += sort_front(candidates + i, candidates + boxes, end - i, 2 * limit + 4 * i);
        struct boxes box = read_box(image + 4 * candidates[i].position, *(const bool *)call->parameters);
        if (is_suppressed(&box, kept, divide_up(count, LANES), threshold))
            continue;
        keep(kept, count, &box);
        int64_t selection[SELECTION] = {row / classes, row % classes, candidates[i].position};
        memcpy(selections + SELECTION * count++, selection, sizeof selection);
    }
    if (count < limit)
        selections[SELECTION * count] = NO_MORE;
}

static bool run(const struct builtin_call *call, struct error *error)
{
    float threshold = *(const float *)call->inputs[2].data;
    if (!(threshold >= 0 && threshold <= 1))
        return fail(error, INGOT_BAD_INPUT, "the IoU threshold must lie between 0 and 1, but is %g",
                    threshold);
    const ingot_tensor *result = &call->outputs[0];
    int64_t boxes = call->inputs[0].shape[1];
    int64_t limit = result->shape[2];
    struct row_work work = {element_count(result) ? count_between(result, 0, 2) : 0, 8.0 * (double)boxes,
                            divide_up(limit, LANES) * (int64_t)sizeof(struct boxes) +
                                2 * boxes * (int64_t)sizeof(struct ranked)};
    if (!for_each_row(call, work, select_in_class, error))
        return false;
    int64_t(*selections)[SELECTION] = result->data;
    int64_t total = 0;
    for (int64_t row = 0; row < work.rows; row++)
        for (int64_t i = row * limit; i < (row + 1) * limit && selections[i][0] != NO_MORE; i++)
            memmove(selections[total++], selections[i], sizeof *selections);
    *(int64_t *)call->outputs[1].data = total;
    return true;
}

const struct builtin_kernel suppression_kernel = {"non_max_suppression", run, FOLD_IF_SMALL};
