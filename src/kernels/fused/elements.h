// Single elements of any numeric type or bool, converted as a kernel's loads and stores convert them.
#ifndef INGOT_KERNELS_FUSED_ELEMENTS_H
#define INGOT_KERNELS_FUSED_ELEMENTS_H

#include "kernels/fused/nest.h"

// `data` need not be aligned. A bool reads as 0 or 1, and any number but 0 writes true.
double element_as_double(ingot_type type, const void *data, int64_t index);
int64_t element_as_int(ingot_type type, const void *data, int64_t index);
void element_from_double(ingot_type type, void *data, int64_t index, double value);
void element_from_int(ingot_type type, void *data, int64_t index, int64_t value);

// In the type's lane, so a bool is 0 or -1. Unused bytes are 0.
union lane_value element_as_lane(ingot_type type, const void *data, int64_t index);

#endif
