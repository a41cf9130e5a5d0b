// Scatters. Indices become checked offsets, a batch at a time, and then the updates are applied.
#include <inttypes.h>
#include <string.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"
#include "kernels/fused/prelude.h"

enum { BATCH = 256 };

// Runs of `width` updates, and where in the result each goes.
struct batch {
    int64_t first, count, width;
    int64_t offsets[BATCH];
};

#define EACH_UPDATE(type, op) \
    for (int64_t i = 0; i < batch->count && batch->width == 1; i++) { \
        __typeof__(type) *to = (type *)result + batch->offsets[i]; \
        *to = op(*to, ((const type *)updates)[batch->first + i]); \
    } \
    for (int64_t i = 0; i < batch->count && batch->width > 1; i++) { \
        __typeof__(type) *to = (type *)result + batch->offsets[i]; \
        const type *from = (const type *)updates + (batch->first + i) * batch->width; \
        for (int64_t j = 0; j < batch->width; j++) \
            to[j] = op(to[j], from[j]); \
    }

// Which of two updates is the greater cannot be predicted, so these have no branch.
static inline f32 greater_f32(f32 a, f32 b)
{
    return vector_max_f32((vector_f32){a}, (vector_f32){b})[0];
}

static inline f32 lesser_f32(f32 a, f32 b)
{
    return vector_min_f32((vector_f32){a}, (vector_f32){b})[0];
}

#define DEFINE_COMBINE(lane, greater, lesser) \
    static void combine_##lane(enum combination how, const struct batch *batch, void *result, \
                               const void *updates) \
    { \
        if (how == COMBINE_ADD) { \
            EACH_UPDATE(lane, add_##lane) \
        } else if (how == COMBINE_MUL) { \
            EACH_UPDATE(lane, mul_##lane) \
        } else if (how == COMBINE_MAX) { \
            EACH_UPDATE(lane, greater) \
        } else { \
            EACH_UPDATE(lane, lesser) \
        } \
    }
DEFINE_COMBINE(f32, greater_f32, lesser_f32)
DEFINE_COMBINE(f64, max_f64, min_f64)
DEFINE_COMBINE(i64, max_i64, min_i64)
DEFINE_COMBINE(u64, max_u64, min_u64)

static void replace(const struct batch *batch, char *result, const char *updates, int64_t element_bytes)
{
    int64_t bytes = batch->width * element_bytes;
    for (int64_t i = 0; i < batch->count; i++) {
        char *to = result + batch->offsets[i] * element_bytes;
        const char *from = updates + (batch->first + i) * bytes;
        if (bytes == sizeof(float)) // a known size is copied without a call
            memcpy(to, from, sizeof(float));
        else
            memcpy(to, from, (size_t)bytes);
    }
}

static void apply(const struct builtin_call *call, const struct batch *batch)
{
    enum combination how = ((const struct scattering *)call->parameters)->combination;
    ingot_type type = call->outputs[0].type;
    void *result = call->outputs[0].data;
    const void *updates = call->inputs[2].data;
    if (how == COMBINE_NONE)
        replace(batch, result, updates, (int64_t)type_size(type));
    else if (type == INGOT_FLOAT32)
        combine_f32(how, batch, result, updates);
    else if (type == INGOT_FLOAT64)
        combine_f64(how, batch, result, updates);
    else if (type == INGOT_INT64)
        combine_i64(how, batch, result, updates);
    else
        combine_u64(how, batch, result, updates);
}

static bool save_targets(const struct builtin_call *call, const struct batch *batch, struct error *error)
{
    size_t size = type_size(call->outputs[0].type);
    for (int64_t i = 0; call->journal && i < batch->count; i++)
        if (!journal_save(call->journal, (char *)call->outputs[0].data + (size_t)batch->offsets[i] * size,
                          (size_t)batch->width * size, error))
            return false;
    return true;
}

struct walk {
    const struct scattering *how;
    const ingot_tensor *data, *indices;
    int64_t strides[MAX_RANK];
    int64_t position[MAX_RANK], base; // among the indices, and its offset in the data but for the axis
    struct error *error;
};

static inline bool add_index(const struct walk *walk, int64_t place, int axis, int64_t *offset)
{
    int64_t index = ((const int64_t *)walk->indices->data)[place];
    int64_t size = walk->data->shape[axis];
    if (index >= size || index < (walk->how->counts_back ? -size : 0))
        return fail(walk->error, INGOT_BAD_INPUT,
                    "index %" PRId64 " is out of range for an axis of size %" PRId64, index, size);
    *offset += (index < 0 ? index + size : index) * walk->strides[axis];
    return true;
}

static bool locate_tuples(const struct walk *walk, struct batch *batch)
{
    int length = (int)size_from_end(walk->indices, 1);
    for (int64_t i = 0; i < batch->count; i++) {
        batch->offsets[i] = 0;
        for (int axis = 0; axis < length; axis++)
            if (!add_index(walk, (batch->first + i) * length + axis, axis, &batch->offsets[i]))
                return false;
    }
    return true;
}

// By some steps along the last axis, not past its end.
static void advance(struct walk *walk, int64_t steps)
{
    for (int axis = walk->indices->rank - 1; axis >= 0; axis--, steps = 1) {
        int64_t stride = axis == walk->how->axis ? 0 : walk->strides[axis];
        walk->base += steps * stride;
        walk->position[axis] += steps;
        if (walk->position[axis] < walk->indices->shape[axis])
            return;
        walk->base -= stride * walk->position[axis];
        walk->position[axis] = 0;
    }
}

// A run along the last axis at a time. An index that is negative or out of range takes the long way.
static bool locate_elements(struct walk *walk, struct batch *batch)
{
    const int axis = walk->how->axis, last = walk->indices->rank - 1;
    const int64_t *indices = (const int64_t *)walk->indices->data + batch->first;
    const int64_t size = walk->data->shape[axis], stride = walk->strides[axis], step = axis != last;
    for (int64_t i = 0; i < batch->count;) {
        int64_t steps = min_int(batch->count - i, walk->indices->shape[last] - walk->position[last]);
        for (int64_t end = i + steps, base = walk->base; i < end; i++, base += step) {
            if (__builtin_expect((uint64_t)indices[i] < (uint64_t)size, 1)) {
                batch->offsets[i] = base + indices[i] * stride;
                continue;
            }
            batch->offsets[i] = base;
            if (!add_index(walk, batch->first + i, axis, &batch->offsets[i]))
                return false;
        }
        advance(walk, steps);
    }
    return true;
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *data = &call->inputs[0];
    const ingot_tensor *indices = &call->inputs[1];
    struct walk walk = {.how = call->parameters, .data = data, .indices = indices, .error = error};
    for (int axis = 0; axis < data->rank; axis++)
        walk.strides[axis] = count_between(data, axis + 1, data->rank);
    bool is_in_place = call->outputs[0].data == data->data;
    if (element_count(data) > 0 && !is_in_place)
        memcpy(call->outputs[0].data, data->data, (size_t)element_count(data) * type_size(data->type));
    // There may be any number of empty tuples.
    if (element_count(indices) == 0 && element_count(&call->inputs[2]) == 0)
        return true;

    bool by_tuples = walk.how->axis == BY_TUPLES;
    int64_t runs = count_between(indices, 0, indices->rank - by_tuples);
    struct batch batch;
    batch.width = by_tuples ? count_between(data, (int)size_from_end(indices, 1), data->rank) : 1;
    for (batch.first = 0; batch.first < runs; batch.first += BATCH) {
        batch.count = min_int(BATCH, runs - batch.first);
        if (!(by_tuples ? locate_tuples(&walk, &batch) : locate_elements(&walk, &batch)))
            return false;
        if (is_in_place && !save_targets(call, &batch, error))
            return false;
        if (batch.width > 0)
            apply(call, &batch);
    }
    return true;
}

const struct builtin_kernel scatter_kernel = {"scatter", run, FOLD_ALWAYS};
