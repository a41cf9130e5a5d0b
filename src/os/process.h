// A child process, with all that it starts and all that it prints.
#ifndef INGOT_OS_PROCESS_H
#define INGOT_OS_PROCESS_H

#include "base/arena.h"

enum { KEPT_OUTPUT_BYTES = 600, UNKNOWN_STATUS = -1 };

// Starts as {0}.
struct process {
    int id;          // 0 unless it is running
    int pipe;        // while it runs: its standard output and error, or -1 once it has closed them
    int lifeline;    // while it runs: closing this kills it
    int exit_status; // UNKNOWN_STATUS if the host program ignores SIGCHLD or reaps every child
    int signal;      // that ended it, or 0
    size_t printed_bytes;
    char output[KEPT_OUTPUT_BYTES]; // the first of those
};

// Starts it without a shell. It has default signals, an empty standard input, none of the caller's
// descriptors, and a process group of its own, which dies with the caller or the arena. Its temporary files
// go in `folder`, so that a killed one leaves nothing behind. Its standard output goes to the file `result`,
// unless that is NULL. Returns 0 or an errno value.
int process_start(struct arena *arena, struct process *process, const char *const *arguments,
                  const char *folder, const char *result);

// Takes what it has printed. If it has ended, stops what it left running and returns false.
bool process_poll(struct process *process);

// Kills and reaps its group, if it is running.
void process_stop(struct process *process);

#endif
