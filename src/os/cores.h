// What Linux says about the processors that this process may use. Paths start at `root`: "" outside tests.
#ifndef INGOT_OS_CORES_H
#define INGOT_OS_CORES_H

#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_PROCESSORS = 8192 };

// The physical cores among the processors of a mask. A processor of unknown kin counts as one.
int count_cores(const char *root, const cpu_set_t *mask, size_t mask_bytes);

// Starts as {0}.
struct processors {
    cpu_set_t mask[MAX_PROCESSORS / CPU_SETSIZE];
};

// Adds those that a thread may run on. Returns how many there are now, or INT_MAX if the system does not say.
int add_processors_of(pthread_t thread, struct processors *processors);

// The tightest quota, in whole processors, of the process's cgroup and those above it. INT_MAX for none.
int cgroup_processors(const char *root);

// How much of the machine's memory and swap, together, those cgroups let the process have.
int64_t cgroup_memory_bytes(const char *root, int64_t memory, int64_t swap);

// The largest cache that a core can use, or 8 MiB if the system does not say. On AMD processors, sysconf()
// gives the sum of all the package's.
int64_t last_level_cache_bytes(void);

#endif
