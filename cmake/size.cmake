# What keeps the library under 2.6 MB with either compiler.

if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT INGOT_SANITIZE)
    # These only build graphs or text, and never show in a profile of a run.
    file(GLOB_RECURSE cold src/onnx/ops/*.c src/codegen/*.c src/deploy/*.c src/report/*.c
         src/api/reports/*.c src/io/npz.c src/image/tiff.c src/image/png_chunks.c)
    set_property(SOURCE ${cold} APPEND PROPERTY COMPILE_OPTIONS -Os)
    # Nothing unwinds through the compiler, whose errors jump, or through a kernel.
    file(GLOB_RECURSE unwound_by_none src/onnx/*.c src/ir/*.c src/passes/*.c src/cpu/isa/*.c src/runtime/isa/*.c
         src/image/isa/*.c src/cpu/integer/*.c src/runtime/library/*.c)
    set_property(SOURCE ${cold} ${unwound_by_none} APPEND PROPERTY COMPILE_OPTIONS -fno-asynchronous-unwind-tables)
endif()

# The evaluator's loops spell out their vectors, and the loops over axes and operands are short. Unlike GCC,
# Clang would make them up to three times as large.
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
    file(GLOB_RECURSE short_loops src/onnx/*.c src/ir/*.c src/passes/*.c src/api/*.c src/runtime/executor/*.c)
    set_property(SOURCE src/runtime/isa/op_loops.c src/runtime/isa/element_loops.c ${short_loops}
                 APPEND PROPERTY COMPILE_OPTIONS -fno-unroll-loops -fno-vectorize)
endif()
