// What this machine can do at best. Each figure is measured when it is first asked for, in 10 to 300 ms, and
// then kept for the life of the process. Any thread may ask.
#ifndef INGOT_KERNELS_CEILINGS_H
#define INGOT_KERNELS_CEILINGS_H

#include "base/types.h"

// Operations a second, with a multiply-add as two, on uint8, on bfloat16, or else on float32. 0 if the
// threads could not be had.
double ceiling_flops(int threads, ingot_type operands);

// Bytes read and written a second, in a copy whose source and target together have about that size. 0 if the
// threads or the memory could not be had.
double ceiling_bandwidth(int threads, int64_t working_set_bytes);

#endif
