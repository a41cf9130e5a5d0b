# What keeps the library under 2.6 MB with either compiler.

function(ingot_add_flags patterns)
    file(GLOB_RECURSE sources ${patterns})
    list(FILTER sources EXCLUDE REGEX "/gpu/launch/|/model/context.c") # every run goes through these
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${ARGN})
endfunction()

if(NOT CMAKE_BUILD_TYPE STREQUAL "Release" OR INGOT_SANITIZE)
    return()
endif()

# These only build graphs or text, or call a driver, and never show in a profile of a run.
set(builders src/compiler/*.c src/codegen/*.c src/gpu/*.c src/export/*.c src/preprocess/*.c src/explain/*.c
             src/os/*folder.c src/os/process.c src/os/interrupts.c src/os/*object*.c src/io/json*.c src/io/npz.c
             src/image/tiff.c src/image/png_chunks.c)
set(loaders src/model/*.c src/io/*.c src/api/onnxruntime*.c src/api/tensor_files.c src/os/*file*.c src/os/machine.c
            src/trace/snapshot.c src/trace/profiler.c src/trace/stages.c src/kernels/target.c src/base/printable.c
            src/runtime/state_ports.c src/runtime/executor/create.c src/image/options.c src/image/exif.c)
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
    ingot_add_flags("${builders};${loaders}" -Oz)
    # Unlike GCC, Clang would make their short loops up to three times as large. The tiles keep the usual flags.
    file(GLOB_RECURSE short_loops src/kernels/*.c src/api/*.c src/runtime/*.c)
    list(FILTER short_loops EXCLUDE REGEX "/tuned/isa/(multiply|integer_|short_runs|requantize)")
    set_property(SOURCE ${short_loops} APPEND PROPERTY COMPILE_OPTIONS -fno-unroll-loops -fno-vectorize)
else()
    ingot_add_flags("${builders};${loaders}" -Os)
    file(GLOB_RECURSE all src/*.c)
    set_property(SOURCE ${all} APPEND PROPERTY COMPILE_OPTIONS -fno-align-jumps) # loops stay aligned
endif()

# These spell out their vectors, and -O3 would only copy their loops for each branch.
ingot_add_flags("src/kernels/tuned/isa/planes.c;src/kernels/tuned/isa/small.c" -O2)

# Nothing unwinds through the compiler, whose errors jump, or through a kernel.
set(kernels src/kernels/tuned/*.c src/kernels/fused/isa/*.c src/kernels/builtin/*.c src/image/isa/*.c)
ingot_add_flags("${builders};${kernels}" -fno-asynchronous-unwind-tables)
