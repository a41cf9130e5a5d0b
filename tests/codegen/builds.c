// What the tests of the cache and of the compiler share.
#include "builds.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/file.h"
#include "os/folder.h"
#include "sketch.h"
#include "testing.h"

struct arena test_arena;
static const char *root;
static int descriptors;

const char *path_of(const char *name)
{
    return arena_format(&test_arena, "%s/%s", root, name);
}

int count_files(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return -1;
    int count = -2;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

int enter_folder(void **state)
{
    (void)state;
    descriptors = count_files("/proc/self/fd");
    root = mkdtemp(arena_format(&test_arena, "/tmp/ingot-test-XXXXXX"));
    unsetenv("INGOT_CC");
    unsetenv("INGOT_CC_SECONDS");
    return !root || chmod(root, 0755) || mkdir(path_of("tmp"), 0700) || setenv("TMPDIR", path_of("tmp"), 1) ||
           setenv("INGOT_CACHE_DIR", path_of("a cache; with 'odd' names"), 1);
}

int leave_folder(void **state)
{
    (void)state;
    int files = count_files(path_of("tmp"));
    assert_true(remove_tree(root));
    arena_free(&test_arena);
    assert_int_equal(files, 0);
    assert_int_equal(count_files("/proc/self/fd"), descriptors);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    return 0;
}

void write_text(const char *path, const char *text)
{
    struct error error = {0};
    assert_true(file_replace(path, &(struct bytes){text, strlen(text)}, 1, &error));
}

void write_entry(struct cache *cache, const char *name, struct bytes product)
{
    cache_write(cache, product, &name, (const char *[]){"source"}, 1);
}

void use_compiler_script(const char *commands)
{
    write_text(path_of("compiler"), arena_format(&test_arena, "#!/bin/sh\ncd %s\n%s\n", root, commands));
    assert_int_equal(chmod(path_of("compiler"), 0700), 0);
    setenv("INGOT_CC", path_of("compiler"), 1);
}

int32_t stored_by(const struct jit_item *item)
{
    int32_t stored = 0;
    if (item->function)
        item->function(&(struct nest_call){.buffers = (void *[]){&stored}, .row_end = 1, .column_end = 1});
    return stored;
}

struct report build_in(struct arena *arena, const char *digits)
{
    struct report report = {0};
    int count = (int)strlen(digits);
    for (int i = 0; i < count; i++) {
        struct sketch *s = sketch_create(arena, true, 1, 1, (int64_t[]){1}, 0);
        sketch_stage(s, false);
        struct access output = sketch_access(s, sketch_buffer(s, INGOT_INT32, 1), (int64_t[]){1}, 0);
        add_store(s, output, NO_OPERAND, add_constant(s, LANE_I32, digits[i]));
        report.items[i].nest = &s->nest;
    }
    struct target target = target_host();
    report.result = jit_build(arena, &target, report.items, count, 2, NULL);
    for (int i = 0; i < count; i++)
        report.working += stored_by(&report.items[i]) == digits[i];
    return report;
}

static const char *kept(const char *text)
{
    return text ? arena_text(&test_arena, text) : NULL;
}

struct report build(const char *digits)
{
    struct arena arena = {0};
    struct report report = build_in(&arena, digits);
    for (int i = 0; digits[i]; i++)
        report.items[i] = (struct jit_item){.name = kept(report.items[i].name)};
    report.result.failure = kept(report.result.failure);
    report.result.cache_problem = kept(report.result.cache_problem);
    arena_free(&arena);
    return report;
}

struct report assert_builds(const char *digits, int compiled, int cache_hits)
{
    struct report report = build(digits);
    if (report.result.failure)
        fail_msg("%s", report.result.failure);
    assert_int_equal(report.working, strlen(digits));
    assert_int_equal(report.result.compiled, compiled);
    assert_int_equal(report.result.cache_hits, cache_hits);
    assert_int_equal(report.result.reused, (int)strlen(digits) - compiled - cache_hits);
    return report;
}

void assert_fails(const char *digits, int working, const char *reason)
{
    struct report report = build(digits);
    assert_mentions(report.result.failure, reason);
    assert_int_equal(report.working, working);
}

void assert_mentions(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("expected '%s' in '%s'", part, text ? text : "(nothing)");
}
