# What the two back ends of fused kernels need from the build.

# The evaluator's loops spell out their vectors, and -O3 would only make its scalar loops larger.
set_source_files_properties(src/kernels/fused/isa/op_loops.c src/kernels/fused/isa/element_loops.c
                            PROPERTIES COMPILE_OPTIONS "-O2;-falign-loops=32")

# Generated code starts with the text of the headers that src/kernels/fused/prelude.h lists.
file(STRINGS src/kernels/fused/prelude.h includes REGEX "^#include")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/kernels/fused/prelude.h)
set(prelude "")
foreach(include ${includes})
    string(REGEX REPLACE "#include \"(.*)\"" "src/\\1" header "${include}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} bytes HEX)
    string(APPEND prelude "${bytes}")
endforeach()
string(REGEX REPLACE "(..)" "0x\\1," prelude "${prelude}")
file(CONFIGURE OUTPUT cpu_prelude.c CONTENT "const char cpu_prelude[] = {${prelude}0};\n")
target_sources(ingot_codegen PRIVATE ${PROJECT_BINARY_DIR}/cpu_prelude.c)
