// The value of --const.
#ifndef INGOT_CLI_ARGUMENTS_CONSTANT_H
#define INGOT_CLI_ARGUMENTS_CONSTANT_H

#include "session/tensor.h"

// A JSON number or bool, a list of them, or the path of a tensor file. The result is for tensor_free().
ingot_tensor constant_parse(const char *text);

#endif
