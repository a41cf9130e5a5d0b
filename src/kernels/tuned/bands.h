// Convolutions that each read the result of the one before, run a few lines at a time so that what passes
// between them stays in cache. The results have the same bits as if each had run alone.
#ifndef INGOT_KERNELS_TUNED_BANDS_H
#define INGOT_KERNELS_TUNED_BANDS_H

#include "kernels/tuned/heavy.h"

enum { MAX_BANDED_CONVS = 8 };

// The input of each link but the first, and the output of each but the last, are ignored. A link with a hook
// argument has it passed to the chain's hook, in place of its own. That sees every row that is needed, but
// may see one of an inner link again when it has been computed again.
struct banded_convs {
    int count;
    struct conv links[MAX_BANDED_CONVS];
    block_hook *hook;
};

// Whether a convolution may be a link.
bool bands_take(const struct conv_shape *shape, struct weight_format format);

// The cost model, which reads only shapes and formats: whether a result is better not stored whole, and
// whether the links' weights and lines fit in cache together.
bool bands_pay_after(const struct target *target, const struct conv_shape *shape);
bool bands_fit(const struct target *target, const struct banded_convs *convs);

size_t bands_scratch_bytes(const struct target *target, const struct banded_convs *convs, int threads);
void bands_run(const struct machine *machine, const struct banded_convs *convs);

#endif
