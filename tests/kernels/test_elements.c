// The encodings of element types.
#include <math.h>

#include "kernels/fused/elements.h"
#include "testing.h"

static const struct format {
    ingot_type type;
    uint16_t greatest_code;
    double least, greatest; // above 0 and finite
    uint16_t overflow_code, nan_code;
} formats[] = {
    {INGOT_FLOAT16, 0x7bff, 0x1p-24, 65504, 0x7c00, 0x7e00},
    {INGOT_BFLOAT16, 0x7f7f, 0x1p-133, 0x1.fep127, 0x7f80, 0x7fc0},
    {INGOT_FLOAT8_E4M3FN, 0x7e, 0x1p-9, 448, 0x7f, 0x7f},
    {INGOT_FLOAT8_E4M3FNUZ, 0x7f, 0x1p-10, 240, 0x80, 0x80},
    {INGOT_FLOAT8_E5M2, 0x7b, 0x1p-16, 57344, 0x7c, 0x7e},
    {INGOT_FLOAT8_E5M2FNUZ, 0x7f, 0x1p-17, 57344, 0x80, 0x80},
    {INGOT_FLOAT4_E2M1, 7, 0.5, 6, 7, 8},
};
enum { FORMAT_COUNT = sizeof formats / sizeof formats[0] };

static double decode(ingot_type type, unsigned code)
{
    uint16_t wide = (uint16_t)code;
    uint8_t narrow = (uint8_t)code;
    return element_as_double(type, type_size(type) == 2 ? (void *)&wide : &narrow, 0);
}

static unsigned encode(ingot_type type, double value)
{
    uint16_t wide = 0;
    uint8_t narrow = 0;
    element_from_double(type, type_size(type) == 2 ? (void *)&wide : &narrow, 0, value);
    return wide | narrow;
}

TEST(narrow_floats_have_their_ranges)
{
    for (const struct format *format = formats; format < formats + FORMAT_COUNT; format++) {
        assert_true(decode(format->type, 1) == format->least);
        assert_true(decode(format->type, format->greatest_code) == format->greatest);
        assert_int_equal(encode(format->type, 2 * format->greatest), format->overflow_code);
        assert_int_equal(encode(format->type, INFINITY), format->overflow_code);
        assert_int_equal(encode(format->type, NAN), format->nan_code);
        assert_true(format->type == INGOT_FLOAT4_E2M1 || isnan(decode(format->type, format->nan_code)));
    }
    assert_int_equal(encode(INGOT_FLOAT8_E4M3FNUZ, -1e-9), 0);
    assert_int_equal(encode(INGOT_FLOAT8_E4M3FN, -1e-9), 0x80);
}

TEST(narrow_floats_round_to_nearest_even)
{
    for (const struct format *format = formats; format < formats + FORMAT_COUNT; format++) {
        unsigned sign = 1U << (type_bits(format->type) - 1);
        for (unsigned code = 0; code < format->greatest_code; code++) {
            double low = decode(format->type, code), high = decode(format->type, code + 1);
            float middle = (float)((low + high) / 2);
            assert_int_equal(encode(format->type, low), code);
            assert_int_equal(encode(format->type, -high), sign | (code + 1));
            assert_true(decode(format->type, sign | (code + 1)) == -high);
            assert_int_equal(encode(format->type, middle), code + code % 2);
            assert_int_equal(encode(format->type, nextafterf(middle, 0)), code);
            assert_int_equal(encode(format->type, nextafterf(middle, INFINITY)), code + 1);
        }
    }
}

TEST(e8m0_holds_powers_of_two)
{
    for (int code = 0; code < 255; code++) {
        double power = ldexp(1, code - 127);
        assert_true(decode(INGOT_FLOAT8_E8M0, code) == power);
        assert_int_equal(encode(INGOT_FLOAT8_E8M0, 1.49 * power), code);
        assert_int_equal(encode(INGOT_FLOAT8_E8M0, 1.5 * power), code + 1);
    }
    assert_true(isnan(decode(INGOT_FLOAT8_E8M0, 255)));
    assert_int_equal(encode(INGOT_FLOAT8_E8M0, 0), 255);
    assert_int_equal(encode(INGOT_FLOAT8_E8M0, -1), 255);
}

TEST(integers_wrap)
{
    static const struct {
        ingot_type type;
        int64_t written, read;
    } cases[] = {{INGOT_INT2, 2, -2},
                 {INGOT_UINT2, -1, 3},
                 {INGOT_INT4, 9, -7},
                 {INGOT_UINT4, 17, 1},
                 {INGOT_INT8, 200, -56},
                 {INGOT_UINT8, -1, 255},
                 {INGOT_INT16, 65535, -1},
                 {INGOT_UINT16, -1, 65535},
                 {INGOT_UINT32, -1, UINT32_MAX},
                 {INGOT_BOOL, 1LL << 40, 1},
                 {INGOT_INT64, 9007199254740993, 9007199254740993}};
    for (size_t k = 0; k < sizeof cases / sizeof cases[0]; k++) {
        char unaligned[17];
        element_from_int(cases[k].type, unaligned + 1, 1, cases[k].written);
        assert_int_equal(element_as_int(cases[k].type, unaligned + 1, 1), cases[k].read);
    }
    assert_int_equal(encode(INGOT_INT4, -1), 15);
}

TEST(a_bool_is_a_truth_value_in_its_lane)
{
    assert_int_equal(encode(INGOT_BOOL, 0.1), 1);
    assert_int_equal(encode(INGOT_BOOL, NAN), 1);
    assert_true(decode(INGOT_BOOL, 2) == 1);
    assert_int_equal(element_as_lane(INGOT_BOOL, &(uint8_t){1}, 0).i32, -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrow_floats_have_their_ranges),
        cmocka_unit_test(narrow_floats_round_to_nearest_even),
        cmocka_unit_test(e8m0_holds_powers_of_two),
        cmocka_unit_test(integers_wrap),
        cmocka_unit_test(a_bool_is_a_truth_value_in_its_lane),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
