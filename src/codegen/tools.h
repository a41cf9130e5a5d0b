// Runs the system's build tools in a private folder, several at once and within limits.
#ifndef INGOT_CODEGEN_TOOLS_H
#define INGOT_CODEGEN_TOOLS_H

#include "base/text.h"
#include "codegen/cache.h"
#include "os/interrupts.h"

struct work_folder {
    struct arena *arena;
    const char *path;
    const struct held_interrupts *interrupts;
};

// It lies among the temporary files, or else in the cache. When the arena is freed, its tools are stopped and
// it is removed. Interrupts are held until then. This and the calls that write throw on failure.
const struct work_folder *work_folder_open(struct arena *arena, const struct cache *cache);

// Each returns the file's path.
const char *work_path(const struct work_folder *work, const char *name);
const char *work_write(const struct work_folder *work, const char *name, const struct bytes *pieces,
                       int piece_count);
const char *work_write_text(const struct work_folder *work, const char *name, const char *text);

struct tool_run {
    const char *role; // for messages, such as "the C compiler"
    struct words command;
    const char *product; // the file that it must make, or NULL
    const char *result;  // a file for its standard output, or NULL
    // Where the host program keeps exit statuses from Ingot, whether any output means failure.
    bool silent_on_success;
    // Set by run_tools():
    const char *failure; // NULL on success
    const char *output;  // the start of what it printed, on one line
    uint64_t begin, end; // by trace_ticks(); 0 if it did not start
};

// Starts them in order, `jobs` at a time, and waits for all. One is killed after so many `seconds`, unless
// $INGOT_CC_SECONDS gives another limit.
void run_tools(const struct work_folder *work, struct tool_run *runs, int count, int jobs, double seconds);

void check_interrupts(const struct held_interrupts *held); // throws if one has come, or the work is cancelled

#endif
