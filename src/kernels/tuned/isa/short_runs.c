// Grades runs of widened inputs, by how much of their products' sums 16 bits can hold.
#include "kernels/tuned/isa/integers.h"
#include "kernels/tuned/pack.h"

#ifdef HAS_16_BIT_SUMS

typedef int16_t eight_halves __attribute__((vector_size(16)));
typedef uint16_t unsigned_halves __attribute__((vector_size(16)));
typedef uint32_t four_words __attribute__((vector_size(16)));

INLINE four_words magnitudes(four_words x)
{
    eight_halves signs = (eight_halves)x >> 15;
    return (four_words)(((eight_halves)x ^ signs) - signs);
}

INLINE four_words add_halves(four_words a, four_words b)
{
    return (four_words)((unsigned_halves)a + (unsigned_halves)b);
}

// Two inputs that are within 127 of zero, and whose sum is, do not saturate with weights up to 255. Eight
// whose magnitudes add up to 255 give a sum that fits with weights down to -128.
bool ISA_NAME(find_short_runs)(struct short_run *runs, const int16_t *inputs, int64_t count)
{
    enum { LARGE_SHARE = 8, PATIENCE = 128 }; // one large run sends all the rows of a tile the long way
    for (int64_t i = 0, large = 0; i < count; i++, inputs += SHORT_RUN) {
        four_words x[2];
        memcpy(&x[0], inputs, sizeof x[0]);
        memcpy(&x[1], inputs + SHORT_RUN / 2, sizeof x[1]);
        four_words even = SHUFFLE_AS(four_words, x[0], x[1], 0, 2, 4, 6);
        four_words odd = SHUFFLE_AS(four_words, x[0], x[1], 1, 3, 5, 7);
        four_words narrow = (even & 0xff00ff) | (odd & 0xff00ff) << 8;
        four_words sums = add_halves(even, odd), sizes = magnitudes(even) + magnitudes(odd);
        sizes += ((magnitudes(even) | magnitudes(odd) | magnitudes(sums)) & 0xff80ff80)
                 << 5; // into LARGE_RUN
        four_words both = add_halves(SHUFFLE_AS(four_words, sums, sizes, 0, 4, 1, 5),
                                     SHUFFLE_AS(four_words, sums, sizes, 2, 6, 3, 7));
        both = add_halves(both, SHUFFLE_AS(four_words, both, both, 2, 3, 0, 1));
        runs[i].wide_start = -128 * (((eight_halves)both)[0] + ((eight_halves)both)[1]);
        both = (four_words)((unsigned_halves)both * (unsigned_halves){0xff80, 0xff80, 1, 1}) &
               (four_words){~0U, 0xff00ff00};
        memcpy(runs[i].words, &narrow, sizeof narrow);
        runs[i].start = both[0];
        runs[i].size = both[1];
        large += (both[1] & LARGE_RUN) != 0;
        if (large * LARGE_SHARE > i + PATIENCE)
            return false;
    }
    return true;
}

#endif
