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
target_sources(fuzz_onnx PRIVATE tests/fuzz/onnx_mutator.c tests/fuzz/message_tree.c)

if(NOT INGOT_SANITIZE MATCHES "fuzzer-no-link")
    return()
endif()

set_source_files_properties(src/compiler/ir/budget.c PROPERTIES COMPILE_DEFINITIONS INGOT_BUDGET_DIVISOR=32)
# Only a parser compares what it reads with words that the fuzzer could copy.
foreach(folder base os trace memory kernels runtime gpu codegen export model explain api)
    target_compile_options(ingot_${folder} PRIVATE -fno-sanitize-coverage=trace-cmp)
endforeach()
file(GLOB_RECURSE past_the_parser src/compiler/*.c)
list(FILTER past_the_parser EXCLUDE REGEX "/src/compiler/onnx/")
set_property(SOURCE ${past_the_parser} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
# Kernels get no coverage. The tuned ones get AddressSanitizer alone and no unrolling, which builds much faster.
foreach(isa ${INGOT_ISAS})
    target_compile_options(ingot_kernels_${isa} PRIVATE -fno-sanitize=fuzzer-no-link)
endforeach()
file(GLOB tuned src/kernels/tuned/isa/*.c)
set_property(SOURCE ${tuned} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined -D__SANITIZE_ADDRESS__)
