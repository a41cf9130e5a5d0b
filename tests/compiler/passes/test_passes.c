// What the passes leave of small graphs, read from the text form, and what the verifier refuses.
#include <string.h>

#include "compiler/ir/builder.h"
#include "compiler/passes/passes.h"
#include "testing.h"

static struct arena arena;
static struct builder builder;
static struct builder *const b = &builder;

static int set_up(void **state)
{
    (void)state;
    struct module *module = module_create(&arena);
    builder = (struct builder){module, graph_create(module), NULL};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

// [n, sizes...]
static struct value *batch_of(int rank, const int64_t *sizes)
{
    struct shape shape = {1, {dim_symbol(&b->module->dims, "n", 0, MAX_ELEMENTS, false)}};
    for (int i = 0; i < rank; i++)
        shape_append(&shape, ir_dim(b, sizes[i]));
    return ir_input(b, "x", INGOT_FLOAT32, &shape);
}

static struct value *weights(int rank, const int64_t *sizes)
{
    static float data[64 * 64 * 9];
    for (int i = 0; i < COUNT_OF(data); i++)
        data[i] = (float)(i + 2);
    return ir_constant(b, INGOT_FLOAT32, rank, sizes, data);
}

static const char *optimised(struct value *result)
{
    ir_output(b, "y", result);
    graph_settle_dims(b->graph);
    run_passes(b->graph, &(struct pass_options){.optimize = true});
    struct text text = {.arena = &arena};
    graph_print(&text, b->graph);
    return text_string(&text);
}

static void assert_ops(const char *text, const char *expected)
{
    struct text ops = {.arena = &arena};
    for (const char *at = strstr(text, " = "); at; at = strstr(at + 1, " = "))
        if (at[3] != '%')
            text_add(&ops, "%s%.*s", ops.length ? " " : "", (int)strcspn(at + 3, " \n"), at + 3);
    assert_string_equal(text_string(&ops), expected);
}

TEST(the_text_form_shows_types_shapes_and_kernels)
{
    struct value *x = batch_of(1, (int64_t[]){4});
    assert_string_equal(optimised(ir_reduce(b, REDUCE_MAX, ir_unary(b, OP_EXP, x), 2)),
                        "%0: float32[n, 4] = input x\n"
                        "%1: float32[n, 4] = exp %0 in kernel 0\n"
                        "%2: float32[n, 1] = reduce %1 max axes=[1] in kernel 0\n"
                        "output y = %2\n");
}

TEST(transposes_cancel_across_scalar_ops)
{
    struct value *x = ir_permute(b, batch_of(2, (int64_t[]){3, 4}), (int[]){2, 0, 1});
    x = ir_unary(b, OP_TANH, ir_add(b, x, weights(1, (int64_t[]){3})));
    assert_ops(optimised(ir_permute(b, x, (int[]){1, 2, 0})), "input add tanh");
}

TEST(padding_and_batch_norm_fold_into_a_channels_last_convolution)
{
    const struct dim *zero = ir_dim(b, 0);
    struct window_spec window = {
        .stride = {1, 1}, .dilation = {1, 1}, .before = {zero, zero}, .after = {zero, zero}};
    struct value *x = batch_of(3, (int64_t[]){64, 8, 8});
    x = ir_pad(b, x, 3, ir_dim(b, 1), ir_dim(b, 2), ir_number(b, INGOT_FLOAT32, 0));
    x = ir_conv(b, x, weights(4, (int64_t[]){64, 64, 3, 3}), 1, &window);
    struct value *channel = weights(3, (int64_t[]){64, 1, 1});
    const char *text = optimised(ir_add(b, ir_mul(b, ir_add(b, x, channel), channel), channel));
    assert_ops(text, "input copy conv add copy");
    assert_non_null(strstr(text, "float32[n, 64, 6, 9] order=[0, 2, 3, 1] = conv"));
    assert_non_null(strstr(text, "(0, 1, 0, 2)"));
}

TEST(shape_arithmetic_leaves_no_node)
{
    struct value *x = batch_of(2, (int64_t[]){3, 4});
    struct value *sizes = ir_dims(b, INGOT_INT64, &(struct shape){1, {ir_dim(b, 3)}}, x->shape.dims);
    struct value *count = ir_reduce(b, REDUCE_PRODUCT, sizes, 1);
    struct value *half = ir_div(b, count, ir_integer(b, INGOT_INT64, 2));
    struct shape shape = {2, {ir_bind(b, half, 0)[0], ir_dim(b, 2)}};
    const char *text = optimised(ir_unary(b, OP_NEG, ir_reshape(b, x, &shape)));
    assert_ops(text, "input reshape neg");
    assert_non_null(strstr(text, "[6 * n, 2]"));
}

static void assert_contents(struct value *x, const char *expected)
{
    const struct dim *const *contents = ir_contents(b, x);
    assert_non_null(contents);
    struct text text = {.arena = &arena};
    for (int64_t i = 0; i < shape_fixed_count(&x->shape); i++)
        text_add(&text, "%s%s", i ? ", " : "", dim_text(contents[i]));
    assert_string_equal(text_string(&text), expected);
}

TEST(sizes_stay_known_through_pads_concats_gathers_and_reductions)
{
    const struct shape *shape = &batch_of(1, (int64_t[]){4})->shape;
    struct value *sizes = ir_dims(b, INGOT_INT64, &(struct shape){1, {ir_dim(b, 2)}}, shape->dims);
    struct value *padded = ir_pad(b, sizes, 0, ir_dim(b, 2), ir_dim(b, 1), ir_integer(b, INGOT_INT64, 7));
    assert_contents(padded, "7, 7, n, 4, 7");
    assert_contents(ir_concat(b, (struct value *[]){padded, sizes}, 2, 0), "7, 7, n, 4, 7, n, 4");
    assert_contents(ir_reduce(b, REDUCE_SUM, padded, 1), "n + 25");
    struct value *indices = ir_constant(b, INGOT_INT64, 1, (int64_t[]){2}, (int64_t[]){-3, 3});
    assert_contents(ir_gather(b, padded, indices, 0), "n, 4");
    assert_null(ir_contents(b, ir_gather(b, sizes, indices, 0))); // out of range, which a run must report
}

TEST(neutral_operations_go)
{
    struct value *x = ir_mul(b, batch_of(0, NULL), ir_number(b, INGOT_FLOAT32, 1));
    x = ir_cast(b, ir_cast(b, ir_unary(b, OP_NEG, ir_unary(b, OP_NEG, x)), INGOT_FLOAT64), INGOT_FLOAT32);
    assert_ops(optimised(ir_binary(b, OP_POW, x, ir_number(b, INGOT_FLOAT32, 2))), "input mul");
}

static void verify(void *graph)
{
    graph_verify(graph, "a test");
}

TEST(the_verifier_refuses_a_read_before_its_write)
{
    ir_output(b, "y", ir_unary(b, OP_EXP, ir_unary(b, OP_NEG, batch_of(0, NULL))));
    struct node **nodes = b->graph->nodes.items;
    struct node *first = nodes[0];
    nodes[0] = nodes[1];
    nodes[1] = first;
    struct error error = {0};
    assert_false(try_call(verify, b->graph, &error));
    assert_non_null(strstr(error_message(&error), "after a test, a value is read before it is made (exp"));
    error_clear(&error);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(the_text_form_shows_types_shapes_and_kernels),
        CASE(transposes_cancel_across_scalar_ops),
        CASE(padding_and_batch_norm_fold_into_a_channels_last_convolution),
        CASE(shape_arithmetic_leaves_no_node),
        CASE(sizes_stay_known_through_pads_concats_gathers_and_reductions),
        CASE(neutral_operations_go),
        CASE(the_verifier_refuses_a_read_before_its_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
