// What runs allocate on a device, and the C calls for tensors that stay there.
#include "testing.h"

#include <dlpack/dlpack.h>

#include <ingot/dlpack.h>

#include "gpu/devices.h"

// y = Neg(x), for float32 [n].
static const char negation[] = "\x08\x08\x42\x02\x10\x12\x3a\x24"
                               "\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg"
                               "\x5a\x10\x0a\x01x\x12\x0b\x0a\x09\x08\x01\x12\x05\x0a\x03\x12\x01n"
                               "\x62\x03\x0a\x01y";

static const struct device_calls *driver;
static int allocations, held;

static bool count_allocation(const struct device *device, size_t bytes, void **memory, struct error *error)
{
    allocations++;
    held++;
    return driver->allocate(device, bytes, memory, error);
}

static void count_release(const struct device *device, void *memory)
{
    held -= memory != NULL;
    driver->free(device, memory);
}

static bool count_pin(const struct device *device, size_t bytes, struct pinned *pinned, struct error *error)
{
    allocations++;
    return driver->pin(device, bytes, pinned, error);
}

static void count_on_device_or_skip(void)
{
    static struct device_calls counting;
    struct gpu_list list;
    struct error error = {0};
    if (!gpu_open("opencl", &list, &error)) {
        print_message("%s\n", error_message(&error));
        error_clear(&error);
        skip();
    }
    driver = driver ?: list.devices[0]->calls;
    counting = *driver;
    counting.allocate = count_allocation;
    counting.free = count_release;
    counting.pin = count_pin;
    ((struct device *)list.devices[0])->calls = &counting;
}

static ingot_context *start(ingot_model **model)
{
    count_on_device_or_skip();
    ingot_options options = INGOT_OPTIONS_INIT;
    options.device = "opencl";
    ingot_context *context = NULL;
    assert_int_equal(ingot_load_bytes(negation, sizeof negation - 1, &options, model), INGOT_OK);
    assert_int_equal(ingot_context_create(*model, &context), INGOT_OK);
    return context;
}

TEST(a_shape_seen_before_allocates_nothing)
{
    static float x[100000];
    static const int64_t sizes[] = {10, 100000, 3000};
    ingot_model *model;
    ingot_context *context = start(&model);
    for (int round = 0; round < 2; round++) {
        allocations = 0;
        for (int i = 0; i < 3; i++) {
            assert_int_equal(ingot_set_input(context, "x", &(ingot_tensor){INGOT_FLOAT32, 1, &sizes[i], x}),
                             INGOT_OK);
            assert_int_equal(ingot_run(context), INGOT_OK);
        }
        assert_int_equal(allocations == 0, round == 1);
    }
    ingot_context_free(context);
    ingot_model_free(model);
    assert_int_equal(held, 0);
}

TEST(a_kept_output_outlives_its_model)
{
    float values[] = {1, -2, 3};
    ingot_model *model;
    ingot_context *context = start(&model);
    DLManagedTensor *x, *y;
    ingot_tensor result;
    assert_int_equal(
        ingot_dlpack_upload(&(ingot_tensor){INGOT_FLOAT32, 1, (int64_t[]){3}, values}, "opencl", &x),
        INGOT_OK);
    assert_int_equal(ingot_set_input_dlpack(context, "x", x), INGOT_OK);
    assert_int_equal(ingot_keep_outputs_on_device(context, true), INGOT_OK);
    assert_int_equal(ingot_run(context), INGOT_OK);
    allocations = 0;
    assert_int_equal(ingot_run(context), INGOT_OK);
    assert_int_equal(allocations, 0);
    assert_int_equal(ingot_get_output(context, 0, &result), INGOT_BAD_ARGUMENT);
    assert_int_equal(ingot_take_output_dlpack(context, 0, &y), INGOT_OK);
    ingot_context_free(context);
    ingot_model_free(model);

    assert_int_equal(ingot_dlpack_download(y, &result), INGOT_OK);
    assert_memory_equal(result.data, ((float[]){-1, 2, -3}), sizeof values);
    ingot_free(result.data);
    x->deleter(x);
    y->deleter(y);
    assert_int_equal(held, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shape_seen_before_allocates_nothing),
        cmocka_unit_test(a_kept_output_outlives_its_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
