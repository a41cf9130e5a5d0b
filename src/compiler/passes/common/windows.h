// A convolution or pool node as the tuned kernels describe one.
#ifndef INGOT_COMPILER_PASSES_COMMON_WINDOWS_H
#define INGOT_COMPILER_PASSES_COMMON_WINDOWS_H

#include "compiler/ir/graph.h"

// Symbolic dims are given their nominal sizes.
struct window nominal_window(const struct node *node);
struct conv_shape nominal_conv_shape(const struct node *conv);
struct conv_shape nominal_matmul_shape(const struct node *matmul); // as a convolution of one pixel
struct pooling nominal_pooling(const struct node *node);           // only the sizes, of a convolution too

bool window_takes_any_layout(const struct node *node); // for a channels-last result

#endif
