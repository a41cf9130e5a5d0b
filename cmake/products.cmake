# What users get: libingot.so, the `ingot` command, the C example and the Python package.

# Keeps src/ off a target's include path.
function(ingot_public_only target)
    set_target_properties(${target} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
endfunction()

get_directory_property(archives BUILDSYSTEM_TARGETS)
foreach(target ${archives})
    get_target_property(type ${target} TYPE)
    if(NOT type STREQUAL "STATIC_LIBRARY")
        list(REMOVE_ITEM archives ${target})
    endif()
endforeach()

# CMake wants a source even for a library made only of others.
file(CONFIGURE OUTPUT empty.c CONTENT "")
add_library(ingot SHARED ${PROJECT_BINARY_DIR}/empty.c)
set_target_properties(ingot PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_libraries(ingot PRIVATE -Wl,--whole-archive ${archives} -Wl,--no-whole-archive)
target_link_options(ingot PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
if(NOT INGOT_SANITIZE) # Clang leaves a sanitizer's runtime to the program
    target_link_options(ingot PRIVATE LINKER:--no-undefined)
endif()

# Packed relocations save 100 KB, where both the linker and the loader know them.
if(NOT CMAKE_CROSSCOMPILING AND NOT INGOT_SANITIZE)
    include(CheckCSourceRuns)
    set(CMAKE_REQUIRED_LINK_OPTIONS -pie LINKER:--fatal-warnings,-z,pack-relative-relocs)
    check_c_source_runs("int main(void) { return 0; }" HAS_PACKED_RELOCATIONS)
    unset(CMAKE_REQUIRED_LINK_OPTIONS)
    target_link_options(ingot PRIVATE $<$<BOOL:${HAS_PACKED_RELOCATIONS}>:LINKER:-z,pack-relative-relocs>)
endif()

# The command and the extension hold the library, so that each works wherever it is copied to.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER sources EXCLUDE REGEX "/stand_in/[^/]*$")
add_executable(ingot_command ${sources})
set_target_properties(ingot_command PROPERTIES OUTPUT_NAME ingot)
target_link_libraries(ingot_command PRIVATE ingot_api PkgConfig::JANSSON m)
ingot_public_only(ingot_command)
target_include_directories(ingot_command PRIVATE src/cli)

# ONNX Runtime's C table holds Ingot too. Its symbols have no version, so they serve a program linked with any release.
file(GLOB sources CONFIGURE_DEPENDS src/onnxruntime/*.c)
add_library(ingot_onnxruntime SHARED ${sources})
target_link_libraries(ingot_onnxruntime PRIVATE ingot_api PkgConfig::JANSSON)
target_link_options(ingot_onnxruntime PRIVATE LINKER:--exclude-libs,ALL)
ingot_public_only(ingot_onnxruntime)

include(${CMAKE_CURRENT_LIST_DIR}/exec.cmake)

add_executable(example_classify examples/classify.c)
set_target_properties(example_classify PROPERTIES OUTPUT_NAME classify RUNTIME_OUTPUT_DIRECTORY examples)
target_link_libraries(example_classify PRIVATE ingot)
ingot_public_only(example_classify)

add_executable(event_cost bench/event_cost.c)
target_link_libraries(event_cost PRIVATE ingot)
ingot_public_only(event_cost)

add_executable(list_operators scripts/list_operators.c)
target_link_libraries(list_operators PRIVATE ingot_compiler)

if(NOT SKBUILD)
    include(${CMAKE_CURRENT_LIST_DIR}/install.cmake)
endif()
if(NOT Python_FOUND)
    return()
endif()

# PYTHONPATH=<build>/python imports the package: the extension, beside links to the Python files.
set(package ${PROJECT_BINARY_DIR}/python/ingot)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/ingot
     python/ingot/*.py python/ingot/*.pyi python/ingot/py.typed)
foreach(file ${files})
    get_filename_component(folder ${package}/${file} DIRECTORY)
    file(MAKE_DIRECTORY ${folder})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/ingot/${file} ${package}/${file} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS python/native/*.c)
add_library(ingot_python MODULE ${sources})
set_target_properties(ingot_python PROPERTIES
    OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(ingot_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
target_link_libraries(ingot_python PRIVATE ingot_api Python::Module)
target_link_options(ingot_python PRIVATE LINKER:--exclude-libs,ALL)
ingot_public_only(ingot_python)

# pip puts NVRTC in site-packages/nvidia, where the loader would not look.
set(pip_nvrtc $ORIGIN/../nvidia/cu13/lib $ORIGIN/../nvidia/cuda_nvrtc/lib)
set_target_properties(ingot_python PROPERTIES BUILD_RPATH "${pip_nvrtc}" INSTALL_RPATH "${pip_nvrtc}")

if(SKBUILD)
    set_target_properties(ingot_command PROPERTIES INSTALL_RPATH "${pip_nvrtc}")
    install(TARGETS ingot_python DESTINATION ingot COMPONENT wheel)
    install(TARGETS ingot_command ingot_onnxruntime DESTINATION _ingot_command COMPONENT wheel)
endif()
