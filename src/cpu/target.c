// Describes each instruction set, and finds the best one that this processor runs.
#include "cpu/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cpu/cores.h"
#include "cpu/kernels.h"

static const struct target targets[] = {
    [ISA_PORTABLE] = {.isa = ISA_PORTABLE, .name = "portable", .lanes = 4, .tile_rows = 6, .tile_columns = 8},
    [ISA_AVX2] = {.isa = ISA_AVX2, .name = "avx2", .lanes = 8, .tile_rows = 6, .tile_columns = 16},
};

extern const struct kernels kernels_portable, kernels_avx2;

static const struct kernels *const tables[sizeof targets / sizeof targets[0]] = {
    [ISA_PORTABLE] = &kernels_portable,
#ifdef __x86_64__
    [ISA_AVX2] = &kernels_avx2,
#endif
};

const float zeros[ZEROS] __attribute__((aligned(64))) = {0};

const struct kernels *kernels_for(const struct target *target)
{
    return tables[target->isa];
}

struct target target_for(enum isa isa)
{
    struct target target = targets[isa];
    long l1 = 0, l2 = 0;
#ifdef _SC_LEVEL1_DCACHE_SIZE
    l1 = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    l2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    target.l1_bytes = l1 > 0 ? l1 : 32 << 10;
    target.l2_bytes = l2 > 0 ? l2 : 512 << 10;
    target.last_level_bytes = last_level_cache_bytes();
    return target;
}

static enum isa best_isa(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return ISA_AVX2;
#endif
    return ISA_PORTABLE;
}

struct target target_host(void)
{
    const char *wanted = getenv("INGOT_ISA");
    bool held_back = wanted && strcmp(wanted, targets[ISA_PORTABLE].name) == 0;
    return target_for(held_back ? ISA_PORTABLE : best_isa());
}
