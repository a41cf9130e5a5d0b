// .npy headers that NumPy would not write today, and damaged ones. test_tensor_files.py has NumPy's own.
#include <stdlib.h>
#include <string.h>

#include "io/npy.h"
#include "testing.h"

struct parse {
    struct arena arena;
    struct bytes file;
    ingot_tensor tensor;
    struct error error;
};

static void do_parse(void *argument)
{
    struct parse *parse = argument;
    parse->tensor = npy_parse(&parse->arena, parse->file);
}

// The file gets memory of exactly its size, so that a sanitizer sees any read past its end.
static bool parse_prefix(struct parse *parse, const char *header, size_t missing_bytes)
{
    static const int16_t data[] = {1, 2, 3, 4, 5, 6};
    size_t length = strlen(header);
    char whole[256] = "\x93NUMPY\1";
    whole[8] = (char)length;
    memcpy(whole + 10, header, length + 1);
    memcpy(whole + 10 + length, data, sizeof data);

    size_t size = 10 + length + sizeof data - missing_bytes;
    *parse = (struct parse){.file = {memcpy(malloc(size), whole, size), size}};
    return try_call(do_parse, parse, &parse->error);
}

static void finish(struct parse *parse)
{
    free((void *)parse->file.data);
    arena_free(&parse->arena);
    error_clear(&parse->error);
}

TEST(reads_other_spellings_of_the_header)
{
    static const char *const headers[] = {
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }    \n",
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 3L), }\n",
        "{\"shape\":(2,3,),\"fortran_order\":False,\"descr\":\"=i2\"}",
        " { 'descr' : 'i2' , 'fortran_order' : False , 'shape' : ( 2 , 3 ) }\r\n",
    };
    for (int i = 0; i < COUNT_OF(headers); i++) {
        struct parse parse;
        assert_true(parse_prefix(&parse, headers[i], 0));
        assert_int_equal(parse.tensor.type, INGOT_INT16);
        assert_int_equal(parse.tensor.rank, 2);
        assert_memory_equal(parse.tensor.shape, ((int64_t[]){2, 3}), 2 * sizeof(int64_t));
        assert_memory_equal(parse.tensor.data, ((int16_t[]){1, 2, 3, 4, 5, 6}), 6 * sizeof(int16_t));
        finish(&parse);
    }
}

TEST(swaps_each_part_of_a_complex_number_by_itself)
{
    struct parse parse;
    assert_true(parse_prefix(&parse, "{'descr': '>c8', 'shape': ()}", 0));
    assert_int_equal(parse.tensor.type, INGOT_COMPLEX64);
    assert_memory_equal(parse.tensor.data, ((uint8_t[]){0, 2, 0, 1, 0, 4, 0, 3}), 8);
    finish(&parse);
}

TEST(refuses_a_file_cut_at_any_byte)
{
    static const char header[] = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
    size_t size = 10 + strlen(header) + 12;
    for (size_t missing = 1; missing < size; missing++) {
        struct parse parse;
        assert_false(parse_prefix(&parse, header, missing));
        assert_non_null(
            strstr(error_message(&parse.error), size - missing < 6 ? "does not start" : "truncated"));
        finish(&parse);
    }
}

TEST(names_what_is_wrong_with_a_header)
{
    static const char *const cases[][2] = {
        {"", "expected '{'"},
        {"{'descr", "the end of a string"},
        {"{'descr': '<i2', 'shape': (2, 3)", "expected a string"},
        {"{'descr': '<i2'}", "both 'descr' and 'shape'"},
        {"{'descr': '<i2', 'shape': (-6,)}", "expected a size"},
        {"{'descr': '<i2', 'shape': (6,), 'fortran_order': 1}", "expected 'False'"},
        {"{'descr': '<i2', 'shape': (6,), 'colour': 'red'}", "'fortran_order' or 'shape'"},
        {"{'descr': '<U0', 'shape': (6,)}", "the dtype '<U0'"},
        {"{'descr': '<U4611686018427387905', 'shape': (1,)}", "the dtype '<U46"},
        {"{'descr': '|S2147483647', 'shape': (70368744177664, 0)}", "more than 9223372036854775807 bytes"},
        {"{'descr': '<U4', 'shape': ()}", "string [] needs 16 bytes of data, but it has 12"},
        {"{'descr': '>U3', 'shape': ()}", "string 0 is not valid Unicode"},
        {"{'descr': '', 'shape': (6,)}", "the dtype ''"},
        {"{'descr': '<i2', 'shape': (99999999999999999999999,)}", "more than 70368744177664 elements"},
        {"{'descr': '<i2', 'shape': (4294967296, 4294967296)}", "more than 70368744177664 elements"},
        {"{'descr': '<i2', 'shape': (1,1,1,1,1,1,1,1,1,1,1,1,1)}", "more than 12 axes"},
        {"{'descr': '<i2', 'shape': (7,)}", "int16 [7] needs 14 bytes of data, but it has 12"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        struct parse parse;
        assert_false(parse_prefix(&parse, cases[i][0], 0));
        if (!strstr(error_message(&parse.error), cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], error_message(&parse.error));
        finish(&parse);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_other_spellings_of_the_header),
        cmocka_unit_test(swaps_each_part_of_a_complex_number_by_itself),
        cmocka_unit_test(refuses_a_file_cut_at_any_byte),
        cmocka_unit_test(names_what_is_wrong_with_a_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
