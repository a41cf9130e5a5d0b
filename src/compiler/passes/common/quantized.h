// A float matmul or convolution of quantised operands, done on their bytes.
#ifndef INGOT_COMPILER_PASSES_COMMON_QUANTIZED_H
#define INGOT_COMPILER_PASSES_COMMON_QUANTIZED_H

#include "compiler/ir/node.h"

enum {
    LARGEST_PRODUCT = UINT8_MAX * UINT8_MAX, // of two bytes, each less its zero point
    EXACT_DEPTH = INT32_MAX / LARGEST_PRODUCT,
};

// How many products each result of a matmul or a convolution adds up.
const struct dim *product_depth(struct module *module, const struct node *node);

// What `node` gives for the real tensors that x and w stand for, or NULL if int32 might not hold the sums. No
// scale or zero point may vary along what is summed.
struct value *quantized_product(struct builder *b, const struct node *node, struct quantized x,
                                struct quantized w);

// Whether the precision int8 would take a float product with constant weights to bytes.
bool quantizing_pays(struct module *module, const struct node *node);

// The matmul with its weights as they are stored, if they are a matrix of constant integers of up to 8 bits,
// dequantised by blocks of a column or by columns. Otherwise NULL.
struct value *blockwise_product(struct builder *b, const struct node *matmul);

#endif
