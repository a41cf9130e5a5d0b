// Text for terminals, and the messages of errors.
#include <string.h>

#include "base/printable.h"
#include "testing.h"

static struct arena arena;

static int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static const char *repeated(const char *piece, size_t count)
{
    char *text = arena_alloc(&arena, count * strlen(piece) + 1, 1);
    for (char *end = text; count; count--)
        end = stpcpy(end, piece);
    return text;
}

static bool is_utf8(const char *text)
{
    while (*text && utf8_length(text))
        text += utf8_length(text);
    return !*text;
}

TEST(only_what_could_mislead_is_escaped)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \\ \xe5\xb1\xa4 \xf0\x9f\x99\x82", "caf\xc3\xa9 \\ \xe5\xb1\xa4 \xf0\x9f\x99\x82"},
        {"\x1b[2J\a\x7f", "\\x1b[2J\\x07\\x7f"},
        {"a\n  b\r\t", "a\\x0a  b\\x0d\\x09"},
        {"\xc2\x9b \x9b", "\\x9b \\x9b"},
        {"\xe2\x80\xae\xe2\x80\xac\xe2\x80\xa8", "\\u202e\\u202c\\u2028"},
        {"\xc0\x9b \xed\xa0\x80 \xf4\x90\x80\x80", "\\xc0\\x9b \\xed\\xa0\\x80 \\xf4\\x90\\x80\\x80"},
        {"cut \xe5\xb1", "cut \\xe5\\xb1"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(printable(&arena, cases[i][0]), cases[i][1]);
        assert_int_equal(printable_bytes(cases[i][0]), strlen(cases[i][1]));
    }
}

TEST(long_text_keeps_both_ends_and_whole_characters)
{
    assert_string_equal(printable_within(&arena, "abcdefghijkl", 12), "abcdefghijkl");
    assert_string_equal(printable_within(&arena, "abcdefghijkl", 11), "abcd...ijkl");
    for (size_t most = 3; most < 40; most++) {
        const char *cut = printable_within(&arena, repeated("\xe5\xb1\xa4\x1b", 20), most);
        assert_true(strlen(cut) <= most && strstr(cut, "...") && is_utf8(cut));
    }
}

TEST(a_message_keeps_only_its_indented_lines)
{
    struct error error = {0};
    fail(&error, INGOT_BAD_MODEL, "two nodes:\n  '%s'\n  '%s'", "a\nb", "\x1b");
    error_context(&error, "'%s'", "\xff.onnx");
    assert_string_equal(error_message(&error), "'\\xff.onnx': two nodes:\n  'a\\x0ab'\n  '\\x1b'");
    error_clear(&error);
}

TEST(huge_names_leave_room_for_the_rest_of_a_message)
{
    struct error error = {0};
    const char *word = repeated("\xe5\xb1\xa4", 100000), *words = repeated("a b", 100000);
    fail(&error, INGOT_BAD_MODEL, "node '%s' reads '%s', which is missing", word, word);
    const char *message = error_message(&error);
    assert_true(strlen(message) < 1100 && is_utf8(message) && !strchr(message, '\\'));
    assert_true(strstr(message, "' reads '") && strstr(message, "', which is missing"));

    fail(&error, INGOT_BAD_MODEL, "node '%s' is wrong", words);
    message = error_message(&error);
    assert_true(strlen(message) <= LONGEST_MESSAGE && strstr(message, "node '") &&
                strstr(message, "' is wrong"));
    error_clear(&error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_what_could_mislead_is_escaped),
                                       cmocka_unit_test(long_text_keeps_both_ends_and_whole_characters),
                                       cmocka_unit_test(a_message_keeps_only_its_indented_lines),
                                       cmocka_unit_test(huge_names_leave_room_for_the_rest_of_a_message)};
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
