// Copies a convolution's window into a row.
#include "cpu/isa/inner.h"

void ISA_NAME(gather_runs)(float *target, const float *source, const int64_t *offsets, int64_t count,
                           int64_t run)
{
    if (run == 1) {
        for (int64_t i = 0; i < count; i++)
            target[i] = source[offsets[i]];
    } else if (run <= LANES) {
        for (int64_t i = 0; i < count; i += run)
            vector_store(target + i, vector_load(source + offsets[i]));
    } else {
        for (int64_t i = 0; i < count; i += run)
            for (int64_t j = 0; j < run; j += LANES)
                vector_store(target + i + j, vector_load(source + offsets[i] + j));
    }
}
