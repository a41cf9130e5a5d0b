// A thread's floating-point control state: its rounding, and what it does with denormals.
#ifndef INGOT_KERNELS_FLOAT_STATE_H
#define INGOT_KERNELS_FLOAT_STATE_H

#include <stdint.h>

#if defined(__x86_64__)

// MXCSR with exceptions masked; and also with flush to zero, and denormals are zero.
enum { IEEE_STATE = 0x1f80, FLUSHING_STATE = 0x9fc0 };

static inline uint64_t get_float_state(void)
{
    return __builtin_ia32_stmxcsr();
}

static inline void set_float_state(uint64_t state)
{
    __builtin_ia32_ldmxcsr((unsigned)state);
}

#elif defined(__aarch64__)

enum { IEEE_STATE = 0, FLUSHING_STATE = 1 << 24 }; // FPCR: flush to zero

static inline uint64_t get_float_state(void)
{
    uint64_t state;
    __asm__ volatile("mrs %0, fpcr" : "=r"(state));
    return state;
}

static inline void set_float_state(uint64_t state)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(state) : "memory");
}

#else

enum { IEEE_STATE = 0, FLUSHING_STATE = 0 }; // C has no way to ask for it

static inline uint64_t get_float_state(void)
{
    return 0;
}

static inline void set_float_state(uint64_t state)
{
    (void)state;
}

#endif

#endif
