// Ending a run or a compilation early.
//
// The work is done under a token, which belongs to the thread and to the pool's threads while they help it.
// So any code can ask is_cancelled(), and none passes anything on.
#ifndef INGOT_KERNELS_CANCEL_H
#define INGOT_KERNELS_CANCEL_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

enum {
    POLL_NANOSECONDS = 10 * 1000 * 1000,
    MUCH_WORK = 1 << 16 // scalar steps: enough to pay for a look at the clock
};

// Starts as {0}, but for the poll.
struct cancel_token {
    atomic_bool requested; // until the caller clears it
    atomic_bool stopped;   // the present work, for good
    ingot_poll *poll;      // or NULL
    void *poll_argument;
    pthread_t owner; // the only thread that calls the poll

    char apart[128]; // the owner writes the rest, while other threads read the above
    int64_t work, next_poll;
};

// Calls work(argument, error) under the token, unless that is cancelled. Work that was cut short fails with
// INGOT_CANCELLED, whatever it returned.
bool run_cancellable(struct cancel_token *token, bool (*work)(void *argument, struct error *error),
                     void *argument, struct error *error);

// try_call() under a new token, which has no poll until the work calls set_poll().
bool try_cancellable(void (*work)(void *argument), void *argument, struct error *error);
void set_poll(const ingot_options *options);

// Safe in a signal handler.
static inline void request_cancel(struct cancel_token *token)
{
    token->requested = true;
    token->stopped = true;
}

// Whether to give up. Once true it stays so, and results may be left unwritten. `work` is roughly the number
// of scalar steps since the last call, or MUCH_WORK. It may call the poll, so hold no lock that the poll
// could want.
bool is_cancelled(int64_t work);

// The same, as an error: one returns false, and the other throws.
bool fail_if_cancelled(int64_t work, struct error *error);
void throw_if_cancelled(void);

// For the thread pool. Either token may be NULL.
struct cancel_token *current_cancel_token(void);
bool adopt_cancel_token(struct cancel_token *token); // false for lack of memory

#endif
