cmake_minimum_required(VERSION 3.18)
project(ingot VERSION 0.1.0 LANGUAGES NONE)

option(INGOT_IMAGE "Decode image files" ON)
option(INGOT_GPU "Run on CUDA and OpenCL devices" ON)
option(INGOT_TESTS "Build the C tests" ON)
option(INGOT_WERROR "Treat warnings as errors" OFF)
set(INGOT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/requirements.cmake)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE INGOT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -ffp-contract=off -fno-math-errno)
if(INGOT_WERROR)
    add_compile_options(-Werror)
endif()
if(INGOT_SANITIZE)
    add_compile_options(-fsanitize=${INGOT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
    add_link_options(-fsanitize=${INGOT_SANITIZE})
endif()
include_directories(include src)

include(cmake/folders.cmake)

# Each folder may use only those that it names here.
ingot_folder(base m Threads::Threads)
ingot_folder(os ingot_base ${CMAKE_DL_LIBS})
target_link_libraries(ingot_base PUBLIC ingot_os) # which supplies what base/memory.h declares
ingot_folder(trace ingot_os)
ingot_folder(memory ingot_os)
ingot_folder(kernels ingot_trace ingot_memory)
ingot_folder(runtime ingot_kernels)
ingot_folder(codegen ingot_runtime PkgConfig::XXHASH)
ingot_folder(gpu ingot_codegen)
ingot_folder(image ingot_gpu PkgConfig::CODECS)
ingot_folder(compiler ingot_image)
ingot_folder(io ingot_compiler minizip PkgConfig::JANSSON)
ingot_folder(preprocess ingot_io)
ingot_folder(export ingot_image)
ingot_folder(model ingot_preprocess ingot_export)
ingot_folder(explain ingot_model z)
ingot_folder(api ingot_explain)
target_link_libraries(ingot_explain PUBLIC ingot_api) # a check runs models through the public calls

include(cmake/codegen.cmake)
include(cmake/gpu.cmake)
include(cmake/page.cmake)
include(cmake/parts.cmake)
include(cmake/export.cmake) # after the parts, whose sources it packs
include(cmake/products.cmake)

include(cmake/size.cmake)

if(INGOT_TESTS)
    enable_testing()
    include(cmake/tests.cmake)
    include(cmake/fuzz.cmake)
endif()
