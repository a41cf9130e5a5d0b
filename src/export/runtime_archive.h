// The runtime, built for a library's target.
#ifndef INGOT_EXPORT_RUNTIME_ARCHIVE_H
#define INGOT_EXPORT_RUNTIME_ARCHIVE_H

#include "export/build_folder.h"
#include "export/runtime_sources.h"

// The path of a static library of these sources: taken from the cache, or else built and put there.
const char *runtime_archive(struct build_folder *folder, const struct source_set *sources);

#endif
