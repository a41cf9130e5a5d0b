// ingot_convert().
#include <math.h>

#include <ingot/output.h>

#include "testing.h"

TEST(narrow_floats_go_there_and_back)
{
    const double given[] = {0.5, -448, 17, NAN};
    uint8_t narrow[4];
    double back[4];
    assert_int_equal(ingot_convert(INGOT_FLOAT64, given, INGOT_FLOAT8_E4M3FN, narrow, 4), INGOT_OK);
    assert_memory_equal(narrow, "\x30\xfe\x58", 3);
    assert_int_equal(ingot_convert(INGOT_FLOAT8_E4M3FN, narrow, INGOT_FLOAT64, back, 4), INGOT_OK);
    assert_true(back[0] == 0.5 && back[1] == -448 && back[2] == 16 && isnan(back[3]));
}

TEST(integers_stay_exact)
{
    int64_t whole = 0;
    assert_int_equal(ingot_convert(INGOT_UINT64, &(uint64_t){INT64_MAX - 1}, INGOT_INT64, &whole, 1),
                     INGOT_OK);
    assert_true(whole == INT64_MAX - 1);
    assert_int_equal(ingot_convert(INGOT_INT4, &(uint8_t){0x0e}, INGOT_INT64, &whole, 1), INGOT_OK);
    assert_true(whole == -2);
}

TEST(what_is_no_real_number_is_refused)
{
    double number = 0;
    assert_int_equal(ingot_convert(INGOT_STRING, &(const char *){"1"}, INGOT_FLOAT64, &number, 1),
                     INGOT_BAD_ARGUMENT);
    assert_int_equal(ingot_convert(INGOT_FLOAT32, NULL, INGOT_FLOAT64, &number, 1), INGOT_BAD_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(narrow_floats_go_there_and_back),
                                       cmocka_unit_test(integers_stay_exact),
                                       cmocka_unit_test(what_is_no_real_number_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
