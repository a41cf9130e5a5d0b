// Ingot's declarations of CUDA, NVRTC and OpenCL, against the vendors' headers where those are installed.
#include <unistd.h>

#include "gpu/drivers/cuda_api.h"
#include "gpu/drivers/opencl_api.h"
#include "testing.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>
#define HAS_CUDA
#endif
#if __has_include(<CL/cl.h>)
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#define HAS_OPENCL
#endif

#define CHECK_CONSTANT(name, value) assert_int_equal(name, K_##name);
#define CHECK_FUNCTION(name, result, ...) \
    if (!__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__))) \
        fail_msg("%s has another type", #name);

TEST(cuda_is_declared_as_in_its_headers)
{
#ifdef HAS_CUDA
    CUDA_CONSTANTS(CHECK_CONSTANT)
    CUDA_FUNCTIONS(CHECK_FUNCTION)
    NVRTC_FUNCTIONS(CHECK_FUNCTION)
#else
    print_message("the CUDA toolkit's headers are not installed\n");
    skip();
#endif
}

// The toolkit has a libcuda to link against, which exports what the real one does.
TEST(the_cuda_driver_exports_every_function)
{
    static const char file[] = "/usr/local/cuda/lib64/stubs/libcuda.so";
    static const char *const names[] = {CUDA_FUNCTIONS(DRIVER_NAME) NULL};
    if (access(file, R_OK) != 0) {
        print_message("there is no %s\n", file);
        skip();
    }
    struct arena arena = {0};
    struct cuda_api api;
    assert_null(driver_load(&arena, file, names, &api));
    arena_free(&arena);
}

TEST(opencl_is_declared_as_in_its_headers)
{
#ifdef HAS_OPENCL
    OPENCL_CONSTANTS(CHECK_CONSTANT)
    OPENCL_FUNCTIONS(CHECK_FUNCTION)
#else
    print_message("OpenCL's headers are not installed\n");
    skip();
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuda_is_declared_as_in_its_headers),
        cmocka_unit_test(the_cuda_driver_exports_every_function),
        cmocka_unit_test(opencl_is_declared_as_in_its_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
