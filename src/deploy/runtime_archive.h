// The runtime, built for a library's target.
#ifndef INGOT_DEPLOY_RUNTIME_ARCHIVE_H
#define INGOT_DEPLOY_RUNTIME_ARCHIVE_H

#include "deploy/recipe.h"
#include "deploy/workshop.h"

// The path of a static library of these sources: taken from the cache, or else built and put there.
const char *runtime_archive(struct workshop *shop, const struct source_set *sources);

#endif
