// Options structs from older and newer headers.
#include <string.h>

#include "base/versioned.h"
#include "testing.h"

struct older {
    size_t struct_size;
    int64_t first;
};

struct present {
    size_t struct_size;
    int64_t first, second;
};

struct newer {
    size_t struct_size;
    int64_t first, second, third;
};

static bool read_present(struct present *known, const void *given, struct error *error)
{
    *known = (struct present){sizeof *known, 1, 2};
    return read_versioned(known, sizeof *known, given, "PRESENT_INIT", error);
}

static void absent_fields_keep_their_defaults(void **state)
{
    (void)state;
    struct present known;
    struct error error = {0};
    assert_true(read_present(&known, NULL, &error));
    assert_int_equal(known.first, 1);
    assert_true(read_present(&known, &(struct older){sizeof(struct older), 7}, &error));
    assert_int_equal(known.struct_size, sizeof known);
    assert_int_equal(known.first, 7);
    assert_int_equal(known.second, 2);
}

static void a_newer_field_must_be_unset(void **state)
{
    (void)state;
    struct present known;
    struct error error = {0};
    assert_true(read_present(&known, &(struct newer){sizeof(struct newer), 7, 8, 0}, &error));
    assert_int_equal(known.second, 8);
    assert_false(read_present(&known, &(struct newer){sizeof(struct newer), 7, 8, 9}, &error));
    assert_non_null(strstr(error_message(&error), "newer"));
    error_clear(&error);
}

static void a_struct_without_its_size_is_refused(void **state)
{
    (void)state;
    struct present known;
    struct error error = {0};
    assert_false(read_present(&known, &(struct present){0}, &error));
    assert_int_equal(error.status, INGOT_BAD_ARGUMENT);
    assert_non_null(strstr(error_message(&error), "PRESENT_INIT"));
    error_clear(&error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absent_fields_keep_their_defaults),
        cmocka_unit_test(a_newer_field_must_be_unset),
        cmocka_unit_test(a_struct_without_its_size_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
