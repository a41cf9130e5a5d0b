// The part of OpenCL 1.2 that Ingot calls, declared here so that it builds without OpenCL's headers.
// tests/gpu/test_headers.c compares it with them.
#ifndef INGOT_GPU_DRIVERS_OPENCL_API_H
#define INGOT_GPU_DRIVERS_OPENCL_API_H

#include "gpu/drivers/driver.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the tags are OpenCL's.
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

#define OPENCL_CONSTANTS(X) \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
    X(CL_OUT_OF_RESOURCES, -5) \
    X(CL_OUT_OF_HOST_MEMORY, -6) \
    X(CL_INVALID_BUFFER_SIZE, -61) \
    X(CL_PLATFORM_NAME, 0x902) \
    X(CL_DEVICE_TYPE_CPU, 2) \
    X(CL_DEVICE_TYPE_GPU, 4) \
    X(CL_DEVICE_TYPE_ACCELERATOR, 8) \
    X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
    X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
    X(CL_DEVICE_MAX_WORK_ITEM_SIZES, 0x1005) \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
    X(CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017) \
    X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B) \
    X(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 0x101E) \
    X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F) \
    X(CL_DEVICE_COMPILER_AVAILABLE, 0x1028) \
    X(CL_DEVICE_NAME, 0x102B) \
    X(CL_DRIVER_VERSION, 0x102D) \
    X(CL_DEVICE_VERSION, 0x102F) \
    X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032) \
    X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128) \
    X(CL_CONTEXT_PLATFORM, 0x1084) \
    X(CL_QUEUE_PROFILING_ENABLE, 2) \
    X(CL_MEM_READ_WRITE, 1) \
    X(CL_MEM_ALLOC_HOST_PTR, 16) \
    X(CL_MAP_READ, 1) \
    X(CL_MAP_WRITE, 2) \
    X(CL_PROGRAM_BINARY_SIZES, 0x1165) \
    X(CL_PROGRAM_BINARIES, 0x1166) \
    X(CL_PROGRAM_BUILD_LOG, 0x1183) \
    X(CL_KERNEL_WORK_GROUP_SIZE, 0x11B0) \
    X(CL_PROFILING_COMMAND_END, 0x1283)

#define CL_ANSWER uint32_t, size_t, void *, size_t *     // a question, room for its answer, and its size
#define CL_EVENTS uint32_t, const cl_event *, cl_event * // those to wait for, and the command's own

#define OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs, int32_t, uint32_t, cl_platform_id *, uint32_t *) \
    X(clGetPlatformInfo, int32_t, cl_platform_id, CL_ANSWER) \
    X(clGetDeviceIDs, int32_t, cl_platform_id, uint64_t, uint32_t, cl_device_id *, uint32_t *) \
    X(clGetDeviceInfo, int32_t, cl_device_id, CL_ANSWER) \
    X(clCreateContext, cl_context, const intptr_t *, uint32_t, const cl_device_id *, \
      void (*)(const char *, const void *, size_t, void *), void *, int32_t *) \
    X(clCreateCommandQueue, cl_command_queue, cl_context, cl_device_id, uint64_t, int32_t *) \
    X(clReleaseCommandQueue, int32_t, cl_command_queue) \
    X(clFinish, int32_t, cl_command_queue) \
    X(clFlush, int32_t, cl_command_queue) \
    X(clCreateBuffer, cl_mem, cl_context, uint64_t, size_t, void *, int32_t *) \
    X(clReleaseMemObject, int32_t, cl_mem) \
    X(clEnqueueMapBuffer, void *, cl_command_queue, cl_mem, uint32_t, uint64_t, size_t, size_t, CL_EVENTS, \
      int32_t *) \
    X(clEnqueueUnmapMemObject, int32_t, cl_command_queue, cl_mem, void *, CL_EVENTS) \
    X(clEnqueueWriteBuffer, int32_t, cl_command_queue, cl_mem, uint32_t, size_t, size_t, const void *, \
      CL_EVENTS) \
    X(clEnqueueReadBuffer, int32_t, cl_command_queue, cl_mem, uint32_t, size_t, size_t, void *, CL_EVENTS) \
    X(clEnqueueCopyBuffer, int32_t, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, CL_EVENTS) \
    X(clEnqueueNDRangeKernel, int32_t, cl_command_queue, cl_kernel, uint32_t, const size_t *, \
      const size_t *, const size_t *, CL_EVENTS) \
    X(clEnqueueMarkerWithWaitList, int32_t, cl_command_queue, CL_EVENTS) \
    X(clWaitForEvents, int32_t, uint32_t, const cl_event *) \
    X(clGetEventProfilingInfo, int32_t, cl_event, CL_ANSWER) \
    X(clReleaseEvent, int32_t, cl_event) \
    X(clCreateProgramWithSource, cl_program, cl_context, uint32_t, const char **, const size_t *, int32_t *) \
    X(clCreateProgramWithBinary, cl_program, cl_context, uint32_t, const cl_device_id *, const size_t *, \
      const unsigned char **, int32_t *, int32_t *) \
    X(clBuildProgram, int32_t, cl_program, uint32_t, const cl_device_id *, const char *, \
      void (*)(cl_program, void *), void *) \
    X(clGetProgramInfo, int32_t, cl_program, CL_ANSWER) \
    X(clGetProgramBuildInfo, int32_t, cl_program, cl_device_id, CL_ANSWER) \
    X(clReleaseProgram, int32_t, cl_program) \
    X(clCreateKernel, cl_kernel, cl_program, const char *, int32_t *) \
    X(clGetKernelWorkGroupInfo, int32_t, cl_kernel, cl_device_id, CL_ANSWER) \
    X(clSetKernelArg, int32_t, cl_kernel, uint32_t, size_t, const void *) \
    X(clReleaseKernel, int32_t, cl_kernel)

enum { OPENCL_CONSTANTS(DRIVER_CONSTANT) };

struct opencl_api {
    OPENCL_FUNCTIONS(DRIVER_POINTER)
};

#endif
