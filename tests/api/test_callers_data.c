// Tensors as C callers pass them, and the calls of <ingot/output.h>.
#include <string.h>

#include "base/arena.h"
#include "testing.h"

#include <ingot/dlpack.h>
#include <ingot/output.h>

enum { COUNT = 37 };

// y = Neg(x), of float32 [n].
static const char negation[] = "\x08\x08\x3a\x2c"
                               "\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg"
                               "\x12\x06negate"
                               "\x5a\x10\x0a\x01x\x12\x0b\x0a\x09\x08\x01\x12\x05\x0a\x03\x12\x01n"
                               "\x62\x03\x0a\x01y"
                               "\x42\x02\x10\x12";

static const int64_t shape[] = {COUNT};
static ingot_model *model;
static ingot_context *context;

static int load(void **state __attribute__((unused)))
{
    ingot_options options = INGOT_OPTIONS_INIT;
    options.no_jit = 1;
    return ingot_load_bytes(negation, sizeof negation - 1, &options, &model) != INGOT_OK ||
           ingot_context_create(model, &context) != INGOT_OK;
}

static int unload(void **state __attribute__((unused)))
{
    ingot_context_free(context);
    ingot_model_free(model);
    return 0;
}

TEST(an_input_may_start_at_any_byte)
{
    _Alignas(64) char memory[(COUNT + 2) * sizeof(float)];
    float x[COUNT];
    for (size_t offset = 0; offset < 2 * sizeof(float); offset++) {
        for (size_t i = 0; i < COUNT; i++)
            x[i] = (float)(i + offset);
        ingot_tensor input = {INGOT_FLOAT32, 1, shape, memcpy(memory + offset, x, sizeof x)}, y;
        assert_int_equal(ingot_set_input(context, "x", &input), INGOT_OK);
        assert_int_equal(ingot_run(context), INGOT_OK);
        assert_int_equal(ingot_get_output(context, 0, &y), INGOT_OK);
        for (size_t i = 0; i < COUNT; i++)
            assert_true(((const float *)y.data)[i] == -x[i]);
    }
}

TEST(a_refused_input_is_unset)
{
    float x[COUNT] = {0};
    const ingot_tensor good = {INGOT_FLOAT32, 1, shape, x};
    const ingot_tensor *refused[] = {&(ingot_tensor){INGOT_INT32, 1, shape, x},
                                     &(ingot_tensor){INGOT_FLOAT32, 0, shape, x},
                                     &(ingot_tensor){INGOT_FLOAT32, 1, shape, NULL}, NULL};
    for (int i = 0; i <= COUNT_OF(refused); i++) {
        assert_int_equal(ingot_set_input(context, "x", &good), INGOT_OK);
        assert_int_equal(ingot_run(context), INGOT_OK);
        assert_int_not_equal(i < COUNT_OF(refused) ? ingot_set_input(context, "x", refused[i])
                                                   : ingot_set_input_dlpack(context, "x", NULL),
                             INGOT_OK);
        assert_int_equal(ingot_run(context), INGOT_BAD_INPUT);
        assert_non_null(strstr(ingot_error_message(), "input 'x' is missing"));
    }
}

TEST(an_output_that_is_not_aligned_is_refused)
{
    float memory[COUNT + 1] = {0}, x[COUNT] = {1};
    assert_int_equal(ingot_set_input(context, "x", &(ingot_tensor){INGOT_FLOAT32, 1, shape, x}), INGOT_OK);
    assert_int_equal(ingot_set_output(context, "y", &(ingot_tensor){INGOT_FLOAT32, 1, shape, memory}),
                     INGOT_OK);
    ingot_tensor output = {INGOT_FLOAT32, 1, shape, (char *)memory + 1};
    assert_int_equal(ingot_set_output(context, "y", &output), INGOT_BAD_INPUT);
    assert_non_null(strstr(ingot_error_message(), "not aligned"));
    assert_int_equal(ingot_run(context), INGOT_OK);
    assert_true(memory[0] == 0); // the memory that was set before is left alone
}

TEST(float64_for_a_float32_input_is_named)
{
    double x[COUNT] = {0};
    assert_int_equal(ingot_set_input(context, "x", &(ingot_tensor){INGOT_FLOAT64, 1, shape, x}),
                     INGOT_BAD_INPUT);
    assert_non_null(strstr(ingot_error_message(), "input 'x': expected type float32, got float64"));
}

TEST(printable_text_is_one_line_and_never_cut)
{
    char name[5000] = "caf\xc3\xa9\x1b\n  \xff", *printable = NULL;
    size_t filling = sizeof name - 1 - strlen(name);
    memset(name + strlen(name), 'a', filling);
    assert_int_equal(ingot_printable(name, &printable), INGOT_OK);
    static const char start[] = "caf\xc3\xa9\\x1b\\x0a  \\xff";
    assert_memory_equal(printable, start, strlen(start));
    assert_int_equal(strspn(printable + strlen(start), "a"), filling);
    ingot_free(printable);
}

TEST(null_is_refused)
{
    assert_int_equal(ingot_printable(NULL, &(char *){NULL}), INGOT_BAD_ARGUMENT);
    assert_int_equal(ingot_file_write(NULL, "", 0), INGOT_BAD_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_input_may_start_at_any_byte),
        cmocka_unit_test(a_refused_input_is_unset),
        cmocka_unit_test(an_output_that_is_not_aligned_is_refused),
        cmocka_unit_test(float64_for_a_float32_input_is_named),
        cmocka_unit_test(printable_text_is_one_line_and_never_cut),
        cmocka_unit_test(null_is_refused),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
