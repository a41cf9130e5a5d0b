// Measures what one profiler event costs its thread, through the public API, and fails if a target is missed.
//
//     make && cmake --build build --target event_cost && build/event_cost
#include <ingot/profile.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { EVENTS = 500000, ROUNDS = 15 };

static void record_constant(void)
{
    for (int i = 0; i < EVENTS; i++) {
        INGOT_RECORD_EVENT("tokenize");
    }
}

static void record_copied(void)
{
    for (int i = 0; i < EVENTS; i++)
        ingot_event_end_copy(ingot_event_begin(INGOT_DEFAULT_LEVEL), "request 12345678", INGOT_DEFAULT_TYPE,
                             INGOT_DEFAULT_ROLE);
}

static double thread_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void require(bool condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "event_cost: %s\n", complaint);
        exit(1);
    }
}

// Each round has a new profiler, so the cost of mapping its buffer and faulting it in is counted.
static double measure(void (*record)(void), bool on)
{
    ingot_profiler *profiler = NULL;
    if (on && ingot_profiler_start(NULL, &profiler) != INGOT_OK)
        require(false, ingot_error_message());
    double begin = thread_nanoseconds();
    record();
    double cost = (thread_nanoseconds() - begin) / EVENTS;
    if (on) {
        ingot_profile *profile;
        if (ingot_profiler_stop(profiler, &profile) != INGOT_OK)
            require(false, ingot_error_message());
        require(ingot_profile_event_count(profile) == EVENTS, "not every event was kept");
        ingot_profile_free(profile);
    }
    return cost;
}

int main(void)
{
    struct {
        const char *name;
        void (*record)(void);
        bool on;
        double target, least;
    } cases[] = {{"off", record_constant, false, 2, INFINITY},
                 {"on, constant name", record_constant, true, 50, INFINITY},
                 {"on, copied name", record_copied, true, 50, INFINITY}};
    enum { CASES = sizeof cases / sizeof cases[0] };

    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < CASES; i++) {
            double cost = measure(cases[i].record, cases[i].on);
            cases[i].least = cost < cases[i].least ? cost : cases[i].least;
        }
    }
    bool missed = false;
    for (int i = 0; i < CASES; i++) {
        printf("%-18s %6.2f ns an event (target %.0f)\n", cases[i].name, cases[i].least, cases[i].target);
        missed |= cases[i].least > cases[i].target;
    }
    return missed;
}
