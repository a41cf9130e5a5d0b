# What the tests of the GPU back end need beyond their folders.

target_link_libraries(codegen_support PUBLIC ingot_gpu)
if(EXISTS /usr/local/cuda/include)
    target_include_directories(gpu_test_headers SYSTEM PRIVATE /usr/local/cuda/include)
endif()

# With their folder on LD_LIBRARY_PATH, any program finds these in place of NVIDIA's.
set(mock_folder ${PROJECT_BINARY_DIR}/tests/mock)
add_library(mock_cuda SHARED tests/gpu/mock/driver.c)
add_library(mock_nvrtc SHARED tests/gpu/mock/nvrtc.c)
set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${mock_folder})
set_target_properties(mock_nvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY ${mock_folder})
target_link_libraries(mock_cuda PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(mock_nvrtc PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(mock_nvrtc PRIVATE MOCK_EMULATION="${PROJECT_SOURCE_DIR}/tests/gpu/mock/emulation.hpp")
target_link_libraries(gpu_test_cuda PRIVATE mock_cuda mock_nvrtc)
target_link_options(gpu_test_cuda PRIVATE LINKER:--disable-new-dtags)

# Only CUDA's reductions use shuffles, so they run on the mock too.
add_test(NAME codegen_test_gpu_nests_on_mock_cuda COMMAND codegen_test_gpu_nests "a_reduction_*")
set_tests_properties(codegen_test_gpu_nests_on_mock_cuda PROPERTIES ENVIRONMENT
    "INGOT_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache;INGOT_TEST_DEVICE=cuda;LD_LIBRARY_PATH=${mock_folder}")

# GCC 12's leak checker may crash when it follows the thread-local data of a library that was opened late.
set_property(TEST codegen_test_gpu_nests codegen_test_gpu_heavy codegen_test_gpu_nests_on_mock_cuda gpu_test_cuda
                  gpu_test_opencl api_test_device_memory
             APPEND PROPERTY ENVIRONMENT
             "LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/gpu/leaks.supp:intercept_tls_get_addr=0"
             "POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache/pocl")

if(NOT INGOT_GPU OR CMAKE_CROSSCOMPILING)
    set_target_properties(gpu_test_headers gpu_test_cuda gpu_test_opencl PROPERTIES EXCLUDE_FROM_ALL ON)
    set_tests_properties(gpu_test_headers gpu_test_cuda gpu_test_opencl codegen_test_gpu_nests_on_mock_cuda
                         PROPERTIES DISABLED ON)
endif()
