// The compiler driver and the disk cache. Each test has a folder of its own for the cache and for temporary
// files.
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "codegen/cache.h"
#include "codegen/compiler.h"
#include "codegen/jit.h"
#include "sketch.h"
#include "testing.h"

static struct arena texts;
static const char *root;

static const char *path_of(const char *name)
{
    return arena_format(&texts, "%s/%s", root, name);
}

static int set_up(void **state)
{
    (void)state;
    root = mkdtemp(arena_format(&texts, "/tmp/ingot-test-XXXXXX"));
    unsetenv("INGOT_CC");
    return !root || mkdir(path_of("tmp"), 0700) || setenv("TMPDIR", path_of("tmp"), 1) ||
           setenv("INGOT_CACHE_DIR", path_of("a cache; with $odd names"), 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

// Fails if a temporary file was left.
static int tear_down(void **state)
{
    (void)state;
    int failed = rmdir(path_of("tmp"));
    failed |= nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(&texts);
    return failed;
}

static const char *entry_of(const char *name)
{
    return arena_format(&texts, "%s/kernels/%s.so", getenv("INGOT_CACHE_DIR"), name);
}

static void use_compiler_script(const char *commands)
{
    const char *script = arena_format(&texts, "#!/bin/sh\n%s\n", commands);
    struct error error = {0};
    assert_true(file_replace(path_of("compiler"), &(struct bytes){script, strlen(script)}, 1, &error));
    assert_int_equal(chmod(path_of("compiler"), 0700), 0);
    setenv("INGOT_CC", path_of("compiler"), 1);
}

struct report {
    struct jit_result result;
    int working; // items whose function stored what it should
    const char *names[16];
};

// Builds one nest for each character of `digits`, which stores that character, and calls them.
static struct report build(const char *digits)
{
    struct arena arena = {0};
    struct jit_item items[16];
    int count = (int)strlen(digits);
    for (int i = 0; i < count; i++) {
        struct sketch *s = sketch_create(&arena, true, 1, 1, (int64_t[]){1}, 0);
        sketch_stage(s, false);
        struct access output = sketch_access(s, sketch_buffer(s, INGOT_INT32, 1), (int64_t[]){1}, 0);
        add_store(s, output, NO_OPERAND, add_constant(s, LANE_I32, digits[i]));
        items[i].nest = &s->nest;
    }
    struct target target = target_host();
    struct report report = {.result = jit_build(&arena, &target, items, count, 2, NULL)};
    for (int i = 0; i < count; i++) {
        int32_t stored = 0;
        if (items[i].function)
            items[i].function(
                &(struct nest_call){.buffers = (void *[]){&stored}, .row_end = 1, .column_end = 1});
        report.working += stored == digits[i];
        report.names[i] = arena_format(&texts, "%s", items[i].name);
    }
    if (report.result.failure)
        report.result.failure = arena_format(&texts, "%s", report.result.failure);
    arena_free(&arena);
    return report;
}

static struct report assert_builds(const char *digits, int compiled, int cache_hits)
{
    struct report report = build(digits);
    assert_null(report.result.failure);
    assert_int_equal(report.working, strlen(digits));
    assert_int_equal(report.result.compiled, compiled);
    assert_int_equal(report.result.cache_hits, cache_hits);
    assert_int_equal(report.result.reused, (int)strlen(digits) - compiled - cache_hits);
    return report;
}

static void assert_fails(const char *digits, int working, const char *reason)
{
    struct report report = build(digits);
    assert_int_equal(report.working, working);
    assert_non_null(report.result.failure);
    assert_non_null(strstr(report.result.failure, reason));
}

TEST(functions_are_shared_and_cached_one_by_one)
{
    assert_builds("12134567", 7, 0);
    assert_builds("7654321", 0, 7);
    assert_builds("292", 1, 1);
}

TEST(a_filled_cache_serves_with_no_compiler)
{
    assert_builds("12", 2, 0);
    setenv("INGOT_CC", path_of("missing"), 1);
    assert_builds("21", 0, 2);
    assert_fails("123", 2, "cannot start the C compiler");
}

TEST(a_damaged_entry_is_rebuilt)
{
    const char *entry = entry_of(assert_builds("1", 1, 0).names[0]);
    assert_int_equal(truncate(entry, 3000), 0);
    assert_builds("1", 1, 0);
    int file = open(entry, O_WRONLY);
    assert_int_equal(pwrite(file, "damage", 6, 5000), 6);
    close(file);
    assert_builds("1", 1, 0);
    assert_builds("1", 0, 1);
}

TEST(a_failing_compiler_is_quoted)
{
    use_compiler_script("echo no such luck >&2; exit 3");
    assert_fails("1", 0, "failed with status 3: no such luck");
    use_compiler_script("exit 0");
    assert_fails("1", 0, "made no library");
    use_compiler_script("echo rubbish > \"$3\"");
    assert_fails("1", 0, "cannot load generated code");
    unsetenv("INGOT_CC");
    assert_builds("1", 1, 0);
}

TEST(a_compiler_that_hangs_is_killed)
{
    use_compiler_script("sleep 100");
    struct arena arena = {0};
    struct target target = target_host();
    struct compilation compilation = {.source = ""};
    compile_all(&arena, &target, make_work_folder(&arena, path_of("tmp")), &compilation, 1, 0.05);
    assert_non_null(strstr(compilation.failure, "did not finish"));
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    arena_free(&arena);
}

TEST(a_host_that_ignores_its_children_can_compile)
{
    signal(SIGCHLD, SIG_IGN);
    struct report report = build("1");
    signal(SIGCHLD, SIG_DFL);
    assert_int_equal(report.working, 1);
}

TEST(an_unusable_folder_does_not_stop_compiling)
{
    setenv("TMPDIR", path_of("missing"), 1);
    assert_builds("1", 1, 0);
    setenv("INGOT_CACHE_DIR", "/dev/null/cache", 1);
    assert_fails("1", 0, "cannot make a folder");
    setenv("TMPDIR", path_of("tmp"), 1);
    assert_builds("1", 1, 0);
}

TEST(the_cache_is_private_and_unused_if_others_can_write_it)
{
    assert_builds("1", 1, 0);
    const char *folder = cache_open(&texts).folder;
    struct stat status;
    assert_int_equal(stat(folder, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_int_equal(chmod(folder, 0777), 0);
    assert_builds("1", 1, 0);
}

TEST(trimming_keeps_what_was_used_last)
{
    const char *digits[] = {"1", "2", "3"}, *entries[3];
    for (int i = 0; i < 3; i++) {
        entries[i] = entry_of(assert_builds(digits[i], 1, 0).names[0]);
        assert_int_equal(utimensat(AT_FDCWD, entries[i], (struct timespec[]){{i, 0}, {i, 0}}, 0), 0);
    }
    assert_builds("1", 0, 1);
    struct stat status;
    assert_int_equal(stat(entries[0], &status), 0);
    struct cache cache = cache_open(&texts);
    cache.limit_bytes = 2 * status.st_size;
    cache_trim(&cache);
    for (int i = 0; i < 3; i++)
        assert_int_equal(access(entries[i], F_OK) == 0, i == 0);
}

TEST(eight_processes_can_fill_the_cache_at_once)
{
    for (int i = 0; i < 8; i++) {
        if (fork() == 0)
            _exit(build(i % 2 ? "123" : "234").working);
    }
    for (int i = 0, status; i < 8; i++) {
        assert_true(wait(&status) > 0 && WIFEXITED(status));
        assert_int_equal(WEXITSTATUS(status), 3);
    }
    assert_builds("1234", 0, 4);
    glob_t files;
    assert_int_equal(glob(path_of("a cache*/kernels/*"), 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 4);
    globfree(&files);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(functions_are_shared_and_cached_one_by_one),
        IN_FOLDER(a_filled_cache_serves_with_no_compiler),
        IN_FOLDER(a_damaged_entry_is_rebuilt),
        IN_FOLDER(a_failing_compiler_is_quoted),
        IN_FOLDER(a_compiler_that_hangs_is_killed),
        IN_FOLDER(a_host_that_ignores_its_children_can_compile),
        IN_FOLDER(an_unusable_folder_does_not_stop_compiling),
        IN_FOLDER(the_cache_is_private_and_unused_if_others_can_write_it),
        IN_FOLDER(trimming_keeps_what_was_used_last),
        IN_FOLDER(eight_processes_can_fill_the_cache_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
