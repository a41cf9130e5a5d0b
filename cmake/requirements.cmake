# Finds the compiler and the system's libraries. If one is missing, scripts/require names all that are.

function(ingot_require)
    foreach(found ${ARGN})
        if(${found})
            continue()
        endif()
        set(groups build-without-images)
        if(INGOT_IMAGE)
            set(groups build)
        endif()
        if(SKBUILD)
            list(APPEND groups module)
        endif()
        get_filename_component(tools ${CMAKE_COMMAND} DIRECTORY)
        execute_process(
            COMMAND ${CMAKE_COMMAND} -E env "PATH=$ENV{PATH}:${tools}" "PYTHON=${Python_EXECUTABLE}"
                    sh ${PROJECT_SOURCE_DIR}/scripts/require --no-install ${groups}
            ERROR_VARIABLE report ERROR_STRIP_TRAILING_WHITESPACE)
        if(NOT report)
            set(report "CMake cannot find something that Ingot needs: ${found} is not set")
        endif()
        string(REPLACE "\n" "\n " report "${report}") # CMake wraps the lines that are not indented
        message(FATAL_ERROR " ${report}")
    endforeach()
endfunction()

include(CheckLanguage)
check_language(C)
if(NOT CMAKE_C_COMPILER)
    unset(CMAKE_C_COMPILER CACHE) # so that the next run looks again
    ingot_require(CMAKE_C_COMPILER)
endif()
enable_language(C)

find_package(Threads)
find_package(PkgConfig)
ingot_require(Threads_FOUND PKG_CONFIG_FOUND)

pkg_check_modules(JANSSON QUIET IMPORTED_TARGET jansson)
pkg_check_modules(XXHASH QUIET IMPORTED_TARGET libxxhash)
find_path(MINIZIP_HEADER minizip/unzip.h)
find_path(DLPACK_HEADER dlpack/dlpack.h)
ingot_require(JANSSON_FOUND XXHASH_FOUND MINIZIP_HEADER DLPACK_HEADER)

if(INGOT_IMAGE)
    pkg_check_modules(CODECS QUIET IMPORTED_TARGET libjpeg libpng libwebp libwebpdemux libtiff-4 zlib)
    ingot_require(CODECS_FOUND)
else()
    add_library(PkgConfig::CODECS INTERFACE IMPORTED)
    # These hide what an earlier configuration left in the cache.
    set(CODECS_LDFLAGS "")
    set(CODECS_STATIC_LDFLAGS "")
endif()

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(SKBUILD)
    ingot_require(Python_FOUND)
endif()
