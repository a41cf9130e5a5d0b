// The spellings of OpenCL C 1.2. cuda.inc has the same names, and SHUFFLE.
#pragma OPENCL FP_CONTRACT OFF
#ifdef HAS_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double4 f64x4;
#else
// The float64 functions are then never called, but must still compile.
#define double float
#endif

#undef __INT8_TYPE__
#undef __INT16_TYPE__
#undef __INT32_TYPE__
#undef __INT64_TYPE__
#undef __UINT8_TYPE__
#undef __UINT16_TYPE__
#undef __UINT32_TYPE__
#undef __UINT64_TYPE__
#define __INT8_TYPE__ char
#define __INT16_TYPE__ short
#define __INT32_TYPE__ int
#define __INT64_TYPE__ long
#define __UINT8_TYPE__ uchar
#define __UINT16_TYPE__ ushort
#define __UINT32_TYPE__ uint
#define __UINT64_TYPE__ ulong

#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
#define GLOBAL __global
#define RESTRICT restrict
#define SHARED __local
#define IN_SHARED __local
#define THREAD ((int)get_local_id(0))
#define BLOCK ((u32)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#ifdef IS_CPU
#define UNROLL
#define UNROLL_4
#else
#define UNROLL _Pragma("unroll")
#define UNROLL_4 _Pragma("unroll 4")
#endif
#define ONCE _Pragma("unroll 1")
#define COMPARE_AND_SWAP atomic_cmpxchg
#define HIGH_PRODUCT mul_hi
#define FOR_FLOAT(name) name
#define COPY_BITS(to, from) \
    do { \
        union { __typeof__(+*(from)) given; __typeof__(+*(to)) taken; } both = {*(from)}; \
        *(to) = both.taken; \
    } while (0)

typedef uchar4 u8x4;
typedef ushort4 u16x4;
typedef uint4 u32x4;
typedef ulong4 u64x4;
typedef float4 f32x4;

// OpenCL has no cache hints.
#define load_streaming(from) (*(from))
#define store_streaming(to, value) (*(to) = (value))
