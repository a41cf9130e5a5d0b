// Keeps each thread's token, and calls its poll when that is due.
#include "kernels/cancel.h"

#include "base/types.h"
#include "os/clock.h"

_Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "a signal handler may cancel a run");

// A key, since a thread-local variable would tie a compiled model to the dynamic loader.
static pthread_key_t key;
static bool has_key;

__attribute__((constructor(101))) static void create_key(void)
{
    has_key = pthread_key_create(&key, NULL) == 0;
}

__attribute__((destructor(101))) static void delete_key(void)
{
    if (has_key)
        pthread_key_delete(key);
    has_key = false;
}

struct cancel_token *current_cancel_token(void)
{
    return has_key ? pthread_getspecific(key) : NULL;
}

bool adopt_cancel_token(struct cancel_token *token)
{
    return has_key && pthread_setspecific(key, token) == 0;
}

static bool fail_cancelled(const struct cancel_token *token, struct error *error)
{
    return fail(error, INGOT_CANCELLED, "the call was cancelled%s",
                token->requested ? ", as each run will be until the cancellation is cleared" : "");
}

bool run_cancellable(struct cancel_token *token, bool (*work)(void *argument, struct error *error),
                     void *argument, struct error *error)
{
    // In this order, a request that comes meanwhile is seen in one flag or the other.
    if (token->stopped)
        token->stopped = false;
    if (token->requested)
        return fail_cancelled(token, error);
    token->owner = pthread_self();
    token->next_poll = 0;
    struct cancel_token *outer = current_cancel_token();
    if (!adopt_cancel_token(token))
        return fail_no_memory(error);
    bool done = work(argument, error);
    adopt_cancel_token(outer);
    return token->stopped ? fail_cancelled(token, error) : done;
}

struct throwing_work {
    void (*work)(void *argument);
    void *argument;
};

static bool try_work(void *argument, struct error *error)
{
    const struct throwing_work *call = argument;
    return try_call(call->work, call->argument, error);
}

bool try_cancellable(void (*work)(void *argument), void *argument, struct error *error)
{
    return run_cancellable(&(struct cancel_token){0}, try_work, &(struct throwing_work){work, argument},
                           error);
}

void set_poll(const ingot_options *options)
{
    struct cancel_token *token = current_cancel_token();
    token->poll = options->poll;
    token->poll_argument = options->poll_argument;
}

// The first look at the clock only starts it.
static void poll_if_due(struct cancel_token *token)
{
    int64_t now = coarse_nanoseconds(), due = token->next_poll;
    token->work = 0;
    if (now < due)
        return;
    token->next_poll = now + POLL_NANOSECONDS;
    adopt_cancel_token(NULL); // what the poll itself calls is not part of this work
    if (due && token->poll(token->poll_argument))
        token->stopped = true;
    adopt_cancel_token(token);
}

bool is_cancelled(int64_t work)
{
    struct cancel_token *token = current_cancel_token();
    if (!token)
        return false;
    if (atomic_load_explicit(&token->stopped, memory_order_relaxed))
        return true;
    if (!token->poll || !pthread_equal(token->owner, pthread_self()))
        return false;
    token->work += min_int(work, MUCH_WORK);
    if (token->work >= MUCH_WORK)
        poll_if_due(token);
    return token->stopped;
}

bool fail_if_cancelled(int64_t work, struct error *error)
{
    return !is_cancelled(work) || fail_cancelled(current_cancel_token(), error);
}

void throw_if_cancelled(void)
{
    struct error error = {0};
    if (!fail_if_cancelled(MUCH_WORK, &error))
        rethrow(&error);
}
