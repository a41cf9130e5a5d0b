// Seeded random nests on every back end, against the plain interpreter. Values are small whole numbers, so
// that sums are exact in any order.
#include <stdlib.h>

#include "kernels/fused/elements.h"
#include "plain.h"
#include "random_nests.h"
#include "testing.h"

enum { COMPILED_NESTS = 48, EVALUATED_NESTS = 500 };

// Gives the float buffers fractions, so that the order of a sum shows in its bits.
static void roughen(struct sketch *sketch)
{
    uint64_t random = 1;
    for (int k = 0; k < sketch->buffers.count; k++) {
        struct sketch_buffer buffer = sketch->buffers.items[k];
        for (int64_t i = 0; i < buffer.count && type_is_float(buffer.type); i++)
            element_from_double(buffer.type, buffer.data, i, (double)random_below(&random, 80000) / 9973 - 4);
    }
}

static void check(struct sketch *sketch, int back_end_step)
{
    struct outcome expected = run_plainly(sketch);
    for (int back_end = 0; back_end < back_end_count(); back_end += back_end_step) {
        assert_same_values(sketch, run_sketch(sketch, back_end, 0), expected, back_end);
        assert_same_values(sketch, run_sketch(sketch, back_end, 7), expected, back_end);
    }
    roughen(sketch);
    for (int back_end = 0; back_end < back_end_count(); back_end += back_end_step)
        assert_splits_agree(sketch, back_end);
}

TEST(the_evaluator_matches_the_plain_interpreter)
{
    for (int i = 0; i < EVALUATED_NESTS / (IS_EMULATED ? 8 : 1); i++) {
        struct arena arena = {0};
        check(random_sketch(&arena, first_seed() + COMPILED_NESTS + (uint64_t)i), 2);
        arena_free(&arena);
    }
}

TEST(generated_code_matches_the_plain_interpreter)
{
    struct arena arena = {0};
    struct sketch *sketches[COMPILED_NESTS];
    int count = COMPILED_NESTS / (IS_EMULATED ? 3 : 1);
    for (int i = 0; i < count; i++) {
        sketches[i] = random_sketch(&arena, first_seed() + (uint64_t)i);
        sketch_stream(sketches[i], i % 3 != 0, i % 2);
    }
    compile_sketches(sketches, count);
    for (int i = 0; i < count; i++)
        check(sketches[i], 1);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_evaluator_matches_the_plain_interpreter),
        cmocka_unit_test(generated_code_matches_the_plain_interpreter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
