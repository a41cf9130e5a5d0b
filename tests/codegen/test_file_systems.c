// Compiling and caching where folders are missing, full, read-only or noexec, as in containers. The tests
// that mount do so in a namespace of their own, and skip where that is not allowed.
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "builds.h"
#include "codegen/cache.h"
#include "testing.h"

enum { NOBODY = 65534 };

static void mount_memory(const char *name, unsigned long flags, const char *options)
{
    mkdir(path_of(name), 0700);
    if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", path_of(name), "tmpfs", flags, options) != 0)
        skip();
}

static void mount_cache(unsigned long flags, const char *options)
{
    mount_memory("cache", flags, options);
    setenv("INGOT_CACHE_DIR", path_of("cache"), 1);
}

static void unmount(const char *name)
{
    assert_int_equal(umount(path_of(name)), 0);
}

TEST(an_unusable_folder_does_not_stop_compiling)
{
    setenv("TMPDIR", path_of("missing"), 1);
    assert_builds("1", 1, 0);
    setenv("INGOT_CACHE_DIR", "/dev/null/cache", 1);
    assert_fails("1", 0, "cannot make a folder");
    setenv("TMPDIR", path_of("tmp"), 1);
    assert_mentions(assert_builds("1", 1, 0).result.cache_problem,
                    "/dev/null/cache/kernels': Not a directory");
}

TEST(the_home_folder_is_the_last_choice)
{
    unsetenv("INGOT_CACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    assert_mentions(assert_builds("1", 1, 0).result.cache_problem, "HOME is set");
    setenv("HOME", path_of("home"), 1);
    assert_string_equal(cache_open(&test_arena).path, path_of("home/.cache/ingot/kernels"));
    setenv("XDG_CACHE_HOME", path_of("caches"), 1);
    assert_string_equal(cache_open(&test_arena).path, path_of("caches/ingot/kernels"));
}

TEST(a_cache_that_root_filled_serves_another_user_from_another_place)
{
    if (geteuid() != 0)
        skip();
    assert_builds("12", 2, 0);
    assert_int_equal(rename(getenv("INGOT_CACHE_DIR"), path_of("moved")), 0);
    setenv("INGOT_CACHE_DIR", path_of("moved"), 1);
    setenv("INGOT_CC", path_of("missing"), 1);
    if (seteuid(NOBODY) != 0)
        skip();
    struct report closed = build("12");
    assert_int_equal(seteuid(0), 0);

    glob_t files;
    assert_int_equal(glob(path_of("moved{,/kernels,/kernels/*}"), GLOB_BRACE, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        assert_int_equal(chmod(files.gl_pathv[i], 0755), 0);
    globfree(&files);
    assert_int_equal(seteuid(NOBODY), 0);
    struct report opened = build("12");
    assert_int_equal(seteuid(0) || prctl(PR_SET_DUMPABLE, 1), 0);

    assert_mentions(closed.result.failure, "moved/kernels': Permission denied");
    assert_true(opened.working == 2 && opened.result.cache_hits == 2 && !opened.result.cache_problem);
}

// SIGXFSZ would end this process. The limit holds for a copy in memory too, so the entry is loaded as a file.
TEST(a_limit_on_the_size_of_files_is_no_fatal_signal)
{
    assert_builds("1", 1, 0);
    struct cache cache = cache_open(&test_arena);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max}), 0);
    struct report report = build("12");
    write_entry(&cache, "gpu_a", (struct bytes){arena_alloc(&test_arena, 2000, 1), 2000});
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_true(report.working == 1 && report.result.cache_hits == 1);
    assert_mentions(report.result.failure, "File too large");
    assert_mentions(cache.problem, "File too large");
    assert_int_equal(count_files(cache.path), 1);
}

TEST(a_full_cache_is_reported_and_left_clean)
{
    mount_cache(0, "size=4k");
    assert_mentions(assert_builds("12", 2, 0).result.cache_problem, "No space left on device");
    assert_int_equal(count_files(path_of("cache/kernels")), 0);
    unmount("cache");
}

TEST(a_full_temporary_folder_is_reported_and_left_clean)
{
    mount_memory("tmp", 0, "size=4k");
    assert_fails("1", 0, "No space left on device");
    assert_int_equal(count_files(path_of("tmp")), 0);
    unmount("tmp");
}

TEST(folders_may_be_noexec_and_read_only)
{
    mount_cache(MS_NOEXEC, NULL);
    mount_memory("tmp", MS_NOEXEC, NULL);
    assert_null(assert_builds("1", 1, 0).result.cache_problem);
    assert_int_equal(mount("none", path_of("cache"), NULL, MS_REMOUNT | MS_NOEXEC | MS_RDONLY, NULL), 0);
    assert_mentions(assert_builds("12", 1, 1).result.cache_problem, "Read-only file system");
    assert_int_equal(mount("none", path_of("tmp"), NULL, MS_REMOUNT | MS_NOEXEC | MS_RDONLY, NULL), 0);
    assert_null(assert_builds("1", 0, 1).result.cache_problem);
    assert_fails("12", 1, "Read-only file system");
    unmount("cache");
    unmount("tmp");
}

TEST(proc_may_be_missing)
{
    mount_cache(0, "mode=700");
    assert_int_equal(mount("none", "/proc", "tmpfs", 0, NULL), 0);
    struct report first = build("1"), second = build("1");
    assert_int_equal(umount("/proc"), 0);
    assert_true(first.working == 1 && second.working == 1 && second.result.cache_hits == 1);
    unmount("cache");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(an_unusable_folder_does_not_stop_compiling),
        IN_FOLDER(the_home_folder_is_the_last_choice),
        IN_FOLDER(a_cache_that_root_filled_serves_another_user_from_another_place),
        IN_FOLDER(a_limit_on_the_size_of_files_is_no_fatal_signal),
        IN_FOLDER(a_full_cache_is_reported_and_left_clean),
        IN_FOLDER(a_full_temporary_folder_is_reported_and_left_clean),
        IN_FOLDER(folders_may_be_noexec_and_read_only),
        IN_FOLDER(proc_may_be_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
