// Reads a library's file, without running any of it.
#ifndef INGOT_OS_OBJECT_FILE_H
#define INGOT_OS_OBJECT_FILE_H

#include "base/text.h"

// By how it starts.
bool object_is_archive(struct bytes file);
bool object_is_shared(struct bytes file);

// Whether it is shared, and has all its segments and tables. The loader would map a segment that the file
// lacks, and the first touch of it would kill the process.
bool shared_object_is_whole(struct bytes file);

// The symbols that a shared library defines. Throws if it is for another architecture, or is not whole.
struct words shared_object_exports(struct arena *arena, struct bytes file);

#endif
