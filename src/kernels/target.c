// Describes each instruction set, and finds the best one that this processor runs.
#include "kernels/target.h"

#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "kernels/tuned/kernels.h"
#include "os/environment.h"
#include "os/machine.h"

static const struct {
    const char *name;
    int lanes;
} sets[ISA_COUNT] = {
    [ISA_PORTABLE] = {.name = "portable", .lanes = 4},
    [ISA_AVX2] = {.name = "avx2", .lanes = 8},
    [ISA_AVX512] = {.name = "avx512", .lanes = 16},
    [ISA_NEON] = {.name = "neon", .lanes = 4},
};

// Within an instruction set, each has the features of those before it.
static const struct {
    const char *name;
    enum isa isa;
    unsigned features;
} levels[] = {
    {"portable", ISA_PORTABLE, 0},
    {"avx2", ISA_AVX2, 0},
    {"avx-vnni", ISA_AVX2, FEATURE_AVX_VNNI},
    {"avx512", ISA_AVX512, 0},
    {"avx512-vnni", ISA_AVX512, FEATURE_AVX512_VNNI},
    {"avx512-bf16", ISA_AVX512, FEATURE_AVX512_VNNI | FEATURE_AVX512_BF16},
    {"neon", ISA_NEON, 0},
    {"neon-dotprod", ISA_NEON, FEATURE_DOT_PRODUCT},
    {"neon-i8mm", ISA_NEON, FEATURE_DOT_PRODUCT | FEATURE_I8MM},
};
enum { LEVEL_COUNT = sizeof levels / sizeof levels[0] };

extern const struct kernels EACH_BUILD(kernels);

const float zeros[ZEROS] __attribute__((aligned(64))) = {0};

const struct kernels *kernels_for(const struct target *target)
{
    return BUILD_FOR(kernels, target->isa);
}

struct target target_for(enum isa isa)
{
    struct target target = {.isa = isa, .name = sets[isa].name, .lanes = sets[isa].lanes};
    struct cache_sizes caches = cache_sizes();
    target.l1_bytes = caches.l1_bytes;
    target.l2_bytes = caches.l2_bytes;
    target.last_level_bytes = caches.last_level_bytes;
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

// A feature counts only beside its instruction set.
static unsigned host_features(void)
{
#if defined(__x86_64__)
    enum { AVX_VNNI_BIT = 1 << 4 };   // of EAX in leaf 7.1, which Clang's builtin does not know
    static _Atomic int avx_vnni = -1; // a hypervisor takes microseconds to answer
    unsigned eax = 0, unused;
    if (avx_vnni < 0)
        avx_vnni = __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) && eax & AVX_VNNI_BIT;
    return (avx_vnni ? FEATURE_AVX_VNNI : 0) |
           (__builtin_cpu_supports("avx512vnni") ? FEATURE_AVX512_VNNI : 0) |
           (__builtin_cpu_supports("avx512bf16") ? FEATURE_AVX512_BF16 : 0);
#elif defined(__aarch64__)
    return (has_arm_dot_product() ? FEATURE_DOT_PRODUCT : 0) | (has_arm_i8mm() ? FEATURE_I8MM : 0);
#else
    return 0;
#endif
}

static bool runs_here(enum isa isa, unsigned features)
{
    return isa_runs_here(isa) && !(features & ~host_features());
}

bool target_runs_here(const struct target *target)
{
    return runs_here(target->isa, target->features);
}

static struct target target_at(int level)
{
    struct target target = target_for(levels[level].isa);
    target.features = levels[level].features;
    return target;
}

bool target_named(const char *name, struct target *target)
{
    for (int level = 0; level < LEVEL_COUNT; level++) {
        if (strcmp(name, levels[level].name) == 0) {
            *target = target_at(level);
            return true;
        }
    }
    return false;
}

const char *target_full_name(const struct target *target)
{
    int level = 0;
    while (levels[level].isa != target->isa || target->features & ~levels[level].features)
        level++;
    return levels[level].name;
}

struct target target_host(void)
{
    const char *wanted = environment_value("INGOT_ISA");
    struct target target;
    if (wanted && target_named(wanted, &target) && target_runs_here(&target))
        return target;
    int level = LEVEL_COUNT - 1;
    while (!runs_here(levels[level].isa, levels[level].features))
        level--;
    return target_at(level);
}
