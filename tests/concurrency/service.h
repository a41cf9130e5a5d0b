// What a service does with Ingot, as chores that threads and forked children can do at any time. Each checks
// its result, bit for bit, against what a lone thread got.
#ifndef INGOT_TESTS_CONCURRENCY_SERVICE_H
#define INGOT_TESTS_CONCURRENCY_SERVICE_H

#include <pthread.h>
#include <stdbool.h>

// In the folder that make_inputs.py wrote. Whatever goes wrong, here or in a chore, is printed and aborts.
void service_open(bool with_jit);
void service_close(void);

// The turn chooses the shape, the variant and so on.
typedef void chore(unsigned turn);
chore run_network, run_variant, load_and_free, read_stats, explain, load_images;
chore profile; // for one thread at a time

// A thread that does one chore over and over.
struct hand {
    chore *chore;
    unsigned first_turn;
    _Atomic unsigned turns_done;
    _Atomic bool stopping;
    pthread_t thread;
};

void hands_start(struct hand *hands, int count);
void hands_await(const struct hand *hand, unsigned turns);
void hands_stop(struct hand *hands, int count);

int service_specialisations(void);

#endif
