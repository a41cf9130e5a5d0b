// The meaning of every op and element type, as C that the evaluator and generated code share.
//
// Generated code holds a copy of these files (see cmake/codegen.cmake), so they include nothing, and each
// relies on those before it.
#ifndef INGOT_RUNTIME_PRELUDE_H
#define INGOT_RUNTIME_PRELUDE_H

#include "runtime/nest_call.h"
#include "runtime/prelude/lanes.h"
#include "runtime/prelude/memory.h"
#include "runtime/prelude/vector.h"
#include "runtime/prelude/vector_math.h"
#include "runtime/prelude/vector_memory.h"
#include "runtime/prelude/vector_sums.h"
#include "runtime/prelude/vector_transpose.h"

#endif
