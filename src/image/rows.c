// Picks the row kernels for this processor, once.
#include "image/rows.h"

#include <stdatomic.h>

#include "kernels/target.h"

extern const struct row_kernels EACH_BUILD(row_kernels);

const struct row_kernels *host_row_kernels(void)
{
    static _Atomic(const struct row_kernels *) chosen;
    if (!chosen) {
        enum isa isa = target_host().isa;
        chosen = BUILD_FOR(row_kernels, isa);
    }
    return chosen;
}
