// Runs the system's build tools, several at once and within limits.
#ifndef INGOT_CODEGEN_TOOLS_H
#define INGOT_CODEGEN_TOOLS_H

#include <stdint.h>

#include "os/interrupts.h"

struct toolbox {
    const char *folder; // from make_work_folder(); the tools' temporary files go there too
    const struct held_interrupts *interrupts; // from hold_interrupts(); run_tools() throws if one comes
    int jobs;                                 // how many run at once
    double seconds; // after which one is killed, unless $INGOT_CC_SECONDS gives another limit
};

struct tool_run {
    const char *role;             // for messages, such as "the C compiler"
    const char *const *arguments; // the program first, and NULL last
    const char *product;          // the file that it must make, or NULL
    // Where the host program keeps exit statuses from Ingot, whether any output means failure.
    bool silent_on_success;
    // Set by run_tools():
    const char *failure; // NULL on success
    const char *output;  // the start of what it printed, on one line
    uint64_t begin, end; // by stage_clock(); 0 if it did not start
};

// Starts them in order. When it returns, or the arena is freed after it has thrown, nothing that it
// started is left.
void run_tools(struct arena *arena, const struct toolbox *toolbox, struct tool_run *runs, int count);

void check_interrupts(const struct held_interrupts *held); // throws if one has come, or the work is cancelled

#endif
