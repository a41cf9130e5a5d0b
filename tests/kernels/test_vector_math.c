// The accuracy of Ingot's own functions against libm's in a wider type, over all of float32.
//
// An argument gives the step between the bit patterns that are tried: 1 tries them all, and takes minutes.
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "kernels/fused/evaluator/loops.h"
#include "kernels/target.h"
#include "testing.h"

enum { BATCH = 4096, USUAL_STEP = 1021 };

// sigmoid may give 0 below this.
#define LEAST_SIGMOID 1.67e-38

static uint64_t step = USUAL_STEP;

static tile_loop *loop_for(enum isa isa, enum scalar_op op)
{
    return BUILD_FOR(op_loops, isa)->op[LANE_F32][op];
}

static float apply(enum isa isa, enum scalar_op op, float x)
{
    float lanes[MOST_TILE_PADDING] = {x};
    loop_for(isa, op)((struct view[]){{(char *)lanes, 0}, {(char *)lanes, 0}}, 1, 1);
    return lanes[0];
}

static double error_in_ulp(enum scalar_op op, float got, double wanted)
{
    if (isnan(wanted) || isnan(got))
        return isnan(wanted) && isnan(got) ? 0 : INFINITY;
    if (isinf((float)wanted) || isinf(got))
        return got == (float)wanted ? 0 : INFINITY;
    if (op == SCALAR_SIGMOID && wanted < LEAST_SIGMOID && got == 0)
        return 0;
    if ((op == SCALAR_ERF || op == SCALAR_TANH || op == SCALAR_SIGMOID) && fabsf(got) > 1)
        return INFINITY;
    return fabs(got - wanted) / ldexp(1, ilogb(fmax(fabs(wanted), FLT_MIN)) - (FLT_MANT_DIG - 1));
}

static void check_accuracy(const char *name, enum scalar_op op, double (*exact)(double), double limit)
{
    static float x[BATCH], y[BATCH];
    static double wanted[BATCH];
    double worst[ISA_COUNT] = {0};
    enum isa best = target_host().isa;
    for (uint64_t bits = 0; bits <= UINT32_MAX;) {
        for (int i = 0; i < BATCH; i++, bits += step) {
            memcpy(&x[i], &(uint32_t){(uint32_t)bits}, sizeof(float));
            wanted[i] = exact(x[i]);
        }
        for (enum isa isa = ISA_PORTABLE; isa <= best; isa++) {
            loop_for(isa, op)((struct view[]){{(char *)y, 0}, {(char *)x, 0}}, 1, BATCH);
            for (int i = 0; i < BATCH; i++)
                worst[isa] = fmax(worst[isa], error_in_ulp(op, y[i], wanted[i]));
        }
    }
    for (enum isa isa = ISA_PORTABLE; isa <= best; isa++) {
        print_message("%s, %s: %.2f ULP\n", name, target_for(isa).name, worst[isa]);
        assert_true(worst[isa] <= limit);
    }
}

TEST(exp_is_accurate)
{
    check_accuracy("exp", SCALAR_EXP, exp, 1.5);
}

TEST(log_is_accurate)
{
    check_accuracy("log", SCALAR_LOG, log, 1.5);
}

TEST(erf_is_accurate)
{
    check_accuracy("erf", SCALAR_ERF, erf, 6);
}

// GELU takes 1 + erf(x) for negative x, which leaves only erf's last bits.
TEST(erf_is_most_accurate_near_its_limits)
{
    for (enum isa isa = ISA_PORTABLE; isa <= target_host().isa; isa++) {
        double worst = 0;
        for (int i = 0; i < 200000; i++) {
            float x = -2 - (float)i * 1e-5F;
            worst = fmax(worst, error_in_ulp(SCALAR_ERF, apply(isa, SCALAR_ERF, x), erf((double)x)));
        }
        print_message("erf beyond 2, %s: %.2f ULP\n", target_for(isa).name, worst);
        assert_true(worst <= 2);
    }
}

TEST(tanh_is_accurate)
{
    check_accuracy("tanh", SCALAR_TANH, tanh, 7);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

TEST(sigmoid_is_accurate)
{
    check_accuracy("sigmoid", SCALAR_SIGMOID, sigmoid, 7);
}

TEST(the_other_functions_are_accurate)
{
    static const struct {
        enum scalar_op op;
        double (*exact)(double), limit;
    } functions[] = {{SCALAR_SIN, sin, 2.5},   {SCALAR_COS, cos, 2.5},   {SCALAR_TAN, tan, 4},
                     {SCALAR_ASIN, asin, 3},   {SCALAR_ACOS, acos, 2},   {SCALAR_ATAN, atan, 2.5},
                     {SCALAR_EXPM1, expm1, 2}, {SCALAR_LOG1P, log1p, 2}, {SCALAR_SINH, sinh, 3},
                     {SCALAR_COSH, cosh, 2},   {SCALAR_ASINH, asinh, 3}, {SCALAR_ACOSH, acosh, 3},
                     {SCALAR_ATANH, atanh, 3}};
    uint64_t usual = step;
    step = step == USUAL_STEP ? 16 * step + 1 : step;
    for (int k = 0; k < COUNT_OF(functions); k++)
        check_accuracy(scalar_ops[functions[k].op].name, functions[k].op, functions[k].exact,
                       functions[k].limit);
    step = usual;
}

// These leave the least of an angle when whole turns are taken off.
TEST(sin_and_cos_are_accurate_beside_their_zeros)
{
    for (enum isa isa = ISA_PORTABLE; isa <= target_host().isa; isa++) {
        for (int n = 1; n < 700000; n++) {
            float x = (float)(n * M_PI_2);
            enum scalar_op op = n % 2 ? SCALAR_COS : SCALAR_SIN;
            assert_true(error_in_ulp(op, apply(isa, op, x), (n % 2 ? cos : sin)(x)) <= 2.5);
        }
    }
}

static double uniform(uint64_t *state, double low, double high)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return low + (high - low) * (double)(*state >> 11) * 0x1p-53;
}

// Half of the pairs are small whole numbers, whose powers must be exact if they can be. In the others, the
// result ranges from underflow to overflow.
TEST(pow_is_accurate)
{
    static float x[BATCH], y[BATCH], got[BATCH];
    for (enum isa isa = ISA_PORTABLE; isa <= target_host().isa; isa++) {
        uint64_t random = 1;
        double worst = 0;
        for (uint64_t done = 0; done < UINT32_MAX / 16; done += step * BATCH) {
            for (int i = 0; i < BATCH; i++) {
                x[i] = (float)(i % 2 ? rint(uniform(&random, -40, 40))
                                     : exp2(uniform(&random, -1, 1) * (i % 150 + 1)));
                y[i] = (float)(i % 2 ? rint(uniform(&random, -6, 26))
                                     : uniform(&random, -155, 130) / log2((double)x[i]));
            }
            loop_for(isa, SCALAR_POW)((struct view[]){{(char *)got, 0}, {(char *)x, 0}, {(char *)y, 0}}, 1,
                                      BATCH);
            for (int i = 0; i < BATCH; i++) {
                double wanted = pow((double)x[i], (double)y[i]);
                assert_true(got[i] == wanted || (float)wanted != wanted);
                worst = fmax(worst, error_in_ulp(SCALAR_POW, got[i], wanted));
            }
        }
        print_message("pow, %s: %.2f ULP\n", target_for(isa).name, worst);
        assert_true(worst <= 0.8);
    }
}

TEST(exp_and_log_of_doubles_are_accurate)
{
    for (int k = 0; k < 2 * ((int)target_host().isa + 1); k++) {
        enum scalar_op op = k % 2 ? SCALAR_LOG : SCALAR_EXP;
        uint64_t random = 1;
        double worst = 0;
        for (uint64_t done = 0; done < UINT32_MAX / 64; done += step) {
            double x = uniform(&random, -745, 709) / (done % 2 ? 1 : 500), y;
            x = op == SCALAR_LOG ? exp(x) : x;
            BUILD_FOR(op_loops, k / 2)
                ->op[LANE_F64][op]((struct view[]){{(char *)&y, 0}, {(char *)&x, 0}}, 1, 1);
            long double wanted = op == SCALAR_LOG ? logl(x) : expl(x);
            worst =
                fmax(worst, (double)ldexpl(fabsl(y - wanted),
                                           DBL_MANT_DIG - 1 - ilogb(fmax(fabs((double)wanted), DBL_MIN))));
        }
        print_message("float64 %s, %s: %.2f ULP\n", scalar_ops[op].name, target_for(k / 2).name, worst);
        assert_true(worst <= 1);
    }
}

TEST(limits_are_exact)
{
    static const struct {
        enum scalar_op op;
        float x, y;
    } cases[] = {{SCALAR_EXP, -INFINITY, 0},
                 {SCALAR_EXP, -1e30F, 0},
                 {SCALAR_EXP, -104, 0},
                 {SCALAR_EXP, 0, 1},
                 {SCALAR_EXP, INFINITY, INFINITY},
                 {SCALAR_EXP, 88.73F, INFINITY},
                 {SCALAR_LOG, 1, 0},
                 {SCALAR_LOG, -0.0F, -INFINITY},
                 {SCALAR_LOG, INFINITY, INFINITY},
                 {SCALAR_ERF, -0.0F, -0.0F},
                 {SCALAR_ERF, -3.93F, -1},
                 {SCALAR_ERF, INFINITY, 1},
                 {SCALAR_TANH, -0.0F, -0.0F},
                 {SCALAR_TANH, 1e-30F, 1e-30F},
                 {SCALAR_TANH, 9.1F, 1},
                 {SCALAR_TANH, -INFINITY, -1},
                 {SCALAR_SIGMOID, -INFINITY, 0},
                 {SCALAR_SIGMOID, 0, 0.5F},
                 {SCALAR_SIGMOID, 18, 1},
                 {SCALAR_SIGMOID, INFINITY, 1},
                 {SCALAR_EXP, -103.5F, 0x1p-149F},
                 {SCALAR_SIN, -0.0F, -0.0F},
                 {SCALAR_COS, 0, 1},
                 {SCALAR_ACOS, 1, 0},
                 {SCALAR_COSH, 0, 1},
                 {SCALAR_EXPM1, -INFINITY, -1},
                 {SCALAR_LOG1P, -0.0F, -0.0F},
                 {SCALAR_LOG1P, -1, -INFINITY},
                 {SCALAR_ACOSH, 1, 0},
                 {SCALAR_ATANH, -1, -INFINITY}};
    for (enum isa isa = ISA_PORTABLE; isa <= target_host().isa; isa++) {
        for (size_t k = 0; k < sizeof cases / sizeof cases[0]; k++) {
            float y = apply(isa, cases[k].op, cases[k].x);
            assert_memory_equal(&y, &cases[k].y, sizeof y);
        }
    }
}

int main(int count, char **arguments)
{
    if (count > 1)
        step = (uint64_t)max_int(strtol(arguments[1], NULL, 10), 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_is_accurate),
        cmocka_unit_test(log_is_accurate),
        cmocka_unit_test(erf_is_accurate),
        cmocka_unit_test(tanh_is_accurate),
        cmocka_unit_test(sigmoid_is_accurate),
        cmocka_unit_test(the_other_functions_are_accurate),
        cmocka_unit_test(sin_and_cos_are_accurate_beside_their_zeros),
        cmocka_unit_test(pow_is_accurate),
        cmocka_unit_test(exp_and_log_of_doubles_are_accurate),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(erf_is_most_accurate_near_its_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
