// The disk cache: its keys, its bounds, and entries that are damaged or not to be trusted.
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "builds.h"
#include "codegen/cache.h"
#include "codegen/cpu_nest.h"
#include "os/folder.h"
#include "testing.h"

enum { NOBODY = 65534 };

static const char *kernels(void)
{
    return arena_format(&test_arena, "%s/kernels", getenv("INGOT_CACHE_DIR"));
}

static const char *in_kernels(const char *file)
{
    return arena_format(&test_arena, "%s/%s", kernels(), file);
}

// Compiles the digit's function, and returns the path of its entry.
static const char *new_entry(const char *digit)
{
    return in_kernels(assert_builds(digit, 1, 0).items[0].name);
}

static void make_old(const char *path, time_t time)
{
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{time, 0}, {time, 0}}, 0), 0);
}

static int mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return (int)status.st_mode & 07777;
}

TEST(functions_are_shared_and_cached_one_by_one)
{
    assert_null(assert_builds("12134567", 7, 0).result.cache_problem);
    assert_null(assert_builds("7654321", 0, 7).result.cache_problem);
    assert_builds("292", 1, 1);
    setenv("INGOT_CC", path_of("missing"), 1);
    assert_builds("21", 0, 2);
    assert_fails("128", 2, "cannot start the C compiler");
}

TEST(each_instruction_set_has_its_own_entries)
{
    if (target_host().isa == ISA_PORTABLE || target_host().isa == ISA_NEON)
        skip();
    assert_builds("1", 1, 0);
    setenv("INGOT_ISA", "portable", 1);
    struct report portable = build("1");
    unsetenv("INGOT_ISA");
    assert_true(portable.result.compiled == 1 && portable.working == 1);
    assert_builds("1", 0, 1);
}

// The entry must be refused for that reason, and then replaced.
static void assert_mended(const char *reason)
{
    setenv("INGOT_CC", path_of("missing"), 1);
    assert_fails("1", 0, reason);
    unsetenv("INGOT_CC");
    assert_mentions(assert_builds("1", 1, 0).result.cache_problem, reason);
    assert_null(assert_builds("1", 0, 1).result.cache_problem);
}

TEST(a_damaged_entry_is_rebuilt)
{
    const char *entry = new_entry("1");
    assert_int_equal(truncate(entry, 3000), 0);
    assert_mended("it is damaged");
    assert_int_equal(truncate(entry, 0), 0);
    assert_mended("it is damaged");
    assert_int_equal(truncate(entry, (off_t)1 << 36), 0);
    assert_mended("it is damaged");

    char byte = 0;
    int file = open(entry, O_RDWR);
    assert_int_equal(pread(file, &byte, 1, 4200), 1);
    assert_int_equal(pwrite(file, &(char){(char)(byte ^ 1)}, 1, 4200), 1);
    close(file);
    assert_mended("it is damaged");

    assert_int_equal(rename(new_entry("2"), entry), 0);
    assert_mended("it holds other code");
    assert_int_equal(unlink(entry) || mkfifo(entry, 0600), 0);
    assert_mended("it is not a regular file");
    assert_int_equal(unlink(entry), 0);
    assert_int_equal(make_folders(&test_arena, arena_format(&test_arena, "%s/a/b", entry)), 0);
    assert_mended("it is not a regular file");
    assert_int_equal(count_files(kernels()), 1);
}

TEST(an_entry_that_another_user_could_have_chosen_is_not_loaded)
{
    const char *entry = new_entry("1");
    assert_int_equal(chmod(entry, 0660), 0);
    assert_mended("other users can write to it");
    assert_int_equal(rename(entry, path_of("elsewhere")) || symlink(path_of("elsewhere"), entry), 0);
    assert_mended("it is a symbolic link");
    assert_int_equal(access(path_of("elsewhere"), F_OK), 0);
    if (chown(entry, NOBODY, NOBODY) == 0 && geteuid() != NOBODY)
        assert_mended("it belongs to another user");
}

// Nothing is taken from the folder, and nothing is put there.
static void assert_shunned(const char *reason)
{
    assert_mentions(assert_builds("12", 2, 0).result.cache_problem, reason);
    assert_int_equal(count_files(kernels()), 1);
}

TEST(the_folder_is_private_or_else_unused)
{
    mode_t mask = umask(0);
    const char *entry = new_entry("1");
    umask(mask);
    assert_int_equal(mode_of(kernels()), 0700);
    assert_int_equal(mode_of(entry), 0600);

    assert_int_equal(chmod(kernels(), 01777), 0);
    assert_shunned("other users can write to it");
    assert_int_equal(chmod(kernels(), 0700), 0);
    assert_int_equal(rename(kernels(), path_of("elsewhere")) || symlink(path_of("elsewhere"), kernels()), 0);
    assert_shunned("it is a symbolic link");
    assert_int_equal(unlink(kernels()) || rename(path_of("elsewhere"), kernels()), 0);
    if (chown(kernels(), NOBODY, NOBODY) == 0 && geteuid() != NOBODY)
        assert_shunned("it belongs to another user");
}

TEST(an_entry_serves_no_other_source_that_has_its_name)
{
    struct jit_item item = build_in(&test_arena, "1").items[0];
    struct cache cache = cache_open(&test_arena);
    const char *source = print_cpu_nest(&test_arena, item.nest);
    assert_non_null(cache_find(&cache, &test_arena, item.name, source));
    assert_null(cache_find(&cache, &test_arena, item.name, source + 1));
    write_entry(&cache, "gpu_a", (struct bytes){"code", 4});
    assert_int_equal(cache_read(&cache, "gpu_a", "source").size, 4);
    assert_int_equal(cache_read(&cache, "gpu_a", "course").size, 0);
    assert_int_equal(cache_read(&cache, "gpu_a", "ource").size, 0);
}

TEST(the_folder_that_was_checked_is_the_one_that_is_used)
{
    struct jit_item item = build_in(&test_arena, "1").items[0];
    assert_non_null(cache_open(&test_arena).folder.path);
    assert_int_equal(chmod(in_kernels(".."), 0777), 0);
    struct cache cache = cache_open(&test_arena);
    assert_null(cache.folder.path);
    assert_int_equal(rename(kernels(), path_of("moved")) || mkdir(kernels(), 0777), 0);
    assert_int_equal(
        stored_by(&(struct jit_item){
            .function = cache_find(&cache, &test_arena, item.name, print_cpu_nest(&test_arena, item.nest))}),
        '1');
    write_entry(&cache, "gpu_a", (struct bytes){"a", 1});
    assert_int_equal(count_files(kernels()), 0);
}

TEST(a_loaded_function_outlives_its_entry)
{
    const char *entry = new_entry("1");
    struct report loaded = build_in(&test_arena, "12");
    assert_int_equal(loaded.result.cache_hits, 1);
    assert_int_equal(truncate(entry, 0), 0);
    assert_true(remove_tree(getenv("INGOT_CACHE_DIR")));
    assert_builds("3", 1, 0);
    assert_int_equal(stored_by(&loaded.items[0]), '1');
    assert_int_equal(stored_by(&loaded.items[1]), '2');
}

TEST(other_products_are_checked_too)
{
    struct cache cache = cache_open(&test_arena);
    write_entry(&cache, "gpu_a", (struct bytes){"first", 5});
    write_entry(&cache, "gpu_b", (struct bytes){"other", 5});
    assert_int_equal(cache_read(&cache, "gpu_a", "source").size, 5);
    assert_memory_equal(cache_read(&cache, "gpu_a", "source").data, "first", 5);
    assert_int_equal(mode_of(in_kernels("gpu_a")), 0600);
    assert_null(cache.problem);
    assert_int_equal(rename(in_kernels("gpu_b"), in_kernels("gpu_a")), 0);
    cache = cache_open(&test_arena);
    assert_int_equal(cache_read(&cache, "gpu_a", "source").size, 0);
    assert_mentions(cache.problem, "gpu_a': it holds other code");
}

TEST(trimming_keeps_what_was_used_last)
{
    const char *entries[] = {new_entry("1"), new_entry("2"), new_entry("3")};
    for (int i = 0; i < 3; i++)
        make_old(entries[i], i);
    assert_builds("1", 0, 1);
    struct stat status;
    assert_int_equal(stat(entries[0], &status), 0);
    struct cache cache = cache_open(&test_arena);
    cache.limit_bytes = 2 * status.st_size;
    cache_trim(&cache);
    for (int i = 0; i < 3; i++)
        assert_int_equal(access(entries[i], F_OK) == 0, i == 0);
}

TEST(compiling_clears_out_what_is_stale_or_over_the_limit)
{
    const char *staying[] = {"ingot-in-use", "part-in-use", "notes.txt"};
    const char *leaving[] = {"ingot-stale", "part-stale", "gpu_large.bin"};
    for (int i = 0; i < 2; i++) {
        const char **files = i ? leaving : staying;
        assert_int_equal(make_folders(&test_arena, in_kernels(arena_format(&test_arena, "%s/a", files[0]))),
                         0);
        write_text(in_kernels(files[1]), "");
        write_text(in_kernels(files[2]), "");
    }
    assert_int_equal(truncate(in_kernels("gpu_large.bin"), 64 << 20), 0);
    for (int i = 0; i < 3; i++)
        make_old(in_kernels(leaving[i]), 2 - i);
    make_old(in_kernels("notes.txt"), 0);
    assert_builds("1", 1, 0);
    for (int i = 0; i < 3; i++)
        assert_int_equal(access(in_kernels(staying[i]), F_OK), 0);
    assert_int_equal(count_files(kernels()), 4);
}

TEST(a_kill_in_the_middle_of_a_write_leaves_the_old_entry)
{
    enum { BYTES = 1 << 20 };
    struct bytes product = {arena_alloc(&test_arena, BYTES, 1), BYTES};
    struct cache cache = cache_open(&test_arena);
    write_entry(&cache, "gpu_a", product);
    pid_t writer = fork();
    if (writer == 0)
        for (;;)
            write_entry(&cache, "gpu_a", product);
    bool caught = false;
    for (int tries = 0; tries < 10000 && !caught; tries++) {
        kill(writer, SIGCONT);
        usleep(200);
        kill(writer, SIGSTOP);
        waitpid(writer, NULL, WUNTRACED);
        caught = count_files(kernels()) == 2;
    }
    kill(writer, SIGKILL);
    waitpid(writer, NULL, 0);
    assert_true(caught);
    assert_int_equal(cache_read(&cache, "gpu_a", "source").size, BYTES);

    glob_t parts;
    assert_int_equal(glob(in_kernels("part-*"), 0, NULL, &parts), 0);
    make_old(parts.gl_pathv[0], 0);
    globfree(&parts);
    cache_trim(&cache);
    assert_int_equal(count_files(kernels()), 1);
}

TEST(eight_processes_can_fill_the_cache_at_once)
{
    for (int i = 0; i < 8; i++) {
        if (fork() == 0) {
            struct report report = build(i % 2 ? "123" : "234");
            _exit(report.result.cache_problem ? 0 : report.working);
        }
    }
    for (int i = 0, status; i < 8; i++) {
        assert_true(wait(&status) > 0 && WIFEXITED(status));
        assert_int_equal(WEXITSTATUS(status), 3);
    }
    assert_builds("1234", 0, 4);
    assert_int_equal(count_files(kernels()), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(functions_are_shared_and_cached_one_by_one),
        IN_FOLDER(each_instruction_set_has_its_own_entries),
        IN_FOLDER(a_damaged_entry_is_rebuilt),
        IN_FOLDER(an_entry_that_another_user_could_have_chosen_is_not_loaded),
        IN_FOLDER(the_folder_is_private_or_else_unused),
        IN_FOLDER(an_entry_serves_no_other_source_that_has_its_name),
        IN_FOLDER(the_folder_that_was_checked_is_the_one_that_is_used),
        IN_FOLDER(a_loaded_function_outlives_its_entry),
        IN_FOLDER(other_products_are_checked_too),
        IN_FOLDER(trimming_keeps_what_was_used_last),
        IN_FOLDER(compiling_clears_out_what_is_stale_or_over_the_limit),
        IN_FOLDER(a_kill_in_the_middle_of_a_write_leaves_the_old_entry),
        IN_FOLDER(eight_processes_can_fill_the_cache_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
