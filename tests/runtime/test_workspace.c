// The workspace's layout, for programs in which each step makes or frees one buffer.
#include "base/random.h"
#include "runtime/executor/workspace.h"
#include "testing.h"

enum { LINE = 64, MOST_BUFFERS = 200000 };

// Buffer i has lines[i] cache lines.
static int64_t lines[MOST_BUFFERS];
static int numbers[MOST_BUFFERS];
static size_t offsets[MOST_BUFFERS];
static struct buffer *buffers;
static struct step *steps;
static int buffer_count, step_count;

static int start(void **state __attribute__((unused)))
{
    buffers = calloc(MOST_BUFFERS, sizeof *buffers);
    steps = calloc(2 * (size_t)MOST_BUFFERS, sizeof *steps);
    buffer_count = step_count = 0;
    return !buffers || !steps;
}

static int finish(void **state __attribute__((unused)))
{
    free(buffers);
    free(steps);
    return 0;
}

static int make(int64_t size)
{
    int buffer = numbers[buffer_count] = buffer_count;
    buffer_count++;
    lines[buffer] = size;
    buffers[buffer] = (struct buffer){BUFFER_WORKSPACE, .count = buffer, .element_bytes = LINE,
                                      .first_step = step_count, .last_step = INT32_MAX};
    steps[step_count++] = (struct step){.born_count = 1, .born = &numbers[buffer]};
    return buffer;
}

static void drop(int buffer)
{
    buffers[buffer].last_step = step_count;
    steps[step_count++] = (struct step){.dying_count = 1, .dying = &numbers[buffer]};
}

// Returns the size in lines.
static int64_t lay_out(void)
{
    static struct workspace_block blocks[MOST_BUFFERS + 1];
    struct workspace workspace = {.offsets = offsets, .blocks = blocks};
    struct program program = {
        .buffer_count = buffer_count, .buffers = buffers, .step_count = step_count, .steps = steps};
    assert_true(workspace_lay_out(&workspace, &program, ON_HOST, lines, &(struct error){0}));
    return (int64_t)workspace.size / LINE;
}

TEST(takes_the_gap_that_fits_best_and_extends_the_last)
{
    int sizes[] = {7, 1, 5, 1, 3};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        make(sizes[i]);
    drop(0);
    drop(2);
    drop(4);
    int snug = make(4), large = make(9);
    assert_int_equal(lay_out(), 14 + 9);
    assert_int_equal(offsets[snug], 8 * LINE);
    assert_int_equal(offsets[large], 14 * LINE);
}

TEST(buffers_that_live_together_never_overlap)
{
    int alive[300], count = 0;
    for (uint64_t turn = 0; buffer_count < 3000; turn++) {
        uint64_t bits = random_bits(1, turn);
        if (count == COUNT_OF(alive) || (count && bits % 5 < 2)) {
            int place = (int)(bits / 5 % (uint64_t)count);
            drop(alive[place]);
            alive[place] = alive[--count];
        } else {
            alive[count++] = make((int64_t)(bits >> 54 >> bits % 7));
        }
    }
    size_t size = (size_t)lay_out() * LINE;
    for (int a = 0; a < buffer_count; a++) {
        size_t end = offsets[a] + (size_t)lines[a] * LINE;
        assert_true(end <= size);
        for (int b = a + 1; b < buffer_count && buffers[b].first_step < buffers[a].last_step; b++)
            if (lines[a] && lines[b])
                assert_true(end <= offsets[b] || offsets[b] + (size_t)lines[b] * LINE <= offsets[a]);
    }
}

TEST(very_many_gaps_are_used_again_and_join_up)
{
    enum { WIDTH = MOST_BUFFERS / 2 };
    for (int i = 0; i < WIDTH; i++)
        make(1);
    for (int i = 0; i < WIDTH; i += 2)
        drop(i);
    for (int i = 0; i < WIDTH; i += 2)
        make(1);
    for (int i = buffer_count - 1; i > 0; i--)
        if (i >= WIDTH || i % 2)
            drop(i);
    make(WIDTH);
    assert_int_equal(lay_out(), WIDTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(takes_the_gap_that_fits_best_and_extends_the_last, start, finish),
        cmocka_unit_test_setup_teardown(buffers_that_live_together_never_overlap, start, finish),
        cmocka_unit_test_setup_teardown(very_many_gaps_are_used_again_and_join_up, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
