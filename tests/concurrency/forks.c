// Forks again and again while other threads are in the middle of every kind of call.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "service.h"
#include "testing.h"

enum { FORKS = 20, PATIENCE_SECONDS = 60 };

static chore *const chores[] = {run_network, run_variant, load_and_free, read_stats,
                                explain,     load_images, profile};
enum { CHORES = sizeof chores / sizeof *chores };

static _Noreturn void live_as_child(unsigned turn, bool has_child);

// Returns the child's status.
static int fork_and_wait(unsigned turn, bool has_grandchild)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        live_as_child(turn, has_grandchild);
    waitpid(child, &status, 0);
    return status;
}

// Half of those with a child fork it before they have used anything that they inherited.
static _Noreturn void live_as_child(unsigned turn, bool has_child)
{
    alarm(PATIENCE_SECONDS);
    struct hand hands[] = {{.chore = run_variant}, {.chore = run_network}};
    int hand_count = has_child && turn % 2 ? 2 : 0;
    hands_start(hands, hand_count);
    for (int i = 0; i < hand_count; i++)
        hands_await(&hands[i], 1);
    int status = has_child ? fork_and_wait(turn, false) : 0;
    hands_stop(hands, hand_count);
    for (int i = 0; i < CHORES; i++)
        chores[i](turn);
    service_close();
    exit(status != 0);
}

// A child must do every chore once, and exit as a program does.
static void fork_among(struct hand *hands, int count)
{
    fflush(NULL);
    hands_start(hands, count);
    int status = 0;
    for (unsigned turn = 0; turn < FORKS && status == 0; turn++)
        status = fork_and_wait(turn, turn % 5 == 0);
    hands_stop(hands, count);
    assert_int_equal(status, 0);
}

TEST(while_every_chore_is_done)
{
    struct hand hands[CHORES] = {0};
    for (int i = 0; i < CHORES; i++)
        hands[i].chore = chores[i];
    fork_among(hands, CHORES);
}

// This much, so that many forks meet the model's lock or the dynamic loader's.
TEST(while_locks_are_often_held)
{
    fork_among((struct hand[]){{.chore = read_stats}, {.chore = load_and_free}}, 2);
}

int main(void)
{
    alarm(4 * PATIENCE_SECONDS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(while_every_chore_is_done),
        cmocka_unit_test(while_locks_are_often_held),
    };
    service_open(true);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    service_close();
    return failures;
}
