// The dim algebra: what must simplify, and that whatever simplifies keeps its value.
#include "compiler/ir/index.h"
#include "runtime/dims.h"
#include "testing.h"

static struct arena arena;
static struct module *module;

static const struct dim *size(const char *name)
{
    return dim_symbol(&module->dims, name, 0, MAX_ELEMENTS, false);
}

static const struct dim *number(int64_t value)
{
    return dim_constant(&module->dims, value);
}

static int set_up(void **state)
{
    (void)state;
    module = module_create(&arena);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

TEST(equal_polynomials_are_one_pointer)
{
    const struct dim *a = size("a");
    const struct dim *b = size("b");
    assert_ptr_equal(dim_mul(dim_add(a, b), dim_sub(a, b)), dim_sub(dim_mul(a, a), dim_mul(b, b)));
    assert_string_equal(dim_text(dim_plus(dim_times(dim_mul(b, a), 3), -2)), "3 * a * b - 2");
}

TEST(exact_division_cancels_symbols)
{
    const struct dim *batch = size("batch");
    const struct dim *total = dim_add(size("past"), size("new"));
    assert_ptr_equal(dim_div(dim_times(dim_mul(batch, total), 384), dim_times(total, 32)),
                     dim_times(batch, 12));
    assert_null(dim_exact_div(dim_plus(total, 1), total));
}

TEST(strides_nest_into_one_division)
{
    const struct dim *height = size("height");
    for (int i = 0; i < 3; i++)
        height = dim_plus(dim_over(dim_plus(height, -1), 2), 1);
    assert_string_equal(dim_text(height), "(height + 7) / 8");
}

TEST(ranges_decide_conditions)
{
    const struct dim *n = size("n");
    assert_true(dim_is(dim_equal(n, number(-1)), 0));
    assert_true(dim_is(dim_equal(dim_times(n, 4), number(1)), 0));
    assert_ptr_equal(dim_min(n, number(INT64_MAX)), n);
    assert_true(dim_proves_at_most(dim_min(n, number(512)), n));
    assert_false(dim_is_constant(dim_less(number(0), n)));
}

TEST(a_lesson_simplifies_earlier_dims)
{
    const struct dim *length = size("length");
    const struct dim *capped = dim_min(length, number(512));
    const struct dim *count = dim_times(capped, 384);
    dim_learn(length, capped);
    assert_ptr_equal(dim_resolve(count), dim_times(length, 384));
}

TEST(a_reshape_and_back_leaves_no_division)
{
    const struct dim *batch = size("batch");
    const struct dim *length = dim_plus(size("past"), 1);
    struct shape split = {4, {batch, length, number(12), number(32)}};
    struct shape joined = {2, {dim_mul(batch, length), number(384)}};
    struct index start = index_of_variables(&split);
    struct index middle = index_reshape(module, &start, &split, &joined);
    struct index end = index_reshape(module, &middle, &joined, &split);
    assert_memory_equal(&start, &end, sizeof start);

    start = index_of_variables(&joined);
    middle = index_reshape(module, &start, &joined, &split);
    assert_ptr_equal(index_offset(module, &middle, &split), index_offset(module, &start, &joined));
}

// An expression, with its value at each of a few settings of the symbols.
enum { SETTINGS = 12, SYMBOLS = 2 };
struct sample {
    const struct dim *dim;
    int64_t values[SETTINGS];
};

static int64_t draw(int64_t count)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(state >> 33) % count;
}

static struct sample random_sample(const struct sample *symbols, int depth)
{
    if (depth == 0 && draw(3))
        return symbols[draw(SYMBOLS)];
    struct sample result = {number(draw(12) - 3), {0}};
    for (int i = 0; i < SETTINGS; i++)
        result.values[i] = dim_value(result.dim);
    if (depth == 0)
        return result;
    struct sample a = random_sample(symbols, depth - 1);
    struct sample b = random_sample(symbols, (int)draw(depth));
    int op = (int)draw(10);
    bool by_zero = false;
    for (int i = 0; i < SETTINGS; i++) {
        int64_t x = a.values[i];
        int64_t y = b.values[i];
        by_zero |= y == 0;
        result.values[i] = (int64_t[]){
            x + y, x - y,  x * y, floor_divide(x, y), floor_modulo(x, y), min_int(x, y), max_int(x, y),
            x < y, x == y, x <= y}[op];
    }
    const struct dim *(*const ops[])(const struct dim *, const struct dim *) = {
        dim_add, dim_sub, dim_mul, dim_div, dim_mod, dim_min, dim_max, dim_less, dim_equal, dim_less_equal};
    result.dim = ops[op](a.dim, b.dim);
    return by_zero && (op == 3 || op == 4) ? a : result;
}

struct setting {
    const struct sample *symbols;
    int index;
};

static const struct dim *value_in(void *argument, const struct atom *atom)
{
    const struct setting *setting = argument;
    return number(setting->symbols[atom->symbol].values[setting->index]);
}

TEST(random_expressions_keep_their_values_and_ranges)
{
    struct sample symbols[SYMBOLS] = {
        {size("a"), {0, 0, 1, 1, 2, 3, 5, 7, 8, 12, 13, 30}},
        {dim_symbol(&module->dims, "b", 1, 20, false), {1, 4, 1, 9, 2, 20, 3, 7, 6, 4, 1, 11}}};
    for (int round = 0; round < 20000; round++) {
        struct sample sample = random_sample(symbols, 1 + round % 4);
        for (int i = 0; i < SETTINGS; i++) {
            int64_t wanted = sample.values[i];
            if (!dim_is(dim_substitute(sample.dim, value_in, &(struct setting){symbols, i}), wanted) ||
                wanted < sample.dim->low || wanted > sample.dim->high)
                fail_msg("%s is not %d at setting %d", dim_text(sample.dim), (int)wanted, i);
        }
    }
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(equal_polynomials_are_one_pointer),
        CASE(exact_division_cancels_symbols),
        CASE(strides_nest_into_one_division),
        CASE(ranges_decide_conditions),
        CASE(a_lesson_simplifies_earlier_dims),
        CASE(a_reshape_and_back_leaves_no_division),
        CASE(random_expressions_keep_their_values_and_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
