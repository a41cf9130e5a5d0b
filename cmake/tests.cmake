# Each test_*.c is a cmocka program, linked with the folder of src/ that it lies under.
# The folder's other C files are its support code.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests tests/test_*.c)
foreach(test ${tests})
    get_filename_component(path ${test} DIRECTORY)
    get_filename_component(folder ${path} NAME)
    string(REGEX MATCH "^[^/]*" top ${path})
    get_filename_component(name ${test} NAME_WE)
    if(NOT TARGET ${folder}_support)
        file(GLOB support CONFIGURE_DEPENDS tests/${path}/*.c)
        list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
        if(support)
            add_library(${folder}_support STATIC ${support})
            target_include_directories(${folder}_support PUBLIC tests)
            target_link_libraries(${folder}_support PUBLIC ingot_${top} PkgConfig::CMOCKA)
        else()
            add_library(${folder}_support INTERFACE)
            target_include_directories(${folder}_support INTERFACE tests)
            target_link_libraries(${folder}_support INTERFACE ingot_${top} PkgConfig::CMOCKA)
        endif()
    endif()
    add_executable(${folder}_${name} tests/${test})
    set_target_properties(${folder}_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    target_link_libraries(${folder}_${name} PRIVATE ${folder}_support)
    add_test(NAME ${folder}_${name} COMMAND ${folder}_${name})
    set_tests_properties(${folder}_${name} PROPERTIES ENVIRONMENT INGOT_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache)
    if(folder STREQUAL "codegen") # heeded only under AddressSanitizer
        set_property(TEST ${folder}_${name} APPEND PROPERTY ENVIRONMENT INGOT_SANITIZE_KERNELS=1)
    endif()
endforeach()

# For tests/api/test_out_of_memory.py. Its own arena.c takes the place of the library's.
file(GLOB sources CONFIGURE_DEPENDS tests/api/fail_allocations/*.c)
add_executable(fail_allocations ${sources} src/base/arena.c)
set_target_properties(fail_allocations PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests ENABLE_EXPORTS ON)
set_source_files_properties(tests/api/fail_allocations/failing.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
target_compile_definitions(fail_allocations PRIVATE INGOT_UNSHARED_ARENAS)
target_link_libraries(fail_allocations PRIVATE ingot_api)

include(cmake/gpu_tests.cmake)
include(cmake/concurrency_tests.cmake)
