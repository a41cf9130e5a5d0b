// Runs the system's build tools in a folder of their own.
#ifndef INGOT_CODEGEN_TOOLS_H
#define INGOT_CODEGEN_TOOLS_H

#include <signal.h>
#include <stdint.h>

#include "base/arena.h"

// Makes a new private folder inside `parent`, which is removed with its files when the arena is freed.
// Returns NULL, with errno set, on failure.
const char *make_work_folder(struct arena *arena, const char *parent);

// Makes one among the temporary files, or else in `cache_folder`, which may be NULL. Returns NULL, and says
// why, on failure.
const char *find_work_folder(struct arena *arena, const char *cache_folder, const char **failure);

// Puts off the signals that would end the process, such as Ctrl-C's, until the arena is freed: by then the
// tools that were started later are stopped, and their folder is removed. Returns those signals. It leaves
// alone one that the program handles, ignores or blocks, and cannot keep one from other threads.
const sigset_t *hold_interrupts(struct arena *arena);
void check_interrupts(const sigset_t *held); // abandons if one has come

struct tool_run {
    const char *role;             // for messages, such as "the C compiler"
    const char *const *arguments; // the program first, and NULL last
    const char *product;          // the file that it must make, or NULL
    const sigset_t *interrupts;   // from hold_interrupts(), or NULL; run_tools() abandons if one comes
    // Set by run_tools():
    const char *failure; // NULL on success; a run that has one already is not started
    const char *output;  // the start of what it printed, on one line
    uint64_t begin, end; // by stage_clock(); 0 if it did not start
};

// Runs them in order, up to `jobs` at once. One that has run for `seconds` is killed.
void run_tools(struct arena *arena, const char *folder, struct tool_run *runs, int count, int jobs,
               double seconds);

#endif
