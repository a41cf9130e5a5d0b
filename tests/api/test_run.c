// ingot_model_run(), its values, and error codes.
#include <pthread.h>
#include <stdbool.h>

#include "testing.h"

#include <ingot/ingot.h>

enum { COUNT = 5, THREADS = 4, RUNS = 200 };

// y = Neg(x) and z = Abs(x), of float32 [n].
static const char two_outputs[] = "\x08\x08\x3a\x3e"
                                  "\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg"
                                  "\x0a\x0b\x0a\x01x\x12\x01z\x22\x03"
                                  "Abs"
                                  "\x12\x06negate"
                                  "\x5a\x10\x0a\x01x\x12\x0b\x0a\x09\x08\x01\x12\x05\x0a\x03\x12\x01n"
                                  "\x62\x03\x0a\x01y\x62\x03\x0a\x01z"
                                  "\x42\x02\x10\x12";

static const int64_t shape[] = {COUNT};
static float numbers[COUNT] = {1, -2, 3, -4, 5};
static const ingot_named_tensor x = {"x", {INGOT_FLOAT32, 1, shape, numbers}};

static ingot_model *load(void)
{
    ingot_options options = INGOT_OPTIONS_INIT;
    options.no_jit = 1;
    ingot_model *model = NULL;
    assert_int_equal(ingot_load_bytes(two_outputs, sizeof two_outputs - 1, &options, &model), INGOT_OK);
    return model;
}

static float element(const ingot_value *value, int index)
{
    return ((const float *)ingot_value_tensor(value)->data)[index];
}

TEST(outputs_come_by_name_and_outlive_the_model)
{
    ingot_model *model = load();
    ingot_value *named[2], *first = NULL;
    assert_int_equal(ingot_model_run(model, &x, 1, (const char *[]){"z", "y"}, named, 2, NULL), INGOT_OK);
    ingot_named_tensor shorter = {"x", {INGOT_FLOAT32, 1, (int64_t[]){2}, numbers + 2}};
    assert_int_equal(ingot_model_run(model, &shorter, 1, NULL, &first, 1, NULL), INGOT_OK);
    ingot_model_free(model);
    assert_true(element(named[0], 3) == 4 && element(named[1], 0) == -1 && element(first, 0) == -3);
    assert_int_equal(ingot_value_tensor(named[0])->shape[0], COUNT);
    assert_int_equal(ingot_value_tensor(first)->shape[0], 2);
    ingot_value_free(named[0]);
    ingot_value_free(named[1]);
    ingot_value_free(first);
}

TEST(an_output_may_be_asked_for_twice)
{
    ingot_model *model = load();
    ingot_value *values[3];
    assert_int_equal(ingot_model_run(model, &x, 1, (const char *[]){"y", "z", "y"}, values, 3, NULL),
                     INGOT_OK);
    for (int i = 0; i < 3; i++) {
        assert_true(element(values[i], 4) == (i == 1 ? 5 : -5));
        ingot_value_free(values[i]);
    }
    ingot_model_free(model);
}

TEST(nothing_stays_set_from_one_call_to_the_next)
{
    ingot_model *model = load();
    float y[COUNT] = {0};
    ingot_run_options options = INGOT_RUN_OPTIONS_INIT;
    options.into = &(ingot_named_tensor){"y", {INGOT_FLOAT32, 1, shape, y}};
    options.into_count = 1;
    ingot_value *values[2];
    assert_int_equal(ingot_model_run(model, &x, 1, NULL, values, 2, &options), INGOT_OK);
    assert_true(!values[0] && y[4] == -5 && element(values[1], 1) == 2);
    ingot_value_free(values[1]);
    y[4] = 0;
    assert_int_equal(ingot_model_run(model, &x, 1, NULL, values, 1, NULL), INGOT_OK);
    assert_true(y[4] == 0 && element(values[0], 4) == -5);
    ingot_value_free(values[0]);
    assert_int_equal(ingot_model_run(model, NULL, 0, NULL, values, 2, NULL), INGOT_BAD_INPUT);
    assert_int_equal(ingot_error_code(), INGOT_CODE_MISSING_INPUT);
    ingot_model_free(model);
}

TEST(a_failure_has_a_code_and_gives_no_value)
{
    ingot_model *model = load();
    const struct {
        ingot_named_tensor input;
        const char *second_output;
        int code;
    } cases[] = {
        {{"w", x.tensor}, "z", INGOT_CODE_UNKNOWN_PORT},
        {x, "w", INGOT_CODE_UNKNOWN_PORT},
        {{"x", {INGOT_INT32, 1, shape, numbers}}, "z", INGOT_CODE_WRONG_TYPE},
        {{"x", {INGOT_FLOAT32, 0, shape, numbers}}, "z", INGOT_CODE_WRONG_SHAPE},
        {x, NULL, INGOT_BAD_ARGUMENT},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        ingot_value *values[2];
        const char *names[] = {"y", cases[i].second_output};
        assert_int_equal(ingot_model_run(model, &cases[i].input, 1, names, values, 2, NULL),
                         INGOT_STATUS_OF(cases[i].code));
        assert_int_equal(ingot_error_code(), cases[i].code);
        assert_true(!values[0] && !values[1]);
    }
    ingot_model_free(model);
    assert_int_equal(ingot_load_bytes("\x3a\x7f", 2, NULL, &model), INGOT_BAD_MODEL);
    assert_int_equal(ingot_error_code(), INGOT_CODE_MALFORMED_FILE);
}

static void *run_often(void *model)
{
    float own[COUNT] = {0};
    bool right = true;
    for (int i = 0; i < RUNS && right; i++) {
        own[0] = (float)((uintptr_t)own % 1000003 + i);
        ingot_value *y = NULL;
        ingot_named_tensor input = {"x", {INGOT_FLOAT32, 1, (int64_t[]){1 + i % COUNT}, own}};
        right = ingot_model_run(model, &input, 1, NULL, &y, 1, NULL) == INGOT_OK && element(y, 0) == -own[0];
        ingot_value_free(y);
    }
    return right ? model : NULL;
}

TEST(any_thread_may_call_it)
{
    ingot_model *model = load();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_often, model), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    ingot_model_free(model);
}

TEST(a_context_reads_its_last_output_where_it_lies)
{
    ingot_model *model = load();
    ingot_context *context = NULL;
    assert_int_equal(ingot_context_create(model, &context), INGOT_OK);
    ingot_tensor fed = x.tensor;
    for (int i = 0; i < 3; i++) {
        const void *before = fed.data;
        assert_int_equal(ingot_set_input(context, "x", &fed), INGOT_OK);
        assert_int_equal(ingot_run(context), INGOT_OK);
        assert_int_equal(ingot_get_output(context, 0, &fed), INGOT_OK);
        assert_true(fed.data != before && *(const float *)before == -*(const float *)fed.data);
    }
    ingot_value *y = NULL;
    assert_int_equal(ingot_take_value(context, "y", &y), INGOT_OK);
    assert_int_equal(ingot_take_value(context, "y", &(ingot_value *){NULL}), INGOT_BAD_ARGUMENT);
    ingot_context_free(context);
    ingot_model_free(model);
    assert_true(element(y, 4) == -5);
    ingot_value_free(y);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_come_by_name_and_outlive_the_model),
        cmocka_unit_test(an_output_may_be_asked_for_twice),
        cmocka_unit_test(nothing_stays_set_from_one_call_to_the_next),
        cmocka_unit_test(a_failure_has_a_code_and_gives_no_value),
        cmocka_unit_test(any_thread_may_call_it),
        cmocka_unit_test(a_context_reads_its_last_output_where_it_lies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
