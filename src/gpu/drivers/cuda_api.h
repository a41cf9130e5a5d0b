// The part of CUDA's driver API and of NVRTC that Ingot calls, declared here so that it builds without the
// toolkit. tests/gpu/test_headers.c compares it with the toolkit's headers.
#ifndef INGOT_GPU_DRIVERS_CUDA_API_H
#define INGOT_GPU_DRIVERS_CUDA_API_H

#include "gpu/drivers/driver.h"

typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct _nvrtcProgram
    *nvrtcProgram; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#define CUDA_CONSTANTS(X) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_EVENT_DEFAULT, 0) \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)

// Each returns 0, or an error's number.
#define CUDA_FUNCTIONS(X) \
    X(cuInit, unsigned, unsigned) \
    X(cuDriverGetVersion, unsigned, int *) \
    X(cuGetErrorString, unsigned, unsigned, const char **) \
    X(cuDeviceGetCount, unsigned, int *) \
    X(cuDeviceGet, unsigned, int *, int) \
    X(cuDeviceGetName, unsigned, char *, int, int) \
    X(cuDeviceGetAttribute, unsigned, int *, unsigned, int) \
    X(cuDeviceTotalMem_v2, unsigned, size_t *, int) \
    X(cuDevicePrimaryCtxRetain, unsigned, CUcontext *, int) \
    X(cuCtxPushCurrent_v2, unsigned, CUcontext) \
    X(cuCtxPopCurrent_v2, unsigned, CUcontext *) \
    X(cuMemAlloc_v2, unsigned, CUdeviceptr *, size_t) \
    X(cuMemFree_v2, unsigned, CUdeviceptr) \
    X(cuMemHostAlloc, unsigned, void **, size_t, unsigned) \
    X(cuMemFreeHost, unsigned, void *) \
    X(cuStreamCreate, unsigned, CUstream *, unsigned) \
    X(cuStreamDestroy_v2, unsigned, CUstream) \
    X(cuStreamSynchronize, unsigned, CUstream) \
    X(cuMemcpyHtoDAsync_v2, unsigned, CUdeviceptr, const void *, size_t, CUstream) \
    X(cuMemcpyDtoHAsync_v2, unsigned, void *, CUdeviceptr, size_t, CUstream) \
    X(cuMemcpyDtoDAsync_v2, unsigned, CUdeviceptr, CUdeviceptr, size_t, CUstream) \
    X(cuLaunchKernel, unsigned, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, CUstream, void **, void **) \
    X(cuEventCreate, unsigned, CUevent *, unsigned) \
    X(cuEventRecord, unsigned, CUevent, CUstream) \
    X(cuEventSynchronize, unsigned, CUevent) \
    X(cuEventElapsedTime, unsigned, float *, CUevent, CUevent) \
    X(cuEventDestroy_v2, unsigned, CUevent) \
    X(cuModuleLoadData, unsigned, CUmodule *, const void *) \
    X(cuModuleUnload, unsigned, CUmodule) \
    X(cuModuleGetFunction, unsigned, CUfunction *, CUmodule, const char *)

#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion, unsigned, int *, int *) \
    X(nvrtcGetErrorString, const char *, unsigned) \
    X(nvrtcGetNumSupportedArchs, unsigned, int *) \
    X(nvrtcGetSupportedArchs, unsigned, int *) \
    X(nvrtcCreateProgram, unsigned, nvrtcProgram *, const char *, const char *, int, const char *const *, \
      const char *const *) \
    X(nvrtcDestroyProgram, unsigned, nvrtcProgram *) \
    X(nvrtcCompileProgram, unsigned, nvrtcProgram, int, const char *const *) \
    X(nvrtcGetProgramLogSize, unsigned, nvrtcProgram, size_t *) \
    X(nvrtcGetProgramLog, unsigned, nvrtcProgram, char *) \
    X(nvrtcGetPTXSize, unsigned, nvrtcProgram, size_t *) \
    X(nvrtcGetPTX, unsigned, nvrtcProgram, char *) \
    X(nvrtcGetCUBINSize, unsigned, nvrtcProgram, size_t *) \
    X(nvrtcGetCUBIN, unsigned, nvrtcProgram, char *)

enum { CUDA_CONSTANTS(DRIVER_CONSTANT) };

// Of every GPU that NVRTC compiles for. A kernel's launch bounds make it fit the threads that it names.
enum { CUDA_MOST_THREADS = 1024, CUDA_ARGUMENT_BYTES = 4096 };

struct cuda_api {
    CUDA_FUNCTIONS(DRIVER_POINTER)
};

struct nvrtc_api {
    NVRTC_FUNCTIONS(DRIVER_POINTER)
};

#endif
