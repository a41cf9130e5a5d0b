// Opens a shared library that `ingot compile` wrote.
#ifndef INGOT_MODEL_ENTRY_POINT_H
#define INGOT_MODEL_ENTRY_POINT_H

#include <ingot/controls.h>
#include <ingot/entry.h>
#include <ingot/links.h>

#include "base/arena.h"

// The library stays loaded until `keep` is freed. Throws, before any of its code has run, if the file is
// not such a library, is cut short or is for another architecture.
const ingot_entry_v1 *open_entry_point(struct arena *keep, struct arena *scratch, const char *path,
                                       const ingot_entry_v2 **controls, const ingot_entry_v3 **streams);

#endif
