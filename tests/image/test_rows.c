// Each instruction set's row kernels, against plain arithmetic and the portable build.
#include <string.h>

#include "testing.h"

#include "base/random.h"
#include "image/rows.h"
#include "kernels/target.h"

extern const struct row_kernels EACH_BUILD(row_kernels);

enum { SIDE = 72 };

static pixel noise[SIDE][2 * SIDE];

// Mostly black and white, so that cubic filters leave the range of a byte.
static int make_noise(void **state __attribute__((unused)))
{
    for (size_t i = 0; i < sizeof noise; i++) {
        uint64_t bits = random_bits(0, i);
        ((uint8_t *)noise)[i] = (uint8_t)(bits & 256 ? bits : bits & 512 ? 0 : 255);
    }
    return 0;
}

static void check_entry(pixel got, const pixel *line, int64_t step, const struct taps *taps, int64_t entry)
{
    for (int shift = 0; shift < 24; shift += 8) {
        int64_t sum = 1 << (taps->shift - 1), total = 0;
        for (int i = 0; i < taps->lengths[entry]; i++) {
            int64_t weight = taps->weights[entry * taps->width + i];
            sum += weight * (line[(taps->firsts[entry] + i) * step] >> shift & 255);
            total += weight;
        }
        assert_int_equal(total, 1 << taps->shift);
        assert_int_equal(got >> shift & 255, min_int(max_int(sum >> taps->shift, 0), 255));
    }
}

struct sweep {
    const struct row_kernels *kernels;
    struct arena arena;
};

static void check_passes(const struct row_kernels *kernels, const struct taps *taps)
{
    pixel result[SIDE];
    kernels->resize_across(result, noise[0], taps);
    for (int i = 0; i < taps->count; i++)
        check_entry(result[i], noise[0], 1, taps, i);
    for (int entry = 0; entry < taps->count; entry += 3) {
        const pixel *rows[SIDE + 1];
        for (int i = 0; i <= taps->lengths[entry]; i++)
            rows[i] = noise[(taps->firsts[entry] + i) % SIDE];
        kernels->resize_down(result, rows, taps, entry, 11);
        for (int x = 0; x < 11; x++)
            check_entry(result[x], &noise[0][x], COUNT_OF(noise[0]), taps, entry);
    }
}

static void sweep_sizes(void *argument)
{
    struct sweep *sweep = argument;
    for (int length = 1; length <= SIDE; length += 1 + length / 4)
        for (int size = 1; size <= SIDE; size += 1 + size / 4)
            for (ingot_interpolation filter = INGOT_BILINEAR; filter <= INGOT_LINEAR; filter++) {
                struct taps taps = make_taps(&sweep->arena, &(struct span){0, length, size, 0, size},
                                             (struct axis_view){length, 1, size % 2}, filter, length % 2);
                check_passes(sweep->kernels, &taps);
                arena_free(&sweep->arena);
            }
}

TEST(both_passes_are_exact)
{
    for (enum isa isa = ISA_PORTABLE; isa <= target_host().isa; isa++) {
        struct sweep sweep = {.kernels = BUILD_FOR(row_kernels, isa)};
        struct error error = {0};
        assert_true(try_call(sweep_sizes, &sweep, &error));
    }
}

struct conversions {
    float stored[2][3][3][4 * SIDE];
    pixel converted[3][SIDE];
};

static void convert(const struct row_kernels *kernels, int count, struct conversions *results)
{
    memset(results, 0, sizeof *results);
    for (int is_float = 0; is_float < 2; is_float++)
        for (ingot_channels channels = INGOT_CHANNELS_RGB; channels <= INGOT_CHANNELS_GREY; channels++)
            for (int step = 1; step <= 3; step++) {
                struct sink sink = {results->stored[is_float][channels][step - 1],
                                    is_float,
                                    channels,
                                    step == 1 ? SIDE : 1,
                                    {0.1f, 0.2f, 0.3f},
                                    {-1, -2, -3}};
                kernels->store(&sink, 1, step == 2 ? 4 : step, noise[1], count);
            }
    kernels->from_triples(results->converted[0], (const uint8_t *)noise[2], count, false);
    kernels->from_triples(results->converted[1], (const uint8_t *)noise[2], count, true);
    kernels->from_nv12(results->converted[2], (const uint8_t *)noise[3], (const uint8_t *)noise[4], count);
}

TEST(conversions_have_the_same_bits_everywhere)
{
    static struct conversions expected, got;
    for (int count = 1; count < SIDE; count++) {
        convert(&row_kernels_portable, count, &expected);
        for (enum isa isa = ISA_PORTABLE + 1; isa <= target_host().isa; isa++) {
            convert(BUILD_FOR(row_kernels, isa), count, &got);
            assert_memory_equal(&got, &expected, sizeof got);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_passes_are_exact),
                                       cmocka_unit_test(conversions_have_the_same_bits_everywhere)};
    return cmocka_run_group_tests(tests, make_noise, NULL);
}
