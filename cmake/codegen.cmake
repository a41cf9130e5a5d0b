# What the two back ends of fused kernels need from the build.

# The evaluator's loops spell out their vectors, and -O3 would only make its scalar loops larger.
set_source_files_properties(src/runtime/isa/op_loops.c src/runtime/isa/element_loops.c
                            PROPERTIES COMPILE_OPTIONS "-O2;-falign-loops=32")
