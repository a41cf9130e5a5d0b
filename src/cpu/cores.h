// What Linux says about the processors that this process may use. Paths start at `root`: "" outside tests.
#ifndef INGOT_CPU_CORES_H
#define INGOT_CPU_CORES_H

#include <sched.h>
#include <stddef.h>
#include <stdint.h>

// The physical cores among the processors of a mask. A processor of unknown kin counts as one.
int count_cores(const char *root, const cpu_set_t *mask, size_t mask_bytes);

// The processors in the calling thread's affinity mask, which threads that it starts inherit. INT_MAX if
// unknown.
int allowed_processors(void);

// The tightest quota, in whole processors, of the process's cgroup and those above it. INT_MAX for none.
int cgroup_processors(const char *root);

// The largest cache that a core can use, or 8 MiB if the system does not say. On AMD processors, sysconf()
// gives the sum of all the package's.
int64_t last_level_cache_bytes(void);

#endif
