// Linear attention: each head's state matrix decays, takes in a key and a value, and is read by its queries.
#include <string.h>

#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"
#include "kernels/fused/prelude.h"

enum { QUERIES, KEYS, VALUES, STATE, DECAYS, RATES };

// to = keep * to + weight * from
static void blend(float *to, float keep, const float *from, float weight, int64_t count)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store_float32(to + i, load_float32(to + i) * keep + load_float32(from + i) * weight);
    for (; i < count; i++)
        to[i] = to[i] * keep + from[i] * weight;
}

// The vector of a [batch, time, heads, width] tensor that serves head `head` of `heads`.
static float *head_vector(const ingot_tensor *tensor, int64_t token, int64_t head, int64_t heads)
{
    int64_t own = tensor->shape[2];
    return (float *)tensor->data + (token * own + head / (heads / own)) * tensor->shape[3];
}

static void update_state(const struct builtin_call *call, int64_t token, int64_t head, float *state,
                         float *update)
{
    const ingot_tensor *in = call->inputs;
    int64_t heads = in[STATE].shape[1];
    int64_t depth = in[STATE].shape[2];
    int64_t width = in[STATE].shape[3];
    const float *key = head_vector(&in[KEYS], token, head, heads);
    const float *decays = head_vector(&in[DECAYS], token, head, heads);
    int64_t decay_stride = in[DECAYS].shape[3] > 1;
    memcpy(update, head_vector(&in[VALUES], token, head, heads), (size_t)width * sizeof(float));
    float rate = 1;
    if (call->input_count > RATES) {
        rate = ((const float *)in[RATES].data)[token * heads + head];
        for (int64_t i = 0; i < depth; i++)
            blend(update, 1, state + i * width, -key[i] * decays[i * decay_stride], width);
    }
    for (int64_t i = 0; i < depth; i++)
        blend(state + i * width, decays[i * decay_stride], update, key[i] * rate, width);
}

static void read_state(const struct builtin_call *call, int64_t token, int64_t head, const float *state)
{
    const int64_t *shape = call->inputs[STATE].shape;
    int64_t output_heads = call->outputs[0].shape[2];
    int64_t readers = output_heads / shape[1];
    for (int64_t reader = head * readers; reader < (head + 1) * readers; reader++) {
        const float *query = head_vector(&call->inputs[QUERIES], token, reader, output_heads);
        float *result = head_vector(&call->outputs[0], token, reader, output_heads);
        memset(result, 0, (size_t)shape[3] * sizeof(float));
        for (int64_t i = 0; i < shape[2]; i++)
            blend(result, 1, state + i * shape[3], query[i], shape[3]);
    }
}

static void run_head(const struct builtin_call *call, int64_t row, void *scratch)
{
    int64_t heads = call->inputs[STATE].shape[1];
    int64_t size = count_between(&call->inputs[STATE], 2, 4);
    int64_t steps = call->inputs[QUERIES].shape[1];
    float *state = (float *)call->outputs[1].data + row * size;
    memcpy(state, (float *)call->inputs[STATE].data + row * size, (size_t)size * sizeof(float));
    for (int64_t token = row / heads * steps; token < (row / heads + 1) * steps; token++) {
        if (is_cancelled(size))
            return;
        update_state(call, token, row % heads, state, scratch);
        read_state(call, token, row % heads, state);
        if (call->output_count > 2)
            memcpy((float *)call->outputs[2].data + (token * heads + row % heads) * size, state,
                   (size_t)size * sizeof(float));
    }
}

static bool run(const struct builtin_call *call, struct error *error)
{
    const ingot_tensor *state = &call->inputs[STATE];
    struct row_work work = {count_between(state, 0, 2),
                            (double)call->inputs[QUERIES].shape[1] * (double)count_between(state, 2, 4),
                            state->shape[3] * (int64_t)sizeof(float)};
    return for_each_row(call, work, run_head, error);
}

const struct builtin_kernel linear_attention_kernel = {"linear_attention", run, FOLD_IF_SMALL};
