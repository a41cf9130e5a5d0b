// The processors, caches and memory that this process may use.
#ifndef INGOT_OS_MACHINE_H
#define INGOT_OS_MACHINE_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

// The least of the affinity mask, the cgroup's quota and the physical cores.
int usable_cores(void);

// The memory and swap, together, that the machine and the cgroup allow. INT64_MAX if the system does not say.
int64_t usable_memory_bytes(void);

enum { MAX_PROCESSORS = 8192 };

// A bit for each. Starts as {0}.
struct processors {
    uint64_t mask[MAX_PROCESSORS / 64];
};

// Adds those that a thread may run on. Returns how many there are now, or INT_MAX if the system does not say.
int add_processors_of(pthread_t thread, struct processors *processors);

// What one core can use. Where the system does not say, these are common sizes.
struct cache_sizes {
    int64_t l1_bytes, l2_bytes, last_level_bytes;
};

struct cache_sizes cache_sizes(void);

#ifdef __aarch64__
// Only the system can ask an Arm processor.
bool has_arm_dot_product(void);
bool has_arm_i8mm(void);
#endif

// ---- Their parts, for tests, which put a tree of their own at `root` ----

// The physical cores among the processors. One whose siblings are unknown counts as one.
int count_cores(const char *root, const struct processors *processors);

// The tightest quota, in whole processors, of the process's cgroup and those above it. INT_MAX for none.
int cgroup_processors(const char *root);

// How much of the machine's memory and swap, together, those cgroups let the process have.
int64_t cgroup_memory_bytes(const char *root, int64_t memory, int64_t swap);

#endif
