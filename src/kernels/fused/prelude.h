// The meaning of every op and element type, as C that the evaluator and generated code share.
//
// Generated code holds a copy of these files (see cmake/codegen.cmake), so they include nothing, and each
// relies on those before it.
#ifndef INGOT_KERNELS_FUSED_PRELUDE_H
#define INGOT_KERNELS_FUSED_PRELUDE_H

#include "kernels/fused/nest_call.h"
#include "kernels/fused/prelude/lanes.h"
#include "kernels/fused/prelude/memory.h"
#include "kernels/fused/prelude/vector.h"
#include "kernels/fused/prelude/vector_math.h"
#include "kernels/fused/prelude/vector_math_doubles.h"
#include "kernels/fused/prelude/vector_math_others.h"
#include "kernels/fused/prelude/vector_memory.h"
#include "kernels/fused/prelude/vector_sums.h"
#include "kernels/fused/prelude/vector_transpose.h"

#endif
