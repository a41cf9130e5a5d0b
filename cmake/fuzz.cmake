# Each tests/fuzz/fuzz_*.c is a libFuzzer target. Needs Clang, and fuzzer-no-link in INGOT_SANITIZE.

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE tests)
    target_link_libraries(${name} PRIVATE ingot_api)
    if(INGOT_SANITIZE MATCHES "fuzzer-no-link")
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    endif()
    # Other builds still list them, for clang-tidy.
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(fuzzers ${name})
endforeach()
