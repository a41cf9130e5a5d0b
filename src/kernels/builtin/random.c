// Random numbers. Each is a hash of a seed and its position (SplitMix64), so a run keeps no state.
#include "kernels/builtin/random.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "base/random.h"
#include "kernels/builtin/numeric.h"
#include "kernels/builtin/rows.h"
#include "os/environment.h"

enum { ROW = 4096 };

static atomic_bool is_seeded;
static _Atomic uint64_t next_seed;

void seed_random_operators(uint64_t seed)
{
    next_seed = scramble(seed);
    is_seeded = true;
}

static void fill_row(const struct builtin_call *call, int64_t row, void *scratch)
{
    (void)scratch;
    const ingot_tensor y = call->outputs[0];
    uint64_t origin = scramble(((const struct seeding *)call->parameters)->seed);
    // Bits beyond the type's precision could round up to 1.
    uint64_t precise = y.type == INGOT_FLOAT32 ? UINT64_MAX << 40 : UINT64_MAX;
    for (int64_t i = row * ROW, end = min_int(i + ROW, element_count(&y)); i < end; i++) {
        uint64_t bits = random_bits(origin, (uint64_t)i) & precise;
        set_real(&y, i, (double)(int64_t)(bits >> 11) * 0x1p-53);
    }
}

static bool fill_uniform(const struct builtin_call *call, struct error *error)
{
    struct seeding seeding = *(const struct seeding *)call->parameters;
    if (seeding.fresh && is_seeded)
        seeding.seed = next_seed++;
    else if (seeding.fresh && !random_seed(&seeding.seed))
        return fail(error, INGOT_INTERNAL, "the system gave no random seed: %s", strerror(errno));
    struct builtin_call seeded = *call;
    seeded.parameters = &seeding;
    return for_each_row(&seeded,
                        (struct row_work){divide_up(element_count(&call->outputs[0]), ROW), 4.0 * ROW, 0},
                        fill_row, error);
}

const struct builtin_kernel uniform_kernel = {"uniform", fill_uniform, FOLD_NEVER};

// The first class whose running total is above the mark.
static int64_t find_class(const double *totals, int64_t classes, double mark)
{
    int64_t low = 0;
    for (int64_t high = classes - 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (totals[middle] > mark)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool draw_classes(const struct builtin_call *call, struct error *error)
{
    int64_t classes = call->inputs[0].shape[1];
    int64_t samples = call->inputs[1].shape[1];
    const double *draws = call->inputs[1].data;
    int64_t *chosen = call->outputs[0].data;
    for (int64_t row = 0; row < call->inputs[0].shape[0]; row++) {
        const double *totals = classes ? (const double *)call->inputs[0].data + row * classes : NULL;
        if (!totals || !(totals[classes - 1] > 0))
            return fail(error, INGOT_BAD_INPUT,
                        "row %" PRId64 " holds NaN or +infinity, or no class that can be drawn", row);
        for (int64_t i = row * samples; i < (row + 1) * samples; i++)
            chosen[i] = find_class(totals, classes, draws[i] * totals[classes - 1]);
    }
    return true;
}

const struct builtin_kernel draw_classes_kernel = {"draw_classes", draw_classes, FOLD_NEVER};
