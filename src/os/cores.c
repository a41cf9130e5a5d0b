// Finds how many threads are worth starting.
#include "os/cores.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/types.h"
#include "kernels/thread_pool.h"

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

// The number that starts word 0 or 1 of a file, or -1.
static int64_t read_number(const char *folder, const char *name, int word)
{
    FILE *file = open_in(folder, name);
    if (!file)
        return -1;
    char line[64];
    const char *start = fgets(line, sizeof line, file);
    fclose(file);
    if (start && word > 0)
        start = strchr(start, ' ');
    if (!start)
        return -1;
    char *end;
    int64_t number = strtoll(start, &end, 10);
    return end == start ? -1 : number;
}

int64_t last_level_cache_bytes(void)
{
    static _Atomic int64_t known;
    int64_t largest = 0;
    for (int index = 0; !known; index++) {
        char name[32];
        snprintf(name, sizeof name, "index%d/size", index);
        int64_t kibibytes = read_number("/sys/devices/system/cpu/cpu0/cache", name, 0);
        largest = max_int(largest, kibibytes * 1024);
        if (kibibytes < 0)
            known = largest ? largest : 8 << 20;
    }
    return known;
}

int count_cores(const char *root, const cpu_set_t *mask, size_t mask_bytes)
{
    bool seen[MAX_PROCESSORS] = {0};
    int cores = 0;
    for (int processor = 0; processor < MAX_PROCESSORS; processor++) {
        if (!CPU_ISSET_S(processor, mask_bytes, mask))
            continue;
        char name[96];
        snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", processor);
        int64_t first_sibling = read_number(root, name, 0);
        if (first_sibling < 0 || first_sibling >= MAX_PROCESSORS)
            first_sibling = processor;
        cores += !seen[first_sibling];
        seen[first_sibling] = true;
    }
    return cores;
}

static int64_t folder_quota(const char *folder, bool version_2)
{
    int64_t quota = read_number(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    int64_t period = read_number(folder, version_2 ? "cpu.max" : "cpu.cfs_period_us", version_2);
    return quota > 0 && period > 0 ? max_int(quota / period, 1) : INT_MAX;
}

static int64_t read_limit(const char *folder, const char *name)
{
    int64_t bytes = read_number(folder, name, 0);
    return bytes >= 0 ? bytes : INT64_MAX;
}

static int64_t folder_memory(const char *folder, bool version_2)
{
    return read_limit(folder, version_2 ? "memory.max" : "memory.limit_in_bytes");
}

static int64_t folder_swap(const char *folder, bool version_2)
{
    return version_2 ? read_limit(folder, "memory.swap.max") : INT64_MAX;
}

static int64_t folder_memory_and_swap(const char *folder, bool version_2)
{
    return version_2 ? INT64_MAX : read_limit(folder, "memory.memsw.limit_in_bytes");
}

struct controller {
    const char *name;
    int64_t (*limit_in)(const char *folder, bool version_2);
};

// A container sees its own group at the mount point, whatever the path says, so the walk ends there.
static int64_t group_limit(const char *root, struct controller controller, char *group, bool version_2)
{
    int64_t least = INT64_MAX;
    for (;;) {
        char folder[PATH_MAX];
        const char *mount = version_2 ? "" : controller.name;
        if (snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, mount, group) < (int)sizeof folder)
            least = min_int(least, controller.limit_in(folder, version_2));
        char *slash = strrchr(group, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

static bool is_among(const char *name, char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), name) == 0)
            return true;
    return false;
}

static int64_t cgroup_limit(const char *root, struct controller controller)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return INT64_MAX;
    int64_t least = INT64_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { // number:controllers:path
        line[strcspn(line, "\n")] = '\0';
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest)
            continue;
        bool version_2 = *controllers == '\0';
        if (version_2 || is_among(controller.name, controllers))
            least = min_int(least, group_limit(root, controller, rest, version_2));
    }
    fclose(file);
    return least;
}

int cgroup_processors(const char *root)
{
    return (int)min_int(cgroup_limit(root, (struct controller){"cpu", folder_quota}), INT_MAX);
}

int64_t cgroup_memory_bytes(const char *root, int64_t memory, int64_t swap)
{
    memory = min_int(memory, cgroup_limit(root, (struct controller){"memory", folder_memory}));
    swap = min_int(swap, cgroup_limit(root, (struct controller){"memory", folder_swap}));
    return min_int(memory + swap, cgroup_limit(root, (struct controller){"memory", folder_memory_and_swap}));
}

int add_processors_of(pthread_t thread, struct processors *processors)
{
    cpu_set_t own[MAX_PROCESSORS / CPU_SETSIZE];
    if (pthread_getaffinity_np(thread, sizeof own, own) != 0)
        return INT_MAX;
    CPU_OR_S(sizeof own, processors->mask, processors->mask, own);
    return CPU_COUNT_S(sizeof own, processors->mask);
}

int pool_default_threads(void)
{
    cpu_set_t mask[MAX_PROCESSORS / CPU_SETSIZE];
    int64_t cores = sched_getaffinity(0, sizeof mask, mask) == 0 ? count_cores("", mask, sizeof mask)
                                                                 : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)max_int(min_int(cores, cgroup_processors("")), 1);
}
