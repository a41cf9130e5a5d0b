// The default thread count, from made-up /proc and /sys trees.
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "os/machine.h"
#include "testing.h"

static char root[64];

static int make_root(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/ingot-cores-XXXXXX");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

TEST(version_2_takes_the_tightest_group)
{
    assert_int_equal(cgroup_processors(root), INT_MAX);
    put("proc/self/cgroup", "0::/pod/box\n");
    put("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
    assert_int_equal(cgroup_processors(root), INT_MAX);
    put("sys/fs/cgroup/pod/cpu.max", "350000 100000\n");
    assert_int_equal(cgroup_processors(root), 3);
    put("sys/fs/cgroup/pod/box/cpu.max", "20000 100000\n");
    assert_int_equal(cgroup_processors(root), 1);
}

TEST(version_2_limits_memory_and_swap_apart)
{
    const int64_t gib = 1 << 30;
    put("proc/self/cgroup", "0::/pod/box\n");
    put("sys/fs/cgroup/pod/box/memory.max", "max\n");
    put("sys/fs/cgroup/pod/box/memory.swap.max", "max\n");
    assert_int_equal(cgroup_memory_bytes(root, 64 * gib, 32 * gib), 96 * gib);
    put("sys/fs/cgroup/pod/memory.max", "8589934592\n");
    assert_int_equal(cgroup_memory_bytes(root, 64 * gib, 32 * gib), 40 * gib);
    put("sys/fs/cgroup/pod/memory.swap.max", "1073741824\n");
    assert_int_equal(cgroup_memory_bytes(root, 64 * gib, 32 * gib), 9 * gib);
    assert_int_equal(cgroup_memory_bytes(root, 64 * gib, 0), 8 * gib);
    put("sys/fs/cgroup/pod/box/memory.swap.max", "0\n");
    assert_int_equal(cgroup_memory_bytes(root, 64 * gib, 32 * gib), 8 * gib);
}

TEST(version_1_limits_their_sum)
{
    const int64_t gib = 1 << 30;
    put("proc/self/cgroup", "4:memory:/docker/box\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "2147483648\n");
    put("sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(cgroup_memory_bytes(root, 64 * gib, 32 * gib), 34 * gib);
    put("sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "3221225472\n");
    assert_int_equal(cgroup_memory_bytes(root, 64 * gib, 32 * gib), 3 * gib);
}

TEST(version_1_in_a_container)
{
    put("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/box\n");
    put("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "50000\n");
    put("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "50000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    assert_int_equal(cgroup_processors(root), INT_MAX);
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(cgroup_processors(root), 4);
}

TEST(siblings_count_once)
{
    put("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,2\n");
    put("sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "0,2\n");
    put("sys/devices/system/cpu/cpu5/topology/thread_siblings_list", "4-5\n");
    assert_int_equal(count_cores(root, &(struct processors){{1 << 0 | 1 << 2}}), 1);
    assert_int_equal(count_cores(root, &(struct processors){{1 << 0 | 1 << 2 | 1 << 5 | 1 << 9}}), 3);
}

TEST(the_default_follows_the_affinity_mask)
{
    cpu_set_t before, one;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    assert_in_range(usable_cores(), 1, CPU_COUNT(&before));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(usable_cores(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(version_2_takes_the_tightest_group, make_root, remove_root),
        cmocka_unit_test_setup_teardown(version_2_limits_memory_and_swap_apart, make_root, remove_root),
        cmocka_unit_test_setup_teardown(version_1_limits_their_sum, make_root, remove_root),
        cmocka_unit_test_setup_teardown(version_1_in_a_container, make_root, remove_root),
        cmocka_unit_test_setup_teardown(siblings_count_once, make_root, remove_root),
        cmocka_unit_test(the_default_follows_the_affinity_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
