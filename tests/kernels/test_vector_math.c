// The accuracy of exp, log, erf, tanh and sigmoid against libm's double functions, over all of float32.
//
// An argument gives the step between the bit patterns that are tried: 1 tries them all, and takes minutes.
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/fused/evaluator/loops.h"
#include "kernels/target.h"
#include "testing.h"

enum { BATCH = 4096 };

// sigmoid may give 0 below this.
#define LEAST_SIGMOID 1.67e-38

static uint64_t step = 1021;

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

TEST(limits_are_exact)
{
    static const struct {
        enum scalar_op op;
        float x, y;
    } cases[] = {
        {SCALAR_EXP, -INFINITY, 0},   {SCALAR_EXP, -1e30F, 0},          {SCALAR_EXP, -104, 0},
        {SCALAR_EXP, 0, 1},           {SCALAR_EXP, INFINITY, INFINITY}, {SCALAR_EXP, 88.73F, INFINITY},
        {SCALAR_LOG, 1, 0},           {SCALAR_LOG, -0.0F, -INFINITY},   {SCALAR_LOG, INFINITY, INFINITY},
        {SCALAR_ERF, -0.0F, -0.0F},   {SCALAR_ERF, -3.93F, -1},         {SCALAR_ERF, INFINITY, 1},
        {SCALAR_TANH, -0.0F, -0.0F},  {SCALAR_TANH, 1e-30F, 1e-30F},    {SCALAR_TANH, 9.1F, 1},
        {SCALAR_TANH, -INFINITY, -1}, {SCALAR_SIGMOID, -INFINITY, 0},   {SCALAR_SIGMOID, 0, 0.5F},
        {SCALAR_SIGMOID, 18, 1},      {SCALAR_SIGMOID, INFINITY, 1},    {SCALAR_EXP, -103.5F, 0x1p-149F}};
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
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(erf_is_most_accurate_near_its_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
