// A child process, with all that it starts and all that it prints.
#ifndef INGOT_CODEGEN_PROCESS_H
#define INGOT_CODEGEN_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

enum { KEPT_OUTPUT_BYTES = 600, UNKNOWN_STATUS = -1 };

// Starts as {0}.
struct process {
    pid_t id;     // 0 unless it is running
    int pipe;     // while it runs: its standard output and error, or -1 once it has closed them
    int lifeline; // while it runs: closing this kills it
    // As waitpid() gives it. UNKNOWN_STATUS if the host program ignores SIGCHLD or reaps every child.
    int status;
    size_t printed_bytes;
    char output[KEPT_OUTPUT_BYTES]; // the first of those
};

// Starts it without a shell. It has default signals, an empty standard input, none of the caller's
// descriptors, and a process group of its own, which dies with the caller. Returns 0 or an errno value.
int process_start(struct process *process, char *const *arguments, char *const *environment);

// Takes what it has printed. If it has ended, stops what it left running and returns false.
bool process_poll(struct process *process);

// Kills and reaps its group, if it is running.
void process_stop(struct process *process);

#endif
