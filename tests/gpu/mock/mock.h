// Stand-ins for libcuda and libnvrtc, which check how they are called and run kernels on the CPU.
//
// There are two H100s, each with MOCK_MEMORY_BYTES, and between them a GPU too old to compile for. A misuse
// of the driver aborts the process. Copies wait in their stream for as long as CUDA allows them to.
#ifndef INGOT_TESTS_MOCK_H
#define INGOT_TESTS_MOCK_H

#include "gpu/drivers/cuda_api.h"

#define MOCK_API __attribute__((visibility("default")))
#define MOCK_DECLARATION(name, result, ...) MOCK_API result name(__VA_ARGS__);

CUDA_FUNCTIONS(MOCK_DECLARATION)
NVRTC_FUNCTIONS(MOCK_DECLARATION)

enum { MOCK_MEMORY_BYTES = 256 << 20, MOCK_FAILURE = 999 };
enum { MOCK_THREADS = 256 }; // of a block in emulation.hpp

struct CUctx_st {
    bool retained;
    size_t used_bytes;
};

// Of the calls that make or queue something, the one after the next `calls` fails. Returns how many an
// earlier request still had to go, which is negative if it has struck. A negative number asks for no failure.
MOCK_API int mock_fail_after(int calls);

MOCK_API int mock_live_objects(void);     // memories, streams, events and modules
MOCK_API int mock_current_contexts(void); // of this thread
MOCK_API int mock_compilations(void);

// A "cubin" is its size in a size_t, then a shared library with a launch_NAME for each kernel.
typedef void mock_kernel(unsigned blocks, void **parameters);

#endif
