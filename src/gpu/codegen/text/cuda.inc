// The spellings of CUDA. opencl.inc has the same names.
#define __INT8_TYPE__ signed char
#define __INT16_TYPE__ short
#define __INT32_TYPE__ int
#define __INT64_TYPE__ long long
#define __UINT8_TYPE__ unsigned char
#define __UINT16_TYPE__ unsigned short
#define __UINT32_TYPE__ unsigned
#define __UINT64_TYPE__ unsigned long long

// Without the 1, ptxas spills a few registers wherever that lets one more block fit.
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 1)
#define GLOBAL
#define RESTRICT __restrict__
#define SHARED __shared__
#define IN_SHARED
#define THREAD ((int)threadIdx.x)
#define BLOCK ((u32)blockIdx.x)
#define BARRIER() __syncthreads()
#define UNROLL _Pragma("unroll")
#define UNROLL_4 _Pragma("unroll 4")
#define ONCE _Pragma("unroll 1")
#define SHUFFLE(value, mask) __shfl_xor_sync(0xffffffffU, value, mask)
#define COMPARE_AND_SWAP atomicCAS
#define HIGH_PRODUCT __umulhi
#define FOR_FLOAT(name) name##f
#define COPY_BITS(to, from) memcpy(to, from, sizeof *(to))

typedef uchar4 u8x4;
typedef ushort4 u16x4;
typedef uint4 u32x4;
typedef float4 f32x4;

template <typename T> T load_streaming(const T *from) { return __ldcs(from); }
template <typename T> void store_streaming(T *to, T value) { __stcs(to, value); }

// The widest access is 16 bytes.
#define DEFINE_LONG_QUAD(name, element, pair) \
    struct __align__(16) name { element x, y, z, w; }; \
    inline name load_streaming(const name *from) \
    { \
        pair low = __ldcs((const pair *)from), high = __ldcs((const pair *)from + 1); \
        return name{low.x, low.y, high.x, high.y}; \
    } \
    inline void store_streaming(name *to, name value) \
    { \
        __stcs((pair *)to, pair{value.x, value.y}); \
        __stcs((pair *)to + 1, pair{value.z, value.w}); \
    }

DEFINE_LONG_QUAD(u64x4, unsigned long long, ulonglong2)
DEFINE_LONG_QUAD(f64x4, double, double2)
