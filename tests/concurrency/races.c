// Eight threads on one model, while others use the rest of the API. `make races` runs it under
// ThreadSanitizer.
#include <unistd.h>

#include "service.h"
#include "testing.h"

enum { RUNNERS = 8, MOST_HANDS = 16, PATIENCE_SECONDS = 240 };

static void crowd(chore *runners_chore, unsigned turns)
{
    static chore *const others[] = {load_and_free, load_and_free, read_stats, explain, load_images, profile};
    struct hand hands[MOST_HANDS] = {0};
    int count = 0;
    while (count < RUNNERS)
        hands[count++].chore = runners_chore;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        hands[count++].chore = others[i];
    hands_start(hands, count);
    for (int i = 0; i < count; i++)
        hands_await(&hands[i], i < RUNNERS ? turns : 4);
    hands_stop(hands, count);
}

static void check(bool with_jit)
{
    service_open(with_jit);
    crowd(run_network, 8);
    int before = service_specialisations();
    crowd(run_variant, 48);
    assert_true(service_specialisations() > before); // of variants that it had made already, and evicted
    service_close();
}

TEST(with_generated_code)
{
    check(true);
}

TEST(with_the_evaluator)
{
    check(false);
}

int main(void)
{
    alarm(PATIENCE_SECONDS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_generated_code),
        cmocka_unit_test(with_the_evaluator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
