# What keeps the library under 2.6 MB with either compiler.

if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT INGOT_SANITIZE)
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU") # loops stay aligned
        file(GLOB_RECURSE all src/*.c)
        set_property(SOURCE ${all} APPEND PROPERTY COMPILE_OPTIONS -fno-align-jumps)
    endif()
    # These only build graphs or text, or call a driver, and never show in a profile of a run.
    file(GLOB_RECURSE cold src/compiler/*.c src/codegen/*.c src/gpu/*.c src/export/*.c
         src/os/*folder.c src/os/process.c src/os/interrupts.c src/os/*object*.c
         src/preprocess/*.c src/api/onnxruntime*.c src/api/tensor_files.c src/io/*.c
         src/model/*.c src/trace/snapshot.c src/runtime/state_ports.c src/image/options.c
         src/explain/*.c src/image/tiff.c src/image/png_chunks.c)
    list(FILTER cold EXCLUDE REGEX "/gpu/launch/|/ir/dims/|/model/context.c")
    set_property(SOURCE ${cold} APPEND PROPERTY COMPILE_OPTIONS -Os)
    # These spell out their vectors, and -O3 would only copy their loops for each branch.
    set_property(SOURCE src/kernels/tuned/isa/planes.c src/kernels/tuned/isa/small.c APPEND PROPERTY COMPILE_OPTIONS -O2)
    # Nothing unwinds through the compiler, whose errors jump, or through a kernel.
    file(GLOB_RECURSE unwound_by_none src/compiler/ir/dims/*.c src/kernels/fused/isa/*.c
         src/image/isa/*.c src/kernels/tuned/*.c src/kernels/builtin/*.c)
    set_property(SOURCE ${cold} ${unwound_by_none} APPEND PROPERTY COMPILE_OPTIONS -fno-asynchronous-unwind-tables)
endif()

# The evaluator's loops spell out their vectors, and the loops over axes and operands are short. Unlike GCC,
# Clang would make them up to three times as large.
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
    file(GLOB_RECURSE short_loops src/compiler/*.c src/model/*.c src/explain/*.c src/api/*.c src/runtime/executor/*.c)
    set_property(SOURCE src/kernels/fused/isa/op_loops.c src/kernels/fused/isa/element_loops.c ${short_loops}
                 APPEND PROPERTY COMPILE_OPTIONS -fno-unroll-loops -fno-vectorize)
endif()
