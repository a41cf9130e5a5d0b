# `ingot compile` builds the runtime again for each compiled library's target, so Ingot carries its sources.

# Built here only so that the compiler and the linters see it.
file(GLOB standalone CONFIGURE_DEPENDS src/export/standalone/*.c)
add_library(standalone_checked OBJECT ${standalone})

set(patterns include/ingot/*.h)
foreach(folder base os trace memory kernels runtime export/standalone image)
    list(APPEND patterns src/${folder}/*.[ch])
endforeach()
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
# A library runs on the CPU with no profiler, and every fused kernel of it is native code.
list(FILTER files EXCLUDE REGEX "^src/(trace/.*|runtime/executor/trace_run|kernels/ceilings)\\.c$")
list(FILTER files EXCLUDE REGEX "^src/kernels/fused/(evaluator|isa)/.*\\.c$")
list(FILTER files EXCLUDE REGEX "^src/os/(file_writing|pinned_file|.*folder|interrupts|process|.*object.*)\\.[ch]$")
list(FILTER files EXCLUDE REGEX "^src/image/(batch|crop_kernels|disabled|epoch|loader|tiff|uploader)\\.[ch]$")

set(codecs ${CODECS_LIBRARIES})
list(REMOVE_ITEM codecs tiff)
if(NOT INGOT_IMAGE)
    list(REMOVE_ITEM files src/export/standalone/no_tiff.c)
    foreach(file ${files})
        get_source_file_property(switched_off ${file} HEADER_FILE_ONLY)
        if(switched_off)
            list(REMOVE_ITEM files ${file})
        endif()
    endforeach()
    list(APPEND files src/image/disabled.c)
    set(codecs "")
endif()

set(output ${PROJECT_BINARY_DIR}/runtime_sources)
set(settings "set(files ${files})\nset(codecs ${codecs})\n")
foreach(isa portable avx2 avx512 neon)
    string(APPEND settings "set(flags_${isa} ${INGOT_FLAGS_${isa}})\n"
                           "set(gcc_flags_${isa} ${INGOT_GCC_FLAGS} ${INGOT_GCC_FLAGS_${isa}})\n")
endforeach()
file(CONFIGURE OUTPUT ${output}/settings.cmake CONTENT "${settings}" @ONLY)

add_custom_command(
    OUTPUT ${output}/runtime_sources.c
    COMMAND ${CMAKE_COMMAND} -Doutput=${output} -P ${CMAKE_CURRENT_LIST_DIR}/write_runtime_sources.cmake
    DEPENDS ${files} ${output}/settings.cmake ${CMAKE_CURRENT_LIST_DIR}/write_runtime_sources.cmake
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    VERBATIM)
target_sources(ingot_export PRIVATE ${output}/runtime_sources.c)
