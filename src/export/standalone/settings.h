// Comes before each source file of a compiled library, which has one instruction set and no profiler.
// LIBRARY_ISA is that set's name.
#ifndef INGOT_EXPORT_STANDALONE_SETTINGS_H
#define INGOT_EXPORT_STANDALONE_SETTINGS_H

#include <ingot/profile.h>

#include "kernels/target.h"

#define ingot_recording(level) 0

#define JOIN_BUILD(name, isa) name##_##isa
#define NAME_BUILD(name, isa) JOIN_BUILD(name, isa)
#undef EACH_BUILD
#undef BUILD_FOR
#define EACH_BUILD(name) NAME_BUILD(name, LIBRARY_ISA)
#define BUILD_FOR(name, isa) ((void)(isa), &EACH_BUILD(name))

#endif
