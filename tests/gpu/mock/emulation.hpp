// Lets a C++ compiler take Ingot's CUDA source, and runs a block's threads as fibers.
//
// The fibers take turns, and each runs until it must wait for the others. So one turn is a barrier.
#include <math.h>
#include <string.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __launch_bounds__(threads, blocks)
#define __shared__ static
#define __align__(bytes) alignas(bytes)

template <typename T> struct alignas(4 * sizeof(T)) four {
    T x, y, z, w;
};
template <typename T> struct alignas(2 * sizeof(T)) two {
    T x, y;
};
using uchar4 = four<unsigned char>;
using ushort4 = four<unsigned short>;
using uint4 = four<unsigned>;
using float4 = four<float>;
using ulonglong2 = two<unsigned long long>;
using double2 = two<double>;

namespace emulation {

constexpr unsigned threads = 256, warp = 32, stack_bytes = 32 << 10;
static ucontext_t scheduler, fibers[threads];
static bool ended[threads];
static unsigned thread, block;
static void (*body)(void **);
static void **parameters;

struct index {
    const unsigned &x;
};

static void run_fiber()
{
    body(parameters);
    ended[thread] = true;
}

static void run_block()
{
    alignas(64) static char stacks[threads][stack_bytes];
    for (unsigned i = 0; i < threads; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = {stacks[i], 0, stack_bytes};
        fibers[i].uc_link = &scheduler;
        makecontext(&fibers[i], run_fiber, 0);
        ended[i] = false;
    }
    for (unsigned waiting = threads; waiting;) {
        waiting = 0;
        for (thread = 0; thread < threads; thread++) {
            swapcontext(&scheduler, &fibers[thread]);
            waiting += !ended[thread];
        }
        if (waiting && waiting != threads)
            __builtin_trap(); // some threads left without coming to the barrier
    }
}

template <typename... Types, size_t... places>
void unpack(void (*kernel)(Types...), void **values, std::index_sequence<places...>)
{
    kernel(*static_cast<Types *>(values[places])...);
}

template <typename... Types> void call(void (*kernel)(Types...), void **values)
{
    unpack(kernel, values, std::index_sequence_for<Types...>());
}

} // namespace emulation

static const emulation::index threadIdx{emulation::thread}, blockIdx{emulation::block};

static void __syncthreads()
{
    swapcontext(&emulation::fibers[emulation::thread], &emulation::scheduler);
}

template <typename T> T __shfl_xor_sync(unsigned members, T value, int mask)
{
    static T offered[emulation::threads];
    if (members != ~0U || mask >= (int)emulation::warp)
        __builtin_trap();
    offered[emulation::thread] = value;
    __syncthreads();
    value = offered[emulation::thread ^ mask];
    __syncthreads();
    return value;
}

template <typename T> T __ldcs(const T *from)
{
    return *from;
}

template <typename T> void __stcs(T *to, T value)
{
    *to = value;
}

static int atomicCAS(int *at, int expected, int value)
{
    return __sync_val_compare_and_swap(at, expected, value);
}

static unsigned __umulhi(unsigned a, unsigned b)
{
    return (unsigned long long)a * b >> 32;
}

// Defines the function that the mock driver launches.
#define EMULATE(kernel) \
    extern "C" void launch_##kernel(unsigned blocks, void **parameters) \
    { \
        emulation::body = [](void **values) { emulation::call(kernel, values); }; \
        emulation::parameters = parameters; \
        for (emulation::block = 0; emulation::block < blocks; emulation::block++) \
            emulation::run_block(); \
    }
