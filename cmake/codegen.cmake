# What the two back ends of fused kernels need from the build.

# The evaluator's loops spell out their vectors, and -O3 would only make its scalar loops larger.
set_source_files_properties(src/kernels/fused/isa/op_loops.c src/kernels/fused/isa/element_loops.c
                            PROPERTIES COMPILE_OPTIONS "-O2;-falign-loops=32")

# Generated code starts with the text of the headers that src/kernels/fused/prelude.h lists.
file(STRINGS src/kernels/fused/prelude.h includes REGEX "^#include")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/kernels/fused/prelude.h)
list(TRANSFORM includes REPLACE "#include \"(.*)\"" "\\1")
ingot_embed_text(codegen cpu_prelude ${includes})
