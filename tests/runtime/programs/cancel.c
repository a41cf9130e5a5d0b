// cancel MODEL: ends a Loop of `n` iterations in each of the ways that the C API has.
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "caller.h"

static ingot_context *context;
static pthread_t runner;

static void cancel_on_signal(int number)
{
    (void)number;
    ingot_cancel(context); // NOLINT(bugprone-signal-handler)
}

static void *cancel_soon(void *argument)
{
    usleep(20000);
    EXPECT(ingot_cancel(context) == INGOT_OK);
    return argument;
}

static int stop_at_third(void *calls)
{
    EXPECT(pthread_equal(pthread_self(), runner));
    return ++*(int *)calls == 3;
}

static void expect_cancelled_until_cleared(void)
{
    ingot_tensor output;
    ingot_context_reset(context);
    EXPECT(run_with(context, 1) == INGOT_CANCELLED);
    EXPECT(ingot_get_output(context, 0, &output) == INGOT_BAD_ARGUMENT);
    ingot_clear_cancel(context);
    EXPECT(run_with(context, 3) == INGOT_OK);
}

int main(int count, char **arguments)
{
    ingot_model *model;
    EXPECT(count == 2 && ingot_load(arguments[1], NULL, &model) == INGOT_OK);
    EXPECT(ingot_context_create(model, &context) == INGOT_OK);
    EXPECT(ingot_cancel(NULL) == INGOT_BAD_ARGUMENT);

    EXPECT(ingot_cancel(context) == INGOT_OK);
    expect_cancelled_until_cleared();

    pthread_t other;
    EXPECT(pthread_create(&other, NULL, cancel_soon, NULL) == 0);
    EXPECT(run_with(context, INT64_MAX) == INGOT_CANCELLED);
    pthread_join(other, NULL);
    expect_cancelled_until_cleared();

    signal(SIGALRM, cancel_on_signal);
    ualarm(20000, 0);
    EXPECT(run_with(context, INT64_MAX) == INGOT_CANCELLED);
    expect_cancelled_until_cleared();

    int calls = 0;
    runner = pthread_self();
    EXPECT(ingot_set_poll(context, stop_at_third, &calls) == INGOT_OK);
    EXPECT(run_with(context, INT64_MAX) == INGOT_CANCELLED && calls == 3);
    EXPECT(run_with(context, 3) == INGOT_OK);

    ingot_context_free(context);
    ingot_model_free(model);
    return 0;
}
