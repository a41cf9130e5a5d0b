// The OpenCL device, on whichever driver is installed.
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance.h"
#include "gpu/launch/support.h"
#include "testing.h"

TEST(data_goes_there_and_back)
{
    check_copies(open_or_skip("opencl"));
}

TEST(threads_share_a_device_and_its_kernels)
{
    check_threads(open_or_skip("opencl"), open_or_skip("opencl:0"));
}

TEST(events_are_timed)
{
    check_events(open_or_skip("opencl"));
}

TEST(running_out_of_memory_is_an_error)
{
    check_out_of_memory(open_or_skip("opencl"));
}

TEST(a_fault_reaches_the_host)
{
    check_faults(open_or_skip("opencl"));
}

TEST(binaries_are_cached_and_a_damaged_one_is_made_again)
{
    check_cache(open_or_skip("opencl"));
}

TEST(a_device_with_no_float64_still_compiles_the_prelude)
{
    struct device device = *open_or_skip("opencl");
    struct error error = {0};
    device.has_float64 = device.is_cpu = false;
    assert_true(round_trip(&device, 10, &error));
    assert_non_null(gpu_type_obstacle(&device, INGOT_FLOAT64));
}

static const struct device_calls *real_calls;
static int kernel_threads, launched_threads;

static struct device_kernel find_greedy_kernel(const struct device *device, struct arena *keep, void *module,
                                               const char *name)
{
    return (struct device_kernel){real_calls->find_kernel(device, keep, module, name).handle, kernel_threads};
}

static bool note_launch(const struct device *device, void *queue, const struct device_launch *launch,
                        struct error *error)
{
    launched_threads = launch->threads;
    return real_calls->launch(device, queue, launch, error);
}

TEST(a_kernel_that_takes_fewer_threads_than_the_device_is_compiled_for_fewer)
{
    struct device device = *open_or_skip("opencl");
    struct device_calls calls = *(real_calls = device.calls);
    struct error error = {0};
    calls.find_kernel = find_greedy_kernel;
    calls.launch = note_launch;
    device.calls = &calls;
    kernel_threads = 192;
    assert_true(round_trip(&device, 1000, &error));
    assert_int_equal(launched_threads, 64);
    kernel_threads = 8;
    assert_false(round_trip(&device, 1000, &error));
    assert_non_null(strstr(error_message(&error), "at most 8 threads"));
    error_clear(&error);
}

TEST(bad_names_are_refused)
{
    static const char *const names[] = {
        "",          "gpu",       "cuda:",    "cuda:-1",    "cuda0",
        "opencl:0,", "opencl: 0", "cuda:sm_", "cuda:sm_9x", "opencl:99999999999"};
    for (int i = 0; i < COUNT_OF(names); i++)
        check_refusal(names[i], INGOT_BAD_ARGUMENT, "is not a device");
    check_refusal("opencl:99", INGOT_UNSUPPORTED, "there is no device opencl:99");
    open_or_skip("opencl");
    check_refusal("opencl:0,0", INGOT_BAD_ARGUMENT, "opencl:0 is named twice");
}

// The driver's threads are gone there, so its work would never end.
TEST(a_forked_child_is_refused)
{
    open_or_skip("opencl");
    pid_t child = fork();
    struct gpu_list list;
    struct error error = {0};
    if (!child)
        _exit(gpu_open("opencl", &list, &error) ? 0 : (int)error.status);
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(WEXITSTATUS(status), INGOT_UNSUPPORTED);
}

int main(void)
{
    setenv("POCL_KERNEL_CACHE", "0",
           true); // so that Ingot keeps PoCL's binaries, as it does any other driver's
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_goes_there_and_back),
        cmocka_unit_test(threads_share_a_device_and_its_kernels),
        cmocka_unit_test(events_are_timed),
        cmocka_unit_test(running_out_of_memory_is_an_error),
        cmocka_unit_test(a_fault_reaches_the_host),
        cmocka_unit_test(a_device_with_no_float64_still_compiles_the_prelude),
        cmocka_unit_test(a_kernel_that_takes_fewer_threads_than_the_device_is_compiled_for_fewer),
        cmocka_unit_test(bad_names_are_refused),
        cmocka_unit_test(a_forked_child_is_refused),
        cmocka_unit_test(binaries_are_cached_and_a_damaged_one_is_made_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
