// AVX2's second tile, of 4 rows by 3 vectors, from the same source as the first. It has as many sums for one
// load fewer, which counts on a core that runs a second thread.
#include "kernels/tuned/isa/inner.h"

#ifdef INGOT_ISA_AVX2

#define BROAD_TILE
#define TILE_ROWS BROAD_ROWS
#define TILE_COLUMNS BROAD_COLUMNS
#define TILE_VECTORS (BROAD_COLUMNS / LANES)
#undef ISA_NAME
#define ISA_NAME(name) name##_broad_avx2

#include "kernels/tuned/isa/multiply.c" // NOLINT(bugprone-suspicious-include)

#endif
