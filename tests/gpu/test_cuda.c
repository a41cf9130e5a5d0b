// The CUDA device, on the mock driver. This program links against it, so the device finds it by name.
#include <string.h>

#include "conformance.h"
#include "mock/mock.h"
#include "testing.h"

static int check_nothing_is_left(void **state)
{
    (void)state;
    return mock_live_objects() || mock_current_contexts();
}

TEST(the_list_says_what_it_left_out)
{
    const struct gpu_list *found = gpu_enumerate(DEVICE_CUDA);
    assert_int_equal(found->count, 2);
    assert_string_equal(found->devices[1]->name, "cuda:2");
    assert_string_equal(found->devices[1]->product, "Mock H100");
    assert_int_equal(found->devices[1]->l2_bytes, 50 << 20);
    assert_int_equal(found->devices[1]->processors, 132);
    assert_int_equal(found->devices[1]->memory_bytes, MOCK_MEMORY_BYTES);
    check_refusal("cuda:0,1", INGOT_UNSUPPORTED, "'Mock K80' is an sm_37");
    check_refusal("cuda:3", INGOT_UNSUPPORTED, "there is no device cuda:3: the last is cuda:2");
    check_refusal("cuda:sm_37", INGOT_UNSUPPORTED, "cannot compile for sm_37");
}

// The mock's NVRTC knows the sm_87, which is a Tegra.
TEST(a_gpu_gets_its_own_cubin_or_else_ptx)
{
    assert_string_equal(open_or_skip("cuda:sm_87")->compiler, "NVRTC 13.999, sm_87");
    assert_string_equal(open_or_skip("cuda:sm_89")->compiler, "NVRTC 13.999, compute_87");
}

TEST(data_goes_there_and_back)
{
    check_copies(open_or_skip("cuda"));
}

TEST(threads_share_two_devices)
{
    check_threads(open_or_skip("cuda:0"), open_or_skip("cuda:2"));
}

TEST(the_callers_context_stays_current)
{
    const struct device *device = open_or_skip("cuda:2");
    struct CUctx_st foreign = {.retained = true};
    CUcontext popped;
    struct error error = {0};
    cuCtxPushCurrent_v2(&foreign);
    assert_true(round_trip(device, 10, &error));
    cuCtxPopCurrent_v2(&popped);
    assert_ptr_equal(popped, &foreign);
}

TEST(events_are_timed)
{
    check_events(open_or_skip("cuda"));
}

TEST(running_out_of_memory_is_an_error)
{
    check_out_of_memory(open_or_skip("cuda"));
}

TEST(a_fault_reaches_the_host)
{
    check_faults(open_or_skip("cuda"));
}

// The first call loads the cached cubin, and its failure only makes NVRTC compile it again.
TEST(any_call_may_fail_and_nothing_leaks)
{
    const struct device *device = open_or_skip("cuda");
    struct error error = {0};
    assert_true(round_trip(device, 10, &error));
    int compilations = mock_compilations(), calls = 0;
    for (bool struck = true; struck; calls++) {
        mock_fail_after(calls);
        bool done = round_trip(device, 100000, &error);
        struck = mock_fail_after(-1) < 0;
        assert_int_equal(done, !struck || calls == 0);
        assert_true(done || strstr(error_message(&error), "cuda:0"));
        assert_int_equal(mock_live_objects() + mock_current_contexts(), 0);
        error_clear(&error);
    }
    assert_true(calls > 15);
    assert_int_equal(mock_compilations(), compilations + 1);
}

TEST(a_device_that_only_compiles_refuses_to_run)
{
    struct error error = {0};
    assert_false(round_trip(open_or_skip("cuda:sm_90"), 10, &error));
    assert_non_null(strstr(error_message(&error), "cuda:sm_90 only compiles"));
    error_clear(&error);
}

TEST(cubins_are_cached_and_a_damaged_one_is_made_again)
{
    check_cache(open_or_skip("cuda"));
}

#define CUDA_TEST(name) cmocka_unit_test_teardown(name, check_nothing_is_left)

int main(void)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    const struct CMUnitTest tests[] = {
        CUDA_TEST(the_list_says_what_it_left_out),
        CUDA_TEST(a_gpu_gets_its_own_cubin_or_else_ptx),
        CUDA_TEST(data_goes_there_and_back),
        CUDA_TEST(threads_share_two_devices),
        CUDA_TEST(the_callers_context_stays_current),
        CUDA_TEST(events_are_timed),
        CUDA_TEST(running_out_of_memory_is_an_error),
        CUDA_TEST(a_fault_reaches_the_host),
        CUDA_TEST(any_call_may_fail_and_nothing_leaks),
        CUDA_TEST(a_device_that_only_compiles_refuses_to_run),
        CUDA_TEST(cubins_are_cached_and_a_damaged_one_is_made_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
