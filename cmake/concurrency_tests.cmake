# Programs that need models and images, so tests/concurrency/test_programs.py runs them in place of ctest.

add_library(concurrency_service STATIC tests/concurrency/service.c)
target_include_directories(concurrency_service PUBLIC tests)
target_link_libraries(concurrency_service PUBLIC ingot_api PkgConfig::CMOCKA)

add_library(many_processors MODULE tests/concurrency/many_processors.c)
set_target_properties(many_processors PROPERTIES LIBRARY_OUTPUT_DIRECTORY tests)

foreach(name races forks)
    add_executable(concurrency_${name} tests/concurrency/${name}.c tests/concurrency/many_processors.c)
    set_target_properties(concurrency_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    target_link_libraries(concurrency_${name} PRIVATE concurrency_service)
endforeach()
