// Which columns a chain finds hidden. That skipping them changes no result is tested in passes/test_masks.py.
#include <float.h>
#include <math.h>

#include "runtime/executor/chain_mask.h"
#include "testing.h"

enum { HEADS = 2, ROWS = 6, COLUMNS = 10, PAST = COLUMNS - ROWS };

static float levels[ROWS][COLUMNS];
static const struct chain_mask mask = {
    .operand = {.type = INGOT_FLOAT32, .rank = 3, .sizes = (int[]){2, 3, 4}, .strides = (int[]){0, 4, 1}},
    .gain = 1,
};

static void make_causal(float fill)
{
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            levels[row][column] = column <= PAST + row ? 0 : fill;
}

static struct hidden_columns find(int64_t first_row, int64_t rows, struct hidden_columns known)
{
    struct program program = {.buffers = &(struct buffer){.element_bytes = sizeof(float)}};
    struct executor executor = {.program = &program,
                                .dims = (int64_t[]){0, 1, HEADS, ROWS, COLUMNS},
                                .addresses = (char *[]){(char *)levels}};
    return find_hidden_columns(&executor, &mask, first_row, rows, known);
}

static const struct hidden_columns nothing;

TEST(a_block_ends_where_its_last_row_does)
{
    make_causal(-INFINITY);
    assert_int_equal(find(0, 1, nothing).first, PAST + 1);
    assert_int_equal(find(1, 3, nothing).first, PAST + 4);
    assert_int_equal(find(ROWS + 1, 3, nothing).first, PAST + 4);
    assert_int_equal(find(ROWS - 2, 2, nothing).first, COLUMNS);
    levels[1][COLUMNS - 2] = 0;
    assert_int_equal(find(1, 3, nothing).first, COLUMNS - 1);
}

TEST(a_row_that_is_hidden_whole_needs_every_column)
{
    make_causal(-FLT_MAX);
    for (int column = 0; column < COLUMNS; column++)
        levels[0][column] = -FLT_MAX;
    assert_int_equal(find(0, 3, nothing).first, COLUMNS);
}

TEST(what_is_known_serves_only_the_same_rows)
{
    make_causal(-INFINITY);
    struct hidden_columns known = find(0, 2, nothing);
    assert_int_equal(find(1, 2, known).first, PAST + 3);
    known.first = 1;
    assert_int_equal(find(ROWS, 2, known).first, 1);
}

TEST(a_large_score_may_outweigh_the_mask)
{
    make_causal(-10000);
    struct hidden_columns hidden = find(0, 3, nothing);
    assert_true(stay_hidden(&mask, hidden, 2000));
    assert_false(stay_hidden(&mask, hidden, 5000));
    assert_false(stay_hidden(&mask, hidden, NAN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_ends_where_its_last_row_does),
        cmocka_unit_test(a_row_that_is_hidden_whole_needs_every_column),
        cmocka_unit_test(what_is_known_serves_only_the_same_rows),
        cmocka_unit_test(a_large_score_may_outweigh_the_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
