// The part of cmocka that the emulated tests use. Debian's cross compilers come with no library but libc.
// The first failure ends the program.
#ifndef INGOT_TESTS_EMULATED_CMOCKA_H
#define INGOT_TESTS_EMULATED_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define print_message(...) printf(__VA_ARGS__)
#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define _fail(file, line) (print_error("%s:%d: failed\n", file, line), exit(1))
#define skip() exit(1) // no emulated test may
#define test_malloc malloc
#define test_free free

#define assert_true(condition) ((condition) ? (void)0 : _fail(__FILE__, __LINE__))
#define assert_false(condition) assert_true(!(condition))
#define assert_non_null(pointer) assert_true(pointer)
#define assert_null(pointer) assert_false(pointer)
#define assert_int_equal(a, b) assert_true((uint64_t)(a) == (uint64_t)(b))
#define assert_in_range(value, low, high) \
    assert_true((uint64_t)(value) - (uint64_t)(low) <= (uint64_t)(high) - (uint64_t)(low))
#define assert_memory_equal(a, b, bytes) assert_false(memcmp(a, b, bytes))
#define assert_string_equal(a, b) assert_false(strcmp(a, b))

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
};

#define cmocka_unit_test(function) ((struct CMUnitTest){#function, function})
#define cmocka_run_group_tests(tests, start, stop) \
    run_group(tests, sizeof(tests) / sizeof *(tests), start, stop)

static inline int run_group(const struct CMUnitTest *tests, size_t count, int (*start)(void **state),
                            int (*stop)(void **state))
{
    void *state = NULL;
    if (start && start(&state))
        return 1;
    for (size_t k = 0; k < count; k++) {
        print_error("%s\n", tests[k].name);
        tests[k].run(&state);
    }
    return stop && stop(&state);
}

#endif
