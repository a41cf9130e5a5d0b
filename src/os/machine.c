// Asks Linux about the machine, mostly through /sys and /proc.
#include "os/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/types.h"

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

// On AMD processors, sysconf() gives the sum of all the package's.
static int64_t last_level_cache_bytes(void)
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

struct cache_sizes cache_sizes(void)
{
    long l1 = 0, l2 = 0;
#ifdef _SC_LEVEL1_DCACHE_SIZE
    l1 = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    l2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return (struct cache_sizes){l1 > 0 ? l1 : 32 << 10, l2 > 0 ? l2 : 512 << 10, last_level_cache_bytes()};
}

#ifdef __aarch64__
bool has_arm_dot_product(void)
{
    return getauxval(AT_HWCAP) & 1 << 20; // HWCAP_ASIMDDP
}

bool has_arm_i8mm(void)
{
    return getauxval(AT_HWCAP2) & 1 << 13; // HWCAP2_I8MM
}
#endif

int count_cores(const char *root, const struct processors *processors)
{
    bool seen[MAX_PROCESSORS] = {0};
    int cores = 0;
    for (int processor = 0; processor < MAX_PROCESSORS; processor++) {
        if (!(processors->mask[processor / 64] >> processor % 64 & 1))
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

int64_t usable_memory_bytes(void)
{
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return INT64_MAX;
    return cgroup_memory_bytes("", (int64_t)(machine.totalram * machine.mem_unit),
                               (int64_t)(machine.totalswap * machine.mem_unit));
}

int add_processors_of(pthread_t thread, struct processors *processors)
{
    struct processors own;
    if (pthread_getaffinity_np(thread, sizeof own, (cpu_set_t *)&own) != 0)
        return INT_MAX;
    int count = 0;
    for (int i = 0; i < MAX_PROCESSORS / 64; i++) {
        processors->mask[i] |= own.mask[i];
        count += __builtin_popcountll(processors->mask[i]);
    }
    return count;
}

int usable_cores(void)
{
    struct processors own;
    int64_t cores = sched_getaffinity(0, sizeof own, (cpu_set_t *)&own) == 0 ? count_cores("", &own)
                                                                             : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)max_int(min_int(cores, cgroup_processors("")), 1);
}
