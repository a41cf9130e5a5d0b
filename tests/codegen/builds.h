// Builds tiny functions through the compiler and the cache, in a folder that each test has to itself.
#ifndef INGOT_TESTS_CODEGEN_BUILDS_H
#define INGOT_TESTS_CODEGEN_BUILDS_H

#include "codegen/cache.h"
#include "codegen/jit.h"

// TMPDIR is then path_of("tmp"), and the cache lies beside it. Leaving fails if the test has left a temporary
// file, a descriptor or a child.
int enter_folder(void **state);
int leave_folder(void **state);
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

extern struct arena test_arena; // freed on leaving

const char *path_of(const char *name);
void write_text(const char *path, const char *text);
int count_files(const char *folder);

// Sets INGOT_CC to a shell script. Its third argument is the library to make.
void use_compiler_script(const char *commands);

enum { MOST_DIGITS = 16 };

struct report {
    struct jit_result result;
    struct jit_item items[MOST_DIGITS];
    int working; // items whose function stored what it should
};

// Builds one nest for each character of `digits`, which stores that character, and calls them. The functions
// last as long as the arena.
struct report build_in(struct arena *arena, const char *digits);
int32_t stored_by(const struct jit_item *item);

// The same, but they are unloaded at once.
struct report build(const char *digits);
struct report assert_builds(const char *digits, int compiled, int cache_hits);
void assert_fails(const char *digits, int working, const char *reason);

void assert_mentions(const char *text, const char *part);

void write_entry(struct cache *cache, const char *name, struct bytes product); // with the source "source"

#endif
