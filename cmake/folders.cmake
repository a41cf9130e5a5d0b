# One static library per folder of src/.

# Files in a folder named isa/ are built once per instruction set, with INGOT_ISA defined as its name.
set(INGOT_ISAS portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND INGOT_ISAS avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND INGOT_ISAS neon)
endif()

# Their flags. `ingot compile` uses them too, with any compiler and for any processor.
set(INGOT_FLAGS_portable -Os -fwrapv) # the loops that matter spell out their vectors and their unrolling
set(INGOT_FLAGS_avx2 -O3 -fwrapv -mavx2 -mfma -mf16c)
set(INGOT_FLAGS_avx512 ${INGOT_FLAGS_avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
set(INGOT_FLAGS_neon -O3 -fwrapv)
# Without this GCC spills accumulators in the GEMM tile.
set(INGOT_GCC_FLAGS -fira-region=one)
# On Arm it would also load several steps' operands early, and it warns of rows that no tile has.
set(INGOT_GCC_FLAGS_neon -fno-schedule-insns -Wno-maybe-uninitialized)

function(ingot_folder name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
    set(isa_sources ${sources})
    list(FILTER isa_sources INCLUDE REGEX "/isa/[^/]*$")
    list(FILTER sources EXCLUDE REGEX "/(isa|standalone)/[^/]*$|/disabled.c$")
    add_library(ingot_${name} STATIC ${sources})
    target_link_libraries(ingot_${name} PUBLIC ${ARGN})
    if(NOT isa_sources)
        return()
    endif()
    foreach(isa ${INGOT_ISAS})
        string(TOUPPER ${isa} upper)
        add_library(ingot_${name}_${isa} OBJECT ${isa_sources})
        target_compile_definitions(ingot_${name}_${isa} PRIVATE INGOT_ISA=${isa} INGOT_ISA_${upper})
        target_compile_options(ingot_${name}_${isa} PRIVATE ${INGOT_FLAGS_${isa}})
        if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
            target_compile_options(ingot_${name}_${isa} PRIVATE ${INGOT_GCC_FLAGS} ${INGOT_GCC_FLAGS_${isa}})
        endif()
        target_sources(ingot_${name} PRIVATE $<TARGET_OBJECTS:ingot_${name}_${isa}>)
    endforeach()
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/strip_text.cmake)

# Gives a folder the text of some files of src/, one after another, as a C string of that name.
function(ingot_embed_text folder name)
    set(text "")
    foreach(path ${ARGN})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/${path})
        file(READ src/${path} part)
        ingot_strip_text(part)
        string(APPEND text "${part}")
    endforeach()
    string(HEX "${text}" text)
    string(REGEX REPLACE "(..)" "0x\\1," text "${text}")
    file(CONFIGURE OUTPUT ${name}.c CONTENT "const char ${name}[] = {${text}0};\n")
    target_sources(ingot_${folder} PRIVATE ${PROJECT_BINARY_DIR}/${name}.c)
endfunction()
