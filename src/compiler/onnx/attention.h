// Steps that the attention operators share. They are defined in ops/attention.c and ops/rotary.c.
//
// Queries, keys and values are [batch, heads, sequence, head size], in the widened type.
#ifndef INGOT_COMPILER_ONNX_ATTENTION_H
#define INGOT_COMPILER_ONNX_ATTENTION_H

#include "compiler/onnx/formulas.h"

// From [batch, sequence, all], and back.
struct value *split_heads(struct builder *b, struct value *x, const struct dim *heads);
struct value *merge_heads(struct builder *b, struct value *x);

struct cache {
    struct value *keys, *values; // both NULL if there is none
};
struct cache cache_inputs(struct lowering *op, int index); // this input and the next

// All but the first three may be left out. Masks and biases broadcast to [batch, heads, queries, keys].
struct attention {
    struct value *query, *key, *value; // the keys' and values' heads divide the queries'
    struct value *scale;               // otherwise one over the root of the head size
    double softcap;
    struct value *bias, *allowed;
    struct value *sink; // a score for each head that takes its share of the softmax, but has no value
    bool in_float64;    // the softmax
};

// Puts the cache before the keys and values, and returns its length.
const struct dim *prepend_cache(struct builder *b, struct attention *attention, struct cache cache);

void add_bias(struct builder *b, struct attention *attention, struct value *bias); // accepts NULL
void allow_only(struct builder *b, struct attention *attention, struct value *allowed);
// Query i stands at key `offset` + i, and sees so many keys before and after that. -1 is no limit.
void allow_window(struct builder *b, struct attention *attention, struct value *offset, int64_t before,
                  int64_t after);
struct value *key_positions(struct builder *b, const struct attention *attention);

enum score_stage { SCORES_RAW, SCORES_CAPPED, SCORES_MASKED, SCORES_NORMALIZED, SCORE_STAGES };
struct attended {
    struct value *result, *scores[SCORE_STAGES];
};
// A query that may see no key gives zeros.
struct attended attend(struct builder *b, const struct attention *attention);

// Turns pairs among the first elements of each head, by angles whose cosines and sines are
// [batch or 1, sequence, pairs]. A pair is two neighbours if `interleaved`, and otherwise one from each half.
struct value *rotate_pairs(struct builder *b, struct value *x, struct value *cosines, struct value *sines,
                           bool interleaved);

// ---- For ONNX Runtime's operators, in ops/attention_microsoft.c ----

void refuse_input(struct lowering *op, int index, const char *name); // if it is given
void refuse_attribute(struct lowering *op, const char *name);        // unless it is 0
// In the type of input 0, or else of QAttention's bias.
void set_like_input(struct lowering *op, int index, struct value *x);
// Attends under the attribute 'scale', of which 0 stands for the usual one, and sets output 0.
struct attended set_attended(struct lowering *op, struct attention *attention);

#endif
