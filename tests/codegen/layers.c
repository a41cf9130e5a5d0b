// Layers as the fuser writes them, with symbolic sizes.
#include "layers.h"

enum { NONE = NO_OPERAND };

static struct access add_matrix(struct sketch *sketch, int64_t count, int64_t first_stride,
                                int64_t second_stride)
{
    int buffer = sketch_buffer(sketch, INGOT_FLOAT32, count);
    float *data = sketch->buffers.items[buffer].data;
    uint64_t random = (uint64_t)buffer;
    for (int64_t i = 0; i < count; i++)
        data[i] = (float)random_below(&random, 80000) / 10000 - 4;
    unsigned symbolic = (first_stride > 1) | (second_stride > 1) << 1;
    return sketch_access(sketch, buffer, (int64_t[]){first_stride, second_stride}, symbolic);
}

static int unary(struct sketch *sketch, enum scalar_op op, int a)
{
    return add_op(sketch, op, a, NONE, NONE);
}

static int binary(struct sketch *sketch, enum scalar_op op, int a, int b)
{
    return add_op(sketch, op, a, b, NONE);
}

static int with_constant(struct sketch *sketch, enum scalar_op op, int a, double constant)
{
    return binary(sketch, op, a, add_constant(sketch, LANE_F32, constant));
}

static int put_new(struct sketch *sketch, enum local_kind kind, int value)
{
    int local = sketch_local(sketch, kind, LANE_F32);
    add_put(sketch, local, value);
    return local;
}

static int load_less(struct sketch *sketch, struct access x, int local)
{
    int loaded = add_load(sketch, x, NONE);
    return binary(sketch, SCALAR_SUB, loaded, add_get(sketch, local));
}

static int mean_of(struct sketch *sketch, int sum)
{
    int count = add_instruction(sketch, INSTRUCTION_DIM, LANE_I64, 1, NONE, NONE);
    count = add_instruction(sketch, INSTRUCTION_CONVERT, LANE_F32, 0, count, NONE);
    return binary(sketch, SCALAR_DIV, add_get(sketch, sum), count);
}

struct sketch *softmax_layer(struct arena *arena, int64_t rows, int64_t columns)
{
    struct sketch *s = sketch_create(arena, false, 1, 2, (int64_t[]){rows, columns}, 3);
    struct access x = add_matrix(s, rows * columns, columns, 1),
                  y = add_matrix(s, rows * columns, columns, 1);
    sketch_stage(s, true);
    int greatest = put_new(s, LOCAL_MAX, add_load(s, x, NONE));
    sketch_stage(s, true);
    int power = unary(s, SCALAR_EXP, load_less(s, x, greatest));
    int powers = put_new(s, LOCAL_ELEMENT, power), sum = put_new(s, LOCAL_SUM, power);
    sketch_stage(s, true);
    power = add_get(s, powers);
    add_store(s, y, NONE, binary(s, SCALAR_DIV, power, add_get(s, sum)));
    return s;
}

struct sketch *norm_layer(struct arena *arena, int64_t rows, int64_t columns)
{
    struct sketch *s = sketch_create(arena, false, 1, 2, (int64_t[]){rows, columns}, 3);
    struct access x = add_matrix(s, rows * columns, columns, 1),
                  y = add_matrix(s, rows * columns, columns, 1);
    sketch_stage(s, true);
    int sum = put_new(s, LOCAL_SUM, add_load(s, x, NONE));
    sketch_stage(s, false);
    int mean = put_new(s, LOCAL_ROW, mean_of(s, sum));
    sketch_stage(s, true);
    int centred = load_less(s, x, mean);
    int squares = put_new(s, LOCAL_SUM, binary(s, SCALAR_MUL, centred, centred));
    sketch_stage(s, false);
    int spread =
        put_new(s, LOCAL_ROW, unary(s, SCALAR_SQRT, with_constant(s, SCALAR_ADD, mean_of(s, squares), 1e-5)));
    sketch_stage(s, true);
    centred = load_less(s, x, mean);
    add_store(s, y, NONE, binary(s, SCALAR_DIV, centred, add_get(s, spread)));
    return s;
}

struct sketch *square_layer(struct arena *arena, int64_t rows, int64_t columns)
{
    struct sketch *s = sketch_create(arena, true, 2, 2, (int64_t[]){rows, columns}, 3);
    struct access x = add_matrix(s, rows * columns, columns, 1),
                  y = add_matrix(s, rows * columns, columns, 1);
    sketch_stage(s, false);
    int input = add_load(s, x, NONE);
    add_store(s, y, NONE, binary(s, SCALAR_MUL, input, input));
    return s;
}

struct sketch *gelu_layer(struct arena *arena, int64_t rows, int64_t columns)
{
    struct sketch *s = sketch_create(arena, true, 2, 2, (int64_t[]){rows, columns}, 3);
    struct access x = add_matrix(s, rows * columns, columns, 1),
                  y = add_matrix(s, rows * columns, columns, 1);
    sketch_stage(s, false);
    int input = add_load(s, x, NONE);
    input = binary(s, SCALAR_ADD, input, add_load(s, add_matrix(s, columns, 0, 1), NONE));
    int gate = with_constant(s, SCALAR_ADD,
                             unary(s, SCALAR_ERF, with_constant(s, SCALAR_MUL, input, 0.70710678)), 1);
    add_store(s, y, NONE, with_constant(s, SCALAR_MUL, binary(s, SCALAR_MUL, input, gate), 0.5));
    return s;
}

static struct sketch *sum_layer(struct sketch *s, struct access x, int64_t results)
{
    struct access y = add_matrix(s, results, 1, 0);
    sketch_stage(s, true);
    int sum = put_new(s, LOCAL_SUM, add_load(s, x, NONE));
    sketch_stage(s, false);
    add_store(s, y, NONE, add_get(s, sum));
    return s;
}

struct sketch *row_sum_layer(struct arena *arena, int64_t rows, int64_t columns)
{
    struct sketch *s = sketch_create(arena, false, 1, 2, (int64_t[]){rows, columns}, 3);
    return sum_layer(s, add_matrix(s, rows * columns, columns, 1), rows);
}

struct sketch *column_sum_layer(struct arena *arena, int64_t rows, int64_t columns)
{
    struct sketch *s = sketch_create(arena, true, 1, 2, (int64_t[]){columns, rows}, 3);
    return sum_layer(s, add_matrix(s, rows * columns, 1, columns), columns);
}
