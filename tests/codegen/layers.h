// The nests of common layers. Buffer 0 is the input, filled with numbers between -4 and 4, and 1 is the
// output.
#ifndef INGOT_TESTS_LAYERS_H
#define INGOT_TESTS_LAYERS_H

#include "sketch.h"

typedef struct sketch *layer_maker(struct arena *arena, int64_t rows, int64_t columns);

layer_maker softmax_layer, norm_layer, square_layer;
layer_maker gelu_layer; // of the input plus buffer 2, which has one row
layer_maker row_sum_layer, column_sum_layer;

#endif
