// Matrix products against a naive one in double precision.
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "kernels/fused/elements.h"
#include "kernels/harness.h"

enum layout { DENSE, PADDED, TRANSPOSED, SPARSE, HEADS, SHARED, LAYOUTS };

struct subject {
    struct matmul matmul;
    bool packs;
    const void *weights;
    const float *scale;
    void *halves; // B, if it is read as those
};

static int64_t batch_offset(const struct matmul *matmul, const struct matrix *matrix, int64_t batch)
{
    return batch / matmul->batches.along[1] * matrix->batch_strides[0] +
           batch % matmul->batches.along[1] * matrix->batch_strides[1];
}

static struct matrix lay_out(const struct matmul *matmul, int64_t rows, int64_t columns, enum layout layout,
                             int64_t *floats)
{
    struct matrix matrix = {.row_stride = columns + (layout == PADDED ? 3 : 0), .column_stride = 1};
    if (layout == TRANSPOSED)
        matrix = (struct matrix){.row_stride = 1, .column_stride = rows};
    if (layout == SPARSE)
        matrix = (struct matrix){.row_stride = 2 * columns, .column_stride = 2};
    int64_t size = max_int(rows * matrix.row_stride, columns * matrix.column_stride);
    matrix.batch_strides[0] = layout == SHARED ? 0 : size * matmul->batches.along[1];
    matrix.batch_strides[1] = layout == SHARED ? 0 : layout == HEADS ? columns : size;
    if (layout == HEADS)
        matrix.row_stride *= matmul->batches.along[1];
    int64_t batches = matmul->batches.along[0] * matmul->batches.along[1];
    *floats = 0;
    if (rows > 0 && columns > 0 && (batches > 0 || layout == SHARED))
        *floats = (batches > 0 ? batch_offset(matmul, &matrix, batches - 1) : 0) +
                  (rows - 1) * matrix.row_stride + (columns - 1) * matrix.column_stride + 1;
    return matrix;
}

static struct matrix random_matrix(const struct matmul *matmul, int64_t rows, int64_t columns,
                                   enum layout layout)
{
    int64_t floats;
    struct matrix matrix = lay_out(matmul, rows, columns, layout, &floats);
    matrix.data = random_floats(floats);
    return matrix;
}

static void run(void *argument, const struct target *target, struct pool *pool)
{
    const struct subject *subject = argument;
    struct matmul matmul = subject->matmul;
    matmul.b.data = subject->halves ?: matmul.b.data;
    if (subject->packs && matmul.halves) {
        struct weight_matrix weights = {subject->halves, matmul.b.column_stride, matmul.b.row_stride,
                                        .halves = matmul.halves};
        float *packed =
            guarded((size_t)round_up((int64_t)matmul_packed_bytes(target, (matmul.k + 1) / 2, matmul.n), 64));
        matmul_pack_halves(target, pool, matmul.k, matmul.n, 0, matmul.n, &weights, packed);
        matmul.packed = packed;
    } else if (subject->packs) {
        float *packed =
            guarded((size_t)round_up((int64_t)matmul_packed_bytes(target, matmul.k, matmul.n), 64));
        struct weight_matrix weights = {subject->weights, matmul.b.column_stride, matmul.b.row_stride,
                                        .scales.data = subject->scale};
        matmul_pack(target, pool, matmul.k, matmul.n, &weights, packed);
        matmul.packed = packed;
        matmul.b = (struct matrix){0};
    }
    void *scratch = guarded(matmul_scratch_bytes(target, &matmul, pool_threads(pool)));
    matmul_run(&(struct machine){target, pool, scratch}, &matmul);
}

static double expect(const struct subject *subject, int64_t batch, int64_t row, int64_t column)
{
    const struct matmul *matmul = &subject->matmul;
    int64_t a = batch_offset(matmul, &matmul->a, batch) + row * matmul->a.row_stride;
    int64_t b = batch_offset(matmul, &matmul->b, batch) + column * matmul->b.column_stride;
    double sum = 0;
    for (int64_t k = 0; k < matmul->k; k++)
        sum += (double)((float *)matmul->a.data)[a + k * matmul->a.column_stride] *
               ((float *)matmul->b.data)[b + k * matmul->b.row_stride];
    sum *= subject->scale ? subject->scale[column] : 1;
    const struct matrix *residual = &matmul->residual;
    if (residual->data)
        sum +=
            ((float *)
                 residual->data)[batch_offset(matmul, residual, batch) + row * residual->row_stride + column];
    return apply_epilogue(&matmul->epilogue, sum, column);
}

static struct subject make(int64_t outer, int64_t inner, int64_t m, int64_t n, int64_t k, enum layout a,
                           enum layout b, bool packs)
{
    static const enum layout residuals[] = {DENSE, PADDED, HEADS, SHARED};
    struct subject subject = {.matmul = {.m = m, .n = n, .k = k, .batches = {2, {outer, inner}}}};
    struct matmul *matmul = &subject.matmul;
    matmul->a = random_matrix(matmul, m, k, a);
    matmul->b = random_matrix(matmul, k, n, b);
    if (random_between(0, 1))
        matmul->residual = random_matrix(matmul, m, n, residuals[random_between(0, 3)]);
    random_epilogue(&matmul->epilogue, n);
    subject.packs = packs;
    if (packs) {
        int64_t floats;
        matmul->b = lay_out(&(struct matmul){.batches.along = {1, 1}}, k, n, b, &floats);
        matmul->b.batch_strides[0] = matmul->b.batch_strides[1] = 0;
        matmul->b.data = random_floats(floats);
        subject.weights = misaligned(matmul->b.data, floats);
        subject.scale = random_between(0, 1) ? random_floats(n) : NULL;
    }
    return subject;
}

static void check(struct subject subject)
{
    static const enum layout results[] = {DENSE, DENSE, PADDED, HEADS};
    struct matmul *matmul = &subject.matmul;
    struct trial trial = {.rows = matmul->batches.along[0] * matmul->batches.along[1] * matmul->m,
                          .columns = matmul->n};
    matmul->c = lay_out(matmul, matmul->m, matmul->n, results[random_between(0, 3)], &trial.output_floats);
    matmul->c.data = trial.output = guarded((size_t)trial.output_floats * sizeof(float));
    int64_t *offsets = even_offsets(trial.rows, 0);
    double *expected = guarded((size_t)(trial.rows * trial.columns) * sizeof(double));
    for (int64_t row = 0; row < trial.rows; row++) {
        offsets[row] =
            batch_offset(matmul, &matmul->c, row / matmul->m) + row % matmul->m * matmul->c.row_stride;
        for (int64_t column = 0; column < matmul->n; column++)
            expected[row * matmul->n + column] = expect(&subject, row / matmul->m, row % matmul->m, column);
    }
    trial.expected = expected;
    trial.row_offsets = offsets;
    trial.tolerance = 1e-5;
    trial.epilogue = &matmul->epilogue;
    trial.run = run;
    trial.subject = &subject;
    snprintf(trial.description, sizeof trial.description, "%ld rows, m %ld, n %ld, k %ld, packed %d",
             (long)trial.rows, (long)matmul->m, (long)matmul->n, (long)matmul->k, subject.packs);
    run_trial(&trial);
}

TEST(every_tail_of_the_tile)
{
    for (int64_t m = 1; m <= 7; m++)
        for (int64_t n = 1; n <= 33; n++)
            check(make(1, 1, m, n, random_between(1, 13), DENSE, DENSE, true));
}

TEST(every_tail_of_a_wide_matrix)
{
    for (int64_t n = 256; n <= 280; n++)
        for (int64_t m = 1 + n % 2; m <= 6; m += 2)
            check(make(1, 1, m, n, random_between(1, 13), DENSE, n % 3 ? DENSE : TRANSPOSED, true));
    for (int64_t k = 7; k <= 19; k += 3)
        check(make(1, 1, 47 + k, 72, k, PADDED, DENSE, true));
}

TEST(every_layout)
{
    for (int a = 0; a < LAYOUTS; a++)
        for (int b = 0; b < LAYOUTS; b++)
            for (int packs = 0; packs < 2; packs++)
                check(make(random_between(1, 2), random_between(1, 3), random_between(1, 24),
                           random_between(1, 70), random_between(1, 40), a, b, packs));
}

TEST(several_blocks_each_way)
{
    check(make(1, 1, 300, 70, 530, DENSE, TRANSPOSED, true));
    check(make(1, 1, 20, 330, 1100, TRANSPOSED, DENSE, true));
    check(make(1, 1, 270, 300, 9, PADDED, DENSE, false));
    check(make(1, 2, 30, 130, 600, TRANSPOSED, TRANSPOSED, false));
    check(make(2, 3, 25, 100, 64, DENSE, DENSE, true));
}

TEST(small_matrices_and_few_columns)
{
    for (int64_t n = 1; n <= 40; n++)
        check(make(2, 3, random_between(1, 20), n, random_between(1, 20), n % 2 ? PADDED : HEADS, DENSE,
                   false));
    check(make(2, 300, 4, 4, 4, DENSE, DENSE, false));
    check(make(1, 1, 5000, 3, 3, DENSE, DENSE, true));
    for (int64_t n = 1; n <= 8; n++) {
        check(make(1, 2, 270, n, 150 * n, PADDED, n % 2 ? DENSE : TRANSPOSED, false));
        check(make(1, 1, n % 2 ? 1 : 300, n, 70 * n + 1, DENSE, DENSE, true));
    }
}

TEST(attention_heads)
{
    check(make(2, 5, 50, 50, 32, HEADS, TRANSPOSED, false));
    check(make(2, 5, 50, 32, 50, DENSE, HEADS, false));
}

TEST(few_rows)
{
    for (int64_t m = 1; m <= 3; m++) {
        for (int b = DENSE; b <= TRANSPOSED; b++) {
            check(make(1, 1, m, 383, 601, DENSE, b, true));
            check(make(1, 2, m, 383, 301, DENSE, b, false));
            check(make(3, 1, m, random_between(1, 7), random_between(1, 7), DENSE, b, false));
        }
    }
    check(make(4, 3, 1, 40, 30, PADDED, DENSE, true));
}

TEST(every_tail_of_a_thin_product)
{
    for (int b = DENSE; b <= TRANSPOSED; b++)
        for (int64_t n = 1; n <= 35; n++)
            check(make(1, 1, 1 + n % 14, n, random_between(1, 40), PADDED, b, false));
}

TEST(threads_share_the_depth_of_a_thin_product)
{
    check(make(1, 3, 3, 64, 2049, DENSE, DENSE, false));
    check(make(1, 1, 12, 256, 9001, PADDED, PADDED, false));
    check(make(2, 3, 1, 21, 700, HEADS, SHARED, false));
    check(make(1, 1, 2, 0, 700, DENSE, DENSE, false));
}

TEST(the_magnitude_of_a_matrix)
{
    struct target target = target_host();
    enum { ROWS = 3, COLUMNS = 19, STRIDE = 20 };
    for (int place = 0; place < ROWS * STRIDE; place++) {
        float data[ROWS * STRIDE] = {[1] = 2, [STRIDE] = -3};
        struct matrix matrix = {data, STRIDE, 1, {0}}, transposed = {data, 1, STRIDE, {0}};
        bool is_inside = place % STRIDE < COLUMNS;
        data[place] = -7;
        assert_true(matrix_magnitude(&target, &matrix, INGOT_UNDEFINED, ROWS, COLUMNS) ==
                    (is_inside ? 7 : 3));
        data[place] = NAN;
        assert_int_equal(isnan(matrix_magnitude(&target, &transposed, INGOT_UNDEFINED, COLUMNS, ROWS)) != 0,
                         is_inside);
    }
}

// Rounds B, which is one matrix.
static struct subject in_halves(struct subject subject, ingot_type type)
{
    struct matmul *matmul = &subject.matmul;
    float *floats = matmul->b.data;
    int64_t count = (matmul->k - 1) * matmul->b.row_stride + (matmul->n - 1) * matmul->b.column_stride + 1;
    matmul->halves = type;
    subject.scale = NULL;
    subject.halves = guarded((size_t)count * sizeof(uint16_t));
    for (int64_t i = 0; i < count; i++) {
        element_from_double(type, subject.halves, i, floats[i]);
        floats[i] = (float)element_as_double(type, subject.halves, i);
    }
    return subject;
}

TEST(halves_packed_or_not)
{
    static const int64_t sizes[][3] = {{1, 271, 35}, {1, 37, 531}, {4, 75, 67}, {14, 263, 33}};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        for (int b = DENSE; b <= SPARSE; b++)
            for (int packs = 0; packs < 2; packs++)
                check(in_halves(make(1, 1, sizes[i][0], sizes[i][1], sizes[i][2], DENSE, b, packs),
                                b % 2 ? INGOT_BFLOAT16 : INGOT_FLOAT16));
}

TEST(the_magnitude_of_halves)
{
    enum { SIDE = 70, SEVEN = 0x4700, NOT_A_NUMBER = 0x7e00 };
    struct target target = target_host();
    uint16_t data[SIDE * SIDE] = {[SIDE * SIDE - 1] = SEVEN};
    struct matrix matrix = {data, SIDE, 1, {0}};
    assert_true(matrix_magnitude(&target, &matrix, INGOT_FLOAT16, SIDE, SIDE) == 7);
    assert_true(matrix_magnitude(&target, &matrix, INGOT_FLOAT16, SIDE, SIDE - 1) == 0);
    data[0] = NOT_A_NUMBER;
    assert_true(isnan(matrix_magnitude(&target, &matrix, INGOT_FLOAT16, SIDE, SIDE)));
}

TEST(empty_sizes)
{
    for (int packs = 0; packs < 2; packs++) {
        check(make(1, 2, 9, 20, 0, DENSE, DENSE, packs));
        check(make(1, 1, 1, 20, 0, DENSE, DENSE, packs));
        check(make(1, 1, 0, 20, 5, DENSE, DENSE, packs));
        check(make(1, 1, 1, 0, 5, DENSE, DENSE, packs));
        check(make(0, 2, 1, 20, 5, DENSE, DENSE, packs));
    }
}

TEST(nan_passes_the_clamp)
{
    for (int64_t m = 1; m <= 13; m += 12) {
        struct subject subject = make(1, 1, m, 19, 5, DENSE, DENSE, false);
        ((float *)subject.matmul.a.data)[0] = NAN;
        subject.matmul.epilogue.low = 0;
        subject.matmul.epilogue.high = 6;
        check(subject);
    }
}

TEST(denormals_are_flushed_only_inside)
{
    volatile float smallest = FLT_MIN;
    float a = smallest / 4, b = 1, c = -1;
    struct subject subject = {
        .matmul = {.m = 1, .n = 1, .k = 1, .epilogue = {.low = -INFINITY, .high = INFINITY}}};
    subject.matmul.a = (struct matrix){&a, 1, 1, {0}};
    subject.matmul.b = (struct matrix){&b, 1, 1, {0}};
    subject.matmul.c = (struct matrix){&c, 1, 1, {0}};
    struct target target = target_host();
    fesetround(FE_UPWARD);
    run(&subject, &target, NULL);
    volatile float sum = b + smallest;
    fesetround(FE_TONEAREST);
    assert_true(c == 0);
    assert_true(sum > 1);
    assert_true(smallest / 4 > 0);
    release_guarded();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tail_of_the_tile),
        cmocka_unit_test(every_tail_of_a_wide_matrix),
        cmocka_unit_test(every_layout),
        cmocka_unit_test(several_blocks_each_way),
        cmocka_unit_test(small_matrices_and_few_columns),
        cmocka_unit_test(attention_heads),
        cmocka_unit_test(few_rows),
        cmocka_unit_test(every_tail_of_a_thin_product),
        cmocka_unit_test(threads_share_the_depth_of_a_thin_product),
        cmocka_unit_test(the_magnitude_of_a_matrix),
        cmocka_unit_test(halves_packed_or_not),
        cmocka_unit_test(the_magnitude_of_halves),
        cmocka_unit_test(empty_sizes),
        cmocka_unit_test(nan_passes_the_clamp),
        cmocka_unit_test(denormals_are_flushed_only_inside),
    };
    return cmocka_run_group_tests(tests, start_pools, stop_pools);
}
