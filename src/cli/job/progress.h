// A job's progress, as one line on standard error that is rewritten, if that is a terminal.
#ifndef INGOT_CLI_JOB_PROGRESS_H
#define INGOT_CLI_JOB_PROGRESS_H

#include <pthread.h>
#include <stdatomic.h>

#include "arguments/arguments.h"

struct progress {
    size_t done, failed;   // by this run; `done` counts the failed too
    atomic_size_t resumed; // photos that had their line already
    double start;

    const struct arguments *arguments;
    bool on_terminal, is_counting;
    double drawn_at;
    pthread_t counter;
    atomic_size_t total; // 0 until it is known
    atomic_bool over;
};

// `progress` must stay where it is until progress_end().
void progress_start(struct progress *progress, const struct arguments *arguments);
void progress_draw(struct progress *progress);
void progress_end(struct progress *progress);

#endif
