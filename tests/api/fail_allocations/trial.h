// One try of a job, during which allocations may fail, and the jobs that there are.
#ifndef INGOT_TESTS_TRIAL_H
#define INGOT_TESTS_TRIAL_H

#include <stdbool.h>

#include <ingot/preprocess.h>

// A job reads its files from the current folder, and frees all that it makes.
struct job {
    const char *name;
    void (*prepare)(void); // once, and nothing fails meanwhile; may be NULL
    void (*run)(void);
    const char *apart_from; // a job whose sites this one need not try again, or NULL
};

extern const struct job jobs[]; // up to one with no name
extern ingot_options options;

// Allocations fail only between these.
void trial_arm(void);
void trial_disarm(void);

// Whether a call succeeded. If not, that must have been for lack of memory, and the trial is disarmed.
bool succeeded(ingot_status status, const char *call);
_Noreturn void trial_fail(const char *problem, const char *detail);

// A call that has failed must succeed when it is made again.
#define RETRIED(call) \
    (succeeded(call, #call) || (call) == INGOT_OK \
         ? (void)0 \
         : trial_fail("failed again: " #call, ingot_error_message()))

// What a job finds must be the same in each trial, as far as it gets. Floats may differ by rounding.
void found_bytes(const void *bytes, size_t size);
void found_text(char *text); // frees it
void found_tensor(const ingot_tensor *tensor);

// Ends a trial early after a failure that leaves nothing to try again.
void trial_give_up(void);

#endif
