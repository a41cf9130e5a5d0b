# Writes what src/export/runtime_sources.h declares. It runs in the source folder, during the build.
include(${output}/settings.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/strip_text.cmake)

function(c_strings result prefix)
    list(TRANSFORM ARGN REPLACE "(.+)" "\"${prefix}\\1\", ")
    string(JOIN "" items ${ARGN})
    set(${result} "(const char *const[]){${items}0}" PARENT_SCOPE)
endfunction()

foreach(file ${files})
    file(READ ${file} text)
    if(NOT file MATCHES "^include/ingot/(types|entry|controls|links)\\.h$|/standalone/.*h$") # which go into a library's header
        ingot_strip_text(text)
    endif()
    file(WRITE ${output}/packed/${file} "${text}")
endforeach()

set(ENV{SOURCE_DATE_EPOCH} 0) # equal sources give an equal archive, and so share what is cached
execute_process(COMMAND ${CMAKE_COMMAND} -E tar czf ${output}/sources.tar.gz --format=gnutar
                        "--mtime=2000-01-01 UTC" ${files}
                WORKING_DIRECTORY ${output}/packed RESULT_VARIABLE failed)
if(failed)
    message(FATAL_ERROR "cannot pack the runtime's sources")
endif()
file(READ ${output}/sources.tar.gz bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")

list(FILTER files INCLUDE REGEX "\\.c$")
foreach(file ${files})
    set(part runtime)
    if(file MATCHES "^src/image/|/no_tiff")
        set(part image)
    elseif(file MATCHES "^src/kernels/builtin/" AND NOT file MATCHES "/boxes")
        set(part builtin)
    endif()
    list(APPEND ${part}_files ${file})
    file(STRINGS ${file} definitions REGEX "^const struct builtin_kernel [a-z0-9_]+ =")
    string(REGEX MATCHALL "const struct builtin_kernel [a-z0-9_]+" definitions "${definitions}")
    foreach(definition ${definitions})
        string(REGEX REPLACE ".* " "" symbol "${definition}")
        string(APPEND declarations "extern ${definition};\n")
        string(APPEND kernels "    {&${symbol}, \"${symbol}\", &${part}_sources},\n")
    endforeach()
endforeach()

foreach(isa portable avx2 avx512 neon)
    string(TOUPPER ${isa} upper)
    c_strings(any "" ${flags_${isa}})
    c_strings(gcc "" ${gcc_flags_${isa}})
    string(APPEND flags "    [ISA_${upper}] = {\"${upper}\", ${any}, ${gcc}},\n")
endforeach()
c_strings(runtime_files "" ${runtime_files})
c_strings(builtin_files "" ${builtin_files})
c_strings(image_files "" ${image_files})
c_strings(no_libraries "")
c_strings(codecs -l ${codecs})

file(WRITE ${output}/runtime_sources.c "#include \"export/runtime_sources.h\"
static const char archive[] = \"${bytes}\";
const struct bytes source_archive = {archive, sizeof archive - 1};
const struct source_set runtime_sources = {\"runtime\", ${runtime_files}, ${no_libraries}};
const struct source_set builtin_sources = {\"builtin\", ${builtin_files}, ${no_libraries}};
const struct source_set image_sources = {\"image\", ${image_files}, ${codecs}};
const struct isa_flags isa_flags[ISA_COUNT] = {\n${flags}};
${declarations}const struct kernel_symbol kernel_symbols[] = {\n${kernels}    {0}};
")
