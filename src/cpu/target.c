// Describes each instruction set, and finds the best one that this processor runs.
#include "cpu/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cpu/cores.h"
#include "cpu/kernels.h"

static const struct {
    const char *name;
    int lanes, tile_rows, tile_columns;
} sets[ISA_COUNT] = {
    [ISA_PORTABLE] = {.name = "portable", .lanes = 4, .tile_rows = 6, .tile_columns = 8},
    [ISA_AVX2] = {.name = "avx2", .lanes = 8, .tile_rows = 6, .tile_columns = 16},
    [ISA_AVX512] = {.name = "avx512", .lanes = 16, .tile_rows = 6, .tile_columns = 32},
    [ISA_NEON] = {.name = "neon", .lanes = 4, .tile_rows = 6, .tile_columns = 16},
};

extern const struct kernels EACH_BUILD(kernels);

const float zeros[ZEROS] __attribute__((aligned(64))) = {0};

const struct kernels *kernels_for(const struct target *target)
{
    return BUILD_FOR(kernels, target->isa);
}

struct target target_for(enum isa isa)
{
    struct target target = {.isa = isa,
                            .name = sets[isa].name,
                            .lanes = sets[isa].lanes,
                            .tile_rows = sets[isa].tile_rows,
                            .tile_columns = sets[isa].tile_columns};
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

// The builtin reports a feature only if XCR0 shows that the operating system saves its registers.
static enum isa best_isa(void)
{
#if defined(__x86_64__)
    __builtin_cpu_init(); // in case the caller is a constructor
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return ISA_PORTABLE;
    bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return wide ? ISA_AVX512 : ISA_AVX2;
#elif defined(__aarch64__)
    return ISA_NEON;
#else
    return ISA_PORTABLE;
#endif
}

bool isa_runs_here(enum isa isa)
{
    return isa <= best_isa();
}

struct target target_host(void)
{
    const char *wanted = getenv("INGOT_ISA");
    enum isa best = best_isa();
    for (enum isa isa = ISA_PORTABLE; wanted && isa < best; isa++) {
        if (strcmp(wanted, sets[isa].name) == 0)
            return target_for(isa);
    }
    return target_for(best);
}
